"""Convert label cells to class names and to numbers."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from decimal import Decimal

import regex

from oolong.common.errors import InputError
from oolong.data.formats.header import normalize_name
from oolong.data.formats.tables import is_missing

_ERRORS = "#N/A #VALUE! #REF! #NAME? #DIV/0! #NUM! #NULL! #ERROR! #SPILL! #CALC! #NV #WERT! #VALEUR! #NOM? #N/D #N/B"
SPREADSHEET_ERRORS = frozenset(_ERRORS.split())
_MISSING_MARKERS = r"""
    na n/a n.a. n.a <na> #n/a nan null nil none \n missing tbd todo unlabelled unlabeled unannotated
    - -- – — . ? ?? ??? -1 -99 -100 -999
"""
_OPPOSITES = ("0 1", "-1 1", "false true", "no yes", "n y", "negative positive", "neg pos")
_INTEGER = re.compile(r"([+-]?\d+)(?:[.,]0{1,2}|(?:\.0+)?e\+0+)")  # written as 1.0, or as NumPy's 1.000e+00
# As C's %f and NumPy's savetxt write numbers. Shorter forms stay apart: 1.10 may be a code, and 1.000 a thousand.
_PADDED = re.compile(r"[+-]?[0-9]{1,18}([.,]0{4,20}|\.[0-9]{5,19}0|\.[0-9]{6,20}e[+-][01][0-9])")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")
_SEPARATOR = regex.compile(r"[^\p{L}\p{M}\p{N}\p{Cf}]+")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")


class Unlabelled(InputError):
    """A row has no label. Unlike a label that can't be read, that casts no doubt on the other rows."""


def require_label(cell: object) -> None:
    """Raise an InputError unless the cell holds exactly one value."""
    if is_missing(cell) or not (text := str(cell).strip()) or text in SPREADSHEET_ERRORS:
        raise Unlabelled("the label is missing; label the row or remove it")
    if isinstance(cell, list | dict):
        raise InputError(f"the label {cell!r:.40} is not a single value; give each row one label")


def class_name(cell: object, case: str | None = None) -> str:
    """Return a normalised class name, which is the same for `Positive` and `positive `, or for 1, "1" and 1.0.

    If `case` is "keep", capitals stay.
    """
    require_label(cell)
    return normalize_class(str(cell), case)


def normalize_class(text: str, case: str | None = None) -> str:
    """As `class_name`, for a name that is known to be one, such as a model's."""
    name = re.sub(r"^\+(?=\d+$)", "", normalize_name(text))
    if integer := _INTEGER.fullmatch(name):
        return integer[1]
    return " ".join(unicodedata.normalize("NFC", text).split()) if case == "keep" else name


def case_conflict(place: str, name: str, other: str) -> InputError:
    """Return the error for two labels that differ only in case, where that may or may not matter."""
    remedy = "set `label_case: keep` if they are two, or `label_case: ignore` if they are one"
    return InputError(f"{place}: the labels '{name:.40}' and '{other:.40}' differ only in case; {remedy}")


def may_mean_missing(name: str, classes: Collection[str]) -> bool:
    """Whether a class might instead mark unlabelled rows. It can't if the others show that it is one end of a scale."""
    if name == "-1":
        return "-2" not in classes and not set(classes) <= {"-1", "1"}
    if name in ("-", "--"):
        return "+" not in classes
    return name.casefold() in _MISSING_MARKERS.split()


def second_is_positive(classes: Sequence[str]) -> bool:
    """Whether the names of two sorted classes say that the second is the positive one."""
    return " ".join(classes).casefold() in _OPPOSITES


def plain_number(name: str, decimal: str | None = None) -> str:
    """Write a class name that is a number without padding, and with a point if `decimal` says it has a comma."""
    if decimal == "," and _DECIMAL_COMMA.fullmatch(name):
        name = name.replace(",", ".")
    if not _PADDED.fullmatch(name):
        return name
    return format(Decimal(repr(float(name.replace(",", ".")) + 0.0)).normalize(), "f")  # + 0.0 turns -0.0 into 0.0


def joined_labels(names: Collection[str]) -> list[str]:
    """Return the class names that seem to be several labels in one, whatever joins them."""
    bare = {name: name.strip("[](){}'\" ,") for name in names if len(name) < 500}
    items = {name: {item.strip("'\" ") for item in re.split("[,;|、،؛]", text)} for name, text in bare.items()}
    uses = Counter(item for each in items.values() for item in each)
    single = set(bare.values())

    def is_joined(name: str, text: str) -> bool:
        if re.fullmatch(r"[+-]?\d+\.\d+", text):
            return False
        gaps = [gap.span() for gap in _SEPARATOR.finditer(text) if gap.start()]
        # It begins with one class and ends with another.
        if any(text[:i] in single and text[j:] in single for i, _ in gaps for _, j in gaps if i < j):
            return True
        if name[0] + name[-1] in ("[]", "{}") and re.search(r"[,;]|['\"\d.] +['\"\d]", text):
            return True
        # It is a list whose items all occur in other names too.
        is_list = len(items[name]) > 1 and not _DECIMAL_COMMA.fullmatch(text)
        return is_list and all(uses[item] > 1 for item in items[name])

    return [name for name, text in bare.items() if is_joined(name, text)]


def class_order(name: str) -> tuple[bool, int, str]:
    """Return a sort key that puts integer class names first, by value, and the others in alphabetical order."""
    return (False, int(name), name) if re.fullmatch(r"[+-]?\d{1,18}", name) else (True, 0, name)


def has_ambiguous_separator(cell: object) -> bool:
    """Whether the cell's comma or point could be either a decimal mark or a thousands separator, as in 1,234."""
    return isinstance(cell, str) and _THOUSANDS.fullmatch(cell.strip()) is not None


def parse_number(cell: object, decimal: str | None) -> float:
    """Parse a regression label. `decimal` is the decimal mark; without it, a single comma or point counts as one."""
    require_label(cell)
    text = re.sub(r"(?<=\d) (?=\d{3}\b)", "", normalize_name(str(cell))).replace("−", "-")  # spaces may group thousands
    if isinstance(cell, str) and decimal:
        grouping = "," if decimal == "." else "."
        if re.fullmatch(rf"[+-]?\d{{1,3}}(\{grouping}\d{{3}})+(\{decimal}\d*)?", text):
            text = text.replace(grouping, "")
        elif grouping in text:
            raise InputError(f"'{cell}' does not use '{decimal}' for decimals; correct it, or change `decimal`")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or "_" in text:
        remedy = "set `decimal` if it has thousands separators" if "," in text else "correct the row"
        raise InputError(f"the label '{cell}' is not a number; {remedy}")
    return value
