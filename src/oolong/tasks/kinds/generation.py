"""Generation: the model writes a text, such as a summary or a translation."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import regex

from oolong.data.examples import Example
from oolong.data.formats.tables import Row, Table
from oolong.data.text.words import TERMINALS, Word, lacks_spaces, split_sentences, split_words
from oolong.models.heads.language_model import TextHead
from oolong.models.tokenization.prompts import encode_mid_text
from oolong.shifts.condition import Trees
from oolong.tasks.kinds.base import ShiftedSplit, TaskKind
from oolong.tasks.kinds.prompting import target_texts, text_objective
from oolong.tasks.label_projection import LabelProjector
from oolong.tasks.metrics.generation import CORPUS_METRICS, ROUGES, require_scorers
from oolong.tasks.reading.cells import as_references, join_texts
from oolong.tasks.reading.parallel import parallel_rows
from oolong.tasks.reading.rows import Record, SplitTable
from oolong.tasks.split import Split

# After a script's own full stop, unless that is a decimal point.
_UNSPACED_SENTENCE_END = regex.compile(rf"(?<=[{TERMINALS}])(?<![\p{{ASCII}}…]|\d\uff0e(?=\d))")


class Generation(TaskKind):
    """A label is a list of references. They come from a table, or from files that match the source line by line."""

    name = "generation"
    head = TextHead()
    metrics = ROUGES | CORPUS_METRICS
    options = ("shift_target", "prefix", "cue", "targets")
    text_columns = ("source",)
    label_column = "target"
    text_counts = None
    finetune_defaults = {"max_answer_length": 128}
    text_to_text = True
    baseline_is_rival = True
    ceiling_reason = "its tokenizer or `max_answer_length` keeps it from writing some references"
    stored_columns = {"label": ["string"], "original": ["string"]}

    def check_installed(self) -> None:
        require_scorers()

    def parse_table(self, table: SplitTable) -> Iterator[Record]:
        return table.records(lambda cells, label: ((join_texts(cells),), as_references(label)))

    def open_table(self, split: Split, path: Path) -> SplitTable:
        if not split.targets:
            return super().open_table(split, path)
        return SplitTable(Table(path, "text", ["source", "target"], lambda: _parallel(split, path)), split, (0,), 1)

    def answer_word_count(self, label: list[str]) -> int:
        return len(label[0].split())

    def default_metric(self, labels: Sequence[str], train: Split, whole_spans: bool) -> str:
        """chrF for parallel text and for the hub's `translation` layout; otherwise ROUGE-L, as for summaries."""
        return "chrf" if train.targets or str(train.label).startswith("translation.") else "rougeL"

    def shift_example(self, example: Example, trees: Trees, projector: LabelProjector) -> dict[str, Any]:
        text = projector.rewriter.fields(example.fields, trees)
        if example.label is None:  # under `shift_target`, the references follow the source as further fields
            # The baseline copies "original", so it must be in the same language as the references.
            return {"text": text[:1], "label": text[1:], "original": text[:1]}
        return {"text": text, "label": example.label, "original": example.fields}

    def objective(self, split: ShiftedSplit, forward: Any, training: bool) -> Any:
        return text_objective(split, forward, training)

    def baselines(self, split: ShiftedSplit, train: ShiftedSplit) -> dict[str, Any]:
        """For ROUGE the source's first sentence, as for a summary. For chrF and BLEU the whole source."""
        sources = [source for (source,) in split.column("original")]
        return dict.fromkeys(ROUGES, [*map(first_sentence, sources)]) | dict.fromkeys(CORPUS_METRICS, sources)

    def best_possible(self, split: ShiftedSplit, objective: Any) -> list[str]:
        targets = encode_mid_text(split.tokenizer, target_texts(split))
        return [objective.prompter.decode(ids[: split.task_format.max_answer_length]).strip() for ids in targets]

    def baseline_name(self, metric: str) -> str:
        return "the first sentence" if metric in ROUGES else "the source copied"

    def unlabelled_example(self, row: int, cells: list[Any], tree: list[Word] | None) -> Example:
        return Example(row, (join_texts(cells),), [], tree)


def _parallel(split: Split, path: Path) -> Iterator[Row]:
    for row in parallel_rows(split, path):
        yield row if row.error else Row(row.number, [row.cells[:1], row.cells[1:]])


def first_sentence(text: str) -> str:
    if lacks_spaces(text):
        return str(_UNSPACED_SENTENCE_END.split(text)[0])
    return " ".join(next(iter(split_sentences(split_words(text))), []))
