"""Keeps the text that a study scores out of the text that it pretrains on, and counts what is left out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.common.remarks import Remark
from oolong.data.corpus import Corpus, read_passages, read_raw_text
from oolong.data.formats.tables import file_keys
from oolong.jobs.evaluation_text import EvaluationText
from oolong.jobs.pretrain_word_model import PretrainWordModelJob
from oolong.pretraining.texts import Line, select_text


@dataclass(frozen=True)
class Leaks:
    """Finds the lines to leave out. Only their numbers enter a job's key, so another task seldom changes the key."""

    evaluation: EvaluationText
    notes: list[str]  # the plan's notes, which it appends to

    def clean_corpus(self, corpus: Corpus) -> Corpus:
        lines = ((text,) for text, _ in read_passages(corpus.paths, corpus.encoding))
        found = self._find(corpus.name, corpus.fingerprint(), lines, lambda kept: corpus.divide(t for (t,) in kept))
        return replace(corpus, left_out=found)

    def clean_word_model(self, job: PretrainWordModelJob) -> PretrainWordModelJob:
        key = [job.text_identity, job.recipe.kind, job.recipe.words]
        found = self._find(job.text.paths[0].name, key, job.lines(), lambda kept: select_text(kept, job.recipe))
        return replace(job, left_out=found)

    def in_tokenizer_text(self, path: Path, encoding: str | None) -> frozenset[int]:
        return self._find(
            path.name, ["tokenizer", file_keys([path], encoding)], zip(read_raw_text(path, encoding)), list
        )

    def _find(
        self, name: str, key: object, lines: Iterable[Line], select: Callable[[Iterator[Line]], Any]
    ) -> frozenset[int]:
        """Return the numbers of the lines with evaluation text, as far as `select` reads the other lines."""

        def compute() -> Sequence[int]:
            found = []

            def others() -> Iterator[Line]:
                for number, line in enumerate(lines):
                    if any(text in self.evaluation for text in line):
                        found.append(number)
                    else:
                        yield line

            try:
                select(others())
            except InputError as error:
                detail = f" ({len(found):,} lines with evaluation text were left out)" if found else ""
                raise InputError(f"{error}{detail}") from None
            return found

        found = frozenset(disk_cached(["evaluation lines", key, self.evaluation.fingerprint], compute))
        if found:
            self.notes.append(Remark(f"{name}: {len(found):,} lines have evaluation text, and are left out."))
        return found
