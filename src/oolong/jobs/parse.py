"""The job that parses a text into dependency trees."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.common.hashing import digest
from oolong.common.iteration import batched
from oolong.data.parsing.parsers import Parser
from oolong.data.parsing.trees import PARSE_BATCH_SIZE
from oolong.jobs.base import Job, JobContext
from oolong.jobs.cost import Cost, text_cost
from oolong.jobs.dataset import Dataset
from oolong.store.folder import PARSES, Store
from oolong.training.hardware import Hardware

if TYPE_CHECKING:
    from oolong.data.parsing.cache import TreeCache


@dataclass(frozen=True, eq=False)
class ParseJob(Job):
    """Fills the store's cache of dependency trees, which all conditions, seeds and models share."""

    kind = "parse"

    data: Dataset
    parser: Parser
    splits: tuple[str, ...]

    def key_fields(self) -> dict[str, Any]:
        positions = [self.data.position(split) for split in self.splits]
        return self.data.key_fields() | {"parser": self.parser.identity(), "splits": positions}

    def cost(self, hardware: Hardware) -> Cost:
        return text_cost(self.parser.library, self.data.words, bytes_per_word=32)

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        cache = self.cache(context.store)
        for split in self.splits:
            for batch in batched(self.data.examples(split, "parsing"), PARSE_BATCH_SIZE):
                cache.fill([text for example in batch if not example.tree for text in example.fields])
        return {"parser": f"{self.parser.library}:{self.parser.model}", "newly_parsed": cache.parsed}

    def cache(self, store: Store) -> "TreeCache":
        """Open the store's cache of trees for this job's parser."""
        from oolong.data.parsing.cache import TreeCache

        return TreeCache(store.root / PARSES / digest(self.parser.identity()), self.parser)
