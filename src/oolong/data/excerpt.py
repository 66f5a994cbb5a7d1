"""Stretches of running text, and how a corpus is divided between documents."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from oolong.common.cache import disk_cached, file_digest
from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.data.corpus import count_words, read_passages
from oolong.data.examples import DatasetStats, Example, Reservoir
from oolong.data.tables import format_of

_DOCUMENT_START = re.compile(r"= [^=].* =|<doc .*>")  # in WikiText, and in WikiExtractor's output


@dataclass(frozen=True)
class Excerpt:
    """The text from line `start` of some files, up to line `end` or about `words` words."""

    name: str
    paths: tuple[Path, ...]
    words: int
    start: int = 0
    end: int | None = None
    language: str | None = None

    @property
    def has_trees(self) -> bool:
        return all(format_of(path) == "conllu" for path in self.paths)

    def fingerprint(self) -> str:
        return digest([(file_digest(path), format_of(path)) for path in self.paths], self.words, self.start, self.end)

    def stats(self) -> DatasetStats:
        def compute() -> DatasetStats:
            sample = Reservoir()
            for example in self.examples("train"):
                sample.add(example)
            if not sample.seen:
                raise InputError(f"{self.paths[0]}: too little text; give one passage a line")
            return DatasetStats({"train": sample.seen}, {"train": sample.fields})

        return DatasetStats(**disk_cached(["excerpt", self.fingerprint()], lambda: asdict(compute())))

    def examples(self, split: str) -> Iterator[Example]:
        lines, words = itertools.islice(read_passages(self.paths), self.start, self.end), 0
        for row, (text, tree) in enumerate((text, tree) for text, tree in lines if text):
            if words >= self.words:
                return
            words += count_words(text)
            yield Example(row, (text,), tree=tree)


def find_split_line(paths: tuple[Path, ...], words: int) -> int:
    """Where to cut after `words` words, or halfway if that comes first: at a document's start, if they are marked."""

    def compute() -> int:
        totals, starts = [0], []
        for number, (text, _) in enumerate(read_passages(paths)):
            if totals[-1] >= 2 * words:
                break
            if totals[-1] and _DOCUMENT_START.fullmatch(text):
                starts.append(number)
            totals.append(totals[-1] + count_words(text))
        return min(starts or range(len(totals)), key=lambda number: abs(totals[number] - totals[-1] / 2))

    return int(disk_cached(["dividing line", [(file_digest(path), format_of(path)) for path in paths], words], compute))
