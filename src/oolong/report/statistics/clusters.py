"""Find the evaluation examples that are not independent: repeated rows, and questions on one passage.

A cluster is numbered by the position of its first example.
"""

import functools
import itertools
from collections.abc import Hashable, Sequence

import numpy as np

from oolong.report.grouping import group_by
from oolong.report.results import Results, Row
from oolong.tasks.kinds.base import TaskKind
from oolong.tasks.kinds.registry import get_kind

OPENING = 100  # characters; texts that start with the same ones hold one passage, whatever question follows it


def clusters_of(results: Results, row: Row) -> np.ndarray | None:
    """Return each example's cluster, or None if the set's text is lost. All runs on a set get the same clusters."""
    return _clusters_by_set(results)[_set_of(row)]


def find_clusters(examples: Sequence[Sequence[str]], kind: TaskKind, is_shifted: bool = False) -> np.ndarray:
    """Cluster the examples by their passage. Of several text columns, that is the longest one that varies."""
    columns = zip(*(kind.overlap_fields(tuple(fields)) for fields in examples), strict=False)
    column = max(columns, key=lambda texts: (len(set(texts)) > 1, sum(map(len, texts))))
    passages = ["".join(text.casefold().split()) for text in column]
    if is_shifted:  # each copy of a passage may be in another order
        passages = ["".join(sorted(passage)) for passage in passages]
    else:
        start = _shared_length(min(passages), max(passages))  # of an opening that all have, such as an instruction
        passages = [passage[start : start + OPENING] for passage in passages]
    first: dict[str, int] = {}
    return np.array([first.setdefault(passage, i) for i, passage in enumerate(passages)])


def effective_size(clusters: np.ndarray) -> int:
    """Return how many clusters of equal size would weigh as evenly as these do (Kish, 1965)."""
    sizes = np.bincount(clusters)
    return round(len(clusters) ** 2 / max(int(sizes @ sizes), 1))


def _shared_length(one: str, other: str) -> int:
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _set_of(row: Row) -> Hashable:
    return row["task"], row["set_number"], row["evaluation"]["examples"]


@functools.lru_cache(maxsize=1)
def _clusters_by_set(results: Results) -> dict[Hashable, np.ndarray | None]:
    return {name: _read_clusters(results, rows) for name, rows in group_by(results.rows, _set_of).items()}


def _read_clusters(results: Results, rows: list[Row]) -> np.ndarray | None:
    """Cluster one evaluation set by its unshifted text, or else by any version of it that the store has."""
    texts = ((row, results.evaluation_text(row)) for row in rows)
    versions = {text["key"]: (row, text["settings"]["shifts"]) for row, text in texts if text}
    if not versions:
        return np.arange(rows[0]["evaluation"]["examples"])
    for row, shifts in sorted(versions.values(), key=lambda version: len(version[1])):
        if examples := results.texts(row):
            examples = examples[: row["evaluation"]["examples"]]  # documents to search may follow
            return find_clusters(examples, get_kind(row["kind"]), is_shifted=bool(shifts))
    return None
