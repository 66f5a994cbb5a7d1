"""The job that parses a text into dependency trees."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.common.hashing import digest
from oolong.common.iteration import batched
from oolong.data.parsing.parsers import Parser
from oolong.data.parsing.trees import BATCH
from oolong.jobs.base import Job, JobContext
from oolong.jobs.dataset import Dataset
from oolong.store.folder import Store

if TYPE_CHECKING:
    from oolong.data.parsing.cache import TreeCache


@dataclass(frozen=True, eq=False)
class ParseJob(Job):
    """Fills the store's cache of trees, which all conditions, seeds and models share."""

    kind = "parse"
    parts = ("data", "parsing")

    data: Dataset
    parser: Parser
    splits: tuple[str, ...]

    def settings(self) -> dict[str, Any]:
        return self.data.settings() | {"parser": self.parser.identity(), "splits": self.splits}

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        cache = self.cache(context.store)
        for split in self.splits:
            for batch in batched(self.data.examples(split, "parsing"), BATCH):
                cache.fill([text for example in batch if not example.tree for text in example.fields])
        return {"parser": f"{self.parser.library}:{self.parser.model}", "newly_parsed": cache.parsed}

    def cache(self, store: Store) -> "TreeCache":
        from oolong.data.parsing.cache import TreeCache

        return TreeCache(store.root / "parses" / digest(self.parser.identity()), self.parser)
