"""`Translations`: the pairs and dictionaries of one of a study's `languages`, as a job reads them."""

from dataclasses import dataclass
from typing import Any

from oolong.common.errors import InputError
from oolong.parallel.corpus import MAX_WORDS, BilingualCorpus, read_in_order
from oolong.parallel.resources import LanguageFiles

BYTES_PER_WORD = 12  # of parallel text, counting both sides
ALIGNED_WORDS_PER_SECOND = 1e4


@dataclass(frozen=True, eq=False)
class Translations:
    files: LanguageFiles
    identity: dict[str, Any]  # of the files, when the study was planned
    swapped: tuple[bool, ...]  # for each, whether the source language comes second

    def key_fields(self) -> dict[str, Any]:
        return self.identity | {"swapped": self.swapped}

    def alignment_seconds(self, more_words: float = 0) -> float:
        words = min(sum(path.stat().st_size for path in self.files.text_files) / BYTES_PER_WORD, MAX_WORDS)
        return 5 + (words + more_words) / ALIGNED_WORDS_PER_SECOND

    def read(self) -> BilingualCorpus:
        corpus = read_in_order(self.files, self.swapped, seed=0)
        if self.files.identity() != self.identity:
            raise InputError("one of the language's files changed after planning; run the study again")
        return corpus
