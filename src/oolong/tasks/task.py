"""`Task`: the labelled files of a downstream task, with its kind and its metric."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.data.examples import DatasetStats, Example
from oolong.data.formats.tables import format_of
from oolong.tasks.kinds.base import TaskKind
from oolong.tasks.split import Split
from oolong.tasks.validation import Validated, validate_task


@dataclass(frozen=True)
class Task:
    """A task whose files have been found. They are read and validated on demand."""

    name: str
    kind: TaskKind
    metric: str | None  # if None, the default for its kind and its labels
    splits: dict[str, Split]  # `train`, then the evaluation sets, the main one first
    labels: tuple[str, ...] = ()  # if not given, those of the training set, sorted
    notes: tuple[str, ...] = ()
    language: str | None = None  # the language to parse, if it differs from the parser's default
    whole_spans: bool = True  # an entity or an answer moves as one word
    shift_target: bool = False  # references are shifted too

    @property
    def has_trees(self) -> bool:
        """Whether the files provide a dependency tree for all the text that is shifted, so no parser is needed."""
        splits = [source for split in self.splits.values() for source in split.sources]
        is_conllu = all(format_of(path) == "conllu" for split in splits for path in split.paths)
        return is_conllu and all(split.text in ((), ("text",), (0,)) for split in splits) and not self.shift_target

    def fingerprint(self, revised: bool | None = None) -> str:
        """Return a hash of the files' content and of the settings that decide the examples.

        A caller that knows `is_revised()` may pass it, which saves a pass over the files.
        """
        splits = [(name, split.identity()) for name, split in self.splits.items()]
        content = digest(self.kind.name, self.labels, splits, self.whole_spans, self.shift_target)
        return digest(content, "reading", 2) if (self.is_revised() if revised is None else revised) else content

    def is_revised(self) -> bool:
        """Whether the first release may have read other examples from these files, such as a row of totals."""
        try:
            return self._validate().revised
        except InputError:  # `stats` reports it
            return False

    def _validate(self) -> Validated:
        def compute() -> tuple[dict[str, object], bool]:
            stats, revised = validate_task(self.name, self.kind, self.splits, self.labels)
            return asdict(stats), revised

        stats, revised = disk_cached(["validated task", self.name, self.fingerprint(revised=False)], compute)
        return Validated(DatasetStats(**stats), revised)

    def stats(self) -> DatasetStats:
        """Validate the files, and return their sizes and labels. The result is cached by their content."""
        stats = self._validate().stats
        if self.metric and (reason := self.kind.metrics[self.metric].incompatibility(stats.labels)):
            raise InputError(f"{self.metric} {reason}")
        return stats

    def main_metric(self, stats: DatasetStats) -> str:
        return self.metric or self.kind.default_metric(stats.labels, self.splits["train"], self.whole_spans)

    def examples(self, split: str) -> Iterator[Example]:
        """Read a split. Under `shift_target`, the references follow the source as further text fields."""
        normalize = self.kind.label_normalizer(self.stats().labels)
        for row, record in enumerate(self.kind.read_split(self.splits[split])):
            if self.shift_target:
                yield Example(row, (*record.fields, *record.label))
            else:
                yield Example(row, record.fields, normalize(record.label), record.tree)
