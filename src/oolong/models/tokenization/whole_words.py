"""Give words tokens of their own, without changing how any other word is split."""

from collections.abc import Sequence

import regex

from oolong.data.text.words import UNSPACED_RUN
from oolong.models.tokenization.extension import HIGHEST_SCORE, Extender, description
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.training import build_tokenizer

# An added token that is spelt like a piece would share that piece's id. This invisible character keeps them apart.
# An extended tokenizer removes it, from the token as from any text, so the token still matches the plain word.
MARK = "\u2060"
UNSPACED_WORD = regex.compile(rf"(?!\p{{Tibetan}}){UNSPACED_RUN}", regex.V1)  # Tibetan marks each syllable's end


def with_words(tokenizer: Tokenizer, words: Sequence[str]) -> tuple[Tokenizer, list[list[int]]]:
    """Return an extended tokenizer with tokens for these words, and the ids of each word. Old tokens keep their ids.

    A token matches only the whole word. In a script without spaces nothing shows where words end, so there it is an
    ordinary piece if it can be, and gives way to a longer word that contains it.
    """
    spec = description(tokenizer)
    extender = Extender(tokenizer, ())
    spelling = extender.spelling
    vocabulary = spec["model"]["vocab"]
    ids = tokenizer.get_vocab()
    normalise = tokenizer.backend_tokenizer.normalizer.normalize_str
    added = (token["content"] for token in spec["added_tokens"])
    earlier = {normalise(content): content for content in added if content.endswith(MARK)}

    def id_of(token: str) -> int:
        if token not in ids:
            ids[token] = len(vocabulary)
            if isinstance(vocabulary, dict):
                vocabulary[token] = ids[token]
            else:
                vocabulary.append([token, HIGHEST_SCORE])
        return int(ids[token])

    found = []
    for word in words:
        is_unspaced = bool(UNSPACED_WORD.fullmatch(word))
        if is_unspaced and (piece := extender.normalised(f" {word}")):
            found.append([id_of(spelling.token(form)) for form in (piece, piece.lstrip())])
            continue
        content = earlier.get(normalise(word), word + MARK)
        if content not in ids:
            # Where tokens carry the space before them, it must not be left over as a token.
            matching = {"single_word": not is_unspaced, "lstrip": not spelling.prefix, "rstrip": False}
            spec["added_tokens"].append({"content": content, "normalized": True, "special": False} | matching)
        found.append([id_of(content)])
    return build_tokenizer(tokenizer, spec), found
