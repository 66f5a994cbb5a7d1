"""The job that counts the words of a text."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.files import write_json
from oolong.jobs.base import WORDS, Job, JobContext
from oolong.jobs.cost import Cost, text_cost
from oolong.jobs.dataset import Dataset
from oolong.training.hardware import Hardware


@dataclass(frozen=True, eq=False)
class CountWordsJob(Job):
    """Counts the whitespace-separated words of some splits. A word swap takes its word list from the counts."""

    kind = "count"

    data: Dataset
    splits: tuple[str, ...]

    def key_fields(self) -> dict[str, Any]:
        return self.data.key_fields() | {"splits": [self.data.position(split) for split in self.splits]}

    def cost(self, hardware: Hardware) -> Cost:
        return text_cost("count", self.data.words)

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        counts: Counter[str] = Counter()
        for split in self.splits:
            for example in self.data.examples(split, "counting"):
                counts.update(" ".join(example.fields).split())
        write_json(out / WORDS, counts, indent=None)
        return {"words": counts.total(), "types": len(counts)}
