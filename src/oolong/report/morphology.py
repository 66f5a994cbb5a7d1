"""What the morphology shifts did to a run's text, and how its tokenizer read the result."""

from collections.abc import Iterator

from oolong.config.labels import NO_REPAIR
from oolong.report.results import Results, Row
from oolong.report.statistics.factors import shifts_of
from oolong.shifts.morphology.base import MorphologyShift
from oolong.shifts.registry import BUILTIN
from oolong.store.records import ShiftRecord, TokenizeRecord

MAX_MISREAD = 0.05  # add a note if the tokenizer merges, splits off or doesn't know a larger share of the affixes
MISREADINGS = {
    "merged": "share a token with the morpheme before them, so the model can't see where they begin",
    "split_off": "are split off as if by a space, so the model can't tell that they were joined",
    "unknown": "are in or beside an unknown token",
}


def scored_text(results: Results, row: Row) -> tuple[ShiftRecord, TokenizeRecord] | None:
    """Return the records of the text that a run was scored on, if the store has them."""
    text = results.evaluation_text(row)
    tokens = next(iter(results.tokenized(row)), None)
    return (text, tokens) if text and tokens else None


def morphology_shifts(results: Results, condition: str, text: ShiftRecord) -> list[MorphologyShift]:
    """Return those of the condition that made this text. A plug-in of the same name counts nothing, so is left out."""
    shifts = []
    for entry in shifts_of(results, condition):
        shift = BUILTIN.get(entry["shift"])
        if shift and issubclass(shift, MorphologyShift) and shift.changed in text["counts"]:
            shifts.append(shift.parse({key: value for key, value in entry.items() if key not in ("shift", "apply")}))
    return shifts


def affix_notes(results: Results) -> Iterator[str]:
    """Yield a note for each model, task and condition whose tokenizer misreads many affixes."""
    notes = {}
    for row in results.rows:
        if row["repair"] != NO_REPAIR or not (records := scored_text(results, row)):
            continue
        text, tokens = records
        if not (counts := tokens.get("affixes")):
            continue
        shares = {kind: counts[kind] / counts["boundaries"] for kind in MISREADINGS}
        if any(getattr(shift, "separator", "") for shift in morphology_shifts(results, row["condition"], text)):
            del shares["split_off"]  # as the study asked
        if found := [f"{share:.0%} {MISREADINGS[kind]}" for kind, share in shares.items() if share > MAX_MISREAD]:
            subject = f"{row['title']}, {row['task']}, {row['condition']}"
            notes[subject] = f"{subject}: of the affixes, {'; '.join(found)}."
    yield from notes.values()
