"""Aligning words, for a text whose words were swapped: the model is recast with a token for each word."""

from collections.abc import Callable, Sequence

import transformers
from tokenizers import Tokenizer as Backend
from tokenizers import models, pre_tokenizers, processors

from oolong.align.base import AlignmentMethod
from oolong.align.mapping import UNMAPPED, VocabularyMap
from oolong.align.passages import Passages
from oolong.align.problem import AlignmentProblem
from oolong.models.pretrained import Pretrained
from oolong.models.tokenizer import Tokenizer, role_ids, vocabulary_size
from oolong.training.hardware import Hardware


def align_words(
    method: AlignmentMethod,
    model: Pretrained,
    target_text: Sequence[str],
    source_text: Sequence[str],
    plain: Callable[[str], Sequence[str]],
    hardware: Hardware,
    seed: int,
) -> tuple[dict[str, str], VocabularyMap]:
    """For each word of the target, the source's word. `plain` cuts a word as the swap did."""
    old = model.tokenizer
    source_text = [" ".join(piece for word in text.split() for piece in plain(word)) for text in source_text]
    # A word that the source lacks may still be one token of the model.
    known = (word for text in old.batch_decode([[id] for id in range(vocabulary_size(old))]) for word in text.split())
    known = (word for word in known if [*plain(word)] == [word] and len(old.tokenize(f" {word}")) == 1)
    tokenizer = _word_tokenizer(old, sorted({*known, *(word for text in source_text for word in text.split())}))
    words = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))

    cut = old([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
    entries = [(id, piece, 1 / len(pieces)) for id, pieces in enumerate(cut) for piece in pieces]
    by_word = VocabularyMap.of((len(words), vocabulary_size(old)), *zip(*entries, strict=True)).apply(
        model, tokenizer, 0
    )

    index: dict[str, int] = {}
    target = Passages.of([index.setdefault(word, len(index)) for word in text.split()] for text in target_text)
    found = method.align(AlignmentProblem(by_word, len(index), target, source_text, hardware, seed))
    return {word: words[id] for word, id in zip(index, found.best(), strict=True) if id != UNMAPPED}, found


def _word_tokenizer(old: Tokenizer, words: list[str]) -> Tokenizer:
    special = {role: old.convert_ids_to_tokens(id) for role, id in role_ids(old).items()}
    ids = {token: id for id, token in enumerate(dict.fromkeys([*special.values(), *words]))}
    backend = Backend(models.WordLevel(ids, special.get("unk")))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.post_processor = processors.BertProcessing(
        *((special[role], ids[special[role]]) for role in ("sep", "cls"))
    )
    roles = {f"{role}_token": token for role, token in special.items()}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **roles)
