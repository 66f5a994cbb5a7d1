"""`Task`: the labelled files of a downstream task, with its kind and its metric."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.common.hashing import Hash, digest, files_behind
from oolong.data.examples import DatasetStats, Example
from oolong.data.formats.tables import format_of
from oolong.tasks.kinds.base import TaskKind
from oolong.tasks.split import Split
from oolong.tasks.validation import validate_task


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
    _validated: dict[str, DatasetStats] = field(default_factory=dict, compare=False, repr=False)

    @property
    def has_trees(self) -> bool:
        """Whether the files provide a dependency tree for all the text that is shifted, so no parser is needed."""
        splits = [source for split in self.splits.values() for source in split.sources]
        is_conllu = all(format_of(path) == "conllu" for split in splits for path in split.paths)
        return is_conllu and all(split.text in ((), ("text",), (0,)) for split in splits) and not self.shift_target

    def fingerprint(self) -> str:
        """Return a hash of the examples. Names, and the way that files and options are written, don't count."""
        examples = digest(self.kind.name, self.labels, self.stats().digests, self.whole_spans, self.shift_target)
        return Hash.of_files(examples, files_behind([split.identity() for split in self.splits.values()]))

    def stats(self) -> DatasetStats:
        """Validate the files, and return their sizes and labels. While they are unchanged, this only hashes them."""
        splits = [(name, split.identity()) for name, split in self.splits.items()]
        key = digest("validated task", self.name, self.kind.name, self.labels, splits)
        if key not in self._validated:
            stats = disk_cached(key, lambda: asdict(validate_task(self.name, self.kind, self.splits, self.labels)))
            self._validated[key] = DatasetStats(**stats)
        if self.metric and (reason := self.kind.metrics[self.metric].incompatibility(self._validated[key].labels)):
            raise InputError(f"{self.metric} {reason}")
        return self._validated[key]

    def check_unseen(self) -> None:
        """Refuse an evaluation set that is mostly training rows, unless it is read from a file that `train` names."""
        stats = self.stats()
        training_files = {path.resolve() for source in self.splits["train"].sources for path in source.paths}
        for name, count in stats.training_rows.items():
            paths = self.splits[name].paths
            size = stats.sizes[name] - stats.documents.get(name, 0)
            if count > size / 2 and not training_files.issuperset(path.resolve() for path in paths):
                raise InputError(
                    f"{paths[0]}: {count:,} of the {size:,} rows of {name} are in the training set, so "
                    "its score would measure memory; remove them from one of the files. To score the training rows on "
                    "purpose, name the same file for `train` and in `eval: {seen: FILE}`"
                )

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
