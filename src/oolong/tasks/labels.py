"""Cells to class names and numbers."""

import math
import re

from oolong.common.errors import InputError
from oolong.data.header import normalize_name
from oolong.data.tables import is_missing

_ERRORS = "#N/A #VALUE! #REF! #NAME? #DIV/0! #NUM! #NULL! #ERROR! #SPILL! #CALC! #NV #WERT! #VALEUR! #NOM? #N/D #N/B"
SPREADSHEET_ERRORS = frozenset(_ERRORS.split())
_WHOLE = re.compile(r"([+-]?\d+)(?:[.,]0{1,2}|(?:\.0+)?e\+0+)")  # as in 1.0, or NumPy's 1.000e+00
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")


def require_label(cell: object) -> None:
    if is_missing(cell) or not (text := str(cell).strip()) or text in SPREADSHEET_ERRORS:
        raise InputError("the label is missing; label the row or remove it")
    if isinstance(cell, list | dict):
        raise InputError(f"the label {cell!r:.40} is not a single value; give each row one label")


def class_name(cell: object) -> str:
    """One spelling for `Positive` and `positive `, or for 1, "1" and 1.0."""
    require_label(cell)
    name = re.sub(r"^\+(?=\d+$)", "", normalize_name(str(cell)))
    return whole[1] if (whole := _WHOLE.fullmatch(name)) else name


def class_order(name: str) -> tuple[bool, int, str]:
    return (False, int(name), name) if re.fullmatch(r"[+-]?\d{1,18}", name) else (True, 0, name)


def is_ambiguous(cell: object) -> bool:
    """Whether a comma or a point here could mark either decimals or thousands."""
    return isinstance(cell, str) and _THOUSANDS.fullmatch(cell.strip()) is not None


def number(cell: object, decimal: str | None) -> float:
    """A number. Unless `decimal` says otherwise, a lone comma marks decimals."""
    require_label(cell)
    text = re.sub(r"(?<=\d) (?=\d{3}\b)", "", normalize_name(str(cell))).replace("−", "-")  # spaces may group thousands
    if isinstance(cell, str) and decimal:
        grouping = "," if decimal == "." else "."
        if re.fullmatch(rf"[+-]?\d{{1,3}}(\{grouping}\d{{3}})+(\{decimal}\d*)?", text):
            text = text.replace(grouping, "")
        elif grouping in text:
            raise InputError(f"'{cell}' does not use '{decimal}' for decimals; mend it, or change `decimal`")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or "_" in text:
        remedy = "set `decimal` if it has thousands marks" if "," in text else "mend the row"
        raise InputError(f"the label '{cell}' is not a number; {remedy}")
    return value
