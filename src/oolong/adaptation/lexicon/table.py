"""Reading corrections: from the table that `oolong lexicon` writes, from any dictionary, or from a model's folder."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import regex

from oolong.common.errors import InputError
from oolong.common.files import write_json
from oolong.data.formats.header import Layout, has_names
from oolong.data.formats.lexicons import open_dictionary
from oolong.data.formats.pairs.base import Pair, PairFile, PairLayout
from oolong.data.formats.tables import open_table
from oolong.models.location import Location
from oolong.models.sentence_files import model_file

FILE = "oolong-corrections.json"
WORD = "word"
CORRECTION = "correction"
GUESS = "model's guess"
SAMPLE_ENTRIES = 2000
MIN_MARGIN = 0.1  # by which one side of a dictionary must be more like the model's own language
_HAS_MEANING = regex.compile(r"[\p{L}\p{N}]")  # a lone `?` or `-` says that the speaker has no answer
_LOST_LETTER = regex.compile(r"[?\ufffd]")


def read_corrections(file: PairFile, familiarity: Callable[[Iterable[str]], float]) -> list[Pair]:
    """Return each meaning and its word. `familiarity` says how far some texts are in the model's own language."""
    table = _as_table(file)
    pairs = open_dictionary(table or file)
    rows = [row for row in pairs.rows() if _HAS_MEANING.search(row[1]) and row[2]]
    if not rows:
        remedy = f"fill in the column `{CORRECTION}`" if table else "give a word and its meaning in each row"
        raise InputError(f"{file.path}: no word has a correction; {remedy}")
    for number, _, word in rows if table else ():
        if _LOST_LETTER.search(word):
            remedy = "save the table as .xlsx or as CSV UTF-8, which keep every script"
            raise InputError(f"{file.path}, row {number}: `{word}` has lost letters; {remedy}")
    entries = [(first, second) for _, first, second in rows if _HAS_MEANING.search(second)]
    swapped = (table or file).layout.swapped
    if swapped is None and not pairs.is_ordered:
        sample = entries[:: len(entries) // SAMPLE_ENTRIES + 1]
        first, second = (familiarity(entry[side] for entry in sample) for side in (0, 1))
        if abs(first - second) < MIN_MARGIN:
            remedy = f"head its columns `{WORD}` and `{CORRECTION}`, or give --swapped if the meanings come second"
            raise InputError(f"{file.path}: it is unclear which side has the meanings; {remedy}, else --no-swapped")
        swapped = second > first
    return [(second, first) for first, second in entries] if swapped else entries


def _as_table(file: PairFile) -> PairFile | None:
    """Return the file with the layout that reads only its words and corrections, if it has those headings."""
    layout = Layout(sheet=file.layout.sheet, encoding=file.layout.encoding)
    try:
        table = open_table(file.path, layout, [WORD, CORRECTION])
    except InputError:  # it may be a dictionary in another format; if not, reading it as one gives the error
        return None
    if has_names(table.columns, [WORD, CORRECTION]):
        detected = table.layout.model_dump(exclude_none=True)
        return PairFile(file.path, PairLayout.parse(layout.model_dump() | detected | {"columns": (CORRECTION, WORD)}))
    if has_names(table.columns, [GUESS]):
        raise InputError(f"{file.path}: the heading `{WORD}` or `{CORRECTION}` is missing; put it back")
    return None


def stored_corrections(location: Location) -> list[Pair]:
    """Return the meanings and words that a model's folder has from earlier corrections."""
    if not (path := model_file(location, FILE)):
        return []
    try:
        return [(row[CORRECTION], row[WORD]) for row in json.loads(path.read_bytes())]
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path}: damaged; copy it again") from None


def store_corrections(senses: Mapping[str, list[str]], folder: Path) -> None:
    """Write each word's senses, in a form that `read_corrections` reads too."""
    write_json(folder / FILE, [{WORD: word, CORRECTION: sense} for word, each in senses.items() for sense in each])
