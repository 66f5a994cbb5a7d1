"""Tagging: one tag for each word, as in part-of-speech tagging and named-entity recognition."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.data.examples import Example, TaggedWords
from oolong.data.text.words import Word
from oolong.models.heads.labels import WordHead
from oolong.shifts.condition import Trees
from oolong.tasks.kinds.base import LabelCounts, ShiftedSplit, TaskFormat, TaskKind
from oolong.tasks.label_projection import LabelProjector
from oolong.tasks.metrics.tagging import ENTITY_F1, TAG_ACCURACY, WORD_F1
from oolong.tasks.reading.cells import as_tagging_example, join_texts
from oolong.tasks.reading.labels import case_conflict, joined_labels
from oolong.tasks.reading.rows import SKIP_REMEDY, Note, Record, SplitTable, bad_row, line_of
from oolong.tasks.reading.tagged_files import open_by_word, word_table_records
from oolong.tasks.split import Split
from oolong.tasks.tags import (
    MISSING,
    are_entities,
    entities,
    is_entity_tag,
    most_frequent_tags,
    renamed_tag,
    reopened_entities,
    scored_tags,
    tag_case_matcher,
    without_types,
)


class Tagging(TaskKind):
    """Labels are `TaggedWords`. Files are CoNLL-U, CoNLL columns, or a table with a sentence or a word in each row."""

    name = "tagging"
    head = WordHead()
    metrics = {"accuracy": TAG_ACCURACY, "entity_f1": ENTITY_F1, "word_f1": WORD_F1}
    options = ("spans", "sentence", "label_case", "rename")
    text_columns = ("tokens",)
    label_column = "tags"
    text_counts = (1,)
    text_help = "the one column of words"
    has_given_words = True
    labels_words = True
    baseline = "each word's most frequent tag"
    baseline_is_rival = True
    span_name = "an entity"
    ceiling_reason = "a shift drops some words, or joins words that then share one token and so one tag"
    # "original" has the unshifted words, and "anchors" the offset of each in the shifted text, or -1.
    # "scored" is false for a word that some condition of the study drops.
    stored_columns = {"label": ["string"], "original": ["string"], "anchors": ["int32"], "scored": ["bool"]}

    def open_table(self, split: Split, path: Path) -> SplitTable:
        return open_by_word(split, path) or super().open_table(split, path)

    def parse_table(self, table: SplitTable) -> Iterator[Record]:
        if table.sentence is not None:
            records = word_table_records(table, table.sentence)
        else:
            names = table.class_names
            records = table.records(lambda cells, tags: as_tagging_example(cells[0], tags, names))
        new_names = {old.casefold(): new for old, new in table.split.aliases.items()}
        for record in records:
            if new_names and not record.skipped:
                tags = [renamed_tag(tag, new_names) for tag in record.label.tags]
                record = record._replace(label=record.label._replace(tags=tags))
            yield record

    def read_rows(self, split: Split) -> Iterator[Record]:
        """Under `skip_bad_rows`, a sentence with a mistyped entity tag is skipped too."""
        strays = set[str]()
        if split.skip_bad_rows:
            records = (record for record in super().read_rows(split) if not record.skipped)
            strays.update(_stray_tags(Counter(tag for record in records for tag in record.label.tags)))
        usual: dict[str, str] = {}
        for record in super().read_rows(split):
            if record.skipped:
                yield record
            elif found := strays.intersection(record.label.tags):
                yield bad_row(record.place, InputError(_not_a_tag(min(found))))
            else:
                yield record if split.label_case == "keep" else _in_usual_case(record, usual, split.label_case)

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
        counts = labels.counts
        is_train = labels.name == "train"
        if counts.total() == examples > 2:
            raise InputError(
                f"{labels.path}: every sentence has one word; if each row is a word, set `sentence` to the column "
                "of sentence ids, or save it as CoNLL columns (.conll), with a blank line after each sentence"
            )
        if strays := _stray_tags(counts):
            raise InputError(f"{labels.first_place[strays[0]]}: {_not_a_tag(strays[0])}. {SKIP_REMEDY}")
        if "0" in _tags_beside_entities(counts):  # too many to be slips, so the sentences without it are no fair sample
            raise InputError(f"{labels.first_place['0']}: {_not_a_tag('0')} to the letter O throughout")
        if others := _tags_beside_entities(counts):
            yield f"{labels.name} has entity tags and others, such as '{others[0]:.40}', so it is scored word by word"
        # Features such as Case=Nom|Number=Sing are one tag by design.
        if joined := [tag for tag in joined_labels(counts) if "=" not in tag and re.search(r"[,;|/+ ]", tag)]:
            yield (
                f"words of {labels.name} that seem to have several tags: {sum(counts[tag] for tag in joined):,}, the "
                f"first at {line_of(labels.first_place[joined[0]])} ({joined[0]:.60}); each combination is one tag"
            )
        if is_train and all(tag.isdecimal() for tag in counts):
            yield "the tags are numbers, so they are scored word by word; for entity F1, use names such as B-PER"
        spellings = defaultdict(list)
        for tag in counts:
            spellings[tag.casefold()].append(tag)
        alike = next((names for names in spellings.values() if len(names) > 1), None)
        if alike and is_train and labels.split.label_case is None:
            raise case_conflict(labels.first_place[alike[1]], alike[1], alike[0])

    def default_metric(self, labels: Sequence[str], train: Split, whole_spans: bool) -> str:
        return ("entity_f1" if whole_spans else "word_f1") if are_entities(labels) else "accuracy"

    def has_spans(self, labels: Sequence[str]) -> bool:
        return are_entities(labels)

    def shift_example(self, example: Example, trees: Trees, projector: LabelProjector) -> dict[str, Any]:
        words = example.label.spans
        tags = example.label.tags
        spans = [(words[i][0], words[j - 1][1]) for _, i, j in entities(tags)] if projector.has_spans else []
        text, aligned = projector.shift(example, trees, spans, segmented=True)
        anchors = aligned.anchors(words)
        scored = [True] * len(words)
        if (unscored := projector.unscored_characters(example, trees)).any():
            scored = [not unscored[start:end].all() for start, end in words]
        projector.count_lost([*itertools.compress(anchors, scored)].count(-1))
        return {"text": text, "label": tags, "original": example.label.words, "anchors": anchors, "scored": scored}

    def objective(self, split: ShiftedSplit, forward: Any, training: bool) -> Any:
        from oolong.training.objectives.token_classification import TokenClassification

        anchors = list(split.column("anchors"))
        if not training:
            return TokenClassification(split.tokens, anchors)
        tags = split.column("label")
        if are_entities(labels := split.task_format.labels):
            rows = zip(tags, anchors, strict=True)
            tags = (reopened_entities(row, [anchor < 0 for anchor in own], labels) for row, own in rows)
        return TokenClassification(split.tokens, anchors, [*map(split.task_format.label_ids, tags)])

    def predict(self, split: ShiftedSplit, objective: Any, runner: Any) -> dict[str, Any]:
        names = [*split.task_format.labels, MISSING]  # a word that a shift dropped has the tag -1
        return {"prediction": _scored(split, ([names[tag] for tag in tags] for tags in objective.predict(runner)))}

    def is_constant(self, predictions: Iterable[list[str]]) -> bool:
        return super().is_constant(itertools.chain.from_iterable(predictions))

    def gold(self, split: ShiftedSplit) -> list[list[str]]:
        return _scored(split, _all_tags(split))

    def baselines(self, split: ShiftedSplit, train: ShiftedSplit) -> dict[str, Any]:
        seen = list(zip(train.column("original"), _all_tags(train), strict=True))
        if not seen:  # without a training set, every word gets this set's most frequent tag
            tags = list(itertools.chain.from_iterable(self.gold(split)))
            seen = [([""] * len(tags), tags)]
        return dict.fromkeys(self.metrics, _scored(split, most_frequent_tags(seen, split.column("original"))))

    def best_possible(self, split: ShiftedSplit, objective: Any) -> list[list[str]] | None:
        labels = split.task_format.labels
        has_entities = are_entities(labels)
        best = []
        for row, tags in enumerate(_all_tags(split)):
            tokens = objective.tokens_of(row)
            if has_entities:
                tags = reopened_entities(tags, [token is None for token in tokens], labels)
            tag_at = dict(zip(reversed(tokens), reversed(tags), strict=True)) | {None: MISSING}
            best.append([tag_at[token] for token in tokens])
        best = _scored(split, best)
        return None if best == self.gold(split) else best

    def display(self, value: list[str], labels: Sequence[str]) -> str:
        return " ".join(value)

    def unlabelled_example(self, row: int, cells: list[Any], tree: list[Word] | None) -> Example:
        text = join_texts(cells)
        given = tree or (cells[0] if isinstance(cells[0], list) else text.split())
        words = [form for word in given if (form := str(word).strip())]
        return Example(row, (text,), TaggedWords(words, [""] * len(words)), tree)

    def prediction_row(self, task_format: TaskFormat, row: dict[str, Any]) -> dict[str, Any]:
        return {"words": list(row["original"]), "prediction": row["prediction"]}


def _all_tags(split: ShiftedSplit) -> list[list[str]]:
    return [without_types(tags, split.task_format.left_out) for tags in split.column("label")]


def _scored(split: ShiftedSplit, sentences: Iterable[list[str]]) -> list[list[str]]:
    """Keep the tags of the words that every condition is scored on."""
    has_entities = are_entities(split.task_format.labels)
    rows = zip(sentences, split.column("scored"), strict=True)
    return [scored_tags(tags, scored, has_entities) for tags, scored in rows]


def _in_usual_case(record: Record, usual: dict[str, str], case: str | None) -> Record:
    """Spell each entity type, and if `case` is "ignore" each tag, as it first occurred. `usual` remembers how."""
    tags = []
    for tag in record.label.tags:
        if len(tag) > 2 and is_entity_tag(tag):
            tags.append(tag[0] + usual.setdefault(tag[1:].casefold(), tag[1:]))
        else:
            tags.append(usual.setdefault(tag.casefold(), tag) if case == "ignore" else tag)
    if tags == record.label.tags:
        return record
    old, new = next(pair for pair in zip(record.label.tags, tags, strict=True) if pair[0] != pair[1])
    note = Note("have a tag in another case than an earlier one, and are merged with it", f"'{old}' with '{new}'")
    return record._replace(label=record.label._replace(tags=tags)).noting(note)


def _tags_beside_entities(counts: Counter[str]) -> list[str]:
    has_entities = any(tag.startswith(("B-", "I-")) for tag in counts)
    return [tag for tag in counts if has_entities and not is_entity_tag(tag)]


def _stray_tags(counts: Counter[str]) -> list[str]:
    """Mistyped entity tags. A single one would change the metric from entity F1 to accuracy."""
    others = sorted(_tags_beside_entities(counts), key=lambda tag: tag != "0")
    return others if sum(counts[tag] for tag in others) < counts.total() / 10 else []


def _not_a_tag(tag: str) -> str:
    return f"'{tag:.40}' is no tag such as O or B-PER; correct it"
