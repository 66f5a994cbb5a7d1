"""Extractive question answering: the answer is a span of the passage."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oolong.common.errors import InputError
from oolong.data.examples import Answers, DatasetStats, Example
from oolong.data.formats.header import normalize_name
from oolong.data.text.offsets import AlignedText
from oolong.data.text.words import Word, is_latin, lacks_spaces, split_characters, split_sentences, split_words
from oolong.models.heads.labels import SpanHead
from oolong.shifts.condition import Trees
from oolong.tasks.kinds.base import ShiftedSplit, TaskFormat, TaskKind
from oolong.tasks.label_projection import LabelProjector
from oolong.tasks.metrics.question_answering import ANSWER_F1, EXACT_MATCH, answer_words
from oolong.tasks.reading.cells import as_qa_example, as_scored_qa_example
from oolong.tasks.reading.rows import Record, SplitTable

BASELINE_WORDS = 4


class QuestionAnswering(TaskKind):
    """The text fields are a question and its passage, and labels are `Answers`."""

    name = "qa"
    head = SpanHead()
    metrics = {"f1": ANSWER_F1, "exact_match": EXACT_MATCH}
    options = ("spans",)
    text_columns = ("question", "context")
    label_column = "answers"
    text_counts = (2,)
    text_help = "the question's column, then the passage's"
    labels_words = True
    group_name = "articles"
    baseline = "best word overlap"
    baseline_is_rival = True
    span_name = "an answer"
    overlap_note = "ask about a passage of the training set"
    ceiling_reason = "the model predicts one span, and some answers are in several pieces or not in the passage"
    # "span" is the answer in the shifted passage. "starts" and "ends" align that passage to the original one.
    stored_columns = {
        "label": ["string"],
        "original": ["string"],
        "span": ["int32"],
        "starts": ["int32"],
        "ends": ["int32"],
    }
    whole_spans = False

    def parse_table(self, table: SplitTable) -> Iterator[Record]:
        columns = table.table.columns
        article = next((table.table.find(name) for name in ("article", "title") if name in columns), None)
        parse = as_scored_qa_example if table.split.scored_only else as_qa_example
        records = table.records(
            lambda cells, answers: parse(cells[0], cells[1], answers, *cells[2:]),
            extra_columns=["answer_start"] if "answer_start" in map(normalize_name, columns) else [],
            group=lambda row, fields: fields[-1] if article is None else row.cells[article],
        )
        is_in_passage: Counter[bool] = Counter()
        for record in records:
            if not record.skipped and record.label.texts:
                is_in_passage[record.label.span is not None] += 1
            yield record
        if is_in_passage[False] > is_in_passage[True]:
            raise InputError(f"{table.table.path}: most answers are not in their passage; check the columns")

    def overlap_fields(self, fields: tuple[str, ...]) -> tuple[str, ...]:
        return fields[-1:]

    def answer_word_count(self, label: Answers) -> int | None:
        return 0 if label.texts else None

    def has_spans(self, labels: Sequence[str]) -> bool:
        return True

    def shift_example(self, example: Example, trees: Trees, projector: LabelProjector) -> dict[str, Any]:
        span = example.label.span
        text, aligned = projector.shift(example, trees, [span] if span else [])
        # The model predicts one span. If the shift splits the answer, it trains on the longest fragment.
        target = max(aligned.fragments(span), key=lambda part: part[1] - part[0], default=None) if span else None
        projector.count_lost(bool(span and not target))
        answers = example.label.texts
        if (unscored := projector.unscored_characters(example, trees)).any():
            shortened = [*_without_characters(example, unscored)]
            # An answer with no word left is lost to the shift, so there every word counts.
            if all(shortened):
                answers = shortened
                aligned = aligned.without(unscored)
        alignment = {"starts": aligned.starts, "ends": aligned.ends}
        return {"text": text, "label": answers, "original": example.fields, "span": target} | alignment

    def with_settings(self, task_format: TaskFormat, max_answer_length: int, stats: DatasetStats) -> TaskFormat:
        return replace(task_format, max_answer_length=max_answer_length, unanswerable=stats.unanswerable)

    def objective(self, split: ShiftedSplit, forward: Any, training: bool) -> Any:
        from oolong.training.objectives.span_extraction import SpanExtraction

        settings = split.task_format
        spans = list(split.column("span")) if training else []
        return SpanExtraction(split.tokens, spans, settings.max_answer_length, settings.unanswerable)

    def predict(self, split: ShiftedSplit, objective: Any, runner: Any) -> dict[str, Any]:
        return {"prediction": _original_text(split, objective.predict(runner))}

    def baselines(self, split: ShiftedSplit, train: ShiftedSplit) -> dict[str, Any]:
        return dict.fromkeys(self.metrics, [best_overlap(*fields) for fields in split.column("original")])

    def best_possible(self, split: ShiftedSplit, objective: Any) -> list[str]:
        return _original_text(split, (span or (0, 0) for span in split.column("span")))

    def unlabelled_example(self, row: int, cells: list[Any], tree: list[Word] | None) -> Example:
        return super().unlabelled_example(row, cells, tree)._replace(label=Answers([], None))


def _without_characters(example: Example, unscored: np.ndarray) -> Iterator[str]:
    """Yield each answer without its unscored words. A later answer has no offset, so the nearest match is taken."""
    passage = AlignedText.unshifted(example.fields[-1]).without(unscored)
    first_start = example.label.span[0] if example.label.span else 0
    for answer in example.label.texts:
        matches = re.finditer(re.escape(answer), passage.text)
        match = min(matches, key=lambda match: abs(match.start() - first_start), default=None)
        yield " ".join(passage.original_text(*match.span()).split()) if match else answer


def _original_text(split: ShiftedSplit, spans: Iterable[Sequence[int]]) -> list[str]:
    """For a span of each shifted passage, the words of the original passage that it covers."""
    rows = zip(*map(split.column, ("text", "original", "starts", "ends")), spans, strict=True)
    return [
        AlignedText(text[-1], original[-1], np.array(starts), np.array(ends)).original_text(*span)
        for text, original, starts, ends, span in rows
    ]


def best_overlap(question: str, passage: str) -> str:
    """The baseline: a few words that are not in the question, from where the question's words are densest."""
    unspaced = lacks_spaces(passage)
    latin = is_latin(passage)
    words = split_characters(split_words(passage)) if unspaced else split_words(passage)
    asked = set(answer_words(question, unspaced, latin))
    counts = Counter(" ".join(answer_words(word, unspaced, latin)) for word in words)
    best: tuple[float, float, str] = (-1, 0, "")
    for sentence in split_sentences(words):
        plain = [" ".join(answer_words(word, unspaced, latin)) for word in sentence]
        matches = [i for i, word in enumerate(plain) if word in asked]
        overlap = sum(1 / counts[word] for word in sorted(asked.intersection(plain)))  # a rare word counts for more
        for start in (i for i, word in enumerate(plain) if word and word not in asked):
            end = min([*(i for i in matches if i > start), start + BASELINE_WORDS, len(plain)])
            near = sum(1 / counts[plain[i]] / (start - i if i < start else i - end + 1) for i in matches)
            if (overlap, near) > best[:2]:
                best = (overlap, near, ("" if unspaced else " ").join(sentence[start:end]))
    return best[2]
