"""Unlabelled text for continued pretraining, limited to a budget of words."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError, unknown_name
from oolong.common.hashing import digest
from oolong.data.examples import DatasetStats, Example, Reservoir
from oolong.data.formats.header import Layout
from oolong.data.formats.tables import cell_text, file_keys, format_of, open_table, open_text
from oolong.data.formats.text_files import require_file
from oolong.data.formats.treebank import read_treebank
from oolong.data.hub import hub_files
from oolong.data.text.selection import hold_out, without_rows
from oolong.data.text.words import Word, lacks_spaces

# For each built-in corpus: its config on the hub, and its file name under `data_dir`.
CORPORA = {
    "wikitext-103": ("wikitext-103-v1", "wiki.train.tokens"),
    "wikitext-103-raw": ("wikitext-103-raw-v1", "wiki.train.raw"),
}
_SPLITS = {"train": "train", "validation": "valid", "test": "test"}  # on the hub, and in the names of files


def count_words(text: str) -> int:
    """Count the words of a text, or its characters if its script has no spaces between words."""
    return len("".join(text.split())) if lacks_spaces(text) else len(text.split())


def read_passages(paths: Iterable[Path], encoding: str | None = None) -> Iterator[tuple[str, list[Word] | None]]:
    """Yield each line of the files (blank ones too) or each cell of a `text` column, with its tree if it has one."""
    for path in paths:
        if format_of(path) == "text":
            table = open_text(path, encoding)
        else:
            table = open_table(path, Layout.parse({"encoding": encoding}), ["text"])
        column = table.find("text")
        for row in table.rows():
            if isinstance(cell := row.cells[column], list | dict):
                raise InputError(f"{table.place(row)}: the text is not a string; join it into one")
            yield cell_text(cell), row.tree


def read_raw_text(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Yield a file's text as originally written. In a treebank, that is `du` where the words are `de le`."""
    if format_of(path) == "conllu":
        sentences = read_treebank(path, encoding)
        return (sentence.metadata.get("text") or " ".join(sentence.words) for sentence in sentences)
    return (text for text, _ in read_passages([path], encoding))


@dataclass(frozen=True)
class Corpus:
    """A `DataSource` of unlabelled text. Its first `words` words are for training, and the next lines are held out."""

    name: str
    paths: tuple[Path, ...]
    words: int
    language: str | None = None
    encoding: str | None = None
    left_out: frozenset[int] = field(default=frozenset(), kw_only=True)  # lines, from 0, that have evaluation text

    @property
    def has_trees(self) -> bool:
        return all(format_of(path) == "conllu" for path in self.paths)

    def fingerprint(self) -> str:
        return digest(file_keys(self.paths, self.encoding), self.words, *sorted(self.left_out))

    def stats(self) -> DatasetStats:
        return DatasetStats(**disk_cached(["corpus", self.name, self.fingerprint()], lambda: asdict(self._scan())))

    def examples(self, split: str) -> Iterator[Example]:
        train_end, end, _ = self._boundaries()
        bounds = (0, train_end) if split == "train" else (train_end, end)
        lines = itertools.islice(self._lines(), *bounds)
        non_empty = ((text, tree) for text, tree in lines if text)
        return (Example(row, (text,), tree=tree) for row, (text, tree) in enumerate(non_empty))

    def divide(self, lines: Iterable[str]) -> tuple[list[int], list[int]]:
        """Read as many lines as the corpus needs, and return the lengths of those to train on and those to hold out."""
        return hold_out(map(count_words, lines), int, self.words)

    def _lines(self) -> Iterator[tuple[str, list[Word] | None]]:
        return without_rows(read_passages(self.paths, self.encoding), self.left_out)

    def _boundaries(self) -> tuple[int, int, int]:
        """Return the lines at which the training and held-out text end, and the number of training words."""

        def compute() -> tuple[int, int, int]:
            train, held_out = self.divide(text for text, _ in self._lines())
            if not sum(train):
                cause = "too little text to train on" + (", apart from evaluation text" if self.left_out else "")
                raise InputError(f"{self.paths[0]}: {cause}; add more, one passage per line")
            return len(train), len(train) + len(held_out), sum(train)

        train_end, end, words = disk_cached(["cuts", self.fingerprint()], compute)
        return train_end, end, words

    def _scan(self) -> DatasetStats:
        lines, _, words = self._boundaries()
        reservoirs = {split: Reservoir(self.examples(split)) for split in ("train", "held_out")}
        sizes = {split: reservoir.seen for split, reservoir in reservoirs.items()}
        samples = {split: reservoir.fields for split, reservoir in reservoirs.items()}
        note = f"Corpus {self.name} gives {words:,} words to train on, short of the {self.words:,} asked for."
        return DatasetStats(sizes, samples, lines=lines, notes=[note] if words < self.words else [])


def find_corpus(name: str, words: int, base: Path, data_dir: Path | None, encoding: str | None = None) -> Corpus:
    """Resolve a path relative to `base`, or find a built-in corpus in `data_dir` or else on the hub."""
    if name not in CORPORA:
        return Corpus(name, (require_file(base / Path(name).expanduser()),), words, encoding=encoding)
    paths, is_local = corpus_files(name, "train", data_dir)
    return Corpus(name, paths, words, encoding=encoding if is_local else None)


def corpus_files(name: str, split: str, data_dir: Path | None) -> tuple[tuple[Path, ...], bool]:
    """Return the files of one split of a built-in corpus, and whether they are in `data_dir` or from the hub."""
    if split not in _SPLITS:
        raise unknown_name(f"split of {name}", split, _SPLITS)
    config, file = CORPORA[name]
    for folder in (name, "wikitext"):
        if data_dir and (path := data_dir / folder / file.replace("train", _SPLITS[split])).is_file():
            return (path,), True
    return hub_files("Salesforce/wikitext", config, split), False
