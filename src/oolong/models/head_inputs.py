"""Tokenise examples in the form that each kind of task head takes."""

from collections.abc import Iterable, Sequence

from oolong.models.tokenization.prompts import tokenize_prompt_texts, tokenize_scored_texts
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Tokens, tokenize
from oolong.models.tokenization.windows import tokenize_windows

WINDOWED_HEADS = ("word", "span")
LM_HEADS = ("text", "likelihood")  # these use the language-model head


def tokenize_for_head(head: str, tokenizer: Tokenizer, examples: Iterable[Sequence[str]], max_length: int) -> Tokens:
    """Return overlapping windows for a `word` or `span` head, whole texts to score, or truncated examples."""
    if head in WINDOWED_HEADS:
        return tokenize_windows(tokenizer, examples, max_length, overlap=max_length // 3, segmented=head == "word")
    if head == "likelihood":
        return tokenize_scored_texts(tokenizer, examples)
    return (tokenize_prompt_texts if head == "text" else tokenize)(tokenizer, examples, max_length)
