"""The "Diagnosis" section and diagnosis.csv: why each language is hard, with examples and advice."""

from collections.abc import Collection, Iterator

from oolong.report.grouping import group_by
from oolong.report.render import drawing
from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Figure, Number, Section, Table, number, score_of
from oolong.report.render.table_formats import estimates_csv
from oolong.report.results import Results
from oolong.report.sections.common import (
    MAX_NAMED,
    describe_direction,
    describe_error_bars,
    format_estimate,
    join_with_and,
    star,
    to_point,
)
from oolong.report.sections.texts import format_fields
from oolong.report.statistics.diagnosis import Diagnosis, Verdict, find_diagnoses
from oolong.report.statistics.gaps import Gap, find_gaps
from oolong.report.statistics.panels import Panel

COLUMNS = ("model", "task", "language", "part", "estimate")
VERSIONS = ("A: the source", "B: the source, reordered", "C: the translation, reordered", "D: the translation")
EFFECTS = {"gap": "gap", "reordering_gain": "reordering gains now", "order_cost": "order costs once words are read"}
EFFECTS_CAPTION = (
    "What reordering gains now is C − D: the translation put into the source's order, against the translation as it "
    "is. What order costs once words are read is A − B: the source, against the source put into the language's order. "
    "They differ because a model loses nothing to the order of words that it can't read."
)
FIGURE_CAPTION = "Each is a drop: it is positive if the model does worse in the language, or in its word order."
MEANS = ("order", "words", "interaction")
MEANS_CAPTION = (
    "Order is the mean of A − B and C − D, words is the rest of the gap, and the interaction is A − B minus C − D: "
    "how much of the cost of order unread words hide. "
    "Words holds all that reordering can't reach: vocabulary, morphology, the tokenizer and the translator's choices. "
    "Where the interaction is large, order and words are not shares of the gap: unread words hide any order."
)
VERSIONS_CAPTION = (
    "A is the source set, and D its translation. B is A in the order of D, and C is D in the order of A. Wrong links "
    "look like word order. The noise floor is A − B for a copy of the source that only renames its words; a real "
    "language is harder to align, so it is a lower bound. Linked gives the shares of the words of A and of D that have "
    "a link. Swapped is the share of the pairs of words in A that B puts the other way round."
)
ADVICE: dict[Verdict, str] = {
    "words": "changing the words gains the most, so try `adapt: true`, or a model that was pretrained on the language",
    "order": "changing the order gains the most, so train on reordered text, or add the language's examples to `train`",
    "both": "changing the words and changing the order both gain, so add the language's examples to `train`",
    "neither": "neither the words nor the order brings a clear gain when it is changed alone, so there is no advice",
    "no gap": "no gap is clear from these examples, so there is nothing to repair yet",
    "baseline": "there is no advice, because the model is at its baseline even on the source set",
    "unreliable": "there is no advice",
    "incomplete": "there is no advice, because some predictions are missing",
}
# An adapted model is trained in the source language alone.
ADAPTED_ADVICE: dict[Verdict, str] = ADVICE | {
    "words": "changing the words still gains the most, so add translations, or a dictionary, from the task's domain",
    "order": "changing the order gains the most, so train on reordered text, as with `galactic` and `apply: train`",
    "both": "changing the words and changing the order both gain, so add translations, and train on reordered text",
}


def diagnosis(results: Results, panels: list[Panel]) -> Section:
    """Show a figure and three tables for each model and task, and example sentences for each task."""
    diagnoses = find_diagnoses(results, panels)
    groups = group_by(diagnoses, lambda each: f"{each.model} on {each.panel.tasks[0]}")
    gaps = find_gaps(results, panels)
    blocks = [block for subject, group in groups.items() for block in _blocks(subject, group, gaps)]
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


def _blocks(subject: str, group: list[Diagnosis], gaps: list[Gap]) -> Iterator[Table | Figure]:
    panel = group[0].panel
    name = f"diagnosis {subject}"
    title = f"The gap of {subject}, and the effects of word order"
    series = {
        label: drawing.Series([to_point(d.parts.get(part), d.flags) for d in group], baseline=0)
        for part, label in EFFECTS.items()
    }
    heading = drawing.Heading(name, title, f"{FIGURE_CAPTION}{describe_direction(panel)} {describe_error_bars(panel)}")
    yield drawing.row_chart(
        heading, [d.language for d in group], series, f"drop in {panel.metric_label}", "no drop", as_dots=True
    )

    header = ["language", *EFFECTS.values()]
    caption = f"{EFFECTS_CAPTION}{describe_direction(panel)} {INTERVAL_NOTE}"
    yield Table(name, f"{title}, in {panel.metric_label}", header, _rows(group, EFFECTS, gaps), caption, printed=True)

    rows = [[d.language, *map(score_of, d.versions), Number.of(d.noise_floor), *_links(d)] for d in group]
    header = ["language", *"ABCD", "noise floor", "linked in A", "linked in D", "swapped"]
    caption = f"{VERSIONS_CAPTION} {INTERVAL_NOTE}"
    yield Table(f"versions {subject}", f"The four versions, for {subject}", header, rows, caption)

    title = f"The mean costs of order and words, for {subject}"
    caption = f"{MEANS_CAPTION} {INTERVAL_NOTE}"
    yield Table(f"mean costs {subject}", title, ["language", *MEANS], _rows(group, MEANS, gaps), caption, folded=True)


def _rows(group: list[Diagnosis], parts: Collection[str], gaps: list[Gap]) -> list[list[Entry]]:
    def entry(each: Diagnosis, part: str) -> Entry:
        if part not in each.parts:
            return "unreliable"
        same = (gap for gap in gaps if part == "gap" and each.is_of(gap.reference, gap.cell))
        return Number.of(each.parts[part], marks="".join(star(gap.p_value) for gap in same) + each.flags)

    return [[each.language, *(entry(each, part) for part in parts)] for each in group]


def _links(diagnosis: Diagnosis) -> list[Entry]:
    record = diagnosis.reordering
    return [number(share, ".0%") for share in (*record["linked"], record["swapped"])] if record else []


def _examples(results: Results, task: str, diagnoses: list[Diagnosis]) -> Iterator[Table]:
    rows: list[list[Entry]] = []
    for each in diagnoses:
        if not (record := each.reordering):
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
    """Return the effects of word order, and then a sentence for each piece of advice, which names its languages."""
    is_adapted = "adapted" in results.record_of(group[0].versions[0].rows[0])["settings"]
    advice = ADAPTED_ADVICE if is_adapted else ADVICE
    sentences = [f"For {subject}:"]
    for each in group:
        if problem := each.alignment_problem:
            cause = f"The alignment of {each.language} is unreliable, as {problem}"
            sentences.append(f"{cause}, so only its gap is given; add translations, or use shorter texts.")
        elif len(group) <= MAX_NAMED:
            gap, gain, cost = (format_estimate(each.parts[part]) for part in EFFECTS)
            sentences.append(
                f"The gap on {each.language} is {gap}. Reordering gains {gain} now, and order costs {cost} once the "
                "words are read."
            )
    for verdict, alike in group_by(group, lambda each: each.verdict).items():
        sentences.append(f"In {join_with_and([each.language for each in alike])}, {advice[verdict]}.")
    return " ".join(sentences)
