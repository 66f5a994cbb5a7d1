"""`EvaluationText`: the text that a study scores, which is kept out of all unlabelled training text."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from oolong.common.hashing import digest
from oolong.data.text.overlap import TextIndex
from oolong.jobs.dataset import Dataset


@dataclass(frozen=True, eq=False)
class EvaluationText:
    """`line in text` tells whether a line has text of an evaluation set. The sets are read on first use."""

    datasets: tuple[Dataset, ...]

    @cached_property
    def fingerprint(self) -> str:
        return digest(sorted(digest(data.key_fields()) for data in self.datasets))

    @cached_property
    def _index(self) -> TextIndex:
        return TextIndex(text for data in self.datasets for text in data.evaluation_texts())

    def __contains__(self, line: str) -> bool:
        return line in self._index

    def rows_in(self, rows: Iterable[Iterable[str]]) -> list[int]:
        """Return the positions of the rows in which some text is evaluation text."""
        return [i for i, texts in enumerate(rows) if any(text in self for text in texts)]
