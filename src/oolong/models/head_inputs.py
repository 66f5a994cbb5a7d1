"""Tokenise examples in the form that each kind of task head takes."""

from collections.abc import Iterable, Sequence

from oolong.models.prompts import tokenize_prompt_texts
from oolong.models.tokenizer import Tokenizer
from oolong.models.tokens import Tokens, tokenize
from oolong.models.windows import tokenize_windows

WINDOWED_HEADS = ("word", "span")


def tokenize_for_head(head: str, tokenizer: Tokenizer, examples: Iterable[Sequence[str]], max_length: int) -> Tokens:
    """Return overlapping windows for a `word` or `span` head, and truncated examples for the other heads."""
    if head in WINDOWED_HEADS:
        return tokenize_windows(tokenizer, examples, max_length, overlap=max_length // 3)
    return (tokenize_prompt_texts if head == "text" else tokenize)(tokenizer, examples, max_length)
