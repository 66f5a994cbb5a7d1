"""Tabulate and draw the atlas, from the results that `languages.py` kept in WORK.

    python benchmarks/atlas.py DATA WORK docs/results/languages.csv docs/figures/atlas.png

The table has a row for each language. Scores that it already holds stay unless WORK has them, so the languages can be
measured in parts. The script prints each group's means, and the cases that are still to be measured.
"""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pycountry
from languages import TUNING

from oolong.report.render.drawing import GREY, PALETTE

INPUTS = ("unadapted", "donor", "all")
PUBLISHED = ["xlmr_large_from_english", "xlmr_large_own_labels", "gpt4"]
MEASURED = [f"{inputs}_{measure}" for inputs in INPUTS for measure in ("frozen", "fine_tuned")]
MEASURED += ["all_english", "all_similarity"]
GROUPS = {
    "seen": "XLM-R was pretrained on them",
    "unseen": "Others, with sentence pairs",
    "dictionary-only": "Others, with only a dictionary",
}
SERIES = {
    "unadapted_fine_tuned": {"label": "MiniLM", "marker": "|", "color": GREY},
    "donor_fine_tuned": {"label": "with the donor", "marker": "o", "facecolor": "white", "edgecolor": PALETTE[0]},
    "all_fine_tuned": {"label": "with the donor and files", "marker": "o", "color": PALETTE[0]},
    "xlmr_large_from_english": {"label": "XLM-R large (published)", "marker": "D", "color": PALETTE[3], "s": 16},
    "gpt4": {"label": "GPT-4 (published)", "marker": "x", "color": PALETTE[2], "s": 16},
}


def name_of(language: str) -> str:
    code, script = language.split("_")
    name = pycountry.languages.get(alpha_3=code).name.partition(" (")[0]
    return name if script == "Latn" else f"{name} ({script})"


def read_table(data: Path, work: Path, earlier: Path) -> pd.DataFrame:
    table = pd.read_csv(data / "atlas/languages.tsv", sep="\t", index_col="language")
    table[PUBLISHED] /= 100
    table.insert(0, "name", table.index.map(name_of))
    table.insert(2, "tuned_on", table.index.isin(TUNING))
    table = table.reindex(columns=["name", "group", "tuned_on", "files", *MEASURED, *PUBLISHED])
    if earlier.exists():
        table.update(pd.read_csv(earlier, index_col="language")[MEASURED])
    for inputs in INPUTS:
        paths = work.glob(f"test/*.{inputs}.json")
        scores = {path.name.partition(".")[0]: json.loads(path.read_bytes()) for path in paths}
        table.update(pd.DataFrame.from_dict(scores, orient="index").add_prefix(f"{inputs}_"))
    return table.round(3)


def draw(table: pd.DataFrame, out: Path) -> None:
    """Draw a row for each language, with the languages that were tuned on in a panel of their own."""
    panels = {title: table[(table.group == group) & ~table.tuned_on] for group, title in GROUPS.items()}
    panels["Tuned on"] = table[table.tuned_on]
    seen, unseen, dictionary_only, tuned = panels
    figure = plt.figure(figsize=(10, 11), layout="constrained")
    for column, titles in zip(figure.subfigures(1, 2), [(seen, dictionary_only), (unseen, tuned)], strict=True):
        heights = [len(panels[title]) for title in titles]
        for axes, title in zip(column.subplots(2, height_ratios=heights), titles, strict=True):
            rows = panels[title].sort_values("all_fine_tuned", na_position="first")
            for measure, style in SERIES.items():
                axes.scatter(rows[measure], range(len(rows)), **{"s": 28} | style)
            axes.set_yticks(range(len(rows)), rows.name)
            axes.set(xlim=(0, 1), ylim=(-0.7, len(rows) - 0.3), axisbelow=True)
            axes.set_title(f"{title} ({len(rows)})", fontsize=10, loc="left")
            axes.grid(color="#e5e5e5")
            axes.tick_params(labelsize=8.5)
        axes.set_xlabel("accuracy on SIB-200's test rows")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(SERIES), frameon=False)
    figure.savefig(out, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("data", "work", "table", "figure"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    table = read_table(arguments.data, arguments.work, arguments.table)
    table.to_csv(arguments.table, lineterminator="\n")
    draw(table, arguments.figure)

    complete = table.dropna(subset=[f"{inputs}_frozen" for inputs in INPUTS])
    groups = complete.groupby(complete.group.mask(complete.tuned_on, "tuned on"))
    print(groups[MEASURED + PUBLISHED].mean().assign(languages=groups.size()).round(3).T.to_string())
    for inputs in INPUTS:
        for language in table.index[table[f"{inputs}_frozen"].isna()]:
            print(f"{language}:{inputs}", end=" ")


if __name__ == "__main__":
    main()
