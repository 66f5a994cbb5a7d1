"""A task: labelled files, a kind and a metric."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from oolong.common.cache import remember
from oolong.common.errors import InputError, unknown
from oolong.common.hashing import digest
from oolong.data.examples import Example, Reservoir, Survey
from oolong.data.tables import format_of
from oolong.tasks.labels import class_order
from oolong.tasks.metrics import METRICS
from oolong.tasks.reading import Record, read_split, titles_of
from oolong.tasks.split import Split
from oolong.tasks.tagging import are_entities

MAX_CLASSES = 10_000
_MAY_MEAN_MISSING = {"na", "n/a", "nan", "null", "none", "-", "?"}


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

    def survey(self) -> Survey:
        """Read every row once, so that mistakes surface before any training."""
        found = Survey(**remember(["task", self.name, self.fingerprint()], lambda: asdict(self._survey())))
        if self.kind == "classification" and self.metric == "f1" and len(found.labels) != 2:
            raise InputError(f"f1 is for two classes, and {self.name} has {len(found.labels)}; use macro_f1")
        if self.metric in ("entity_f1", "word_f1") and not are_entities(found.labels):
            raise InputError(f"{self.metric} needs tags such as O, B-PER and I-PER; use accuracy")
        return found

    def main_metric(self, survey: Survey) -> str:
        if self.kind == "tagging" and are_entities(survey.labels):
            return self.metric or ("entity_f1" if self.whole_spans else "word_f1")
        train = self.splits["train"]
        translates = train.targets or str(train.label).startswith("translation.")
        return self.metric or ("chrf" if translates else METRICS[self.kind][0])

    def examples(self, split: str) -> Iterator[Example]:
        """References that are to be shifted follow the source, as further fields."""
        for row, record in enumerate(read_split(self.kind, self.splits[split])):
            if self.shift_target:
                yield Example(row, (*record.fields, *record.label))
            else:
                yield Example(row, record.fields, record.label, record.tree)

    def _survey(self) -> Survey:
        labels, notes = set(self.labels), []
        trained_on: set[int] = set()
        samples = {name: Reservoir() for name in self.splits}
        totals: Counter[str] = Counter()
        for name, split in self.splits.items():
            counts: Counter[str] = Counter()
            for record in read_split(self.kind, split):
                samples[name].add(Example(0, record.fields))
                counts["have an empty text; they are kept"] += not all(record.fields)
                known = hash(record.fields[-1:] if self.kind == "qa" else record.fields)
                if name == "train":
                    trained_on.add(known)
                    totals["unanswered"] += self.kind == "qa" and not record.label.texts
                    totals["written"] += len(record.label[0].split()) if self.kind == "generation" else 0
                else:
                    repeat = "ask about a passage of" if self.kind == "qa" else "also occur in"
                    counts[f"{repeat} the training set"] += known in trained_on
                counts["have a tag that the training set lacks, so no model gets it right"] += self._has_new_tag(
                    record, labels, is_training=name == "train"
                )
            if not samples[name].seen:
                raise InputError(f"{split.paths[0]}: {'that part' if split.part else 'the file'} has no rows")
            if self.kind in ("classification", "tagging") and len(labels) < 2:
                raise InputError(f"{split.paths[0]}: every row has the same label; check the `label` column")
            for title in titles_of(self.kind, split):
                notes.append(f"{self.name}: '{title:.60}', above the header of {name}, is taken as a title.")
            notes += [f"{self.name}: {count:,} rows of {name} {what}." for what, count in counts.items() if count]
        if self.kind == "classification" and (doubtful := sorted(labels & _MAY_MEAN_MISSING)):
            notes.append(
                f"{self.name}: the label '{doubtful[0]}' is a class; if it means unlabelled, remove those rows."
            )
        return Survey(
            sizes={name: sample.seen for name, sample in samples.items()},
            samples={name: sample.fields for name, sample in samples.items()},
            labels=list(self.labels) or sorted(labels, key=class_order),
            notes=notes,
            unanswerable=totals["unanswered"] > 0,
            answer_words=totals["written"] / samples["train"].seen,
        )

    def _has_new_tag(self, record: Record, labels: set[str], is_training: bool) -> bool:
        """Add a training row's labels. Elsewhere a new class is an error, while another language may have new tags."""
        own = {record.label} if self.kind == "classification" else record.label.tags if self.kind == "tagging" else ()
        if labels.issuperset(own):
            return False
        if is_training and not self.labels:
            labels.update(own)
            if len(labels) > MAX_CLASSES:
                raise InputError(f"{record.place}: over {MAX_CLASSES:,} classes; check the task's `kind` and `label`")
        elif self.kind == "classification":
            problem = unknown("label", record.label, sorted(labels))
            raise InputError(f"{record.place}: not among the training labels: {problem}")
        elif labels.isdisjoint(own) and len(set(own)) > 5:
            raise InputError(f"{record.place}: none of its tags is in the training set; check the `label` column")
        return not is_training
