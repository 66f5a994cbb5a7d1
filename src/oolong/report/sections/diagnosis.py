"""The "Diagnosis" section and diagnosis.csv: why each language is hard, with examples and advice."""

from collections.abc import Iterator
from typing import cast

from oolong.report.grouping import group_by
from oolong.report.render import drawing
from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Figure, Number, Section, Table, number, score_of
from oolong.report.render.table_formats import estimates_csv
from oolong.report.results import Results
from oolong.report.sections.common import describe_error_bars, format_estimate, join_with_and, to_point
from oolong.report.sections.texts import format_fields
from oolong.report.statistics.diagnosis import Diagnosis, find_diagnoses
from oolong.report.statistics.panels import Panel
from oolong.store.records import ReorderRecord

COLUMNS = ("model", "task", "language", "part", "estimate")
VERSIONS = ("A: the source", "B: the source, reordered", "C: the translation, reordered", "D: the translation")
PARTS_CAPTION = (
    "Order and words sum to the gap. Words holds all that reordering can't reach: vocabulary, morphology, the "
    "tokenizer and the translator's choices. The interaction is how much more order costs on the source's words than "
    "on the language's; a model that can't read the words loses nothing to their order."
)
VERSIONS_CAPTION = (
    "A is the source set, and D its translation. B is A in the order of D, and C is D in the order of A. Wrong links "
    "look like word order. The noise floor is A − B for a copy of the source that only renames its words; a real "
    "language is harder to align, so it is a lower bound. Linked gives the shares of the words of A and of D that have "
    "a link. Swapped is the share of the pairs of words in A that B puts the other way round."
)
ADVICE = {
    "none": "no gap is clear from these examples, so there is nothing to repair yet",
    "words": "words cost the most, so try `adapt: true`, or a model that was pretrained on the language",
    "order": "word order costs the most, so train on reordered text, or add examples in the language to `train`",
    "both": "neither part is clearly the larger, so add examples in the language to `train`, which teaches both",
}
# An adapted model is trained in the source language alone.
ADAPTED_ADVICE = ADVICE | {
    "words": "words still cost the most, so add translations, or a dictionary, from the task's domain",
    "order": "word order costs the most, so train on reordered text, as with `galactic` and `apply: train`",
    "both": "neither part is clearly the larger, so add translations, and train on reordered text",
}


def diagnosis(results: Results, panels: list[Panel]) -> Section:
    """Show a figure and two tables for each model and task, and example sentences for each task."""
    diagnoses = find_diagnoses(results, panels)
    groups = group_by(diagnoses, lambda each: f"{each.model} on {each.panel.tasks[0]}")
    blocks = [block for subject, group in groups.items() for block in _blocks(results, subject, group)]
    for task, group in group_by(diagnoses, lambda each: each.panel.tasks[0]).items():
        blocks += _examples(results, task, list({each.language: each for each in group}.values()))
    paragraphs = [_advice(results, subject, group) for subject, group in groups.items()]
    estimates = (
        ([each.model, each.panel.tasks[0], each.language, part], estimate)
        for each in diagnoses
        for part, estimate in each.parts.items()
    )
    is_planned = any("diagnosis" in run for run in results.runs)
    files = {"diagnosis.csv": estimates_csv(COLUMNS, estimates)} if is_planned else {}
    return Section("Diagnosis", blocks, paragraphs, printed=True, files=files)


def _blocks(results: Results, subject: str, group: list[Diagnosis]) -> Iterator[Table | Figure]:
    panel = group[0].panel
    name = f"diagnosis {subject}"
    title = f"The gap of {subject}, by cause"
    parts = {part: [d.parts[part].mean for d in group] for part in ("order", "words")}
    totals = [point for d in group if (point := to_point(d.parts["gap"], d.flags))]
    heading = drawing.Heading(name, title, describe_error_bars(panel))
    yield drawing.stacked_bars(heading, [d.language for d in group], parts, totals, f"cost in {panel.metric_label}")

    rows: list[list[Entry]] = [[d.language, *(Number.of(p, marks=d.flags) for p in d.parts.values())] for d in group]
    caption = f"{PARTS_CAPTION} {INTERVAL_NOTE}"
    yield Table(name, f"{title}, in {panel.metric_label}", ["language", *group[0].parts], rows, caption, printed=True)

    rows = [[d.language, *map(score_of, d.versions), Number.of(d.noise_floor), *_links(results, d)] for d in group]
    header = ["language", *"ABCD", "noise floor", "linked in A", "linked in D", "swapped"]
    caption = f"{VERSIONS_CAPTION} {INTERVAL_NOTE}"
    yield Table(f"versions {subject}", f"The four versions, for {subject}", header, rows, caption, folded=True)


def _reordering(results: Results, diagnosis: Diagnosis) -> ReorderRecord | None:
    return cast(ReorderRecord | None, results.records.get(diagnosis.versions[1].rows[0]["text"]))


def _links(results: Results, diagnosis: Diagnosis) -> list[Entry]:
    record = _reordering(results, diagnosis)
    return [number(share, ".0%") for share in (*record["linked"], record["swapped"])] if record else []


def _examples(results: Results, task: str, diagnoses: list[Diagnosis]) -> Iterator[Table]:
    rows: list[list[Entry]] = []
    for each in diagnoses:
        if not (record := _reordering(results, each)):
            continue
        for example in record["examples"]:
            for version, cell in zip(VERSIONS, each.versions, strict=True):
                texts = results.texts(cell.rows[0], only=[example]) or []
                rows += [[each.language, version, format_fields(fields)] for fields in texts]
    caption = "The examples are chosen by their length alone, so their links are no better than the others'."
    if rows:
        title = f"Examples of {task} in the four versions"
        header = ["language", "version", "text"]
        yield Table(f"diagnosis examples {task}", title, header, rows, caption, folded=len(rows) > 16)


def _advice(results: Results, subject: str, group: list[Diagnosis]) -> str:
    """Return a sentence for each piece of advice, which names the languages that it is for."""
    is_adapted = "adapted" in results.record_of(group[0].versions[0].rows[0])["settings"]
    advice = ADAPTED_ADVICE if is_adapted else ADVICE
    sentences = [f"For {subject}:"]
    for cause, alike in group_by(group, lambda each: each.main_cause).items():
        languages = join_with_and([each.language for each in alike])
        if len(group) == 1:
            languages += f", whose gap is {format_estimate(group[0].parts['gap'])}"
        sentences.append(f"In {languages}, {advice[cause]}.")
    return " ".join(sentences)
