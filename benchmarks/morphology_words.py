"""Drops by class of word in the preset `morphology`: python benchmarks/morphology_words.py STORE

A case suffix gives away its own word's relation, and a joined word is tagged at a suffix. So this scores the marked,
the joined and the other words apart, at the largest size, with the report's own intervals.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from oolong.common.table import text_table
from oolong.report.render.blocks import Number
from oolong.report.results import Results, Row, metric_of, read_results
from oolong.report.sections.common import largest_sizes
from oolong.report.statistics.summary import summarise
from oolong.store.folder import Store
from oolong.store.records import RunLabels
from oolong.tasks.metrics.base import EvalPrediction

MARKED = ("nsubj", "obj", "iobj")
JOINED = ("aux", "case", "clf", "cop", "det", "mark", "fixed")
CLASSES: dict[str, Callable[[str], bool]] = {
    "all words": lambda relation: True,
    "subjects and objects": lambda relation: relation in MARKED,
    "function words": lambda relation: relation in JOINED,
    "other words": lambda relation: relation not in MARKED + JOINED,
}


@dataclass(frozen=True, eq=False)
class OnSomeWords(Results):
    is_scored: Callable[[str], bool]

    def predictions(self, row: Row) -> EvalPrediction:
        whole = super().predictions(row)
        assert whole
        kept = [[i for i, tag in enumerate(tags) if self.is_scored(tag.partition(":")[0])] for tags in whole.gold]
        gold, predicted = (
            [[tags[i] for i in words] for tags, words in zip(side, kept, strict=True)]
            for side in (whole.gold, whole.predicted)
        )
        return whole._replace(gold=gold, predicted=predicted)

    def row(self, run: RunLabels, set_number: int) -> Row:
        row = super().row(run, set_number)
        return row | {"score": metric_of(row).score(self.predictions(row))}


if __name__ == "__main__":
    results = read_results(Store(Path(sys.argv[1])))
    columns = {}
    for name, is_scored in CLASSES.items():
        part = OnSomeWords(
            results.manifest, results.records, results.folders, results.diverged, results.stale, is_scored
        )
        (panel,) = largest_sizes(summarise(part))
        cells = {cell.condition: cell for cell in panel.cells}
        original, shuffled, marked, both = (
            cells[label].sample for label in ("original", "random", "case-marking", "case-marking+random")
        )
        column = {"words": f"{sum(map(len, part.predictions(cells['original'].rows[0]).gold)):,}"}
        column["original's accuracy"] = str(Number.of(cells.pop("original").score))
        column |= {f"drop under {label}": str(Number.of(cell.drop)) for label, cell in cells.items()}
        column["case-marking × random"] = str(Number.of((marked - both - (original - shuffled)).estimate()))
        columns[name] = column
    print(text_table([panel.size, *columns], [[key, *(each[key] for each in columns.values())] for key in column]))
