"""The main table and figure: their numbers, their captions, and their LaTeX."""

import csv
import re
import shutil
import subprocess

import lxml.html
import pytest
from layouts import LAYOUTS, MARKUP, SCORES, of_models
from shapes import with_error_rate
from stores import grid, make_store

import oolong
from oolong.report.names import short_paths
from oolong.report.render import drawing


@pytest.fixture(autouse=True)
def error_rate(monkeypatch):
    with_error_rate(monkeypatch)


def report_of(shape, folder):
    LAYOUTS[shape](folder / shape)
    return oolong.write_report(folder / shape)


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def main_rows(report):
    return read_csv(report.main_table.with_suffix(".csv"))


def captions(report):
    """Return the captions of the table and the figure, each after its title."""
    blocks = lxml.html.parse(report.path).xpath("//section[@id='main-result']/div/*")
    return [f"{block.findtext('h3')}. {block.findtext('p')}" for block in blocks]


def test_the_main_table_has_the_numbers_of_the_other_files_in_every_format(tmp_path):
    report = report_of("factorial", tmp_path)
    rows = {(row["block"], row["Condition"]): row for row in main_rows(report)}
    for summary in report.summary:
        row = rows.pop((summary["size"], summary["condition"]))
        shown = [float(row[name]) if row[name] else None for name in ("Accuracy", "Drop", "Drop low", "Drop high", "p")]
        assert shown == [summary[name] for name in ("score", "drop", "drop_low", "drop_high", "drop_p_holm")]
    assert rows.pop(("", "baseline"))["Accuracy"] == "0.5"
    effects = [row for row in read_csv(report.path.parent / "effects.csv") if row["kind"] in ("interaction", "trend")]
    assert len(rows) == 12
    assert [(row["Drop"], row["p"]) for row in rows.values()] == [(row["drop"], row["p_holm"]) for row in effects]

    expected = []
    for row in main_rows(report):
        numbers = [f"{float(row[name]):z.3f}" for name in ("Accuracy", "Drop", "Drop low", "Drop high") if row[name]]
        if row["p"]:
            p_value = float(row["p"])
            numbers += ["<0.001" if p_value < 0.001 else f"{p_value:.3f}"]
        expected += numbers
    page = lxml.html.parse(report.path)
    texts = [
        report.main_table.read_text().partition(r"\toprule")[2].partition(r"\caption")[0].replace("$", ""),
        report.main_table.with_suffix(".md").read_text().split("\n\n")[1].replace("**", ""),
        " ".join(page.find(".//table").itertext()),  # the page's first
    ]
    assert "<0.001" in expected
    for text in texts:
        assert re.findall(r"[-<]?\d\.\d{3}", text) == expected
        assert text.count("*") == sum(float(row["p"] or 1) < 0.05 for row in main_rows(report))


@pytest.mark.parametrize(
    ("shape", "phrases"),
    [
        (
            "factorial",
            [
                "Accuracy of MiniLM-L6-v2 on relations, by training size and condition.",
                "means over 3 seeds on 600 evaluation examples, after fine-tuning on 200 to 800 examples",
                "how much worse a condition scores than original",
                "Holm's correction for the 6 drops of each size, and separately for the 5 factorial effects",
            ],
        ),
        ("lower-is-better", ["Error of m on t, by evaluation set and", "Lower is better", "scores than reverse"]),
        ("one-seed", ["Matthews correlation of m", "from one seed", "tested only with two seeds", "(†) only one"]),
        ("published", ["mean of 3 tasks", "for the 24 drops;", "other tables: the results for glue/cola, glue/sst2"]),
        ("languages", ["a set scores than xnli/aa", "the 13 drops of each model;", "other tables: the drops"]),
        ("models-and-sizes", ["Accuracy of 3 models on t", "* marks a score whose drop", "the trends with size"]),
        ("troubled", ["2 to 3 seeds", "Missing:", "(d) a run", "(i) some", "(p) leaves", "(s) includes"]),
        ("diagnosed", ["on tags, by evaluation set", "than eng", "once words are read", "most frequent tag"]),
    ],
)
def test_the_caption_says_what_the_table_holds_and_lacks(tmp_path, shape, phrases):
    report = report_of(shape, tmp_path)
    caption, _ = captions(report)
    assert [phrase for phrase in phrases if phrase not in caption] == []
    marks = {mark for row in main_rows(report) for name in row if name.endswith(" marks") for mark in row[name]}
    assert marks - {"*"} == set(re.findall(r"(?:Marks:|;) \((.)\) ", caption))


def test_a_study_too_large_for_a_page_keeps_its_first_models_and_counts_the_rest(tmp_path):
    make_store(tmp_path, of_models({"original": 0.9}, [f"m{i}" for i in range(60)], seeds=[1]), examples=20)
    report = oolong.write_report(tmp_path)
    assert [row["Model"] for row in main_rows(report)] == [*(f"m{i}" for i in range(30)), "baseline"]
    assert all("of 30 models" in caption and "30 other models" in caption for caption in captions(report))


def test_a_sets_drop_is_its_gap_from_the_first_set(tmp_path):
    runs = grid({"original": 0.9}, tasks=["xnli/en"]) | grid({"original": 0.7}, tasks=["xnli/sw"])
    _, english, swahili, _ = main_rows(oolong.write_report(make_store(tmp_path, runs).root))
    assert float(swahili["Drop"]) == pytest.approx(float(english["Accuracy"]) - float(swahili["Accuracy"]))
    assert float(swahili["p"]) < 0.05 and not english["Drop"]


@pytest.mark.parametrize(
    ("differs", "column", "expected"),
    [
        (lambda run: run["model"] == "b", "block", ["a (baseline 0.500)"] * 2 + ["b (baseline 0.400)"] * 2),
        (lambda run: run["condition"] == "random", "Baseline", ["0.5", "0.4"] * 2),
    ],
)
def test_baselines_that_differ_are_given_by_block_or_by_row(tmp_path, differs, column, expected):
    store = make_store(tmp_path, of_models({"original": 0.9, "random": 0.8}, "ab", seeds=[1]))
    for run in filter(differs, store.manifest()["runs"]):
        path = store.folder(run["key"]) / "record.json"
        path.write_text(path.read_text().replace('"baseline": {"accuracy": 0.5}', '"baseline": {"accuracy": 0.4}'))
    assert [row[column] for row in main_rows(oolong.write_report(tmp_path))] == expected


def test_names_that_end_alike_get_only_the_parts_that_tell_them_apart():
    paths = ["a/bert", "b/bert", "a/gpt", "/home/me/one/best/model/", "/home/me/two/best/model", "gpt2"]
    assert [*short_paths(paths).values()] == ["bert (a)", "bert (b)", "gpt", "model (one)", "model (two)", "gpt2"]


def test_models_have_distinct_short_names_and_a_label_wins(tmp_path):
    models = ["/home/me/bert", "/home/me/bert (lora)", "google/gpt", "gpt", "ours/theirs", "a/t5", "b/t5"]
    store = make_store(tmp_path, of_models({"original": 0.9}, models, seeds=[1]))
    store.write_manifest(store.manifest() | {"study": {"models": [{"label": "ours/theirs"}, {"label": "gpt"}]}})
    names = [row["Model"] for row in main_rows(oolong.write_report(tmp_path))]
    assert names == ["bert", "bert (lora)", "gpt (2)", "gpt", "ours/theirs", "t5 (a)", "t5 (b)", "baseline"]


def test_no_path_of_a_real_studys_model_or_tokenizer_is_in_the_main_files(study, zoo, out, cli):
    report = oolong.run(study | {"conditions": ["original", f"tokenizer:{zoo.tokenizer('bert')}"]}, out)
    assert all("/" not in caption for caption in captions(report))
    assert all("/" not in row["Condition"] for row in main_rows(report))
    last_lines = [f"Main table: {report.main_table}", f"Main figure: {report.main_figure}"]
    assert cli("report", out).splitlines()[-3:-1] == last_lines


def test_a_probe_counts_as_trained(study, zoo, out):
    model = {"name": str(zoo.folder("roberta")), "method": "probe"}
    caption, _ = captions(oolong.run(study | {"models": [model], "conditions": ["original"]}, out))
    assert "after training (probe) on 40 examples" in caption


def test_text_in_another_script_is_kept_and_the_file_says_what_it_needs(tmp_path):
    make_store(tmp_path, grid(SCORES, model="モデル", tasks=["ქართული"]))
    report = oolong.write_report(tmp_path)
    for path in (report.main_table, report.main_figure):
        assert "of モデル on ქართული" in path.read_text() and "XeLaTeX" in path.read_text().splitlines()[0]


def compile_latex(folder, options, body):
    """Compile an article, and return the problems in its log. Tables are not scaled, so a wide one is overfull."""
    preamble = r"\usepackage{booktabs,graphicx}\renewcommand{\resizebox}[3]{\scalebox{%s}{#3}}"
    preamble %= 0.9 if options == "twocolumn" else 1  # a table may shrink this much to fit a column
    source = rf"\documentclass[{options}]{{article}}{preamble}\begin{{document}}{body}\end{{document}}"
    (folder / "paper.tex").write_text(source)
    for _ in range(2):  # the second pass resolves the references
        command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
        log = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace").stdout
    return re.findall(r"^(?:!|Overfull|LaTeX Warning|Missing character).*", log, re.MULTILINE)


@pytest.mark.system
@pytest.mark.draws("pdf")
def test_the_latex_of_every_shape_of_study_compiles_and_fits(tmp_path, monkeypatch):
    if not shutil.which("pdflatex") or subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode:
        pytest.skip("pdflatex with booktabs is not installed")
    render = drawing.render
    empty = dict.fromkeys(["svg", "pdf", "png"], b"")
    monkeypatch.setattr(drawing, "render", lambda figure: render(figure) if figure.name == "main" else empty)
    reports = {shape: report_of(shape, tmp_path) for shape in LAYOUTS}
    body = ""
    for shape, report in reports.items():
        floats = report.main_table.read_text() + report.main_figure.read_text()
        text = rf"\graphicspath{{{{{shape}/report/}}}} See \ref{{tab:main}} and \ref{{fig:main}}." + "\n" + floats
        body += text.replace(":main}", f":{shape}}}") + "\\clearpage\n"
    assert r"\begin{table}" in reports["small"].main_table.read_text()
    assert r"\begin{table*}" in reports["languages"].main_table.read_text()
    assert MARKUP in captions(reports["markup"])[0]
    assert compile_latex(tmp_path, "", body) == compile_latex(tmp_path, "twocolumn", body) == []

    faulty = r"\ref{absent} \mbox{" + "wide " * 40 + "}\n\n\\undefined"
    assert {problem[:5] for problem in compile_latex(tmp_path, "", faulty)} == {"! Und", "Overf", "LaTeX"}
