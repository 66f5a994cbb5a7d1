"""Text to the tokens that each kind of head reads."""

from collections.abc import Iterable, Sequence

from oolong.models.prompts import bare_tokens
from oolong.models.tokenizer import Tokenizer
from oolong.models.tokens import Tokens, tokenize
from oolong.models.windows import windows

WINDOWED = ("word", "span")


def cut_for(head: str, tokenizer: Tokenizer, examples: Iterable[Sequence[str]], max_length: int) -> Tokens:
    if head in WINDOWED:
        return windows(tokenizer, examples, max_length, overlap=max_length // 3)
    return (bare_tokens if head == "text" else tokenize)(tokenizer, examples, max_length)
