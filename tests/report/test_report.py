"""Check that the report shows the stored results correctly in every format."""

import csv
import json
import re
from collections import defaultdict

import lxml.html
import numpy as np
import pytest
from stores import DIVERGED, UNFINISHED, as_published, grid, make_store

import oolong
from oolong import InputError
from oolong.report.published import paper
from oolong.report.published.claims import CLAIMS

SCORES = {"original": 0.9, "reverse": 0.8, "random": 0.75, "token-swap": 0.5}
NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?%?")


def page_tables(report):
    """Return the text of each table on the page, by name, as rows of cells with the header first."""
    tables = lxml.html.parse(report.path).iterfind(".//table")
    return {
        t.get("id"): [[" ".join(cell.text_content().split()) for cell in row] for row in t.iter("tr")] for t in tables
    }


def latex_table(path):
    """Parse an exported LaTeX table into rows of cells."""
    rows = (line.removesuffix(r" \\") for line in path.read_text().splitlines() if line.endswith(r"\\"))
    rows = dict.fromkeys(rows)  # a long table repeats its header
    return [
        [cell.replace("$-$", "-").replace("-{}", "-").replace(r"\%", "%") for cell in row.split(" & ")] for row in rows
    ]


def table(report, name):
    """Return one table of the page, indexed by its first column and then by heading."""
    header, *rows = page_tables(report)[name]
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


def stored_scores(store):
    """Read each seed's score at its best learning rate straight from the records, by task and condition."""
    best = defaultdict(dict)
    for run in json.loads((store / "store.json").read_bytes())["runs"]:
        record = json.loads((store / "jobs" / run["key"] / "record.json").read_bytes())
        by_seed = best[run["task"], run["condition"]]
        score = next(iter(record["evaluations"].values()))["scores"][run["metric"]]
        by_seed[run["seed"]] = max(by_seed.get(run["seed"], -1), score)
    return {key: np.array(list(by_seed.values())) for key, by_seed in best.items()}


def test_every_score_and_drop_on_the_page_is_the_stored_one(tmp_path):
    make_store(tmp_path, grid(SCORES, tasks=("a", "bb"), rates=(2e-5, 4e-5)))
    report, stored = oolong.write_report(tmp_path), stored_scores(tmp_path)
    stored |= {("mean of 2 tasks", name): (stored["a", name] + stored["bb", name]) / 2 for name in SCORES}
    summary = {(row["task"], row["condition"]): row for row in report.summary}
    for (task, condition), scores in stored.items():
        drop, summary_row = (stored[task, "original"] - scores).mean(), summary[task, condition]
        share, column = drop / stored[task, "original"].mean(), task.split()[0]
        shown = table(report, f"scores-m-{task.replace(' ', '-')}")[condition]
        expected = f"{scores.mean():.3f} [{summary_row['score_low']:.3f}, {summary_row['score_high']:.3f}]"
        assert shown["direct"] == table(report, "tasks-m-direct")[condition][column] == expected
        if condition != "original":
            interval = f"[{summary_row['drop_low']:z.3f}, {summary_row['drop_high']:z.3f}]"
            assert shown["drop"] == f"{drop:.3f} {interval}" + " *" * (summary_row["drop_p_holm"] < 0.05)
            assert shown["relative"] == f"{share:.1%}"
            assert table(report, "heat-m-direct")[condition][column] == f"{share:.1%}"

    means = {name: stored["mean of 2 tasks", name].mean() for name in SCORES}
    costs = [means["original"] - means["token-swap"], means["original"] - (means["reverse"] + means["random"]) / 2]
    assert [row["drop"].split()[0] for row in table(report, "factors-m").values()] == [f"{cost:.3f}" for cost in costs]
    finding = lxml.html.parse(report.path).find(".//section/p").text
    assert finding.startswith(f"With no shift, m scores a mean of {means['original']:.3f}")
    assert f"The drop is {costs[0]:.3f}" in finding and "token-swap costs more than" in finding
    assert "Under token-swap, the model is no better than its baseline" in finding and "seed" not in finding
    frame = report.to_frame()
    best = frame.groupby(["task", "condition", "seed"]).score.max()
    assert best["a", "reverse"].tolist() == stored["a", "reverse"].tolist()
    header = "model,method,task,eval_set,condition,repair,regime,train_size,seed,learning_rate,metric,score,stale"
    assert ",".join(frame.columns) == (tmp_path / "report/results.csv").read_text().splitlines()[0] == header


@pytest.mark.draws
def test_a_real_studys_page_latex_and_markdown_have_the_numbers_of_its_csv(study, zoo, out):
    half = {"shift": "random", "strength": 0.5}
    study |= {
        "conditions": ["original", half, "random", f"tokenizer:{zoo.subword_folder('bert')}"],
        "regimes": ["direct", "continued"],
    }
    report = oolong.run(study, out, overrides={"finetune.epochs": 4, "continued.words": 200})
    tables, folder, checked = page_tables(report), out / "report", 0
    assert {"example", "lengths", "pretraining", "settings", "versions"} <= tables.keys()
    del tables["versions"]  # they look like numbers
    del tables["main"]  # it has its own tests
    for name, shown in tables.items():
        header, *rows = csv.reader((folder / f"tables/{name}.csv").open())
        starts = [i for i, title in enumerate(header) if not title.endswith((" margin", " low", " high", " marks"))]
        assert header[starts.pop()] == "stale" and {row[-1] for row in rows} == {"False"}
        latex = latex_table(folder / f"tables/{name}.tex")[1:]
        markdown = [
            re.split(r"(?<!\\)\|", line)[1:-1] for line in (folder / f"tables/{name}.md").open() if line[0] == "|"
        ][2:]
        for exact, *rendered in zip(rows, shown[1:], latex, markdown, strict=True):
            for start, *cells in zip(starts, *rendered, strict=True):
                numbers = [NUMBER.findall(cell.replace("\\", "")) for cell in cells]
                assert numbers[0] == numbers[1] == numbers[2]
                ends = (f"{header[start]} low", f"{header[start]} high")
                values = [exact[start], *(exact[header.index(end)] for end in ends if end in header)]
                for text, value in (
                    zip(numbers[0], values, strict=False) if re.fullmatch(r"-?\d+(\.\d+)?(e-\d+)?", values[0]) else ()
                ):
                    scale, digits = 100 if "%" in text else 1, len(text.rstrip("%").partition(".")[2])
                    assert float(text.rstrip("%")) == pytest.approx(scale * float(value), abs=0.5001 * 10**-digits)
                    checked += 1
    assert checked > 100

    (scores,) = (rows for name, rows in tables.items() if name.startswith("scores"))
    assert [row[i].split()[0] for i in (1, 4) for row in scores[1:-1]] == [f"{row['score']:.3f}" for row in report.rows]
    original, _, shuffled, subwords = (row[1] for row in tables["example"][1:])
    assert original in (out.parent / "dev.csv").read_text() and sorted(shuffled.split()) == sorted(original.split())
    assert subwords.replace(" ", "") == original.replace(" ", "")
    for kind in ("scores", "dose", "pieces", "loss"):
        stem = next((folder / "figures").glob(f"{kind}*.svg"))
        assert [stem.with_suffix(suffix).read_bytes()[:4] for suffix in (".pdf", ".png")] == [b"%PDF", b"\x89PNG"]


def test_a_broken_example_was_right_before_the_shift_and_wrong_after(study, out):
    study |= {"models": "scratch", "conditions": ["original", "random"]}
    report = oolong.run(study, out, overrides={"finetune": {"learning_rates": 1e-2, "epochs": 30}})
    gold = dict(line.split(",") for line in (out.parent / "dev.csv").read_text().splitlines())
    for _, text, right, before, after in (rows := page_tables(report)["broken-scratch"][1:]):
        original, shifted = text.split(" → ")
        assert gold[original] == right == before != after and sorted(shifted.split()) == sorted(original.split())
    assert len(rows) == 2


def test_missing_and_diverged_runs_show_and_no_mean_covers_fewer_tasks(tmp_path):
    runs = grid(SCORES, tasks=("a", "b"))
    runs |= {
        run: UNFINISHED
        for run in runs
        if run[1:3] == ("b", "reverse") or (run[1:3] == ("a", "original") and run[4] > 1)
    }
    runs |= {
        run: DIVERGED
        for run in runs
        if run[1:3] == ("a", "random") or (run[1:3] == ("b", "token-swap") and run[4] == 1)
    }
    make_store(tmp_path, runs)
    report = oolong.write_report(tmp_path)
    marks = {
        name: [re.sub(r"[-\d.,[\]]+ ?", "", cell) for cell in row.values()]
        for name, row in table(report, "tasks-m-direct").items()
    }
    assert [marks[name] for name in SCORES] == [
        ["†i", "†i", ""],
        ["missing", "†p", "missing"],
        ["†dp", "†dp", ""],
        ["†dp", "†p", "d"],
    ]
    assert report.notes[:2] == [
        "5 of 24 runs have not finished; see `oolong status`.",
        "4 of 24 runs diverged. A seed that diverged at every learning rate counts as scoring the baseline.",
    ]
    make_store(tmp_path / "none", dict.fromkeys(runs, UNFINISHED))
    assert "has no result yet" in str(oolong.write_report(tmp_path / "none"))


def test_one_seed_yields_no_claim_about_seeds(tmp_path):
    make_store(tmp_path, grid(SCORES, tasks=["glue/sst2"], seeds=[1]), examples=2000)
    report = oolong.write_report(tmp_path)
    with_interval = [cell for rows in page_tables(report).values() for row in rows for cell in row if "[" in cell]
    assert len(with_interval) > 10 and all("†" in cell for cell in with_interval)
    page = report.path.read_text()
    assert "come from one seed" in page and "over examples only, for one seed" in page
    assert "Beside the published study" in page and "The paper&#39;s claims" not in page


def test_user_supplied_labels_are_escaped_in_every_format(tmp_path):
    make_store(tmp_path, {("a|b", "<script>$x_$\\input", "=cmd()", "direct", 1, 1e-5): 0.5})
    assert "<script>" not in oolong.write_report(tmp_path).path.read_text()
    assert ",'=cmd()," in (tmp_path / "report/results.csv").read_text()
    written = {path.suffix: path.read_text() for path in (tmp_path / "report/tables").glob("settings.*")}
    assert r"a\textbar{}b & \textless{}script\textgreater{}\$x\_\$\textbackslash{}input" in written[".tex"]
    assert r"| a\|b | \<script\>\$x\_\$\\input |" in written[".md"]


def test_a_report_is_rewritten_when_its_runs_change_and_leaves_other_files(tmp_path):
    make_store(tmp_path, grid(SCORES, tasks=("a", "b")))
    page = oolong.write_report(tmp_path).path
    (user_file := tmp_path / "report/tables/mine.tex").write_text("mine")
    written = page.stat().st_mtime_ns
    assert oolong.write_report(tmp_path).path.stat().st_mtime_ns == written
    make_store(tmp_path, grid({"original": 0.7}))
    assert len(oolong.write_report(tmp_path).summary) == 1
    assert user_file.exists() and not list(user_file.parent.glob("heat*"))


def test_several_stores_are_merged_into_one_report(tmp_path, cli):
    whole = grid(SCORES)
    make_store(tmp_path / "whole", whole)
    make_store(tmp_path / "a", {run: score for run, score in whole.items() if run[2] in ("original", "reverse")})
    make_store(tmp_path / "b", {run: score for run, score in whole.items() if run[2] != "reverse"})
    make_store(tmp_path / "longer", grid({"reinit": 0.6}), train="embeddings")
    make_store(tmp_path / "elsewhere", grid({"original": 0.6}, model="n"), data="other")
    make_store(tmp_path / "other", grid({"reverse": 0.6}))

    def together(*names):
        return oolong.write_report(*(tmp_path / name for name in names), out=tmp_path / "both")

    assert together("a", "b").summary == together("whole").summary
    apart = together("a", "longer")
    assert [(row["model"], row["drop"]) for row in apart.summary[2:]] == [("m [longer]", None)]
    assert "shown apart" in apart.notes[0]
    assert {row["task"] for row in together("a", "elsewhere").summary} == {"t [a]", "t [elsewhere]"}
    with pytest.raises(InputError, match="different results for m t reverse"):
        together("a", "other")
    assert "--out" in cli("report", "a", "b", code=2)
    assert "not a report's" in cli("report", "a", "b", "--out", "a", code=2)


def test_the_published_scores_are_the_papers(shared):
    with (shared / "specs/paper_table2.csv").open() as file:
        rows = list(csv.DictReader(file))
    scores = {(f"glue/{r['task']}", r["regime"], r["condition"]): (float(r["mean"]), float(r["sd"])) for r in rows}
    assert scores == paper.SCORES


def judge_claims(folder, runs, examples=4000):
    """Report on the runs. Return the verdict on each claim (None if it is left out), the reasons, and the report."""
    make_store(folder, runs, examples)
    report = oolong.write_report(folder)
    tables = (rows[1:] for name, rows in page_tables(report).items() if name.startswith("claims"))
    listed = {claim: judged for rows in tables for claim, *judged in rows}
    verdicts, reasons = zip(*(listed.get(claim, [None, None]) for claim in CLAIMS), strict=True)
    return list(verdicts), list(reasons), report


def test_the_papers_own_scores_contradict_none_of_its_claims(tmp_path):
    verdicts, _, report = judge_claims(tmp_path, as_published(seeds=[1, 2]))
    assert verdicts[:7] == ["supported"] * 7 and "contradicted" not in verdicts
    (beside,) = (rows for name, rows in page_tables(report).items() if name.startswith("published"))
    assert len(beside) == 235 and {abs(float(row[-1])) for row in beside[1:]} == {0}
    differences = table(report, "differences-facebookai-roberta-base")
    assert differences["epochs"] == {"here": "mrpc 3; wnli 3", "published": "mrpc 5; wnli 5"}
    assert "model" not in differences
    # The tokenizer conditions score lowest, but only because they reinitialise the embeddings.
    assert list(table(report, "factors-facebookai-roberta-base")) == ["word identity", "word order", "the tokenizer"]


def test_claims_are_contradicted_or_left_untested_by_the_data(tmp_path):
    scores = {"original": 0.9, "reverse": 0.6, "token-swap": 0.8, "reinit": 0.82}
    verdicts, reasons, _ = judge_claims(tmp_path / "a", grid(scores, tasks=["glue/qnli"]))
    assert [verdicts[i] for i in (0, 3)] == ["contradicted"] * 2 and "reverse scores above token-swap" in reasons[3]

    scores = {"original": 0.9, "reverse": 0.85, "token-swap": 0.495, "reinit": 0.49, "tokenizer:bert": 0.495}
    verdicts, reasons, _ = judge_claims(tmp_path / "b", grid(scores, tasks=["glue/sst2"]))
    assert [verdicts[i] for i in (0, 3, 4, 7)] == ["supported", "supported", None, "inconclusive"]
    assert reasons[7] == "All the conditions that it compares score at the constant baseline."

    verdicts, reasons, _ = judge_claims(tmp_path / "c", grid({"original": 0.58, "reverse": 0.02}, tasks=["glue/cola"]))
    assert not any(verdicts)  # on CoLA alone, even the published scores don't show that word order is cheap


def test_conditions_are_matched_to_the_paper_by_their_shifts_and_not_their_labels(study, out):
    conditions = [
        {"shift": "reinit", "scale": "matched", "label": "reinit"},
        {"shift": "token-swap", "label": "reverse"},
    ]
    oolong.prepare(study | {"conditions": conditions}, out)
    plan = json.loads((out / "store.json").read_bytes())
    assert [paper.name_in_paper(shifts) for shifts in plan["conditions"].values()] == [None, "token-swap"]
    assert paper.name_in_paper([{"shift": "galactic", "orders": "ja@V+fr@N"}]) == "galactic:fr@N+ja@V"


def test_no_verdict_or_top_factor_is_given_when_a_planned_condition_is_unfinished(tmp_path):
    runs = grid({"original": 0.9, "reverse": 0.88, "random": 0.5, "token-swap": 0.7}, tasks=["glue/sst2", "glue/qnli"])
    runs |= {run: UNFINISHED for run in runs if run[1:3] == ("glue/qnli", "random")}
    verdicts, reasons, report = judge_claims(tmp_path, runs)
    assert (verdicts[0], reasons[0]) == ("not tested", "1 of 2 comparisons lack runs that were planned.")
    text = " ".join(str(report).split())
    assert "This leaves out random (missing)" in text and "word order" not in text


@pytest.mark.parametrize(("reverse", "is_named"), [(0.85, True), (0.5, False)])
def test_where_none_costs_the_most_the_finding_names_any_that_costs_less(tmp_path, reverse, is_named):
    runs = grid({"original": 0.9, "reverse": reverse, "reinit": 0.5, "tokenizer:bert": 0.5}, tasks=["glue/sst2"])
    report = oolong.write_report(make_store(tmp_path, runs).root)
    assert ("cost more than reverse" in " ".join(str(report).split())) == is_named
    assert table(report, "published-m")["reverse"]["published"] == "0.91"


def test_a_caption_describes_only_the_bars_in_its_figure(tmp_path):
    orders, others = ["reverse", "random", "window-shuffle", "ngram-shuffle"], ["reinit", "token-swap", "word-swap"]
    runs = grid(dict.fromkeys(["original", *orders, *others], 0.8))
    runs |= {run: UNFINISHED for run in runs if run[2] == "reinit" and run[4] > 1}
    page = lxml.html.parse(oolong.write_report(make_store(tmp_path, runs).root).path)
    order, words = page.xpath("//section[@id='scores']//figure/p/text()")
    assert "and 3 seeds" in order and "unfinished" not in order and "1 to 3 seeds" in words


def test_a_wide_interval_is_not_taken_for_the_baseline_and_a_drop_to_it_is_no_small_loss(tmp_path):
    scores = {("original", 1): 0.85, ("original", 2): 0.92, ("reverse", 1): 0.6, ("reverse", 2): 0.67}
    make_store(
        tmp_path / "a", {("m", "t", name, "direct", seed, 1e-5): score for (name, seed), score in scores.items()}, 2000
    )
    assert "its baseline" not in " ".join(str(oolong.write_report(tmp_path / "a")).split())
    verdicts, reasons, _ = judge_claims(tmp_path / "b", grid({"original": 0.56, "reverse": 0.495}, tasks=["glue/mrpc"]))
    assert (verdicts[0], reasons[0][:23]) == ("contradicted", "1 of 1 comparisons fail")


def test_damaged_predictions_are_marked_until_they_are_restored(tmp_path):
    make_store(tmp_path, grid({"original": 0.9}))
    whole = oolong.write_report(tmp_path).summary
    content = (path := next(tmp_path.glob("jobs/*/predictions.parquet"))).read_bytes()
    path.write_bytes(content[:50])
    damaged = oolong.write_report(tmp_path)
    assert damaged.summary[0]["marks"] == "e" and "damaged" in damaged.notes[0]
    path.write_bytes(content)
    assert oolong.write_report(tmp_path).summary == whole


@pytest.mark.parametrize(
    ("rival", "seeds", "expected"),
    [
        (0.6, (1, 2, 3), "a scores better than b"),
        (0.895, (1, 2, 3), "can't tell the scores of a and b apart"),
        (0.6, (1,), "neither tested nor ranked"),
    ],
)
def test_the_best_model_is_tested_only_if_it_can_be(tmp_path, rival, seeds, expected):
    runs = grid({"original": 0.9}, seeds=seeds, model="a") | grid({"original": rival}, seeds=seeds, model="b")
    make_store(tmp_path, runs)
    assert expected in " ".join(str(oolong.write_report(tmp_path)).split())


def test_a_task_that_merged_stores_show_apart_stays_outside_the_mean(tmp_path):
    for name in ("one", "two"):
        store = make_store(tmp_path / name, grid({"original": 0.9}, tasks=("a", "b", "c"), model=name), data=name)
        store.write_manifest(store.manifest() | {"outside_mean": ["c"]})
    report = oolong.write_report(tmp_path / "one", tmp_path / "two", out=tmp_path / "both")
    assert [row["task"] for row in report.summary[:4]] == ["mean of 2 tasks", "a [one]", "b [one]", "c [one]"]
