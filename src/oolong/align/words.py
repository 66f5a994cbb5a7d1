"""Aligning whole words, to repair a word swap. The model is given a word-level vocabulary for the purpose."""

from collections.abc import Callable, Sequence

import tokenizers
import transformers

from oolong.align.base import AlignmentMethod
from oolong.align.mapping import UNMAPPED, VocabularyMap
from oolong.align.problem import AlignmentProblem
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokenizer import Tokenizer, role_ids, vocabulary_size
from oolong.models.tokenization.tokens import Tokens
from oolong.training.hardware import Hardware


def align_words(
    method: AlignmentMethod,
    model: Pretrained,
    target_text: Sequence[str],
    source_text: Sequence[str],
    split_word: Callable[[str], Sequence[str]],
    hardware: Hardware,
    seed: int,
) -> tuple[dict[str, str], VocabularyMap]:
    """Return the source word for each target word, and the map that it comes from.

    `split_word` tokenises a word as the swap did. A word's embedding is the mean of its subwords' embeddings.
    """
    old = model.tokenizer
    source_text = [" ".join(part for word in text.split() for part in split_word(word)) for text in source_text]
    # A word that the source lacks may still be one token of the model.
    known = (word for text in old.batch_decode([[id] for id in range(vocabulary_size(old))]) for word in text.split())
    known = (word for word in known if [*split_word(word)] == [word] and len(old.tokenize(f" {word}")) == 1)
    tokenizer = _word_tokenizer(old, sorted({*known, *(word for text in source_text for word in text.split())}))
    words = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))

    splits = old([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
    entries = [(id, subword, 1 / len(subwords)) for id, subwords in enumerate(splits) for subword in subwords]
    subword_means = VocabularyMap.of((len(words), vocabulary_size(old)), *zip(*entries, strict=True))
    word_model = subword_means.apply(model, tokenizer, 0)

    index: dict[str, int] = {}
    target = Tokens.of([index.setdefault(word, len(index)) for word in text.split()] for text in target_text)
    mapping = method.align(AlignmentProblem(word_model, len(index), target, source_text, hardware, seed))
    return {word: words[id] for word, id in zip(index, mapping.best(), strict=True) if id != UNMAPPED}, mapping


def _word_tokenizer(old: Tokenizer, words: list[str]) -> Tokenizer:
    """Build a tokenizer with one token for each of `words`, and the special tokens of `old`."""
    special = {role: old.convert_ids_to_tokens(id) for role, id in role_ids(old).items()}
    is_framed = {"cls", "sep"} <= special.keys()
    if not is_framed:  # a causal model has start and end tokens instead
        special |= {role: token for role in ("bos", "eos") if (token := getattr(old, f"{role}_token"))}
    ids = {token: id for id, token in enumerate(dict.fromkeys([*special.values(), *words]))}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, special.get("unk")))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    if is_framed:
        sep, cls = ((special[role], ids[special[role]]) for role in ("sep", "cls"))
        backend.post_processor = tokenizers.processors.BertProcessing(sep, cls)
    roles = {f"{role}_token": token for role, token in special.items()}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **roles)
