"""`Translations`: the pairs and dictionaries of one of a study's `languages`, as a job reads them."""

from dataclasses import dataclass
from typing import Any

from oolong.parallel.corpus import MAX_WORDS, BilingualCorpus
from oolong.parallel.files import LanguageFiles

BYTES_PER_WORD = 12  # of parallel text, counting both sides
ALIGNED_WORDS_PER_SECOND = 1e4


@dataclass(frozen=True, eq=False)
class Translations:
    files: LanguageFiles
    identity: dict[str, Any]  # of the files, when the study was planned

    def key_fields(self) -> dict[str, Any]:
        return self.identity

    def alignment_seconds(self, more_words: float = 0) -> float:
        size = sum(file.path.stat().st_size for file in (*self.files.parallel, *self.files.dictionaries))
        words = min(size / BYTES_PER_WORD, MAX_WORDS)
        return 5 + (words + more_words) / ALIGNED_WORDS_PER_SECOND

    def read(self) -> BilingualCorpus:
        corpus = BilingualCorpus()
        corpus.add_translations(self.files, seed=0)
        self.files.check_unchanged(self.identity)
        corpus.check_size()
        return corpus
