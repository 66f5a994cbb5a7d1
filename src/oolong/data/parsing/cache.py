"""Trees kept by the text that they are of, so that no text is parsed twice and parsing can resume."""

import json
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from oolong.common.files import atomic_write
from oolong.common.hashing import digest
from oolong.data.parsing.parsers import Parse
from oolong.data.words import Word, tree_word


class TreeCache:
    """A folder of memory-mapped Arrow files, each written whole and never changed."""

    def __init__(self, folder: Path, parse: Parse) -> None:
        self.folder, self.parse = folder, parse
        self.parsed = 0
        self._places: dict[str, tuple[Any, int]] = {}
        for path in sorted(folder.glob("[!.]*.arrow")):
            self._index(path)

    def fill(self, texts: Sequence[str]) -> None:
        missing = {key: text for text in texts if (key := digest(text)) not in self._places}
        if not missing:
            return
        trees = [
            json.dumps([[w, w.sentence, w.head, w.upos, w.deprel] for w in words], separators=(",", ":"))
            for words in self.parse(list(missing.values()))
        ]
        table, path = pa.table({"text": list(missing), "tree": trees}), self.folder / f"{uuid.uuid4().hex}.arrow"
        with atomic_write(path) as scratch, pa.ipc.new_file(str(scratch), table.schema) as writer:
            writer.write_table(table)
        self._index(path)
        self.parsed += len(missing)

    def __call__(self, texts: Sequence[str]) -> list[list[Word]]:
        self.fill(texts)
        stored = (json.loads(trees[row].as_py()) for trees, row in (self._places[digest(text)] for text in texts))
        return [[tree_word(form, i, *rest) for i, (form, *rest) in enumerate(words)] for words in stored]

    def _index(self, path: Path) -> None:
        try:
            with pa.memory_map(str(path)) as file:
                table = pa.ipc.open_file(file).read_all()
        except (pa.ArrowException, OSError):
            return  # a damaged file's texts are parsed again
        trees = table.column("tree")
        for row, key in enumerate(table.column("text").to_pylist()):
            self._places.setdefault(key, (trees, row))
