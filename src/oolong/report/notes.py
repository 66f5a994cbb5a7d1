"""The report's notes: what a researcher needs to know before trusting its numbers."""

from collections import Counter
from collections.abc import Iterator

from oolong.align.fit_score import fit_warning
from oolong.report.grouping import group_by
from oolong.report.morphology import affix_notes
from oolong.report.render import fonts
from oolong.report.results import Results, Row, floor_name
from oolong.report.statistics.panels import Panel
from oolong.report.unknown_tokens import summed, unknown_token_notes
from oolong.shifts.gloss import GLOSSED, KEPT
from oolong.store.folder import stale_cause
from oolong.store.records import REORDER, REPAIR, SHIFT, TOKENIZE, ShiftRecord
from oolong.tasks.kinds.registry import get_kind

MAX_LOST_SHARE = 0.1  # add a note if a larger share of the tokens is truncated, or has no word vector
MIN_CEILING = 0.98  # add a note if a perfect model would score less than this


def collect_notes(results: Results, panels: list[Panel]) -> list[str]:
    """Return each note that bears on a score once, the most serious first."""
    notes = [
        # Numbers that are out of date or incomplete.
        *_completeness_notes(results, panels),
        # What a score or a drop holds besides the effect that was asked for.
        *_failed_repair_notes(results),
        *unknown_token_notes(results),
        *affix_notes(results),
        *_lost_shift_notes(results),
        *_score_limit_notes(results),
        *_cut_notes(results),
        *results.manifest["notes"],
        # What the jobs read and did.
        *_job_notes(results),
        *_shift_count_notes(results),
    ]
    return list(dict.fromkeys(notes))


def collect_remarks(results: Results) -> list[str]:
    """Return the notes that bear on no score."""
    remarks = list(dict.fromkeys(results.manifest.get("remarks", [])))
    if phrases := ", ".join(undrawable_labels(results)):
        remarks.append(f"No installed font can draw {phrases}, so figures show numbers instead. {fonts.REMEDY}")
    return remarks


def undrawable_labels(results: Results) -> list[str]:
    """Return the phrases in the study's labels that no installed font can draw."""
    fields = ("title", "task", "eval_set", "condition", "repair", "positive")
    return fonts.undrawable(dict.fromkeys(str(row.get(field, "")) for row in results.rows for field in fields))


def _completeness_notes(results: Results, panels: list[Panel]) -> Iterator[str]:
    if stale := {row["key"]: results.stale[row["key"]] for row in results.rows if row["stale"]}:
        cause = stale_cause(file for files in stale.values() for file in files)
        yield f"{len(stale):,} runs are stale: {cause}. Run the study again."
    runs = results.runs
    diverged = sum(run["key"] in results.diverged for run in runs)
    if missing := sum(run["key"] not in results.records for run in runs) - diverged:
        yield f"{missing:,} of {len(runs):,} runs have not finished; see `oolong status`."
    if diverged:
        counted = f"A seed that diverged at every learning rate counts as scoring {floor_name(results.rows)}."
        yield f"{diverged:,} of {len(runs):,} runs diverged. {counted}"
    if any("e" in cell.flags for panel in panels for cell in panel.cells):
        yield 'Some predictions or texts are missing or damaged. Numbers marked "e" are not tested for significance.'
    if not results.reference:
        yield "The study has no `original` condition, so no drop can be measured."
    elif results.reference != results.control:
        yield f"Drops are measured from {results.reference}, which is the study's `reference`."


def _failed_repair_notes(results: Results) -> Iterator[str]:
    for record in results.of_kind(REPAIR):
        if warning := fit_warning(record["fit"]):
            yield f"{record['title']}: {warning}."


def _job_notes(results: Results) -> Iterator[str]:
    """Yield the notes of the finished jobs. Several may have read one file, and then share its notes."""
    found = [(record, note) for record in results.records.values() for note in record.get("notes", [])]
    for repair in results.of_kind(REPAIR):
        if count := repair["shared_passages"]:
            found.append((repair, f"{count:,} source passages were left out, because the target text has them too."))
    for reorder in results.of_kind(REORDER):
        if reorder["settings"]["target"] and (count := reorder["without_links"]):
            found.append((reorder, f"{count:,} texts are empty or too long to align, and keep their order."))
    for note, pairs in group_by(found, lambda pair: pair[1]).items():
        if note not in results.manifest["notes"]:
            titles = dict.fromkeys(record["title"] for record, _ in pairs)
            yield f"{'; '.join(titles)}: {note}"


def _score_limit_notes(results: Results) -> Iterator[str]:
    """Yield notes on what lowers a score, or raises a drop, through no fault of the model."""
    final = (row for row in results.rows if "suffix" not in row)
    for name, rows in group_by(final, lambda row: f"{row['title']}, {row['task']}, {row['condition']}").items():
        highest_counts = Counter[str]()
        cut = {}
        ceilings = []
        for row in rows:
            highest_counts |= Counter(row["scored"]["counts"])
            if row["evaluation"]["truncated"] > MAX_LOST_SHARE:
                cut[row["eval_set"]] = row["evaluation"]["truncated"]
            if "ceiling" in row["evaluation"]:
                ceilings.append((row["evaluation"]["ceiling"][row["metric"]], row["eval_set"]))
        limits = [f"up to {count:,} {description}" for description, count in highest_counts.items()]
        if (share := max(row["scored"]["without_vector"] or 0 for row in rows)) > MAX_LOST_SHARE:
            limits.append(f"{share:.0%} of the running words have no vector")
        if cut:
            shares = ", ".join(f"{share:.0%} in {name}" for name, share in cut.items())
            limits.append(f"tokens of the evaluation text are pushed beyond `max_length` ({shares})")
        ceiling, eval_set = min(ceilings, default=(1, ""))
        if ceiling < MIN_CEILING:
            reason = get_kind(rows[0]["kind"]).ceiling_reason
            limits.append(f"a flawless model would score {ceiling:.3f} on {eval_set}, as {reason}")
        if limits:
            yield f"{name}: {'; '.join(limits)}."


def _cut_notes(results: Results) -> Iterator[str]:
    """Yield a note for each task or corpus of which many training texts were cut."""
    shares: dict[str, float] = {}
    for record in results.of_kind(SHIFT):
        if "cut" in record:
            share = record["cut"][0] / max(record["settings"]["sizes"][0], 1)
            shares[record["source"]] = max(share, shares.get(record["source"], 0))
    for source, share in shares.items():
        if share > MAX_LOST_SHARE:
            cut = f"up to {share:.0%} of the training texts have their end cut off by `max_length`"
            yield f"{source}: {cut}, in all conditions alike."


def _lost_shift_notes(results: Results) -> Iterator[str]:
    """Yield a note for each condition that changed nothing, or whose text was not all read."""
    for condition, rows in group_by(results.rows, lambda row: row["condition"]).items():
        if any(not record["changed_examples"] for record in _shift_records(results, rows)):
            yield f"{condition}: its shifts left the text of at least one task unchanged."
        splits = (record["splits"]["train"] for record in results.distinct_upstream(rows, TOKENIZE))
        lost = max((n["truncated_tokens"] / max(n["tokens"] + n["truncated_tokens"], 1) for n in splits), default=0)
        if lost > MAX_LOST_SHARE:
            yield f"{condition}: up to {lost:.0%} of a training text's tokens are pushed beyond `max_length`."


def _shift_count_notes(results: Results) -> Iterator[str]:
    """Yield notes on what each condition did to its distinct texts. Conditions with equal counts share a note."""
    conditions_by_note: dict[str, list[str]] = {}
    for condition, rows in group_by(results.rows, lambda row: row["condition"]).items():
        shifts = _shift_records(results, rows)
        for source, records in sorted(group_by(shifts, lambda record: record["source"]).items()):
            if totals := summed(record["counts"] for record in records):
                where = source + (f", summed over {len(records)} samples or seeds" if len(records) > 1 else "")
                counts = "; ".join(f"{count:,} {description}" for description, count in totals.items())
                if words := totals[GLOSSED] + totals[KEPT]:
                    counts += f"; its coverage is {totals[GLOSSED] / words:.1%}"
                conditions_by_note.setdefault(f"on {where}: {counts}.", []).append(condition)
    yield from (f"{', '.join(conditions)} {note}" for note, conditions in conditions_by_note.items())


def _shift_records(results: Results, rows: list[Row]) -> list[ShiftRecord]:
    """Return what the shifts did to each distinct text that these runs read."""
    records: dict[tuple[str, str], ShiftRecord] = {}
    for row in rows:
        shifts = results.upstream(row["key"], SHIFT)
        if shifts:  # the study may have renamed the task since the job ran
            shifts[0] = shifts[0] | {"source": row["task"]}
        if shifts and "text" in row and (own := results.evaluation_text(row)):
            train = shifts[0]  # the run is not scored on this job's evaluation sets
            shifts[0] = train | {
                "key": train["key"] + own["key"],
                "counts": Counter(train["training"]["counts"]) + Counter(own["counts"]),
                "changed_examples": train["training"]["changed_examples"] + own["changed_examples"],
                "settings": {"shifts": train["settings"]["shifts"] + own["settings"]["shifts"]},
            }
        records |= {(record["key"], record["source"]): record for record in shifts if record["settings"]["shifts"]}
    return list(records.values())
