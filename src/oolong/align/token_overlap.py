"""Maps from the spelling of tokens."""

import unicodedata

from oolong.align.mapping import VocabularyMap
from oolong.align.problem import AlignmentProblem
from oolong.models.token_bytes import token_bytes


def overlap(problem: AlignmentProblem) -> VocabularyMap:
    """Tokens are compared as bytes: decoding would turn every part of a character into the same U+FFFD."""
    old, new = token_bytes(problem.model.tokenizer), token_bytes(problem.tokenizer)
    old_id = {spelling: id for id, spelling in old.items()}
    # Where a tokenizer spells two tokens alike, one that has kept its id keeps its row.
    pairs = {
        id: id if old.get(id) == spelling else old_id[spelling] for id, spelling in new.items() if spelling in old_id
    }
    return VocabularyMap.of(problem.shape, list(pairs), list(pairs.values()))


def mean_of_pieces(problem: AlignmentProblem) -> VocabularyMap:
    """Each new token as the old tokenizer would cut it, at the start of a word or inside one."""
    tokenizer = problem.model.tokenizer
    old = token_bytes(tokenizer)
    old_id = {spelling: id for id, spelling in old.items()}

    def pieces(spelling: bytes) -> list[int]:
        text = spelling.decode(errors="replace")
        if "\ufffd" in text:
            return _longest_matches(spelling, old_id)
        ids = [id for id in tokenizer(text, add_special_tokens=False)["input_ids"] if id in old]
        if not ids:  # WordPiece gives up on a whole word for one unknown letter
            return _longest_matches(spelling, old_id)
        # Many tokenizers take any text for the start of a word.
        if not text.startswith(" ") and old[ids[0]].startswith(b" "):
            normal = unicodedata.normalize("NFC", b"".join(old[id] for id in ids).decode(errors="replace"))
            return _longest_matches(normal.lstrip().encode(), old_id) or ids
        return ids

    cut = {id: pieces(spelling) for id, spelling in token_bytes(problem.tokenizer).items()}
    entries = [(id, piece, 1 / len(found)) for id, found in cut.items() for piece in found]
    return VocabularyMap.of(problem.shape, *zip(*entries or [(0, 0, 0)], strict=True))


def _longest_matches(spelling: bytes, old_id: dict[bytes, int]) -> list[int]:
    pieces = []
    while spelling:
        end = next((end for end in range(len(spelling), 0, -1) if spelling[:end] in old_id), 0)
        pieces += [old_id[spelling[:end]]] if end else []
        spelling = spelling[end or 1 :]
    return pieces
