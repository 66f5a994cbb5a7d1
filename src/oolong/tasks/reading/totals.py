"""Recognising rows that look like those with which a spreadsheet closes a table, such as a total or an average."""

import math
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence

from oolong.data.formats.header import normalize_name
from oolong.data.formats.tables import Row, cell_text

MAX_CLOSING_ROWS = 3
MAX_CELL = 40  # characters; a longer cell is neither a caption nor a number
ENOUGH_ROWS = 10  # with fewer, a label may equal their sum or their count by chance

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
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?")


def mark_totals(rows: Iterable[Row], text: Sequence[int], label: int) -> Iterator[tuple[Row, bool]]:
    """Yield each row, and whether it is among the last rows that look like totals. `text` and `label` are indices."""
    labels: Counter[str] = Counter()  # of the rows above `tail`
    tail: deque[Row] = deque()

    def pop_example() -> tuple[Row, bool]:
        cell = cell_text(tail[0].cells[label])
        labels[cell if len(cell) <= MAX_CELL else ""] += 1
        return tail.popleft(), False

    for row in rows:
        tail.append(row)
        if len(tail) > MAX_CLOSING_ROWS:
            yield pop_example()
    while not all(_looks_like_total(row, text, label, labels) for row in tail):
        yield pop_example()
    for row in tail:
        yield row, True


def _looks_like_total(row: Row, text: Sequence[int], label: int, above: Counter[str]) -> bool:
    """Whether a row has a caption in place of a text, or a label that is the sum or the count of those `above`."""
    cells = [cell_text(cell) for cell in row.cells]
    texts = [cells[i] for i in text]
    if above.total() < 2 or any(len(each) > MAX_CELL for each in texts):
        return False
    if _number(cells[label]) is None and cells[label] and cells[label] in above:  # an ordinary class
        return False
    has_words = any(each and _number(each) is None and not _is_caption(each) for each in texts)
    if not has_words and any(map(_is_caption, cells)):
        return True
    is_telling = above.total() >= ENOUGH_ROWS or not all(texts)
    return is_telling and _sums_up(_number(cells[label]), above)


def _sums_up(value: float | None, above: Counter[str]) -> bool:
    numbers = [number for label in above.elements() if (number := _number(label)) is not None]
    # A label that is within 1 of the others' range may be an ordinary one, or continue their numbering.
    if value is None or (numbers and min(numbers) - 1 <= value <= max(numbers) + 1):
        return False
    return value == above.total() or (bool(numbers) and math.isclose(value, sum(numbers), rel_tol=0.002))


def _is_caption(cell: str) -> bool:
    return len(cell) <= MAX_CELL and _CAPTION.fullmatch(normalize_name(cell)) is not None


def _number(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None
