"""One pass over a task's rows, so that mistakes surface before any training."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from unicodedata import is_normalized

from oolong.common.errors import InputError, unknown_name
from oolong.data.examples import DatasetStats, Example, Reservoir
from oolong.data.tables import format_of
from oolong.tasks.labels import SPREADSHEET_ERRORS, class_order
from oolong.tasks.reading import Record, read_split, remarks_on
from oolong.tasks.split import Split
from oolong.tasks.tags import is_entity_tag, tag_case_matcher

MAX_CLASSES = 10_000
_MAY_MEAN_MISSING = {"na", "n/a", "nan", "null", "none", "-", "?", "-1", "unlabelled", "unlabeled"}


def validate_task(name: str, kind: str, splits: Mapping[str, Split], labels: Sequence[str]) -> DatasetStats:
    """Unless they are given, the `labels` are those of the training set, which comes first."""
    tally = _Tally(kind, labels)
    samples, notes = {split: Reservoir() for split in splits}, []
    for title, split in splits.items():
        notes += [f"{title} {remark}" for remark in remarks_on(kind, split)]
        notes += tally.read(title, split, samples[title])
    return DatasetStats(
        sizes={title: sample.seen for title, sample in samples.items()},
        samples={title: sample.fields for title, sample in samples.items()},
        labels=list(labels) or sorted(tally.labels, key=class_order),
        notes=[f"{name}: {note}." for note in notes],
        unanswerable=tally.unanswerable,
        answer_words=tally.answer_words / samples["train"].seen,
    )


class _Tally:
    def __init__(self, kind: str, labels: Sequence[str]) -> None:
        self.kind, self.labels, self.is_fixed = kind, set(labels), bool(labels)
        self.trained_on: set[int] = set()
        self.unanswerable, self.answer_words = False, 0

    def read(self, title: str, split: Split, sample: Reservoir) -> list[str]:
        """Check a split, and return what there is to say about it."""
        doubts, labels, first = Counter[str](), Counter[str](), dict[str, str]()
        respell = tag_case_matcher(self.labels if self.kind == "tagging" else ())
        is_delimited = format_of(split.paths[0]) in ("csv", "tsv", "text")
        for record in read_split(self.kind, split):
            sample.add(Example(0, record.fields))
            own = respell(record.label.tags) if self.kind == "tagging" else [record.label] * self._has_classes
            found = [
                *self._doubts(record, is_delimited),
                *(self._learn if title == "train" else self._compare)(record, own),
            ]
            doubts.update(found)
            labels.update(own)
            for each in (*found, *own):
                first.setdefault(each, record.place)
        if not sample.seen:
            raise InputError(f"{split.paths[0]}: {'that part' if split.part else 'the file'} has no rows")
        if labels and len(self.labels) < 2:
            raise InputError(f"{split.paths[0]}: every row has the same label; check the `label` column")
        notes = ["train has only one row"] * (title == "train" and sample.seen == 1)
        if self.kind == "tagging":
            notes += _doubtful_tags(split, labels, first, sample.seen, title)
        notes += [
            f"rows of {title} that {what}: {n:,}, the first at {_line(first[what])}" for what, n in doubts.items()
        ]
        if self._has_classes and title == "train":
            notes += _doubtful_classes(labels, first)
        if self._has_classes and (absent := sorted(self.labels - labels.keys())):
            notes.append(f"{title} has no row of the class {', '.join(absent):.200}")
        return notes

    @property
    def _has_classes(self) -> bool:
        return self.kind == "classification"

    def _doubts(self, record: Record, is_delimited: bool) -> Iterator[str]:
        if not all(record.fields):
            yield "have an empty text, and are kept"
        if self.kind != "tagging" and not SPREADSHEET_ERRORS.isdisjoint(record.fields):
            yield "have a spreadsheet's error for a text"
        if is_delimited and any("\n" in text for text in record.fields):
            yield "have a text of several lines, as when a stray quote merges rows"
        if not all(is_normalized("NFC", text) for text in record.fields):
            yield "are not in Unicode's usual form, NFC, and may be tokenised differently"

    def _learn(self, record: Record, own: list[str]) -> Iterable[str]:
        self.trained_on.add(self._identity(record))
        self.unanswerable |= self.kind == "qa" and not record.label.texts
        self.answer_words += len(record.label[0].split()) if self.kind == "generation" else 0
        if self.is_fixed:
            return self._check_known(record, own)
        self.labels.update(own)
        if len(self.labels) > MAX_CLASSES:
            raise InputError(f"{record.place}: over {MAX_CLASSES:,} classes; check the task's `kind` and `label`")
        return ()

    def _compare(self, record: Record, own: list[str]) -> Iterator[str]:
        if self._identity(record) in self.trained_on:
            yield "ask about a passage of the training set" if self.kind == "qa" else "also occur in the training set"
        yield from self._check_known(record, own)

    def _check_known(self, record: Record, own: list[str]) -> list[str]:
        """A new class is an error, while another language may have new tags."""
        if self.labels.issuperset(own):
            return []
        if self._has_classes:
            problem = unknown_name("label", record.label, sorted(self.labels))
            raise InputError(f"{record.place}: not among the training labels: {problem}")
        if self.labels.isdisjoint(own) and len(set(own)) > 5:
            raise InputError(f"{record.place}: none of its tags is in the training set; check the `label` column")
        return ["have a tag that the training set lacks, so no model gets it right"]

    def _identity(self, record: Record) -> int:
        texts = record.fields[-1:] if self.kind == "qa" else record.fields
        return hash(tuple(" ".join(text.lower().split()) for text in texts))


def _line(place: str) -> str:
    """Without the file's path, since a survey serves every copy of a file."""
    return place.rpartition(", ")[2]


def _doubtful_classes(counts: Counter[str], first: Mapping[str, str]) -> Iterator[str]:
    for name in sorted(counts.keys() & _MAY_MEAN_MISSING):
        yield f"the label '{name}' is a class; if it means unlabelled, remove those rows"
    alike = defaultdict(list)
    for name in counts:
        alike[re.sub(r"(?<=\D)[ _-](?=\D)|^0+(?=\d)|\.$|^['\"]|['\"]$", "", name)].append(name)
    for names in (names for names in alike.values() if len(names) > 1):
        yield f"'{names[0]}' and '{names[1]}' are two classes; if they mean the same, spell them alike"
    lone = [name for name, count in counts.items() if count == 1]
    if lone and len(lone) < len(counts) - 1:
        yield f"classes with one training row: {len(lone):,}, such as '{lone[0]:.40}' at {_line(first[lone[0]])}"


def _doubtful_tags(
    split: Split, counts: Counter[str], first: Mapping[str, str], sentences: int, title: str
) -> Iterator[str]:
    if counts.total() == sentences > 2:
        raise InputError(
            f"{split.paths[0]}: every sentence has one word; for a word a line, save it as CoNLL columns (.conll), "
            "with a blank line after each sentence"
        )
    # One such tag would turn the metric from entity F1 to accuracy.
    others = [tag for tag in counts if not is_entity_tag(tag)]
    has_entities = any(tag.startswith(("B-", "I-")) for tag in counts)
    if has_entities and others:
        stray = "0" if "0" in others else others[0]
        if stray == "0" or sum(counts[tag] for tag in others) < counts.total() / 10:
            raise InputError(f"{first[stray]}: '{stray:.40}' is no tag such as O or B-PER; mend it, or remove it")
        yield f"{title} has entity tags and others, such as '{stray:.40}', so it is scored word by word"
    if title == "train" and all(tag.isdecimal() for tag in counts):
        yield "the tags are numbers, so they are scored word by word; for entity F1, give their names, such as B-PER"
    spellings = defaultdict(list)
    for tag in counts if title == "train" else ():
        spellings[tag.casefold()].append(tag)
    for names in [names for names in spellings.values() if len(names) > 1][:1]:
        yield f"'{names[0]}' and '{names[1]}' are two tags; if they mean the same, spell them alike"
