"""A task: labelled files, a kind and a metric."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.data.examples import DatasetStats, Example
from oolong.data.tables import format_of
from oolong.tasks.metrics import METRICS
from oolong.tasks.reading import read_split
from oolong.tasks.split import Split
from oolong.tasks.tags import are_entities, tag_case_matcher
from oolong.tasks.validation import validate_task


@dataclass(frozen=True)
class Task:
    name: str
    kind: str
    metric: str | None  # by default the usual one for its kind and its labels
    splits: dict[str, Split]  # `train`, then the evaluation sets, the main one first
    labels: tuple[str, ...] = ()  # if not given, those of the training set, sorted
    notes: tuple[str, ...] = ()
    language: str | None = None  # for the parser, if not the parser's own
    whole_spans: bool = True  # an entity or an answer moves as one word
    shift_target: bool = False  # references are shifted too

    @property
    def has_trees(self) -> bool:
        return all(
            format_of(path) == "conllu" and split.text in ((), ("text",), (0,)) and not self.shift_target
            for split in self.splits.values()
            for path in split.paths
        )

    def fingerprint(self) -> str:
        splits = [(name, split.identity()) for name, split in self.splits.items()]
        return digest(self.kind, self.labels, splits, self.whole_spans, self.shift_target)

    def stats(self) -> DatasetStats:
        def compute() -> dict[str, object]:
            return asdict(validate_task(self.name, self.kind, self.splits, self.labels))

        found = DatasetStats(**disk_cached(["survey", self.name, self.fingerprint()], compute))
        if self.kind == "classification" and self.metric == "f1" and len(found.labels) != 2:
            raise InputError(f"f1 is for two classes, and {self.name} has {len(found.labels)}; use macro_f1")
        if self.metric in ("entity_f1", "word_f1") and not are_entities(found.labels):
            raise InputError(f"{self.metric} needs tags such as O, B-PER and I-PER; use accuracy")
        return found

    def main_metric(self, stats: DatasetStats) -> str:
        if self.kind == "tagging" and are_entities(stats.labels):
            return self.metric or ("entity_f1" if self.whole_spans else "word_f1")
        train = self.splits["train"]
        translates = train.targets or str(train.label).startswith("translation.")
        return self.metric or ("chrf" if translates else METRICS[self.kind][0])

    def examples(self, split: str) -> Iterator[Example]:
        """References that are to be shifted follow the source, as further fields."""
        respell = tag_case_matcher(self.stats().labels) if self.kind == "tagging" else None
        for row, record in enumerate(read_split(self.kind, self.splits[split])):
            if respell:
                yield Example(row, record.fields, record.label._replace(tags=respell(record.label.tags)), record.tree)
            elif self.shift_target:
                yield Example(row, (*record.fields, *record.label))
            else:
                yield Example(row, record.fields, record.label, record.tree)
