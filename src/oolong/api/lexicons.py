"""The public functions that show what an adapted model knows of words, and what it should be taught next."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from oolong.api.paths import PathLike, Paths, path_list
from oolong.api.results.lexicon import Selection, Words, check_table_path, write_table
from oolong.common.errors import InputError
from oolong.data.corpus import count_words, read_raw_text
from oolong.data.formats.text_files import require_file
from oolong.models.location import locate

if TYPE_CHECKING:
    from oolong.adaptation.lexicon.words import Lexicon

EXAMPLE_CHARACTERS = 200


def lexicon(
    model: PathLike,
    words: str | Sequence[str] = (),
    *,
    text: Paths = (),
    count: int = 100,
    out: PathLike | None = None,
    encoding: str | None = None,
) -> Words:
    """Show what an adapted model takes words to mean and on what evidence, or which words of a text it knows poorly.

    Args:
        model: An adapted model's folder, or its name on the hub.
        words: The words to look up.
        text: Instead of `words`, one or more files in the language. Each has one passage per line, or is a table with
            a `text` column, or CoNLL-U.
        count: How many of the text's most frequent poorly known words to give.
        out: A new .xlsx, .csv or .tsv file for the words. A speaker fills in its column `correction`, and `adapt` reads
            it as `corrections`.
        encoding: The encoding of the text files, such as "cp1250". The default is UTF-8.

    Returns:
        A `Words`, which prints as a table. Its `rows` have each `word`, its `meanings`, its `evidence`, and how well it
        is `known`. For a text, `coverage` is the share of its running words that are well known.

    Raises:
        InputError: If both or neither of `words` and `text` are given, `out` exists, or a text is given for a model
            whose folder has no record of its evidence.

    Examples:
        >>> print(oolong.lexicon("minilm-swahili", ["kitabu", "maji"]))
        >>> coverage = oolong.lexicon("minilm-swahili", text="news.txt", out="words.xlsx").coverage
    """
    words = [" ".join(word.split()) for word in ([words] if isinstance(words, str) else words)]
    if bool(words) == bool(path_list(text)):
        raise InputError("give either some words to look up, or --text FILE")
    if not all(words):
        raise InputError("one of the words is blank; leave it out")
    _check_count(count)
    if out is not None:
        check_table_path(Path(out))
    texts = [] if words else _read(text, encoding)
    known = _open(model)
    found = Words(known.look_up(words)) if words else _poorly_known(known, texts, count)
    if out is not None:
        write_table(found, Path(out))
    return found


def select(
    model: PathLike, text: Paths, count: int = 100, *, base_language: bool | None = None, encoding: str | None = None
) -> Selection:
    """Choose the sentences that are most worth translating next, to adapt a model from.

    Each has the most frequent, poorly known words for its length, given those before it. Repeated lines, fragments,
    very long lines, links and markup are left out.

    Args:
        model: An adapted model's folder, or its name on the hub.
        text: One or more files to choose from. Each has one sentence per line, or is a table with a `text` column, or
            CoNLL-U.
        count: How many sentences to choose. There are fewer if the text has too few that are usable.
        base_language: Whether the text is in the base model's language, such as English. Its words then count as poorly
            known if the model has seen few translations of them. By default this is judged from the words.
        encoding: The encoding of the text files, such as "cp1250". The default is UTF-8.

    Returns:
        A `Selection`, which prints its `sentences`, one on each line.

    Raises:
        InputError: If the text has no usable sentence, or the model's folder has no record of its evidence.

    Examples:
        >>> sentences = oolong.select("minilm-swahili", "news.txt", 200).sentences
    """
    _check_count(count)
    texts = _read(text, encoding)
    known = _open(model)
    known.require_evidence()

    from oolong.adaptation.lexicon.selection import WORDS_RANGE, choose_sentences

    if base_language is None:
        base_language = known.is_base_language(texts)
    sentences = choose_sentences(known, texts, count, base_language)
    if not sentences:
        problem = f"no line is a sentence of {WORDS_RANGE[0]} to {WORDS_RANGE[1]} words"
        raise InputError(f"{path_list(text)[0]}: {problem}; put each sentence on a line of its own")
    return Selection(sentences, sum(map(count_words, sentences)), base_language)


def _poorly_known(known: "Lexicon", texts: Sequence[str], count: int) -> Words:
    from oolong.adaptation.lexicon.words import WELL_KNOWN

    known.require_evidence()
    words, split = known.words_of(texts)
    counts = np.bincount([number for numbers in split for number in numbers])
    is_base_language = known.is_base_language(texts)
    is_poor = known.known(words, is_base_language) < WELL_KNOWN
    chosen = [number for number in np.argsort(-counts, kind="stable").tolist() if is_poor[number]][:count]
    # A whole sentence shows a word's sense better than a heading or a part of a paragraph does.
    by_length = sorted(range(len(texts)), key=lambda line: -abs(len(texts[line]) - EXAMPLE_CHARACTERS / 2))
    examples = {number: line for line in by_length for number in split[line]}
    rows = known.look_up([words[number] for number in chosen], is_base_language)
    for row, number in zip(rows, chosen, strict=True):
        row |= {"count": int(counts[number]), "example": _excerpt(texts[examples[number]], row["word"])}
    return Words(rows, float(counts[~is_poor].sum() / counts.sum()), int(counts.sum()))


def _excerpt(text: str, word: str) -> str:
    start = max(min(text.find(word) - EXAMPLE_CHARACTERS // 2, len(text) - EXAMPLE_CHARACTERS), 0)
    return " ".join(text[start : start + EXAMPLE_CHARACTERS].split())


def _check_count(count: int) -> None:
    if count < 1:
        raise InputError("--count must be 1 or more")


def _read(files: Paths, encoding: str | None) -> list[str]:
    """Return the passages that have a letter, each as one line."""
    paths = [require_file(path.expanduser()) for path in path_list(files)]
    if not paths:
        raise InputError("give --text, a file of sentences")
    passages = (" ".join(text.splitlines()) for path in paths for text in read_raw_text(path, encoding))
    texts = [text for text in passages if any(map(str.isalpha, text))]
    if not texts:
        raise InputError(f"{paths[0]}: the file has no words")
    return texts


def _open(model: PathLike) -> "Lexicon":
    location = locate(os.fspath(model), Path.cwd())

    from oolong.adaptation.lexicon.words import Lexicon

    return Lexicon(location)
