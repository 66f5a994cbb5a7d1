"""Finding the words of a text in any script, for scoring and for word vectors."""

from collections.abc import Collection, Iterator

import regex

from oolong.data.text.words import lacks_spaces

RUN_LENGTH = 4  # characters that stand in for a word in a script without spaces
LONGEST_WORD = 12  # in characters, for matching against a lexicon
_SPACED = regex.compile(r"\s*\S+")
_RUN = regex.compile(rf"\s*(?:(?!\s)\X){{1,{RUN_LENGTH}}}")
_WORD = regex.compile(r"[\p{L}\p{M}]+(?:[\u200c\u200d]+[\p{L}\p{M}]+)*|\p{N}+|\S")
_JOINER = regex.compile(r"[\p{L}\p{M}][\u200c\u200d]")


def word_spans(text: str) -> list[regex.Match[str]]:
    """Split a text into words, each with the space before it, or into short runs if its script has no spaces."""
    return list((_RUN if lacks_spaces(text) else _SPACED).finditer(text))


def lexical_words(text: str, lexicon: Collection[str] = ()) -> Iterator[str]:
    """Yield the words, numbers and signs of a text.

    A script without spaces is split into the longest words of `lexicon`, and else into characters.
    """
    is_unspaced = lacks_spaces(text)
    for word in _WORD.findall(text):
        if not (is_unspaced and lacks_spaces(word)):
            yield word
            continue
        characters = regex.findall(r"\X", word)
        while characters:
            lengths = range(min(len(characters), LONGEST_WORD), 1, -1)
            length = next((length for length in lengths if "".join(characters[:length]) in lexicon), 1)
            yield "".join(characters[:length])
            del characters[:length]


def has_unmarked_words(text: str) -> bool:
    """Return whether a text's words are not simply its runs of letters: it lacks spaces, or has joiners."""
    return lacks_spaces(text) or bool(_JOINER.search(text))
