"""Writing the report's folder: the page, its figures and results.csv."""

import base64
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from oolong.common.files import write_text
from oolong.report import repairs
from oolong.report.comparison import compare, detailed, learning_curves
from oolong.report.figures import ladder_chart, learning_chart, repair_chart, score_chart
from oolong.report.results import COLUMNS, Results, read_results
from oolong.report.summary import METHOD, Panel, legend, summarise
from oolong.report.terminal import render
from oolong.study.repairs import treatment_name
from oolong.study.store import Store

MAX_CHARTS = 4  # past this many tasks, only a model's mean is drawn


@dataclass(frozen=True)
class Report:
    """A written report. `rows` are those of results.csv; printing it gives the tables."""

    path: Path
    rows: list[dict[str, Any]] = field(repr=False)
    notes: list[str] = field(repr=False)
    text: str = field(repr=False)
    failures: dict[str, str] = field(default_factory=dict)
    submitted: int = 0  # jobs sent to Slurm

    def __str__(self) -> str:
        return self.text


def write_report(store: Store) -> Report:
    results = read_results(store)
    panels, folder = summarise(results), store.root / "report"
    write_text(folder / "results.csv", results.to_csv())

    charts, shown = {}, detailed(panels)
    for group in dict.fromkeys((panel.model, panel.size) for panel in shown):
        own = [panel for panel in shown if (panel.model, panel.size) == group]
        for panel in own if len(own) <= MAX_CHARTS else own[:1]:
            charts[panel.title] = score_chart(panel)
    compared = [each for each in compare(panels) if len(each.tasks) <= MAX_CHARTS and len(each.rows) > 1]
    ladders = {each.title: ladder_chart(each) for each in compared}
    learning = {title: learning_chart(*found) for title, found in learning_curves(panels).items()}
    repaired = {panel.title: repairs.outcomes(panel, results) for panel in panels}
    curves = {title: repair_chart(found) for title in charts if (found := repairs.curves(repaired[title]))}
    (folder / "repairs.csv").unlink(missing_ok=True)
    if any(repaired.values()):
        write_text(folder / "repairs.csv", repairs.to_csv(panels, repaired))
    figures = {"scores": charts, "repairs": curves, "models": ladders, "learning": learning}
    for kind, images in figures.items():
        for old in folder.glob(f"{kind}-*.svg"):
            old.unlink()
        for number, chart in enumerate(images.values(), 1):
            write_text(folder / f"{kind}-{number}.svg", chart.decode())

    write_text(folder / "index.html", _page(results, panels, repaired, figures))
    rows = [{column: row[column] for column in COLUMNS} for row in results.rows]
    description = results.manifest["study"].get("description")
    notes = ([description] if description else []) + results.notes
    return Report(folder / "index.html", rows, notes, render(panels, repaired, notes))


def _page(
    results: Results,
    panels: list[Panel],
    repaired: dict[str, list[repairs.Outcome]],
    figures: dict[str, dict[str, bytes]],
) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("oolong.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    libraries = defaultdict(set)
    for record in results.records.values():
        for name, version in record["libraries"].items():
            libraries[name].add(version)
    return templates.get_template("page.html").render(
        manifest=results.manifest,
        notes=results.notes,
        panels=detailed(panels),
        comparisons=compare(panels),
        figures={
            kind: {title: base64.b64encode(image).decode() for title, image in images.items()}
            for kind, images in figures.items()
        },
        repaired=repaired,
        repairs=repairs,
        method=METHOD,
        legend=legend(panels),
        pretraining=[record for record in results.records.values() if record["kind"] == "pretrain"],
        lengths=_lengths(results),
        libraries={name: sorted(versions) for name, versions in libraries.items()},
    )


def _lengths(results: Results) -> dict[tuple[str, str, str], dict[str, float | None]]:
    """By model, condition and text, what tokenising did to the training split."""
    texts = defaultdict(set)
    for row in results.rows:
        tokens, *others = results.records[row["key"]]["needs"]
        condition = treatment_name(row["condition"], row["repair"])
        texts[row["title"], condition, "tasks"].add(tokens)
        for key in (key for key in others if results.records.get(key, {}).get("kind") == "pretrain"):
            texts[row["title"], condition, "corpus"].add(results.records[key]["needs"][0])
    lengths: dict[tuple[str, str, str], dict[str, float | None]] = {}
    records = results.records
    for name, keys in texts.items():
        if found := [results.records[key]["splits"]["train"] for key in keys if key in results.records]:
            whole_words = any(records[key]["settings"]["tokenizer"] == "words" for key in keys if key in records)
            total = {count: sum(each[count] for each in found) for count in found[0]}
            lengths[name] = {
                "tokens": total["tokens"] / total["examples"],
                "truncated": total["truncated_examples"] / total["examples"],
                "lost": total["truncated_tokens"] / (total["tokens"] + total["truncated_tokens"]),
                "unknown": None if whole_words else total["unknown_tokens"] / total["tokens"],
            }
    return lengths
