"""How alike a model's states are on the original text and on shifted text, layer by layer."""

import contextlib

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from oolong.report.results import Results, Row
from oolong.report.statistics.panels import Cell


def linear_cka(first: np.ndarray, second: np.ndarray) -> float:
    """Return the linear centred kernel alignment (Kornblith et al., 2019) of two (examples, width) matrices."""
    centred = (each - each.mean(0, dtype=float) for each in (first, second))
    x, y = (each @ each.T for each in centred)
    return float((x * y).sum() / max(np.linalg.norm(x) * np.linalg.norm(y), 1e-30))


def similarities(results: Results, control: Cell, cell: Cell) -> np.ndarray:
    """Return the CKA of each probed layer, for each seed that both cells have: (seeds, layers)."""
    states = ([_states(results, row) for row in pair] for pair in cell.paired_with(control))
    return np.array([[*map(linear_cka, first, second)] for first, second in states if len(first) and len(second)])


def _states(results: Results, row: Row) -> np.ndarray:
    """Return the mean states that a probe's job stored, as (layers, examples, width), or nothing if they are lost."""
    name = f"states-{row['text']}" if "text" in row else "states"
    with contextlib.suppress(OSError, SafetensorError):
        return load_file(results.folders[row["key"]] / f"{name}.safetensors")["states"].swapaxes(0, 1)
    return np.zeros(0)
