"""Minimal pairs, as in BLiMP: is the acceptable sentence likelier than the unacceptable one?"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oolong.common.errors import InputError
from oolong.data.formats.tables import is_missing
from oolong.models.heads.language_model import LikelihoodHead
from oolong.tasks.kinds.base import ShiftedSplit, TaskKind
from oolong.tasks.metrics.base import EvalPrediction, Metric, mean_over_examples
from oolong.tasks.reading.cells import as_text
from oolong.tasks.reading.rows import Note, Record, SplitTable


class MinimalPairs(TaskKind):
    """The stored label is a pair's `group`, or "". The prediction is 1 if the good sentence is strictly likelier."""

    name = "minimal-pairs"
    head = LikelihoodHead()
    metrics = {"accuracy": Metric(lambda prediction: mean_over_examples(prediction.predicted))}
    options = ("group",)
    text_columns = ("sentence_good", "sentence_bad")
    label_column = None
    text_counts = (2,)
    text_help = "the good sentence's column, and then the bad one's"
    finetune_defaults = {"max_length": 1024}
    by_likelihood = True
    same_draw = True
    baseline = "chance"
    stored_columns = {"label": "string"}

    def parse_table(self, table: SplitTable) -> Iterator[Record]:
        def parse(cells: list[Any], group: object) -> Record:
            good, bad = map(as_text, cells)
            if not (good and bad):
                raise InputError("a sentence is empty, so it would always be the likelier; fill it in")
            notes = (Note("have the same sentence twice, and count as wrong"),) if good == bad else ()
            return Record((good, bad), "" if is_missing(group) else str(group).strip(), notes)

        return table.records(parse)

    def model_inputs(self, fields: Sequence[str]) -> Iterable[Sequence[str]]:
        return zip(fields)

    def objective(self, split: ShiftedSplit, forward: Any, training: bool) -> Any:
        from oolong.training.objectives.likelihood import TextLikelihood

        good_sentences = range(0, len(split.tokens), 2)
        return TextLikelihood(split.tokens, split.tokenizer, forward, split.task_format.window, good_sentences)

    def predict(self, split: ShiftedSplit, objective: Any, runner: Any) -> dict[str, Any]:
        scores = objective.predict(runner).reshape(-1, 2)
        objective.ties = int((scores[:, 0] == scores[:, 1]).sum())
        return {"prediction": (scores[:, 0] > scores[:, 1]).astype(float), "logits": list(scores)}

    def baselines(self, split: ShiftedSplit, train: ShiftedSplit) -> dict[str, Any]:
        return {"accuracy": np.full(len(split.tokens) // 2, 0.5)}

    def groups(self, prediction: EvalPrediction) -> Sequence[str]:
        return list(prediction.gold) if any(prediction.gold) else ()

    def display(self, value: Any, labels: Sequence[str]) -> str:
        return "the second" if value == 0 else "the first"
