"""The heads that put a new linear layer on a transformer, to label texts, words or spans."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oolong.models.heads.base import Examples, Head
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.windows import Windows, tokenize_windows


class SequenceHead(Head):
    """A class for each text or, if the task has no labels, a number."""

    name = "sequence"
    auto_class = "AutoModelForSequenceClassification"
    pooled = True
    fits_task_network = True
    can_probe = True
    reads_few_tokens = True

    def settings(self, labels: Sequence[str]) -> dict[str, Any]:
        return super().settings(labels) | {"problem_type": "single_label_classification" if labels else "regression"}


class ChoiceHead(SequenceHead):
    """A number for each of an example's choices. A probe can't learn it, since only their differences have a target."""

    name = "choice"
    can_probe = False


@dataclass(frozen=True)
class WordHead(Head):
    """A tag for each word."""

    name = "word"
    auto_class = "AutoModelForTokenClassification"
    has_windows = True
    fits_task_network = True
    can_probe = True

    drops_added_spaces: bool = True  # see `without_added_spaces`

    def tokenize(self, tokenizer: Tokenizer, examples: Examples, max_length: int) -> Windows:
        return tokenize_windows(tokenizer, examples, max_length, max_length // 3, segmented=self.drops_added_spaces)


class SpanHead(Head):
    """The first and the last token of an answer."""

    name = "span"
    auto_class = "AutoModelForQuestionAnswering"
    has_windows = True
    fits_task_network = True

    def tokenize(self, tokenizer: Tokenizer, examples: Examples, max_length: int) -> Windows:
        return tokenize_windows(tokenizer, examples, max_length, max_length // 3)

    def incompatibility(self, family: str) -> str | None:
        reason = "a causal model would have to predict where an answer starts before seeing the answer; use an encoder"
        return reason if family == "causal" else None

    def output_names(self, labels: Sequence[str]) -> Sequence[str]:
        return ["start", "end"]
