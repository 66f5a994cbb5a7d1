"""What the shifts do to real examples, and to the text's length."""

import textwrap
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from oolong.config.labels import NO_REPAIR
from oolong.report import drawing
from oolong.report.blocks import Entry, Figure, Section, Table, number
from oolong.report.factors import TOKENIZER, factor_of
from oolong.report.results import Results, Row, metric_of
from oolong.report.sections.common import MOST_DRAWN, by_subject
from oolong.report.summary import Cell, Panel
from oolong.tasks.kinds.registry import get_kind

SHOWN_CHARACTERS = 240
BROKEN_EACH = 2


def texts(results: Results, panels: list[Panel]) -> Section:
    """On each model's SST-2, as published, or else on its first task."""
    groups = {group[0].model: group for group in by_subject(panels)}
    blocks: list[Table | Figure] = []
    for i, group in enumerate(groups.values()):
        tasks = [panel for panel in group if panel.main and len(panel.tasks) == 1]
        panel = next((each for each in tasks if each.tasks == ["glue/sst2"]), tasks[0])
        firsts = (
            cell for cell in panel.cells if cell.rows and (cell.repair, cell.regime) == (NO_REPAIR, panel.regimes[0])
        )
        rows = {cell.condition: cell.rows[0] for cell in firsts}
        if len(rows) > 1 and i < MOST_DRAWN:
            blocks += _example(results, panel, rows) if i == 0 else ()
            blocks += _piece_counts(results, panel, rows)
            blocks += _broken(results, tasks, folded=i > 0)
    return Section("What the shifts do", [*blocks, *_lengths(results)])


def _shown(fields: list[str]) -> str:
    return " | ".join(
        textwrap.shorten(text, SHOWN_CHARACTERS, placeholder=" …")
        if " " in text[:SHOWN_CHARACTERS]
        else text[:SHOWN_CHARACTERS]
        for text in fields
    )


def _behind(results: Results, row: Row, kind: str) -> dict[str, Any]:
    return next(iter(results.upstream(row["key"], kind)), {})


def _example(results: Results, panel: Panel, rows: dict[str, Row]) -> Iterator[Table]:
    shown: list[list[Entry]] = []
    for condition, row in rows.items():
        sample, pieces = (_behind(results, row, kind).get("sample") for kind in ("shift", "tokenize"))
        if sample and pieces is not None:
            settings = results.records[row["key"]]["settings"]
            if TOKENIZER in factor_of(results, condition):
                text = _shown([" ".join(pieces)])
            elif settings["model_shifts"] and not settings["text_shifts"]:
                text = "(the same text; the embeddings change)"
            else:
                text = _shown(sample["text"])
            shown.append([condition, text, number(len(pieces), "d")])
    caption = "Under another tokenizer, its pieces are shown. Shifts that draw at random are those of the first seed."
    if shown:
        yield Table(
            "example", f"One example of {panel.task}", ["condition", "what the model reads", "pieces"], shown, caption
        )


def _piece_counts(results: Results, panel: Panel, rows: dict[str, Row]) -> Iterator[Figure | Table]:
    found = {
        name: lengths for name, row in rows.items() if (lengths := _behind(results, row, "tokenize").get("pieces"))
    }
    usual = found.get(panel.control)
    if usual is None or not usual["mean"]:
        return
    changed = {
        name: each
        for name, each in found.items()
        if name == panel.control
        or abs(each["mean"] / usual["mean"] - 1) > 0.01
        or TOKENIZER in factor_of(results, name)
    }
    if len(changed) > 1:
        name, title = f"pieces {panel.model}", f"{panel.model}: pieces in an example of {panel.task}"
        which = "On the training set, for the conditions that change the length by over 1% or change the tokenizer."
        boxes = "A box is the middle half; whiskers reach the 5th and 95th percentiles; a diamond is the mean."
        draw = partial(drawing.boxes, rows=changed, axis="pieces")
        yield Figure(name, title, f"{which} {boxes}", drawing.rows_height(len(changed)) - 0.3, draw)
        table: list[list[Entry]] = [
            [
                name,
                number(each["mean"], ".2f"),
                number(each["quantiles"][2], "g"),
                number(each["mean"] / usual["mean"] - 1, "+z.1%"),
            ]
            for name, each in changed.items()
        ]
        yield Table(name, f"{title}, in numbers", ["condition", "mean", "median", "change"], table, which, folded=True)


def _broken(results: Results, tasks: list[Panel], folded: bool) -> Iterator[Table]:
    """For each condition, from the task where it costs the most."""
    rows: list[list[Entry]] = []
    for cells in zip(*(panel.cells for panel in tasks), strict=True):
        cell, panel = max(zip(cells, tasks, strict=True), key=lambda pair: pair[0].relative_drop or 0)
        control = panel.cell(panel.control, cell.regime)
        if (
            cell.regime == panel.regimes[0]
            and cell.repair == NO_REPAIR
            and control
            and cell.drop
            and cell.drop.mean > 0
        ):
            rows += [
                [cell.condition + f" ({panel.task})" * (len(tasks) > 1), *each]
                for each in _worst(results, control, cell)
            ]
    caption = (
        "The examples that lost the most on all seeds together, and among those about a line long; so they are not "
        "typical. Answers are those of a seed on which it broke."
    )
    header = ["condition", "text", "right", "unshifted", "shifted"]
    if rows:
        yield Table(
            f"broken {tasks[0].model}",
            f"Examples that a shift broke for {tasks[0].model}",
            header,
            rows,
            caption,
            folded=folded or len(rows) > 8,
        )


def _worst(results: Results, control: Cell, cell: Cell) -> Iterator[list[Entry]]:
    """Table rows for the examples whose score falls the most from `control` to `cell`."""
    pairs = [(before, after) for before in control.rows for after in cell.rows if before["seed"] == after["seed"]]
    predictions: list[list[Any]] = [[*map(results.predictions, pair)] for pair in pairs]
    first, original = pairs[0][0], results.texts(pairs[0][0])
    if original is None or not all(map(all, predictions)):
        return
    kind, labels = get_kind(first["kind"]), results.records[first["key"]]["labels"]
    scores = np.array([[kind.example_scores(metric_of(first), each) for each in pair] for pair in predictions])
    losses = scores[:, 0] - scores[:, 1]  # (seeds, examples)
    order = np.lexsort([[abs(len(" ".join(fields)) - 60) for fields in original], -losses.mean(0).round(6)])
    for i in (int(i) for i in order[:BROKEN_EACH] if losses[:, i].mean() > 0):
        seed = int(losses[:, i].argmax())
        shifted, (before, after) = (results.texts(pairs[seed][1]) or original)[i], predictions[seed]
        text = _shown(original[i]) + (f" → {_shown(shifted)}" if shifted != original[i] else "")
        answers = (kind.display(values[i], labels) for values in (before.gold, before.predicted, after.predicted))
        yield [text, *(_shown([each]) if isinstance(each, str) else number(each, "z.2f") for each in answers)]


def _lengths(results: Results) -> Iterator[Table]:
    """By model, condition and text, what tokenising did to the training split."""
    records: dict[tuple[str, str, str], dict[str, dict[str, Any]]] = {}
    for row in (row for row in results.rows if row["repair"] == NO_REPAIR):
        for name, record in zip(("tasks", "corpus"), results.upstream(row["key"], "tokenize"), strict=False):
            records.setdefault((row["title"], row["condition"], name), {})[record["key"]] = record
    rows: list[list[Entry]] = []
    for names, own in records.items():
        found = [record["splits"]["train"] for record in own.values()]
        total = {count: sum(each[count] for each in found) for count in found[0]}
        tokens, whole_words = max(total["tokens"], 1), any(r["settings"]["tokenizer"] == "words" for r in own.values())
        shares = [
            total["truncated_examples"] / total["examples"],
            total["truncated_tokens"] / (tokens + total["truncated_tokens"]),
        ]
        unknown = None if whole_words else total["unknown_tokens"] / tokens
        rows.append(
            [
                *names,
                number(total["tokens"] / total["examples"], ".1f"),
                *(number(share, ".1%") for share in (*shares, unknown)),
            ]
        )
    header = ["model", "condition", "text", "tokens an example", "examples cut", "tokens lost", "unknown tokens"]
    caption = "A condition that lengthens the text also loses more of it to truncation, and trains on more tokens."
    if rows:
        yield Table("lengths", "Length of the training text", header, rows, caption, folded=True)
