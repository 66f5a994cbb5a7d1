"""One pass over all the rows of a task, so that mistakes in its files surface before any training."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from unicodedata import is_normalized, normalize

from oolong.common.errors import InputError
from oolong.data.examples import DatasetStats, Example, Reservoir
from oolong.data.formats.tables import format_of
from oolong.tasks.kinds.base import LabelCounts, TaskKind
from oolong.tasks.reading.labels import SPREADSHEET_ERRORS, class_order
from oolong.tasks.reading.rows import Note, Record, line_of
from oolong.tasks.split import Split

MAX_CLASSES = 10_000
_MERGED = "have another spelling of an earlier label, and are merged with it"


def validate_task(name: str, kind: TaskKind, splits: Mapping[str, Split], labels: Sequence[str]) -> DatasetStats:
    """Check every split, starting with "train". Unless `labels` are given, they are those of the training set.

    A task with no training set has the labels of all its evaluation sets.
    """
    validator = _Validator(kind, labels, has_training_set=bool(splits["train"].paths))
    samples = {title: Reservoir() for title in splits}
    notes = []
    for title, split in splits.items():
        if not split.paths:
            continue
        for source in split.sources:
            subject = f"{title}, in {source.paths[0].name}," if split.others else title
            notes += [f"{subject} {note}" for note in kind.open_table(source, source.paths[0]).notes()]
        notes += validator.check(title, split, samples[title])
    sources = [Reservoir() for _ in splits["train"].sources] if splits["train"].others else []
    if sources:
        scored = set().union(*validator.set_labels.values())
        notes += _mixture_notes(kind, splits["train"], validator.labels, scored, sources)
    return DatasetStats(
        sizes={title: sample.seen for title, sample in samples.items()},
        samples={title: sample.fields for title, sample in samples.items()},
        labels=list(labels) or sorted(validator.labels, key=class_order),
        notes=[f"{name}: {note}." for note in notes],
        unanswerable=validator.unanswerable,
        answer_words=validator.answer_words
        / max(samples["train"].seen or sum(each.seen for each in samples.values()), 1),
        digests=[validator.digests.get(title) for title in splits],
        training_rows=validator.training_rows,
        documents=dict(validator.documents),
        set_labels=validator.set_labels,
        source_sizes=[sample.seen for sample in sources],
        source_samples=[sample.fields for sample in sources],
    )


class _Validator:
    """Remembers the training set's labels and texts, and compares the evaluation sets with them."""

    def __init__(self, kind: TaskKind, labels: Sequence[str], has_training_set: bool) -> None:
        self.kind = kind
        self.has_training_set = has_training_set
        self.labels = set(labels)
        self.labels_are_fixed = bool(labels)
        self.training_hashes: set[int] = set()  # of whole rows, and of their `overlap_fields`
        self.training_rows: dict[str, int] = {}  # how many rows of each evaluation set are in the training set
        self.set_labels: dict[str, list[str]] = {}  # those of each evaluation set
        self.documents: Counter[str] = Counter()  # in each split
        self.unanswerable = False
        self.answer_words = 0
        self.spellings: dict[str, str] = {}  # how each class was first written
        self.digests: dict[str, str] = {}  # a hash of each split's examples

    def check(self, title: str, split: Split, sample: Reservoir) -> list[str]:
        """Read a split into `sample`, and return the notes on it."""
        labels = LabelCounts(title, split)
        problems: Counter[str] = Counter()
        first: dict[str, str] = {}  # where each problem first occurs
        content = hashlib.sha256()
        normalize_label = self.kind.label_normalizer(self.labels)
        is_delimited = format_of(split.paths[0]) in ("csv", "tsv", "text")
        for written in self.kind.read_rows(split):
            found = list(written.notes)
            if not written.skipped:
                record = written._replace(label=normalize_label(written.label))
                sample.add(Example(0, record.fields))
                tree = [vars(word) for word in record.tree or ()]
                content.update(ascii((record.fields, record.label, tree)).encode())
                if self.kind.is_document(record.label):
                    self.documents[title] += 1
                    record = record._replace(fields=record.fields[-1:])
                found += self._merged_spellings(written, record)
                found += map(Note, _text_problems(record, is_delimited))
                found += () if self.documents[title] else map(Note, self._check_record(record, title))
                self._count_labels(record, labels)
            for note in found:
                problems[note.text] += 1
                if note.text not in first:
                    detail = " ".join(note.detail.split())
                    first[note.text] = line_of(written.place) + (f" ({detail:.100})" if detail else "")
        self.digests[title] = content.hexdigest()
        if title != "train":
            self.set_labels[title] = sorted(labels.counts)
        notes = [f"rows of {title} that {text}: {n:,}, the first at {first[text]}" for text, n in problems.items()]
        if not sample.seen:
            raise InputError("; ".join([_no_rows(split), *notes]))
        if labels.counts and len(self.labels) < 2 and self.has_training_set:
            merged = f", counting two spellings as one at {first[_MERGED]}" if _MERGED in first else ""
            remedy = "check the `label` column" + (", or set `label_case: keep`" if merged else "")
            raise InputError(f"{split.paths[0]}: every row has the same label{merged}; {remedy}")
        if title == "train" and sample.seen == 1:
            notes.insert(0, "train has only one row")
        return [*notes, *self.kind.label_notes(labels, sample.seen, self.labels)]

    def _count_labels(self, record: Record, labels: LabelCounts) -> None:
        if len(labels.distinct) < 2:
            labels.distinct.add(repr(record.label))
        for label in self.kind.classes_in(record.label):
            labels.counts[label] += 1
            labels.first_place.setdefault(label, record.place)

    def _merged_spellings(self, written: Record, record: Record) -> list[Note]:
        """Note a class or a tag that is spelt otherwise than where it first occurs."""
        if record.spelling is not None:
            pairs = [(record.spelling, self.spellings.setdefault(record.label, record.spelling))]
        else:
            pairs = [*zip(*(self.kind.classes_in(each.label) for each in (written, record)), strict=True)]
        return [Note(_MERGED, f"'{ours:.40}' with '{usual:.40}'") for ours, usual in pairs if ours != usual][:1]

    def _check_record(self, record: Record, title: str) -> Iterator[str]:
        texts = tuple("".join(normalize("NFC", text.lower()).split()) for text in record.fields)
        row_hash = hash(texts)
        text_hash = hash(self.kind.overlap_fields(texts))
        classes = self.kind.classes_in(record.label)
        if title == "train":
            self.training_hashes.update((row_hash, text_hash))
        elif text_hash in self.training_hashes:
            self.training_rows[title] = self.training_rows.get(title, 0) + (row_hash in self.training_hashes)
            yield self.kind.overlap_note
        if title == "train" or not self.has_training_set:
            answer_words = self.kind.answer_word_count(record.label)
            self.unanswerable |= answer_words is None
            self.answer_words += answer_words or 0
            if not self.labels_are_fixed:
                self.labels.update(classes)
            if len(self.labels) > MAX_CLASSES:
                raise InputError(f"{record.place}: over {MAX_CLASSES:,} classes; check the task's `kind` and `label`")
        if not self.labels.issuperset(classes):
            yield self.kind.unknown_label_note(record, self.labels)


def _text_problems(record: Record, is_delimited: bool) -> Iterator[str]:
    """Each problem completes the sentence "rows of train that ..."."""
    if not all(record.fields):
        yield "have an empty text, and are kept"
    if not SPREADSHEET_ERRORS.isdisjoint(record.fields):
        yield "have a spreadsheet's error for a text"
    if is_delimited and any("\n" in text for text in record.fields):
        yield "have a text of several lines, as when a stray quote merges rows"
    if not all(is_normalized("NFC", text) for text in record.fields):
        yield "are not in Unicode's usual form, NFC, and may be tokenised differently"


def _mixture_notes(
    kind: TaskKind, split: Split, known: Collection[str], scored: set[str], samples: Sequence[Reservoir]
) -> Iterator[str]:
    """Read each source of a training set into its sample. Give their sizes, and name any whose labels are all new.

    Two sets of labels, of which only one is scored, may be the same classes in two spellings. That is refused.
    """
    normalize_label = kind.label_normalizer(known)
    sizes = []
    earlier = set[str]()
    names = [source.paths[0].name for source in split.sources]
    for source, sample in zip(split.sources, samples, strict=True):
        labels = set[str]()
        path = source.paths[0]
        name = path.name if names.count(path.name) == 1 else f"{path.parent.name}/{path.name}"
        for record in kind.read_split(source):
            labels.update(kind.classes_in(normalize_label(record.label)))
            sample.add(Example(0, record.fields))
        if not sample.seen:
            raise InputError(_no_rows(source))
        if len(earlier) > 1 and labels.isdisjoint(earlier):
            if len(labels) > 1 and (scored.isdisjoint(labels) or scored.isdisjoint(earlier)):
                raise InputError(
                    f"{path}: its labels, such as '{min(labels):.40}', are none of the earlier files', such as "
                    f"'{min(earlier):.40}'; spell the same classes alike, or if they do differ, join the files into one"
                )
            yield f"{name} shares no label with the files before it; if they mean the same, spell them alike"
        earlier |= labels
        sizes.append(f"{sample.seen:,} rows of {name}")
    yield f"train mixes {', '.join(sizes)}"


def _no_rows(split: Split) -> str:
    return f"{split.paths[0]}: {'that part' if split.part else 'the file'} has no rows"
