"""Convert label cells to class names and to numbers."""

import math
import re

from oolong.common.errors import InputError
from oolong.data.header import normalize_name
from oolong.data.tables import is_missing

_ERRORS = "#N/A #VALUE! #REF! #NAME? #DIV/0! #NUM! #NULL! #ERROR! #SPILL! #CALC! #NV #WERT! #VALEUR! #NOM? #N/D #N/B"
SPREADSHEET_ERRORS = frozenset(_ERRORS.split())
_INTEGER = re.compile(r"([+-]?\d+)(?:[.,]0{1,2}|(?:\.0+)?e\+0+)")  # written as 1.0, or as NumPy's 1.000e+00
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")


def require_label(cell: object) -> None:
    """Raise an InputError unless the cell holds exactly one value."""
    if is_missing(cell) or not (text := str(cell).strip()) or text in SPREADSHEET_ERRORS:
        raise InputError("the label is missing; label the row or remove it")
    if isinstance(cell, list | dict):
        raise InputError(f"the label {cell!r:.40} is not a single value; give each row one label")


def class_name(cell: object) -> str:
    """Return a normalised class name, which is the same for `Positive` and `positive `, or for 1, "1" and 1.0."""
    require_label(cell)
    name = re.sub(r"^\+(?=\d+$)", "", normalize_name(str(cell)))
    return integer[1] if (integer := _INTEGER.fullmatch(name)) else name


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
