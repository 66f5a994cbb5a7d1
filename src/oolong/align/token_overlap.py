"""Vocabulary maps that are based on the spelling of tokens."""

import unicodedata

from oolong.align.mapping import VocabularyMap
from oolong.align.problem import AlignmentProblem
from oolong.models.tokenization.token_bytes import standalone_tokens, token_bytes


def overlap(problem: AlignmentProblem) -> VocabularyMap:
    """Map each new token to the old token with the same spelling, if there is one.

    Tokens are compared as bytes, because decoding would turn every fragment of a character into the same U+FFFD.
    """
    old = token_bytes(problem.model.tokenizer)
    new = token_bytes(problem.tokenizer)
    standalone = _standalone_ids(problem)
    old_id = {spelling: id for id, spelling in old.items()} | standalone
    shared = {id: spelling for id, spelling in new.items() if spelling in old_id}
    # If two old tokens have the same spelling, prefer the one with the same id, unless that may be an unused `##` form.
    same_id = {id for id, spelling in shared.items() if old.get(id) == spelling}
    if problem.tokenizer is not problem.model.tokenizer:
        same_id = {id for id in same_id if shared[id] not in standalone}
    matches = [id if id in same_id else old_id[spelling] for id, spelling in shared.items()]
    return VocabularyMap.of(problem.shape, list(shared), matches)


def mean_of_subwords(problem: AlignmentProblem) -> VocabularyMap:
    """Map each new token to the mean of the old subwords that spell it, at the start of a word or inside one."""
    tokenizer = problem.model.tokenizer
    old = token_bytes(tokenizer)
    old_id = {spelling: id for id, spelling in old.items()} | _standalone_ids(problem)

    def subwords_of(spelling: bytes, text: str, ids: list[int]) -> list[int]:
        if "\ufffd" in text:
            return _longest_matches(spelling, old_id)
        ids = [id for id in ids if id in old]
        if not ids:  # WordPiece gives up on a whole word for one unknown letter
            return _longest_matches(spelling, old_id)
        # Many tokenizers treat any text as the start of a word.
        if not text.startswith(" ") and old[ids[0]].startswith(b" "):
            normalised = unicodedata.normalize("NFC", b"".join(old[id] for id in ids).decode(errors="replace"))
            return _longest_matches(normalised.lstrip().encode(), old_id) or ids
        return ids

    new = token_bytes(problem.tokenizer)
    texts = [spelling.decode(errors="replace") for spelling in new.values()]
    encoded = tokenizer(texts, add_special_tokens=False)["input_ids"] if texts else []
    splits = dict(zip(new, map(subwords_of, new.values(), texts, encoded), strict=True))
    entries = [(id, subword, 1 / len(subwords)) for id, subwords in splits.items() for subword in subwords]
    return VocabularyMap.of(problem.shape, *zip(*entries or [(0, 0, 0)], strict=True))


def _standalone_ids(problem: AlignmentProblem) -> dict[bytes, int]:
    """Return the old id of each character that the old tokenizer splits off, with and without a space before it."""
    tokens = standalone_tokens(problem.model.tokenizer)
    return {f"{space}{token}".encode(): id for token, id in tokens.items() for space in ("", " ")}


def _longest_matches(spelling: bytes, old_id: dict[bytes, int]) -> list[int]:
    """Tokenise greedily by the longest known prefix, skipping any byte that starts no token."""
    ids = []
    while spelling:
        end = next((end for end in range(len(spelling), 0, -1) if spelling[:end] in old_id), 0)
        if end:
            ids.append(old_id[spelling[:end]])
        spelling = spelling[end or 1 :]
    return ids
