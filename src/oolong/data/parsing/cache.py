"""A disk cache of dependency trees, keyed by text, so that no text is parsed twice and parsing can resume."""

import gc
import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from oolong.common.files import atomic_write
from oolong.common.hashing import digest
from oolong.data.parsing.parsers import Parse
from oolong.data.text.words import Word, tree_word


class TreeCache:
    """A parser that caches its results in a folder of memory-mapped Arrow files, each written once, atomically."""

    def __init__(self, folder: Path, parse: Parse) -> None:
        self.folder = folder
        self.parse = parse
        self.parsed = 0  # the number of texts that were not in the cache
        self._locations: dict[str, tuple[Any, int]] = {}  # maps a text's hash to its tree's Arrow column and row
        for path in sorted(folder.glob("[!.]*.arrow")):
            self._index(path)

    def fill(self, texts: Sequence[str]) -> list[str]:
        """Parse the texts that are not cached yet, and store their trees in a new file. Return each text's key."""
        keys = [*map(digest, texts)]
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in self._locations}
        if not missing:
            return keys
        parses = self.parse(list(missing.values()))
        rows = ([_stored(word) for word in words] for words in parses)
        trees = [json.dumps(row, separators=(",", ":")) for row in rows]
        table = pa.table({"text": list(missing), "tree": trees})
        path = self.folder / f"{uuid.uuid4().hex}.arrow"
        with atomic_write(path) as temporary, pa.ipc.new_file(str(temporary), table.schema) as writer:
            writer.write_table(table)
        self._index(path)
        self.parsed += len(missing)
        return keys

    def __call__(self, texts: Sequence[str]) -> list[list[Word]]:
        keys = self.fill(texts)
        stored = (json.loads(trees[row].as_py()) for trees, row in (self._locations[key] for key in keys))
        with _without_garbage_collection():
            return [
                [
                    tree_word(form, i, sentence, head, upos, deprel, lemma, feats)
                    for i, (form, sentence, head, upos, deprel, lemma, feats) in enumerate(words)
                ]
                for words in stored
            ]

    def _index(self, path: Path) -> None:
        try:
            with pa.memory_map(str(path)) as file:
                table = pa.ipc.open_file(file).read_all()
        except (pa.ArrowException, OSError):
            return  # a damaged file's texts are parsed again
        trees = table.column("tree")
        for row, key in enumerate(table.column("text").to_pylist()):
            self._locations.setdefault(key, (trees, row))


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Words form no cycles, and searching thousands of new ones for some takes longer than making them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _stored(word: Word) -> list[object]:
    feats = "|".join(f"{name}={value}" for name, value in word.feats.items())
    return [word, word.sentence, word.head, word.upos, word.deprel, word.lemma, feats]
