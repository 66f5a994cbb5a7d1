"""The "Beside the published study" section, which compares a study with the paper's claims, scores and settings."""

from collections.abc import Iterator

from oolong.config.labels import NO_REPAIR
from oolong.report.published import paper
from oolong.report.published.claims import CLAIMS, VOCABULARY_CLAIM, Key, verdict
from oolong.report.render.blocks import INTERVAL_NOTE, Entry, Number, Section, Table, number, score_of
from oolong.report.results import Results
from oolong.report.sections.common import by_subject, join_with_and, task_panels
from oolong.report.statistics.factors import shifts_of
from oolong.report.statistics.panels import Cell, Panel
from oolong.shifts.registry import ORIGINAL
from oolong.store.records import Shifts

SOURCE = (
    "The published scores are for roberta-base, from Table 2 of Wu, Tamkin and Papadimitriou. That table's column "
    "headings have been reordered to match the authors' own analysis."
)
RULES = (
    "Only the claims that this study can test are listed. A claim is supported if every planned comparison holds by "
    "its 95% interval, contradicted if any fails by an interval corrected for multiple comparisons, and otherwise "
    "inconclusive. A loss is a share of the unshifted score above the baseline, so it exceeds the relative drop. "
    "The bounds are Oolong's own, set loosely around the published numbers. The published Galactic orders were not "
    "based on real parses."
)


def published(results: Results, panels: list[Panel]) -> Section:
    """Compare each model and size that was fine-tuned under some of the paper's shifts, on some of its tasks."""
    blocks: list[Table] = []
    for group in by_subject(panels):
        subject = group[0].subject
        folded = bool(blocks)
        cells = _cells_by_paper_name(results, group)
        runs = [run for run in results.runs if run["title"] == group[0].model]
        comparable = {run["task"] for run in runs if paper.is_comparable(run)}
        glue = {key: cell for key, cell in cells.items() if key[0] in comparable}
        languages = {run["task"] for run in runs if paper.is_finetuned(run) and run["task"].startswith("xnli/")}
        xnli = {key: cell for key, cell in cells.items() if key[0] in languages}
        if not any(cell.score and key[2] in paper.CONDITIONS - {ORIGINAL} for key, cell in (glue | xnli).items()):
            continue
        shared = {key: cell for key, cell in glue.items() if key in paper.SCORES and cell.score}
        if any(cell.drop for cell in (*glue.values(), *xnli.values())):
            blocks += _claims_table(subject, glue, xnli, folded)
        if any(key[2] != ORIGINAL for key in shared):
            blocks.append(_scores_table(subject, shared, folded or len(shared) > 26))
            rows = paper.differences(results, [row for cell in shared.values() for row in cell.rows])
            title = f"Settings that differ from the paper's, for {subject}"
            header = ["setting", "here", "published"]
            blocks.append(Table(f"differences {subject}", title, header, rows or [["none"]], folded=folded))
    return Section("Beside the published study", blocks, [SOURCE] if blocks else [])


def _claims_table(subject: str, glue: dict[Key, Cell], xnli: dict[Key, Cell], folded: bool) -> Iterator[Table]:
    """Yield a table of the claims that the study can test, if there are any."""
    verdicts = {statement: verdict(claim, glue) for statement, claim in CLAIMS.items()}
    verdicts["On XNLI too, embeddings cost more than word order."] = verdict(CLAIMS[VOCABULARY_CLAIM], xnli)
    if not (rows := [[statement, *judged] for statement, judged in verdicts.items() if judged]):
        return
    suites = ([task.removeprefix("glue/") for task, _, _ in cells] for cells in (glue, xnli) if cells)
    task_lists = (join_with_and(list(dict.fromkeys(tasks))) for tasks in suites)
    caption = f"Scores are means over {', or over '.join(task_lists)}. {RULES}"
    title = f"The paper's claims, for {subject}"
    yield Table(f"claims {subject}", title, ["claim", "verdict", "reason"], rows, caption, folded=folded)


def _cells_by_paper_name(results: Results, group: list[Panel]) -> dict[Key, Cell]:
    """Return the planned cells, keyed by their conditions' names in the paper. If two share a name, the first is kept.

    A tokenizer that the paper did not use is included too, as "tokenizer (label)".
    """
    cells: dict[Key, Cell] = {}
    for panel in task_panels(group):
        for cell in panel.cells:
            if cell.is_planned and cell.repair == NO_REPAIR and cell.condition in results.manifest["conditions"]:
                shifts = shifts_of(results, cell.condition)
                shifts = _without_xnli_details(shifts) if panel.tasks[0].startswith("xnli/") else shifts
                is_tokenizer = len(shifts) == 1 and shifts[0].keys() == {"shift", "source"}
                other_name = f"tokenizer ({cell.condition})" if is_tokenizer else None
                if name := paper.name_in_paper(shifts) or other_name:
                    cells.setdefault((panel.tasks[0], cell.regime, name), cell)
    return cells


def _without_xnli_details(shifts: Shifts) -> Shifts:
    """Remove what the paper's conditions do differently on XNLI, so that they match their names on GLUE.

    On XNLI, `reinit` kept the token-type embeddings, and Chinese has to be split into characters before it is shuffled.
    """
    kept = [shift for shift in shifts if shift["shift"] != "split-characters"] or shifts
    return [{key: value for key, value in shift.items() if key != "token_types"} for shift in kept]


def _scores_table(subject: str, cells: dict[Key, Cell], folded: bool) -> Table:
    """Return a table with each score next to the published one."""
    rows: list[list[Entry]] = []
    for (task, regime, condition), (mean, deviation) in paper.SCORES.items():
        cell = cells.get((task, regime, condition))
        if cell and cell.score:
            numbers = [Number(mean, ".2f"), Number(deviation, ".2f"), number(cell.score.mean - mean, "+z.2f")]
            rows.append([cell.condition, task.removeprefix("glue/"), regime, score_of(cell), *numbers])
    rows.sort(key=lambda row: (list(paper.SIZES).index(f"glue/{row[1]}"), row[2] != "direct"))
    header = ["condition", "task", "regime", "here", "published", "published SD", "difference"]
    caption = (
        f"{INTERVAL_NOTE} The published SD is the population standard deviation of three seeds, not an interval. The "
        "difference is the score here less the published one."
    )
    title = f"{subject} beside the published scores"
    # With one task and one regime, move them into the title, so that both scores fit on a phone.
    if len({(row[1], row[2]) for row in rows}) == 1:
        title += f" ({rows[0][1]}, {rows[0][2]})"
        header = [header[0], *header[3:]]
        rows = [[row[0], *row[3:]] for row in rows]
    return Table(f"published {subject}", title, header, rows, caption, folded=folded)
