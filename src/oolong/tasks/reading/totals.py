"""Recognising the rows with which a spreadsheet closes a table, such as a total or an average."""

import contextlib
import itertools
import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from enum import Enum
from statistics import fmean

from oolong.common.errors import InputError
from oolong.data.formats.header import normalize_name
from oolong.data.formats.tables import Row, Table, is_missing
from oolong.tasks.reading.labels import parse_number

MAX_CLOSING_ROWS = 3
MAX_CAPTION = 40  # characters
ENOUGH_ROWS = 10  # with fewer, a number may equal their sum or their count by chance

_CAPTIONS = """
    total totals totale totaal totalt subtotal sum summe suma summa soma somma somme gesamt gesamtsumme insgesamt
    ergebnis gesamtergebnis celkem spolu razem ogółem összesen yhteensä kokku kopā ukupno skupaj toplam jumlah jumla
    tổng итого итог всего сумма разом всього усього общо укупно σύνολο
    المجموع الإجمالي مجموع جمع סה"כ סה״כ कुल योग মোট மொத்தம் รวม ผลรวม
    合计 总计 合計 總計 総計 小计 小計 計 합계 총계 平均 平均值 평균
    count anzahl average mean avg mittelwert durchschnitt moyenne promedio media média среднее
"""
_CAPTION = re.compile(
    rf"\W*(grand |общий )?({'|'.join(normalize_name(_CAPTIONS).split())})( général| general| geral| cộng| rows)?[\W\d]*"
)


class Total(Enum):
    NO = 0
    PERHAPS = 1
    YES = 2


def mark_totals(table: Table, text: Sequence[int], label: int) -> Iterator[tuple[Row, Total]]:
    """Yield each row, and whether it sums up the rows above it. `text` and `label` are the columns' indices."""
    tail: deque[Row] = deque()
    body = 0
    for row in table.rows():
        tail.append(row)
        if len(tail) > MAX_CLOSING_ROWS:
            body += 1
            yield tail.popleft(), Total.NO
    while tail:
        is_short = all(len(_text(row.cells[i])) <= MAX_CAPTION for row in tail for i in text)
        if body > 1 and is_short and Total.NO not in (verdicts := _judge(table, body, tail, label)):
            yield from zip(tail, verdicts, strict=True)
            return
        body += 1
        yield tail.popleft(), Total.NO


def _judge(table: Table, body: int, closing: Sequence[Row], label: int) -> list[Total]:
    """Compare each closing row with the table's first `body` rows."""
    rows = [[*map(_text, row.cells)] for row in closing]
    cells = ((i, cell) for row in rows for i, cell in enumerate(row))
    telling = {label} | {i for i, cell in cells if not cell or _is_caption(cell) or _number(cell) is not None}
    columns: dict[int, list[str]] = {i: [] for i in telling}
    for row in itertools.islice(table.rows(), body):
        for i, column in columns.items():
            column.append(_text(row.cells[i]))
    numbers = {i: _numbers(column) for i, column in columns.items()}

    def judge(row: list[str]) -> Total:
        has_caption = any(_is_caption(row[i]) and row[i] not in column for i, column in columns.items())
        has_gap = any(not row[i] and all(column) for i, column in columns.items())
        own, others = _number(row[label]), numbers[label]
        is_count = own == body and (not others or _stands_out(body, others))
        is_mean = own is not None and bool(others) and math.isclose(own, fmean(others), rel_tol=0.02)
        if is_count or any(_is_sum(_number(row[i]), column) for i, column in numbers.items()):
            is_in_label = body >= ENOUGH_ROWS and (is_count or _is_sum(own, others))
            return Total.YES if has_caption or has_gap or is_in_label else Total.PERHAPS
        if not has_caption:
            has_caption_word = any(_is_caption(word) for cell in row for word in cell.split())
            return Total.PERHAPS if is_mean and has_caption_word else Total.NO
        is_first_number = bool(re.search(r"\d", row[label])) and not re.search(r"\d", "".join(columns[label]))
        return Total.YES if has_gap or is_first_number or (is_mean and own not in others) else Total.PERHAPS

    return [*map(judge, rows)]


def _is_caption(cell: str) -> bool:
    return len(cell) <= MAX_CAPTION and _CAPTION.fullmatch(normalize_name(cell)) is not None


def _is_sum(value: float | None, column: list[float]) -> bool:
    if value is None or not column or not _stands_out(value, column):
        return False
    return math.isclose(value, math.fsum(column), rel_tol=0.002)  # it may be rounded


def _stands_out(value: float, column: list[float]) -> bool:
    """Whether a number is outside a column's range, and does not just continue its numbering."""
    is_numbering = value - column[-1] == 1 and len(set(column)) == len(column)
    return not min(column) <= value <= max(column) and not is_numbering


def _text(cell: object) -> str:
    return "" if is_missing(cell) else str(cell).strip()


def _number(cell: str) -> float | None:
    if len(cell) <= MAX_CAPTION:
        for decimal in (None, ".", ","):
            with contextlib.suppress(InputError):
                return parse_number(cell, decimal)
    return None


def _numbers(column: list[str]) -> list[float]:
    """The values of a column's filled cells, or none if one of them is not a number."""
    values: dict[str, float] = {}
    for cell in set(column) - {""}:
        if (value := _number(cell)) is None:
            return []
        values[cell] = value
    return [values[cell] for cell in column if cell]
