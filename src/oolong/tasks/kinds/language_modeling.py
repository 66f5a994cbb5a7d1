"""Language modelling: how many bits a model needs for each byte of the unshifted text."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from oolong.data.examples import Example
from oolong.data.formats.tables import format_of, open_text
from oolong.models.heads.language_model import LikelihoodHead
from oolong.shifts.condition import Trees
from oolong.tasks.kinds.base import ShiftedSplit, TaskFormat, TaskKind
from oolong.tasks.label_projection import LabelProjector
from oolong.tasks.metrics.base import Metric, ratio_of_sums
from oolong.tasks.reading.cells import as_text
from oolong.tasks.reading.rows import Note, Record, SplitTable
from oolong.tasks.split import Split

BITS_PER_BYTE = Metric(
    lambda prediction: ratio_of_sums(np.column_stack([prediction.predicted, prediction.gold])),
    higher_is_better=False,
    bounds=(0, math.inf),
)


class LanguageModeling(TaskKind):
    """Each line is an example. Its stored label is its number of bytes, and its prediction its number of bits."""

    name = "lm"
    head = LikelihoodHead()
    metrics = {
        "bits_per_byte": BITS_PER_BYTE,
        "pseudo_bits_per_byte": replace(BITS_PER_BYTE, qualifier="pseudo-log-likelihood"),
    }
    label_column = None
    text_counts = (1,)
    text_help = "one column"
    finetune_defaults = {"max_length": 1024}
    by_likelihood = True
    baseline = "byte frequencies"

    def open_table(self, split: Split, path: Path) -> SplitTable:
        if format_of(path) == "text" and not split.text:  # its commas and tabs are part of the text
            return SplitTable(open_text(path, split.layout.encoding), split, self.text_columns, None)
        return super().open_table(split, path)

    def parse_table(self, table: SplitTable) -> Iterator[Record]:
        def parse(cells: list[Any], _: object) -> Record:
            # A text shift puts one space between words, so it would otherwise gain by having no newlines to predict.
            text, joined = re.subn(r"\s*\n\s*", " ", as_text(cells[0]))
            notes = [Note("have several lines, which are joined by spaces")] if joined else []
            if text != " ".join(text.split()):
                notes.append(Note("have tabs or other spacing, which a text shift turns into single spaces"))
            return Record((text,), None, tuple(notes))

        return (record for record in table.records(parse) if record.fields != ("",))

    def metric_for(self, name: str, family: str) -> str:
        return "pseudo_bits_per_byte" if family == "encoder" else "bits_per_byte"

    def metrics_for(self, task_format: TaskFormat, objective: Any) -> dict[str, Metric]:
        name = self.metric_for("bits_per_byte", objective.family)
        return {name: self.metrics[name]}

    def shift_example(self, example: Example, trees: Trees, projector: LabelProjector) -> dict[str, Any]:
        return super().shift_example(example._replace(label=len(example.fields[0].encode())), trees, projector)

    def objective(self, split: ShiftedSplit, forward: Any, training: bool) -> Any:
        from oolong.training.objectives.likelihood import TextLikelihood

        every_text = range(len(split.tokens))
        return TextLikelihood(split.tokens, split.tokenizer, forward, split.task_format.window, every_text)

    def predict(self, split: ShiftedSplit, objective: Any, runner: Any) -> dict[str, Any]:
        return {"prediction": -objective.predict(runner) / math.log(2)}

    def baselines(self, split: ShiftedSplit, train: ShiftedSplit) -> dict[str, Any]:
        """The bits of a code that knows only how often each byte occurs in this text."""
        texts = [text.encode() for (text,) in split.column("text")]
        counts = Counter(b"".join(texts))
        bits = {byte: math.log2(counts.total() / count) for byte, count in counts.items()}
        return dict.fromkeys(self.metrics, [sum(map(bits.__getitem__, text)) for text in texts])
