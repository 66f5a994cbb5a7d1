"""Excerpts of a corpus, and splitting a corpus in two at a document boundary."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.data.corpus import Corpus, count_words, read_passages
from oolong.data.examples import DatasetStats, Example, Reservoir
from oolong.data.formats.tables import file_keys
from oolong.data.text.selection import take_budget

_DOCUMENT_START = re.compile(r"= [^=].* =|<doc .*>")  # in WikiText, and in WikiExtractor's output


@dataclass(frozen=True)
class Excerpt(Corpus):
    """A corpus with no held-out split, which runs from line `start` to line `end` or for about `words` words."""

    start: int = 0
    end: int | None = None

    def fingerprint(self) -> str:
        return digest(file_keys(self.paths, self.encoding), self.words, self.start, self.end)

    def _scan(self) -> DatasetStats:
        sample = Reservoir(self.examples("train"))
        if not sample.seen:
            raise InputError(f"{self.paths[0]}: too little text; add more, one passage per line")
        return DatasetStats({"train": sample.seen}, {"train": sample.fields})

    def examples(self, split: str) -> Iterator[Example]:
        passages = read_passages(self.paths, self.encoding)
        lines = (line for line in itertools.islice(passages, self.start, self.end) if line[0])
        taken = take_budget(lines, self.words, lambda line: count_words(line[0]))
        return (Example(row, (text,), tree=tree) for row, (text, tree) in enumerate(taken))


def find_split_line(paths: tuple[Path, ...], words: int, encoding: str | None = None) -> int:
    """Return the line at which to split a text: after `words` words, or halfway if that comes first.

    If the text marks where documents start, the nearest such line is chosen.
    """

    def compute() -> int:
        totals = [0]
        starts = []
        for number, (text, _) in enumerate(read_passages(paths, encoding)):
            if totals[-1] >= 2 * words:
                break
            if totals[-1] and _DOCUMENT_START.fullmatch(text):
                starts.append(number)
            totals.append(totals[-1] + count_words(text))
        return min(starts or range(len(totals)), key=lambda number: abs(totals[number] - totals[-1] / 2))

    return int(disk_cached(["dividing line", file_keys(paths, encoding), words], compute))
