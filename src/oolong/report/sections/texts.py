"""The "What the shifts do" section: their effect on real examples, and on the length of the text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import regex

from oolong.config.labels import NO_REPAIR
from oolong.report.morphology import MISREADINGS, morphology_shifts, scored_text
from oolong.report.render import drawing
from oolong.report.render.blocks import Entry, Figure, Section, Table, number
from oolong.report.results import Results, Row, metric_of
from oolong.report.sections.common import MAX_SEPARATE, by_subject, largest_sizes, task_panels
from oolong.report.statistics.factors import changes_tokenizer
from oolong.report.statistics.panels import Cell, Panel
from oolong.report.unknown_tokens import counts_unknown_tokens, summed
from oolong.store.records import SHIFT, TOKENIZE, TokenizeRecord
from oolong.tasks.kinds.registry import get_kind

MAX_CHARACTERS = 240  # a longer text is shortened for display
CANDIDATES = 1000  # the most examples whose texts are read to choose those that a shift broke
EXAMPLES_PER_CONDITION = 2  # in the table of examples that a shift broke


def texts(results: Results, panels: list[Panel]) -> Section:
    """Illustrate the shifts for each model on SST-2, as the paper does, or else on the model's first task."""
    groups = {group[0].model: group for group in by_subject(largest_sizes(panels))}
    blocks: list[Table | Figure] = []
    for i, tasks in enumerate(map(task_panels, groups.values())):
        panel = next((task for task in tasks if task.tasks == ["glue/sst2"]), tasks[0])
        runs = {cell.condition: cell.rows[0] for cell in panel.without_repair(panel.regimes[0]) if cell.rows}
        if len(runs) > 1 and i < MAX_SEPARATE:
            if i == 0:
                blocks += _example_table(results, panel, runs)
            blocks += _morphology_table(results, tasks)
            blocks += _token_counts(results, panel, runs)
            blocks += _broken_examples_table(results, tasks, folded=i > 0)
    has_shifts = any(results.manifest["conditions"].values())
    return Section("What the shifts do" if has_shifts else "Text length", [*blocks, *_lengths_table(results)])


def _shorten(text: str) -> str:
    """Truncate a text for display, at a word boundary if it has one."""
    text = " ".join(text.split())
    letters = regex.findall(r"\X", text)  # a letter keeps its combining marks
    if len(letters) <= MAX_CHARACTERS:
        return text
    start = "".join(letters[:MAX_CHARACTERS])
    if " " in start[len(start) // 2 :]:
        start = start.rpartition(" ")[0]
    return f"{start} …"


def format_fields(fields: list[str]) -> str:
    return " | ".join(map(_shorten, fields))


def _example_table(results: Results, panel: Panel, runs: dict[str, Row]) -> Iterator[Table]:
    """Yield a table that shows the same example under each condition. `runs` has one run for each condition."""
    rows: list[list[Entry]] = []
    for condition, run in runs.items():
        shift = results.evaluation_text(run)
        tokenized = results.tokenized(run)
        if shift and shift["sample"] and tokenized and "sample" in tokenized[0]:
            tokens = tokenized[0]["sample"]
            settings = results.record_of(run)["settings"]
            if changes_tokenizer(results, condition):
                text = _shorten(" ".join(tokens))
            elif settings["model_shifts"] and not settings["text_shifts"] and "text" not in run:
                text = "(the same text; only the embeddings change)"
            else:
                text = format_fields(shift["sample"]["text"])
            rows.append([condition, text, number(len(tokens), "d")])
    header = ["condition", "what the model reads", "tokens"]
    caption = "Where the tokenizer changes, its subword tokens are shown. Shifts that are random use the first seed."
    if any("text" in run for run in runs.values()):
        caption += " The example is from the evaluation set, so it shows no shift that applies only to training."
    if rows:
        yield Table("example", f"One example of {panel.task}", header, rows, caption)


def _morphology_table(results: Results, tasks: list[Panel]) -> Iterator[Table]:
    """Yield a table of what each condition's morphology shifts changed, added and removed, for one model."""
    rows: list[list[Entry]] = []
    for panel in tasks:
        control = panel.cell(panel.control, panel.regimes[0])
        for cell in (cell for cell in panel.without_repair(panel.regimes[0]) if cell.rows):
            pairs = cell.paired_with(control) if control else []
            unshifted, run = pairs[0] if pairs else (None, cell.rows[0])
            if not (records := scored_text(results, run)):
                continue
            text, tokens = records
            if not (shifts := morphology_shifts(results, cell.condition, text)):
                continue
            changed = sum(text["counts"][key] for key in {shift.changed for shift in shifts})
            before = unshifted and scored_text(results, unshifted)
            added = _tokens_added(before[1], tokens) if before else ["", ""]
            affixes = tokens.get("affixes")
            misread = [number(affixes[kind] / affixes["boundaries"], ".1%") if affixes else "" for kind in MISREADINGS]
            removed = "; ".join(dict.fromkeys(shift.removes for shift in shifts))
            label = f"{cell.condition} ({panel.task})" if len(tasks) > 1 else cell.condition
            rows.append([label, number(changed, ",d"), *added, *misread, removed])
    header = [
        "condition",
        "words changed",
        "tokens added",
        "share",
        "affixes merged",
        "split off",
        "unknown",
        "removes",
    ]
    caption = (
        "Counts are over the training and evaluation text of one seed, and a word that two shifts change counts twice. "
        "Tokens added are in comparison with the unshifted text. In a sample of joined words, an affix is merged if it "
        "shares a token with the morpheme before it, and split off if the tokenizer starts a new word there."
    )
    if rows:
        yield Table(f"morphology {tasks[0].model}", f"Morphology for {tasks[0].model}", header, rows, caption)


def _tokens_added(before: TokenizeRecord, after: TokenizeRecord) -> list[Entry]:
    """Return the number and the share, over the splits that `after` has. Tokens beyond `max_length` count too."""
    old, new = (summed(record["splits"][split] for split in after["splits"]) for record in (before, after))
    old_total, new_total = (counts["tokens"] + counts["truncated_tokens"] for counts in (old, new))
    return [number(new_total - old_total, ",d"), number(new_total / old_total - 1, "z.1%")]


def _token_counts(results: Results, panel: Panel, runs: dict[str, Row]) -> Iterator[Figure | Table]:
    """Yield a box plot and a table of the tokens per example, for the conditions that change that number."""
    records = {name: record for name, run in runs.items() for record in results.tokenized(run)[:1]}
    lengths = {name: record["pieces"] for name, record in records.items() if "pieces" in record}
    unshifted = lengths.get(panel.control)
    if not unshifted or not unshifted["mean"]:
        return
    plotted = {}
    rows: list[list[Entry]] = []
    for condition, stats in lengths.items():
        change = stats["mean"] / unshifted["mean"] - 1
        if condition == panel.control or abs(change) > 0.01 or changes_tokenizer(results, condition):
            plotted[condition] = stats
            median = stats["quantiles"][2]
            rows.append([condition, number(stats["mean"], ".2f"), number(median, "g"), number(change, "+z.1%")])
    if len(plotted) > 1:
        name = f"pieces {panel.model}"
        title = f"{panel.model}: tokens per example of {panel.task}"
        scope = "Measured on the training set, for conditions that change the tokenizer, or the length by over 1%."
        key = "Boxes span the quartiles, whiskers reach the 5th and 95th percentiles, and diamonds mark the means."
        yield drawing.boxes(drawing.Heading(name, title, f"{scope} {key}"), plotted, "tokens")
        yield Table(name, f"{title}, as a table", ["condition", "mean", "median", "change"], rows, scope, folded=True)


def _broken_examples_table(results: Results, tasks: list[Panel], folded: bool) -> Iterator[Table]:
    """Yield a table of the examples that each condition hurt most, from the task with its largest relative drop."""
    rows: list[list[Entry]] = []
    for cells in zip(*(panel.without_repair(panel.regimes[0]) for panel in tasks), strict=True):
        cell, panel = max(zip(cells, tasks, strict=True), key=lambda pair: pair[0].relative_drop or 0)
        if (control := panel.cell(panel.control, cell.regime)) and cell.drop and cell.drop.mean > 0:
            label = f"{cell.condition} ({panel.task})" if len(tasks) > 1 else cell.condition
            rows += [[label, *row] for row in _worst_examples(results, control, cell)]
    caption = (
        "These examples lost the most score, averaged over seeds, so they are not typical. Ties go to texts about "
        "one line long. The predictions are from the seed on which the example lost the most."
    )
    header = ["condition", "text", "gold answer", "unshifted prediction", "shifted prediction"]
    title = f"Examples that a shift broke for {tasks[0].model}"
    if rows:
        yield Table(f"broken {tasks[0].model}", title, header, rows, caption, folded=folded or len(rows) > 8)


def _worst_examples(results: Results, control: Cell, cell: Cell) -> Iterator[list[Entry]]:
    """Yield table rows for the examples whose score falls the most from `control` to `cell`."""
    pairs = cell.paired_with(control)
    predictions: list[list[Any]] = [[*map(results.predictions, pair)] for pair in pairs]
    if not pairs or not all(map(all, predictions)):
        return
    first = pairs[0][0]
    kind = get_kind(first["kind"])
    labels = results.record_of(first)["labels"]
    scores = np.array([[kind.example_scores(metric_of(first), side) for side in pair] for pair in predictions])
    drops = scores[:, 0] - scores[:, 1]  # (seeds, 2, examples) to (seeds, examples)
    mean_drops = drops.mean(0).round(6)
    worst = np.argsort(-mean_drops, kind="stable")[:CANDIDATES].tolist()
    original = dict(zip(worst, results.texts(first, only=worst) or (), strict=False))
    # Sort by the mean drop, and break ties by how close the text is to 60 characters.
    order = sorted(original, key=lambda i: (-mean_drops[i], abs(len(" ".join(original[i])) - 60)))
    for i in (i for i in order[:EXAMPLES_PER_CONDITION] if mean_drops[i] > 0):
        seed = int(drops[:, i].argmax())
        before, after = predictions[seed]
        (shifted,) = results.texts(pairs[seed][1], only=[i]) or [original[i]]
        text = format_fields(original[i]) + (f" → {format_fields(shifted)}" if shifted != original[i] else "")
        answers = (kind.display(values[i], labels) for values in (before.gold, before.predicted, after.predicted))
        yield [text, *(_shorten(answer) if isinstance(answer, str) else number(answer, "z.2f") for answer in answers)]


def _lengths_table(results: Results) -> Iterator[Table]:
    """Yield a table of length, truncation and unknown tokens in the training text, by model, condition and text."""
    groups: dict[tuple[str, str, str], dict[str, TokenizeRecord]] = {}
    for row in (row for row in results.rows if row["repair"] == NO_REPAIR and "suffix" not in row):
        for text, record in zip(("tasks", "corpus"), results.upstream(row["key"], TOKENIZE), strict=False):
            groups.setdefault((row["title"], row["condition"], text), {})[record["key"]] = record
    rows: list[list[Entry]] = []
    for labels, records in groups.items():
        total = summed(record["splits"]["train"] for record in records.values())
        if not total["examples"]:  # the tasks have no training set
            continue
        tokens = max(total["tokens"], 1)
        truncated = total["truncated_tokens"]
        unknown = total["unknown_tokens"] / tokens if all(map(counts_unknown_tokens, records.values())) else None
        shifted = (text for key in records for text in results.upstream(key, SHIFT)[:1])
        cut = sum(text["cut"][0] for text in shifted if "cut" in text)
        shares = cut / total["examples"], truncated / (tokens + truncated), unknown
        rows.append([*labels, number(total["tokens"] / total["examples"], ".1f"), *(number(s, ".1%") for s in shares)])
    measures = ["tokens per example", "examples cut", "tokens pushed out", "unknown tokens"]
    header = ["model", "condition", "text", *measures]
    caption = "Examples count as cut if that was before any shift, and tokens as pushed out if it was after."
    if any(row[-1] == "" for row in rows):
        caption += " Unknown tokens are blank for word-level models, and for stale runs."
    if rows:
        yield Table("lengths", "Length of the training text", header, rows, caption, folded=True)
