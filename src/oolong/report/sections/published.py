"""A study beside the published one."""

from oolong.config.labels import NO_REPAIR
from oolong.report import paper
from oolong.report.blocks import Entry, Number, Section, Table, number, score_of
from oolong.report.claims import CLAIMS, DEAR, Key, verdict
from oolong.report.factors import Shifts, shifts_of
from oolong.report.results import Results
from oolong.report.sections.common import by_subject, listed
from oolong.report.summary import Cell, Panel

SOURCE = (
    "The published scores are roberta-base's, from Table 2 of Wu, Tamkin and Papadimitriou, with its column headings "
    "put in the order of the authors' own analysis."
)
RULES = (
    "A claim is supported if every comparison that this study plans holds by its 95% interval, and contradicted if one "
    "fails by an interval corrected for their number. The bounds of 15%, 10% and .02 are Oolong's, set loosely around "
    "the published figures. The published Galactic orders had no real parses."
)


def published(results: Results, panels: list[Panel]) -> Section:
    blocks, groups = list[Table](), by_subject(panels)
    for group in groups:
        subject, folded = group[0].subject, bool(blocks)
        runs = [run for run in results.runs if run["title"] == group[0].model]
        comparable, cells = {run["task"] for run in runs if paper.is_comparable(run)}, _cells(results, group)
        glue = {key: cell for key, cell in cells.items() if key[0] in comparable}
        xnli = {key: cell for key, cell in cells.items() if key[0].startswith("xnli/")}
        shared = {key: cell for key, cell in glue.items() if key in paper.SCORES and cell.score}
        if any(cell.drop for cell in (*glue.values(), *xnli.values())):
            blocks.append(_claims(subject, glue, xnli, folded))
        if shared and (len(groups) == 1 or any(cell.drop for cell in shared.values())):
            blocks.append(_beside(subject, shared, folded or len(shared) > 26))
            found = paper.differences(results, [row for cell in shared.values() for row in cell.rows])
            title, header = f"How the settings of {subject} differ", ["setting", "here", "published"]
            blocks.append(Table(f"differences {subject}", title, header, found or [["none"]], folded=folded))
    return Section("Beside the published study", blocks, [SOURCE] if blocks else [])


def _claims(subject: str, glue: dict[Key, Cell], xnli: dict[Key, Cell], folded: bool) -> Table:
    rows = [[claim, *verdict(checks, glue)] for claim, checks in CLAIMS.items()]
    rows.append(["On XNLI too, embeddings cost more than word order.", *verdict(CLAIMS[DEAR], xnli)])
    over = (listed(list(dict.fromkeys(task.removeprefix("glue/") for task, _, _ in cells))) for cells in (glue, xnli))
    caption = f"Scores are means over {', or over '.join(filter(None, over))}. {RULES}"
    title, header = f"The paper's claims, for {subject}", ["claim", "verdict", "why"]
    return Table(f"claims {subject}", title, header, rows, caption, folded=folded)


def _cells(results: Results, group: list[Panel]) -> dict[Key, Cell]:
    """Those that were planned, under their names in the paper. Of two with one name, the first counts."""
    found: dict[Key, Cell] = {}
    for panel in (panel for panel in group if panel.main and len(panel.tasks) == 1):
        for cell in panel.cells:
            if cell.is_planned and cell.repair == NO_REPAIR and cell.condition in results.manifest["conditions"]:
                shifts = shifts_of(results, cell.condition)
                shifts = _as_on_xnli(shifts) if panel.tasks[0].startswith("xnli/") else shifts
                borrowed = len(shifts) == 1 and shifts[0].keys() == {"shift", "source"}
                if name := paper.name_in_paper(shifts) or (borrowed and f"tokenizer ({cell.condition})"):
                    found.setdefault((panel.tasks[0], cell.regime, name), cell)
    return found


def _as_on_xnli(shifts: Shifts) -> Shifts:
    """There the published `reinit` kept the token types, and Chinese has to be split before it can be shuffled."""
    kept = [shift for shift in shifts if shift["shift"] != "split-characters"] or shifts
    return [{key: value for key, value in shift.items() if key != "token_types"} for shift in kept]


def _beside(subject: str, cells: dict[Key, Cell], folded: bool) -> Table:
    rows: list[list[Entry]] = []
    for key in (key for key in paper.SCORES if key in cells):
        (task, regime, _), cell, (mean, deviation) = key, cells[key], paper.SCORES[key]
        assert cell.score
        numbers = [Number(mean, ".2f"), Number(deviation, ".2f"), number(cell.score.mean - mean, "+z.2f")]
        rows.append([cell.condition, task.removeprefix("glue/"), regime, score_of(cell), *numbers])
    rows.sort(key=lambda row: (list(paper.SIZES).index(f"glue/{row[1]}"), row[2] != "direct"))
    header = ["condition", "task", "regime", "here", "published", "its SD", "difference"]
    caption = (
        "± is half of a 95% interval. The published SD is the population's over three seeds, and is not an interval."
    )
    title = f"{subject} beside the published scores"
    if len({(row[1], row[2]) for row in rows}) == 1:  # so that both scores fit on a phone
        title, header = f"{title} ({rows[0][1]}, {rows[0][2]})", [header[0], *header[3:]]
        rows = [[row[0], *row[3:]] for row in rows]
    return Table(f"published {subject}", title, header, rows, caption, folded=folded)
