"""What a reader has to know before believing a number."""

from collections import Counter
from collections.abc import Iterator

from oolong.align.fit_score import fit_warning
from oolong.report.results import Results, Row
from oolong.report.summary import Panel
from oolong.tasks.kinds.registry import get_kind

NOTED_LOSS = 0.1
NOTED_CEILING = 0.98


def notes_on(results: Results, panels: list[Panel]) -> list[str]:
    """The gravest come first."""
    return [
        *_completeness(results, panels),
        *_repairs(results),
        *_shortfalls(results),
        *results.manifest["notes"],
        *_shifting(results),
    ]


def _completeness(results: Results, panels: list[Panel]) -> Iterator[str]:
    runs = results.runs
    diverged = sum(run["key"] in results.diverged for run in runs)
    if missing := sum(run["key"] not in results.records for run in runs) - diverged:
        yield f"{missing:,} of {len(runs):,} runs have not finished; see `oolong status`."
    if diverged:
        yield f"{diverged:,} of {len(runs):,} runs diverged, and have no score. The means leave them out."
    if stale := sum(row["stale"] and row["main"] for row in results.rows):
        yield f"{stale:,} runs are stale: a fix has changed how they are computed. Run the study again."
    if any("e" in cell.flags for panel in panels for cell in panel.cells):
        yield "Some runs' predictions are gone or damaged. Their intervals, marked e, leave out the examples."
    if not results.control:
        yield "The study has no `original` condition, so no drop can be measured."


def _repairs(results: Results) -> Iterator[str]:
    for record in (record for record in results.records.values() if record["kind"] == "repair"):
        if warning := fit_warning(record["fit"]):
            yield f"{record['title']}: {warning}."
        if shared := record["shared_passages"]:
            yield f"{record['title']}: source passages left out, as the target has them too: {shared:,}."


def _shortfalls(results: Results) -> Iterator[str]:
    """What lowers a score, or raises a drop, without being the model's failure."""
    groups: dict[str, list[Row]] = {}
    for row in results.rows:
        groups.setdefault(f"{row['title']}, {row['task']}, {row['condition']}", []).append(row)
    for name, rows in groups.items():
        records, most = [results.records[row["key"]] for row in rows], Counter[str]()
        for record in records:
            most |= Counter(record.get("counts", {}))
        found = [f"up to {count:,} {what}" for what, count in most.items()]
        if (share := max(record.get("without_vector") or 0 for record in records)) > NOTED_LOSS:
            found.append(f"{share:.0%} of the running words have no vector")
        if capped := [row for row in rows if row["ceiling"] is not None and row["ceiling"] < NOTED_CEILING]:
            low = min(capped, key=lambda row: row["ceiling"])
            cause = get_kind(low["kind"]).ceiling_reason
            found.append(f"a flawless model would score {low['ceiling']:.3f} on {low['eval_set']}, as {cause}")
        if found:
            yield f"{name}: {'; '.join(found)}."


def _shifting(results: Results) -> Iterator[str]:
    """What shifting did, over the distinct texts of each condition. Those with equal counts share a line."""
    counted: dict[str, list[str]] = {}
    for condition in dict.fromkeys(row["condition"] for row in results.rows):
        keys = [row["key"] for row in results.rows if row["condition"] == condition]
        shifts, tokenised = (
            {each["key"]: each for key in keys for each in results.upstream(key, kind)}.values()
            for kind in ("shift", "tokenize")
        )
        for source in sorted({record["source"] for record in shifts if "source" in record}):
            own, counts = [record["counts"] for record in shifts if record.get("source") == source], Counter[str]()
            for each in own:
                counts.update(each)
            if counts:
                place = source + (f", over {len(own)} samples or seeds" if len(own) > 1 else "")
                found = "; ".join(f"{count:,} {what}" for what, count in counts.items())
                counted.setdefault(f"on {place}: {found}.", []).append(condition)
        if any(record["settings"]["shifts"] and not record["changed_examples"] for record in shifts):
            yield f"{condition}: the text of at least one task came out unchanged."
        trained = (record["splits"]["train"] for record in tokenised)
        lost = max((n["truncated_tokens"] / max(n["tokens"] + n["truncated_tokens"], 1) for n in trained), default=0)
        if lost > NOTED_LOSS:
            yield f"{condition}: up to {lost:.0%} of a training text's tokens are cut off by `max_length`."
    yield from (f"{', '.join(conditions)} {found}" for found, conditions in counted.items())
