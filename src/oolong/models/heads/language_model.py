"""The uses of the language-model head that a model was pretrained with."""

from collections.abc import Sequence
from typing import Any

from oolong.models.heads.base import Examples, Head
from oolong.models.tokenization.prompts import tokenize_prompt_texts, tokenize_scored_texts
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Tokens


class LanguageModelHead(Head):
    uses_lm_head = True

    def settings(self, labels: Sequence[str]) -> dict[str, Any]:
        return {}

    def network_class(self, config: Any) -> Any:
        from oolong.models.architecture import lm_class

        return lm_class(config)


class PretrainingHead(LanguageModelHead):
    """Predicts masked tokens, or each next token."""

    name = "pretraining"
    reads_few_tokens = True


class TextHead(LanguageModelHead):
    """Writes an answer after a prompt."""

    name = "text"
    adds_special_tokens = False
    generates = True
    predicted_share = 0.5

    def tokenize(self, tokenizer: Tokenizer, examples: Examples, max_length: int) -> Tokens:
        return tokenize_prompt_texts(tokenizer, examples, max_length)


class LikelihoodHead(LanguageModelHead):
    """Gives the probability of a text, which is never truncated."""

    name = "likelihood"
    adds_special_tokens = False
    scores_texts = True
    predicted_share = 1

    def tokenize(self, tokenizer: Tokenizer, examples: Examples, max_length: int) -> Tokens:
        return tokenize_scored_texts(tokenizer, examples)

    def incompatibility(self, family: str) -> str | None:
        reason = "an encoder-decoder gives no likelihood to a text by itself; use a causal or a masked model"
        return reason if family == "seq2seq" else None
