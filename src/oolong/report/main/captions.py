"""Write the captions of the main table and figure, so that each can be read without the rest of the report."""

import re
from collections.abc import Iterable, Iterator, Sequence

from oolong.models.transfer.registry import DEFAULT_METHOD
from oolong.report.grouping import group_by
from oolong.report.main.lines import AXES, Axis, Kind, Line, compares_conditions, values_of, varying
from oolong.report.names import condition_names
from oolong.report.render.blocks import MARKS, Table, estimates_in, marks_in, score_of
from oolong.report.results import Results, Row, metric_of
from oolong.report.sections.common import join_with_and
from oolong.report.statistics.bootstrap import ALPHA, MIN_EXAMPLES

MAX_LISTED = 4  # more names than this are only counted
MAX_TASKS = 10  # the most that are listed for a mean
_SPELLINGS = {"f1": "F1", "bleu": "BLEU", "chrf": "chrF", "rouge": "ROUGE-", "ndcg": "nDCG", "mrr": "MRR"}
_SPELLINGS |= {name: f"{name.title()} correlation" for name in ("matthews", "pearson", "spearman")}
DERIVED: dict[Kind, str] = {
    "interaction": "An interaction (×) is the cost of two shifts together less their separate costs.",
    "trend": "A change with size is the drop's slope against log size.",
    "diagnosis": "What order costs now is the drop from the translation in the source's word order to the translation; "
    "what it costs once words are read is the drop from the source to the source in the language's order.",
}
_PLURALS: dict[Kind, str] = {
    "interaction": "the interactions",
    "trend": "the trends with size",
    "diagnosis": "the costs of word order",
}
_TESTS: dict[Kind, str] = {"score": "drop", "interaction": "factorial effect", "trend": "slope"}
_NO_SCORE = {
    "missing": "its runs are unfinished",
    "diverged": "every run diverged",
    "undefined": "the metric has no value, as the labels or the answers never vary",
}


def capitalised(text: str) -> str:
    return text if text.startswith(tuple(_SPELLINGS.values())) else text[:1].upper() + text[1:]


def metric_name(lines: Sequence[Line]) -> str:
    """Return the lines' metric as a paper writes it, or "score" if they have several."""
    names = {name for name, _ in _metrics(lines)}
    return names.pop() if len(names) == 1 else "score"


def axis_name(lines: Sequence[Line], axis: Axis) -> str:
    if axis == "training":
        has_sizes = len({line.panel.size for line in lines}) > 1
        return "training size" if has_sizes else "regime"
    if axis == "task" and len({task for line in lines for task in line.panel.tasks}) == 1:
        return "evaluation set"
    return axis


def title(lines: Sequence[Line]) -> str:
    """Return a title that names what all the lines share, and the axes that they differ on."""
    axes = varying(lines)
    first = lines[0]
    models = values_of(lines, "model")
    text = f"{capitalised(metric_name(lines))} of {models[0] if len(models) == 1 else f'{len(models)} models'}"
    if "task" not in axes:
        text += f" on {'the ' if len(first.panel.tasks) > 1 else ''}{first.panel.task}"
    elif axis_name(lines, "task") != "task":
        text += f" on {first.panel.tasks[0]}"
    is_unshifted = first.cell and first.cell.name == first.panel.control and not first.panel.control_is_shifted
    if "condition" not in axes and not is_unshifted:
        text += f" under {first.labels['condition']}"
    names = [axis_name(lines, axis) for axis in axes if axis != "model"]
    return f"{text}, by {join_with_and(names)}" if names else text


def table_caption(results: Results, every: list[Line], shown: list[Line], table: Table, is_wide: bool) -> str:
    entries = [entry for row in table.all_rows for entry in row[2:]]
    sentences = list(_setup(results, shown))
    has_intervals = any(getattr(entry, "interval", "") for entry in entries)
    if has_intervals:
        sentences.append(f"Brackets hold uncorrected 95% intervals {_sources(shown)}.")
    if not is_wide or any(line.p_value is not None for line in shown):
        sentences += _drops(results, shown)
        sentences += _tests(shown, is_wide)
    if table.footer or "Baseline" in table.header or any("(baseline " in heading for heading, _ in table.blocks):
        sentences.append(_baseline(shown))
    sentences += [f"{capitalised(word)}: {meaning}." for word, meaning in _NO_SCORE.items() if word in entries]
    sentences += _marks(marks_in(table.rows).replace("*", ""))
    unshown = []
    if is_wide and any(line.drop for line in shown):
        unshown.append("the drops")
    if estimates_in(entries) and not has_intervals:
        unshown.append("the intervals")
    return " ".join([*sentences, *_left_out(every, shown, unshown)])


def figure_caption(results: Results, every: list[Line], shown: list[Line]) -> str:
    sentences = list(_setup(results, shown))
    if any(line.cell and line.cell.score for line in shown):
        sentences.append(f"Bars are uncorrected 95% intervals {_sources(shown)}; each small dot is a seed.")
        sentences += _drops(results, shown)
        sentences.append(_baseline(shown))
    words = {word for word in _NO_SCORE for line in shown if line.cell and str(score_of(line.cell)) == word}
    sentences += [f"{capitalised(word)}: {meaning}." for word, meaning in _NO_SCORE.items() if word in words]
    sentences += _marks("".join(line.flags for line in shown if not line.cell or line.cell.score))
    return " ".join([*sentences, *_left_out([line for line in every if line.kind != "trend"], shown, [])])


def _rows(lines: Iterable[Line]) -> list[Row]:
    return [row for line in lines if line.cell for row in line.cell.rows]


def _metrics(lines: Sequence[Line]) -> list[tuple[str, str]]:
    """Return each distinct pair of a metric's name and a task that it scores."""
    scored = [(row["metric"], row.get("positive"), row["task"]) for row in _rows(lines)]
    panels = (line.panel for line in lines if len(line.panel.tasks) == 1)
    scored += [(panel.metric, panel.positive, panel.tasks[0]) for panel in panels]
    pairs = []
    for metric, positive, task in dict.fromkeys(scored):
        words = metric.replace("_at_", "@").replace("_", " ")
        name = re.sub("|".join(_SPELLINGS), lambda match: _SPELLINGS[match[0]], words)
        pairs.append((name if positive is None else f"{name} ({positive})", task))
    return pairs


def _setup(results: Results, lines: list[Line]) -> Iterator[str]:
    """Yield sentences on the training, the seeds, the metrics and what was averaged."""
    if not (rows := _rows(lines)):
        return
    seeds = [line.cell.score.seeds for line in lines if line.cell and line.cell.score] or [0]
    runs = "from one seed" if max(seeds) <= 1 else f"means over {_span(seeds)} seeds"
    examples = _span(row["evaluation"]["examples"] for row in rows)
    yield f"Scores are {runs} on {examples} evaluation examples, {_training(results, rows)}."
    rates = group_by(results.runs, lambda run: (run["title"], run["task"]))
    by_score = {(row["title"], row["task"]) for row in rows if row["select"] == "published"}
    if any(len({run["learning_rate"] for run in rates[key]} - {None}) > 1 for key in by_score):
        yield "Learning rates were chosen on the task's first evaluation set, which flatters its scores."
    means = group_by((line for line in lines if len(line.panel.tasks) > 1), lambda line: tuple(line.panel.tasks))
    for tasks, own in means.items():
        whose = f" for {join_with_and(values_of(own, 'model'))}" if len(means) > 1 else ""
        if len(tasks) <= MAX_TASKS:
            yield f"The mean{whose} is over {join_with_and(list(tasks))}."
    if len(metrics := group_by(_metrics(lines), lambda pair: pair[0])) > 1:
        commonest, *others = sorted(metrics, key=lambda name: -len(metrics[name]))
        named = [f"{name} for {join_with_and([task for _, task in metrics[name]])}" for name in others]
        rest = metrics[commonest][0][1] if len(metrics[commonest]) == 1 else "the rest"
        yield f"The metric is {', '.join(named)}, and {commonest} for {rest}."
    if lower := [line for line in lines if line.cell and line.cell.rows and metric_of(line.cell.rows[0]).sign < 0]:
        yield f"Lower is better{f' for {metric_name(lower)}' if len(metrics) > 1 else ''}."


def _training(results: Results, rows: list[Row]) -> str:
    """Say how many examples the runs were trained on, or were given in the prompt."""
    prompted = [row for row in rows if row["regime"] == "in-context"]
    others = [row for row in rows if row["regime"] != "in-context"]
    trained = [row for row in others if results.record_of(row)["steps"] or "layer" in row]  # a probe takes no steps
    phrases = []
    if trained:
        methods = list(dict.fromkeys(row["method"] for row in trained))
        phrase = "after fine-tuning" if methods == [DEFAULT_METHOD.name] else f"after training ({', '.join(methods)})"
        phrase += f" on {_span(row['train_size'] or 0 for row in trained)} examples"
        if labelled := [row["labelled"] for row in trained if "labelled" in row]:
            phrase += f" ({_span(labelled)} in the language)"
        if all(row["regime"] == "continued" for row in trained):
            phrase += ", which followed continued pretraining"
        phrases.append(phrase)
    if len(trained) < len(others):
        phrases.append("with no training")
    if prompted:
        phrases.append(f"with {_span(row['train_size'] or 0 for row in prompted)} examples in the prompt")
    return ", or ".join(phrases)


def _sources(lines: list[Line]) -> str:
    has_seeds = any(line.cell and line.cell.score and line.cell.score.seeds > 1 for line in lines)
    return "over examples (bootstrap) and seeds (Student's t)" if has_seeds else "over examples (bootstrap)"


def _drops(results: Results, lines: list[Line]) -> Iterator[str]:
    if not any(line.drop for line in lines):
        return
    if compares_conditions(lines):
        reference = condition_names(results).get(results.reference, results.reference)
        measured = f"a condition scores than {reference}, paired by seed and example"
    else:
        first, *others = dict.fromkeys(line.reference for line in lines if line.reference)
        measured = f"a set scores than {'the first of its task' if others else first}, paired by seed"
    yield f"A drop is how much worse {measured}; a negative drop is better."
    kinds = {line.kind for line in lines}
    yield from (text for kind, text in DERIVED.items() if kind in kinds)
    for note, pairs in group_by(((note, line) for line in lines for note in line.notes), lambda pair: pair[0]).items():
        noted = [line for _, line in pairs]
        is_general = len(noted) == sum(line.kind == noted[0].kind for line in lines)
        yield f"{capitalised(note)}." if is_general else f"For {join_with_and(values_of(noted, 'condition'))}, {note}."
    if "interaction" in kinds and (factorial := results.manifest["factorial"]) and len(factorial["levels"]) > 2:
        yield "Each interaction is averaged over the other factors, and those of three or more are not shown."


def _tests(lines: list[Line], is_wide: bool) -> Iterator[str]:
    """Yield sentences on the p-values: their correction, its families, and the drops that have none."""
    if tested := group_by((line for line in lines if line.p_value is not None), lambda line: line.kind):
        first, *others = (_families(kind, own) for kind, own in tested.items())
        separately = f", and separately for {join_with_and(others)}" if others else ""
        starred = "a score whose drop has " if is_wide else ""
        yield f"The two-sided p has Holm's correction for {first}{separately}; * marks {starred}p below {ALPHA}."
    if any(line.drop and line.p_value is None and line.kind != "diagnosis" for line in lines):
        yield f"A drop is tested only with two seeds and the predictions on {MIN_EXAMPLES} independent examples."


def _families(kind: Kind, lines: list[Line]) -> str:
    """Return a phrase such as "the 4 drops of each model and size"."""
    families = [line.family for line in lines if line.family]
    count = _span(family.size for family in families)
    names = [name for name in families[0].shared if len({family.shared[name] for family in families}) > 1]
    if all(line.panel.main for line in lines):
        names = ["task" if name == "evaluation set" else name for name in names]
    tests = f"the one {_TESTS[kind]}" if count == "1" else f"the {count} {_TESTS[kind]}s"
    return f"{tests} of each {join_with_and(names)}" if names else tests


def _baseline(lines: list[Line]) -> str:
    names = dict.fromkeys(line.panel.baseline_name for line in lines if line.panel.baseline_name != "baselines")
    described = " or ".join(name.replace("constant baseline", "the best constant answer") for name in names)
    return f"The baseline is {described or 'the mean of the tasks’ scores without a model'}."


def _marks(used: str) -> Iterator[str]:
    if meanings := [f"({mark}) {meaning}" for mark, meaning in MARKS.items() if mark in used]:
        yield f"Marks: {'; '.join(meanings)}."


def _left_out(every: list[Line], shown: list[Line], unshown: list[str]) -> Iterator[str]:
    scores = [line for line in every if line.cell]
    for axis in AXES:
        kept = values_of(shown, axis)
        if names := [value for value in values_of(scores, axis) if value not in kept]:
            is_few = len(names) <= MAX_LISTED
            noun = axis_name(scores, axis)
            unshown.append(f"the results for {join_with_and(names)}" if is_few else f"{len(names)} other {noun}s")
    kinds = {line.kind for line in every} - {line.kind for line in shown}
    unshown += [plural for kind, plural in _PLURALS.items() if kind in kinds]
    if unshown:
        yield f"Left to the report's other tables: {'; '.join(unshown)}."


def _span(counts: Iterable[int]) -> str:
    """Return "3", or for different counts "2 to 5"."""
    distinct = sorted(set(counts))
    return f"{distinct[0]:,}" if len(distinct) == 1 else f"{distinct[0]:,} to {distinct[-1]:,}"
