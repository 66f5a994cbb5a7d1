"""Cutting text into words, the same way in pretraining and in tasks."""

from collections import Counter
from collections.abc import Iterable

import tokenizers
from tokenizers import models, pre_tokenizers, processors

from oolong.models.tokenizer import Tokenizer

PAD, UNKNOWN, START, END = SPECIAL_TOKENS = ("<pad>", "<unk>", "<s>", "</s>")
# As the Penn Treebank cuts English, which published vectors follow. A Chinese or Japanese character is a word.
_LETTER = r"[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}]]"
_WORD = rf"(?i)n't\b|'(s|re|ve|ll|d|m)\b|{_LETTER}+(?=n't\b)|{_LETTER}+([-.,:/&@]{_LETTER}+)*|[-.!?*=_]+|\S"
_CUTTER = pre_tokenizers.Split(tokenizers.Regex(_WORD), "removed", invert=True)


def word_tokenize(text: str) -> list[str]:
    return [word for word, _ in _CUTTER.pre_tokenize_str(text)]


def build_vocabulary(texts: Iterable[str]) -> list[str]:
    """The special tokens, then every word by falling frequency."""
    counts = Counter(word for text in texts for word in word_tokenize(text))
    return [*SPECIAL_TOKENS, *(word for word, _ in counts.most_common())]


def word_tokenizer(words: list[str]) -> Tokenizer:
    """Its ids only name the words of some texts. What a model knows of each word is up to the model."""
    from transformers import PreTrainedTokenizerFast

    backend = tokenizers.Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, UNKNOWN))
    backend.pre_tokenizer = _CUTTER
    backend.post_processor = processors.TemplateProcessing(
        single=f"{START} $A {END}",
        pair=f"{START} $A {END} $B:1 {END}:1",
        special_tokens=[(token, SPECIAL_TOKENS.index(token)) for token in (START, END)],
    )
    roles = {"pad_token": PAD, "unk_token": UNKNOWN, "cls_token": START, "sep_token": END}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **roles)
