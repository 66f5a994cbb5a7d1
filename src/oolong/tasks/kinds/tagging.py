"""Tagging: one tag for each word, as in part-of-speech tagging and named-entity recognition."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError, unknown_name
from oolong.common.options import error_prefix
from oolong.data.examples import Example, TaggedWords
from oolong.data.header import normalize_name
from oolong.data.tables import Column, format_of, open_columns
from oolong.data.text import read_lines
from oolong.data.treebank import FIELDS, read_treebank
from oolong.data.words import Word
from oolong.shifts.condition import Trees
from oolong.tasks.cells import as_tagging_example, join_texts
from oolong.tasks.kinds.base import LabelCounts, ShiftedSplit, TaskFormat, TaskKind
from oolong.tasks.label_projection import LabelProjector
from oolong.tasks.metrics.tagging import ENTITY_F1, TAG_ACCURACY, WORD_F1
from oolong.tasks.reading import Record, SplitTable
from oolong.tasks.split import Split
from oolong.tasks.tags import MISSING, are_entities, entities, is_entity_tag, most_frequent_tags, tag_case_matcher


class Tagging(TaskKind):
    """Labels are `TaggedWords`. Files are CoNLL-U, CoNLL columns, or a table with one sentence in each row."""

    name = "tagging"
    head = "word"
    metrics = {"accuracy": TAG_ACCURACY, "entity_f1": ENTITY_F1, "word_f1": WORD_F1}
    options = ("spans", "sentence")
    text_columns = ("tokens",)
    label_column = "tags"
    text_counts = (1,)
    text_help = "the one column of words"
    span_name = "an entity"
    # "original" has the unshifted words, and "anchors" the offset of each in the shifted text, or -1.
    stored_columns = {"label": ["string"], "original": ["string"], "anchors": ["int32"]}

    def open_table(self, split: Split, path: Path) -> SplitTable:
        by_name = any(isinstance(column, str) for column in (*split.text, split.label))
        if format_of(path) not in ("conll", "text", "tsv") or by_name or _has_lists(path):
            return super().open_table(split, path)
        table = open_columns(path, split.layout.header)
        first_column = (word for row in itertools.islice(table.rows(), 20) for word in row.cells[0])
        if not split.text and all(word.isdecimal() for word in first_column):
            raise InputError(f"{path}: its first column is numbers; name the columns, as in `text: 1` and `label: 3`")
        return SplitTable(table, split, split.text or (0,), -1 if split.label is None else split.label)

    def parse_table(self, table: SplitTable) -> Iterator[Record]:
        names = table.class_names
        return table.records(lambda cells, tags: as_tagging_example(cells[0], tags, names))

    def read_file(self, split: Split, path: Path) -> Iterator[Record]:
        if format_of(path) == "conllu":
            return _treebank(path, "upos" if split.label is None else split.label)
        return super().read_file(split, path)

    def layout_notes(self, split: Split) -> Iterable[str]:
        return () if format_of(split.paths[0]) == "conllu" else super().layout_notes(split)

    def label_normalizer(self, known: Collection[str]) -> Callable[[TaggedWords], TaggedWords]:
        match_case = tag_case_matcher(known)
        return lambda label: label._replace(tags=match_case(label.tags))

    def classes_in(self, label: TaggedWords) -> list[str]:
        return label.tags

    def unknown_label_note(self, record: Record, known: Collection[str]) -> str:
        """An evaluation set in another language may well have a few new tags."""
        if len(tags := set(record.label.tags)) > 5 and tags.isdisjoint(known):
            raise InputError(f"{record.place}: none of its tags is in the training set; check the `label` column")
        return "have a tag that the training set lacks, so no model gets it right"

    def label_notes(self, labels: LabelCounts, examples: int, known: Collection[str]) -> Iterator[str]:
        counts, is_train = labels.counts, labels.name == "train"
        if counts.total() == examples > 2:
            raise InputError(
                f"{labels.path}: every sentence has one word; for a word a line, save it as CoNLL columns (.conll), "
                "with a blank line after each sentence"
            )
        # A single mistyped tag would change the metric from entity F1 to accuracy.
        others = [tag for tag in counts if not is_entity_tag(tag)]
        if others and any(tag.startswith(("B-", "I-")) for tag in counts):
            stray = "0" if "0" in others else others[0]
            if stray == "0" or sum(counts[tag] for tag in others) < counts.total() / 10:
                place = labels.first_place[stray]
                raise InputError(f"{place}: '{stray:.40}' is no tag such as O or B-PER; mend it, or remove it")
            yield f"{labels.name} has entity tags and others, such as '{stray:.40}', so it is scored word by word"
        if is_train and all(tag.isdecimal() for tag in counts):
            yield "the tags are numbers, so they are scored word by word; for entity F1, use names such as B-PER"
        spellings = defaultdict(list)
        for tag in counts if is_train else ():
            spellings[tag.casefold()].append(tag)
        for names in [names for names in spellings.values() if len(names) > 1][:1]:
            yield f"'{names[0]}' and '{names[1]}' are two tags; if they mean the same, spell them alike"

    def default_metric(self, labels: Sequence[str], train: Split, whole_spans: bool) -> str:
        return ("entity_f1" if whole_spans else "word_f1") if are_entities(labels) else "accuracy"

    def has_spans(self, labels: Sequence[str]) -> bool:
        return are_entities(labels)

    def shift_example(self, example: Example, trees: Trees, projector: LabelProjector) -> dict[str, Any]:
        words, tags = example.label.spans, example.label.tags
        spans = [(words[i][0], words[j - 1][1]) for _, i, j in entities(tags)] if projector.has_spans else []
        text, aligned = projector.shift(example, trees, spans, segmented=True)
        anchors = aligned.anchors(words)
        projector.count_lost(anchors.count(-1))
        return {"text": text, "label": tags, "original": example.label.words, "anchors": anchors}

    def objective(self, split: ShiftedSplit, forward: Any, training: bool) -> Any:
        from oolong.training.objectives.token_classification import TokenClassification

        tags = [*map(split.task_format.label_ids, split.column("label"))] if training else None
        return TokenClassification(split.tokens, list(split.column("anchors")), tags)

    def predict(self, split: ShiftedSplit, objective: Any, runner: Any) -> dict[str, Any]:
        names = [*split.task_format.labels, MISSING]  # a word that a shift dropped has the tag -1
        return {"prediction": [[names[tag] for tag in tags] for tags in objective.predict(runner)]}

    def baselines(self, split: ShiftedSplit, train: ShiftedSplit) -> dict[str, Any]:
        seen = zip(train.column("original"), train.column("label"), strict=True)
        return dict.fromkeys(self.metrics, most_frequent_tags(seen, split.column("original")))

    def baseline_name(self, metric: str) -> str:
        return "each word's most frequent tag"

    def display(self, value: list[str], labels: Sequence[str]) -> str:
        return " ".join(value)

    def unlabelled_example(self, row: int, cells: list[Any], tree: list[Word] | None) -> Example:
        text = join_texts(cells)
        given = tree or (cells[0] if isinstance(cells[0], list) else text.split())
        words = [form for word in given if (form := str(word).strip())]
        return Example(row, (text,), TaggedWords(words, [""] * len(words)), tree)

    def prediction_row(self, task_format: TaskFormat, row: dict[str, Any]) -> dict[str, Any]:
        return {"words": list(row["original"]), "prediction": row["prediction"]}


def _has_lists(path: Path) -> bool:
    """Whether it has a sentence a row, under the usual names, and not a word a line."""
    header, *rows = [line.split("\t") for line in itertools.islice(read_lines(path), 20)] or [[]]
    return {"tokens", "tags"} <= {*map(normalize_name, header)} and any(" " in row[-1].strip() for row in rows)


def _treebank(path: Path, column: Column) -> Iterator[Record]:
    if isinstance(column, str) and normalize_name(column) not in FIELDS:
        raise InputError(f"{path}: {unknown_name('CoNLL-U column', column, FIELDS)}")
    if isinstance(column, int) and column not in range(-len(FIELDS), len(FIELDS)):
        raise InputError(f"{path}: no column {column}; CoNLL-U has {len(FIELDS)}, from 0")
    position = FIELDS.index(normalize_name(column)) if isinstance(column, str) else column
    for sentence in read_treebank(path):
        with error_prefix(place := f"{path}, sentence at line {sentence.line}"):
            tags = [row[position] for row in sentence.rows]
            if FIELDS[position] == "upos" and "_" in tags:
                raise InputError("a word has no UPOS tag; tag it, or remove the sentence")
            fields, tagged = as_tagging_example(sentence.words, tags)
        yield Record(place, fields, tagged, sentence.words)
