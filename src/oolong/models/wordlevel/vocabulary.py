"""Split text into words, in the same way for pretraining and for tasks."""

from collections import Counter
from collections.abc import Iterable

import tokenizers
from tokenizers import models, pre_tokenizers

from oolong.models.tokenization.tokenizer import Tokenizer, encoder_template

PAD, UNKNOWN, START, END = SPECIAL_TOKENS = ("<pad>", "<unk>", "<s>", "</s>")
# Split English as the Penn Treebank and published vectors do. In a script without spaces, such as Chinese or Thai, each
# character is a word, together with its marks and with any consonant that is written below it.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_JOINER = r"(?<=[\p{L}\p{M}&&[^\x{FE0F}]])[\x{200C}\x{200D}]"
_CHARACTER = rf"[{_UNSPACED}](?:[\x{{17D2}}\x{{1039}}]\p{{L}}|[\p{{M}}\x{{E33}}\x{{EB3}}]|{_JOINER})*"
_LETTER = rf"(?:[\w&&[^{_UNSPACED}]]|{_JOINER})"
_SPACED_WORD = rf"n't\b|'(s|re|ve|ll|d|m)\b|{_LETTER}+(?=n't\b)|{_LETTER}+([-.,:/&@]{_LETTER}+)*"
_WORD = rf"(?i){_SPACED_WORD}|[-.!?*=_]+|{_CHARACTER}|\S"
_SPLITTER = pre_tokenizers.Split(tokenizers.Regex(_WORD), "removed", invert=True)


def word_tokenize(text: str) -> list[str]:
    return [word for word, _ in _SPLITTER.pre_tokenize_str(text)]


def build_vocabulary(texts: Iterable[str]) -> list[str]:
    """Return the special tokens, then every word of the texts, most frequent first."""
    counts = Counter(word for text in texts for word in word_tokenize(text))
    return [*SPECIAL_TOKENS, *(word for word, _ in counts.most_common())]


def word_tokenizer(words: list[str]) -> Tokenizer:
    """Return a tokenizer that gives `words[i]` the id i. Models look words up by spelling, not by these ids."""
    from transformers import PreTrainedTokenizerFast

    backend = tokenizers.Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, UNKNOWN))
    backend.pre_tokenizer = _SPLITTER
    backend.post_processor = encoder_template(START, SPECIAL_TOKENS.index(START), END, SPECIAL_TOKENS.index(END))
    roles = {"pad_token": PAD, "unk_token": UNKNOWN, "cls_token": START, "sep_token": END}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **roles)
