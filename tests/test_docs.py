"""The manual's examples run, with tiny stand-ins for the models, data and parsers that they name.

Commands that are marked `# long` are only parsed, and Slurm's run on this machine.
"""

import itertools
import json
import re
import shlex
import shutil
from pathlib import Path

import nbclient
import nbformat
import pandas
import pytest
import tiny
import transformers
import typer
import write_reference
from trees import order_task, to_conllu

import oolong
from oolong.align.stages import Stages
from oolong.api import studies
from oolong.cli import app
from oolong.common.yaml_text import parse_yaml
from oolong.config.file import load_study
from oolong.data.parsing import parsers
from oolong.data.text import grammar
from oolong.data.text.words import ROOT, tree_word
from oolong.report.published import paper
from oolong.shifts.condition import Condition

REPOSITORY = Path(__file__).parents[1]
PAGES = sorted(str(path.relative_to(REPOSITORY)) for each in ("*.md", "docs/**/*.md") for path in REPOSITORY.glob(each))
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMALL = {"finetune.epochs": 1, "finetune.max_eval": 4, "finetune.max_answer_length": 2, "finetune.max_length": 64}
SMALL |= {"finetune.learning_rates": [1e-3]}
STEPS = Stages.steps.fget
TOY = {"models": ["./my-model"], "tasks": ["glue/sst2"], "conditions": ["original"], "seeds": [42]}


def read(page):
    return (REPOSITORY / page).read_text()


def blocks(page):
    """Each example's language and code, and the file that the sentence before it says to save it as, or ""."""
    found = re.findall(r"(?:as `([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```", read(page), re.M | re.S)
    return [(language, code, file) for file, language, code in found]


def flat_trees(texts):
    def word(i, form):
        return tree_word(form, i, 0, *((0, "NOUN", "obj") if i else (ROOT, "VERB", "root")))

    return [[word(*each) for each in enumerate(text.split())] for text in texts]


@pytest.fixture
def workspace(zoo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encoders = ("FacebookAI/roberta-base", "distilbert/distilroberta-base", "my-model")
    models = dict.fromkeys(encoders, "roberta") | dict.fromkeys(("google-bert/bert-base-cased", MINILM), "bert")
    for name, kind in (models | dict.fromkeys(("distilbert/distilgpt2", "openai-community/gpt2"), "gpt2")).items():
        shutil.copytree(zoo.subword_folder(kind), name)
    modules = {"": "Transformer", "1_Pooling": "Pooling"}
    listed = [{"path": path, "type": f"sentence_transformers.models.{name}"} for path, name in modules.items()]
    Path(MINILM, "modules.json").write_text(json.dumps(listed))
    Path(MINILM, "1_Pooling").mkdir()
    Path(MINILM, "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    shutil.copytree(zoo.subword_folder("bert"), "sentence-transformers/LaBSE")
    shutil.copytree(zoo.t5_folder(), "google-t5/t5-small")
    shutil.copytree(zoo.subword_folder("bert"), "dslim/bert-base-NER")
    tags = dict(enumerate(["O", "B-PER", "B-MISC"]))
    tagger = transformers.AutoModelForTokenClassification.from_pretrained(zoo.subword_folder("bert"), id2label=tags)
    tagger.save_pretrained("dslim/bert-base-NER")
    Path("test.conll").write_text("the O\nking B-PER\nsleeps O\n\nthe O\nqueen B-PER\n")
    Path("test.txt").write_text("the O\nking B-PER\n\n" * 200)

    Path("french.txt").write_text("\n".join(tiny.SENTENCES))
    for name, start in {"corpus.txt": 30, "text.txt": 60, "new.txt": 60, "train.en": 90, "train.fr": 90}.items():
        Path(name).write_text("\n".join(tiny.SENTENCES[start : start + 30]))
    for name, lines in zip(
        ("src.eng", "ref.swa"), zip(*tiny.write_parallel(Path("en-swa.tsv")), strict=True), strict=True
    ):
        Path(f"newstest2019-{name}.txt").write_text("\n".join(lines))
    Path("english.txt").write_text("\n".join(grammar.text(100, seed=3)))
    Path("ids.txt").write_text("\n".join(" ".join(str(len(word)) for word in s.split()) for s in tiny.SENTENCES[:40]))
    for name in ("glove.txt", "glove.6B.100d.txt"):
        Path(name).write_text("".join(f"{word} {i} {len(word)}\n" for i, word in enumerate(tiny.WORDS)))
    training_trees, scored_trees = order_task(8, 8)
    for split, trees in {"train": training_trees, "dev": scored_trees, "test": scored_trees}.items():
        Path(f"en_ewt-ud-{split}.conllu").write_text("".join(to_conllu(*row) for row in trees))
    asked = [{"question": "who", "answers": [{"text": "king"}]}]
    for language in ("en", "es"):
        articles = [{"paragraphs": [{"context": f"the king {i}", "qas": asked}]} for i in range(5)]
        Path(f"xquad.{language}.json").write_text(json.dumps({"data": articles}))
    pairs = [{"sentence_good": a, "sentence_bad": b, "field": "x"} for a, b in itertools.pairwise(tiny.SENTENCES[:5])]
    pandas.DataFrame(pairs).to_json("blimp.jsonl", orient="records", lines=True)
    causes = [{"context": "the king", "choices": ["sees", "dog"], "label": label} for label in (0, 1)]
    pandas.DataFrame(causes).to_json("copa.jsonl", orient="records", lines=True)
    for name, start in {"faq-train.csv": 0, "faq-test.csv": 8}.items():
        asked, answered = tiny.SENTENCES[start : start + 4], tiny.SENTENCES[start + 4 : start + 8]
        pandas.DataFrame({"query": asked, "document": answered}).to_csv(name)
    pandas.DataFrame([asked, answered]).T.to_csv("swh.tsv.gz", sep="\t", header=False, index=False)
    Path("tatoeba.swh-eng.swh").write_text("\n".join(map(tiny.in_cipher, asked)))
    Path("tatoeba.swh-eng.eng").write_text("\n".join(asked))
    requests = list(dict.fromkeys(grammar.text(300, seed=5)))[:208]
    in_swahili = [*map(tiny.in_cipher, requests)]
    for name, texts in {"eng/train": requests[:8], "swa/train": in_swahili[8:], "swa/test": in_swahili[:8]}.items():
        Path(name).parent.mkdir(exist_ok=True)
        intents = pandas.DataFrame({"text": texts, "intent": ["alarm", "time"] * (len(texts) // 2)})
        intents.to_json(f"{name}.jsonl", orient="records", lines=True)
    Path("answers.txt").write_text("\n".join(tiny.SENTENCES[12:20]))
    tiny.write_beir(Path("scifact"), asked, answered, {(0, 1): 1, (1, 2): 1})
    texts, labels = tiny.SENTENCES[:8], [0, 1] * 4
    table = pandas.DataFrame({"sentence": texts, "review": texts, "label": labels, "stars": labels})
    table.to_csv("train.csv")
    table.assign(sentence=tiny.SENTENCES[8:16], review=tiny.SENTENCES[8:16]).to_csv("dev.csv")
    for name, start in {"swa-train.csv": 16, "swa-dev.csv": 24}.items():
        table.assign(review=[*map(tiny.in_cipher, tiny.SENTENCES[start : start + 8])]).to_csv(name)
    table.assign(translation=[{"en": text, "fr": text} for text in texts]).to_parquet("hub.parquet")
    pandas.DataFrame({"text": texts, "category": ["travel", "sports"] * 4}).to_csv("topics.tsv", sep="\t")
    Path("wikitext.txt").write_text("\n".join(dict.fromkeys(grammar.text(200, seed=4))))

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("oolong.tasks.builtin.hub_files", lambda *_: (tmp_path / "hub.parquet",))
    monkeypatch.setattr("oolong.tasks.builtin.hub_file", lambda *_: tmp_path / "topics.tsv")
    monkeypatch.setattr("oolong.planning.tasks.hub_data_set", lambda *_: tmp_path / "hub.parquet")
    monkeypatch.setattr("oolong.data.corpus.hub_files", lambda *_: (tmp_path / "wikitext.txt",))
    monkeypatch.setattr(parsers, "_spacy_files", lambda _: [tmp_path / "text.txt"])
    monkeypatch.setattr(parsers, "_load_spacy", lambda _: flat_trees)
    monkeypatch.setattr(Stages, "steps", property(lambda self: dict.fromkeys(STEPS(self), 2)))
    monkeypatch.setattr("oolong.adaptation.sources.text.STEPS", 2)
    monkeypatch.setattr(
        studies, "load_study", lambda study, overrides, out: load_study(study, SMALL | (overrides or {}), out)
    )


def prepare_for(code):
    """The studies and stores that an example takes for granted."""
    study = TOY | {"conditions": ["original", "reverse"], "finetune": {"keep_models": True}}
    if "oolong init" not in code and re.search(r"(study|paper)\.yaml|runs/", code):
        for name in ("study.yaml", "paper.yaml"):
            Path(name).write_text(json.dumps(study))
        for store in re.findall(r"runs/(?:study|order|vocabulary)", code):
            oolong.run(study, store)


def parse_only(words):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    command.make_context("oolong", words)


def run_commands(code, cli):
    """Run each `oolong` command, and return all that they print. Any other command must be marked as long."""
    printed = ""
    for line in code.replace("\\\n", "").replace("$text", "--text a").splitlines():
        program, *words = shlex.split(line.replace("--executor slurm", ""), comments=True) or [""]
        if code.startswith("# long") or "# long" in line:
            if program == "oolong":
                parse_only(words)
        elif program != "source":
            assert program == "oolong", line
            printed += cli(*words, *["--yes"] * (words[0] == "prune"))
    return printed


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_examples(workspace, cli, page):
    printed = ""
    for number, (language, code, file) in enumerate(blocks(page)):
        if file:
            Path(file).write_text(code)
        elif language == "yaml":
            assert not oolong.run(TOY | parse_yaml(code), f"store-{number}").failures
        elif language != "latex":
            prepare_for(code)
            printed += (exec(code, {}) or "") if language == "python" else run_commands(code, cli)
    for output in re.findall(r"(?:command prints|comes out as) `([^`]+)`", read(page)):
        assert output in printed.splitlines()
    for report in re.findall(r"`(runs/[\w/]+\.\w+)`", read(page) * ("tutorials" in page)):
        assert Path(report).is_file()


def test_the_example_notebook_runs_and_shows_its_report_and_its_progress(workspace, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    notebook = nbclient.execute(nbformat.read(REPOSITORY / "docs/examples/notebook.ipynb", 4))
    *progress, report = notebook.cells[-2].outputs
    assert "data:image/svg+xml" in report.data["text/html"] and "Failed" not in report.data["text/html"]
    assert {output.get("name", output.output_type) for output in progress} == {"stdout", "display_data"}
    assert "drop-short(length=3,apply=eval)" in notebook.cells[-1].outputs[0].data["text/html"]


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("docs/examples/*.yaml")), ids=lambda path: path.name)
def test_the_study_files_behind_the_figures_are_valid(path):
    assert all(Condition.parse(each).label for each in load_study(path).study.conditions)


@pytest.mark.parametrize("study", ["cola", "sst2", "stsb"])
def test_the_reproductions_scores_are_the_means_of_its_runs(study):
    runs = pandas.read_csv(REPOSITORY / f"docs/results/{study}.csv")
    for condition, score in runs.groupby("condition").score.mean().items():
        shown = f"| {condition} | {score:.3f} ±".replace("0.", ".")
        assert shown in read("docs/results/reproduction.md").replace("`", "")


def test_the_atlass_means_follow_from_its_rows():
    atlas = pandas.read_csv(REPOSITORY / "docs/results/languages.csv")
    columns = ["unadapted_fine_tuned", "donor_fine_tuned", "all_fine_tuned", "all_frozen"]
    columns += ["xlmr_large_from_english", "gpt4"]
    assert atlas.language.nunique() == 105 and atlas[columns].notna().all(axis=None)
    for _, rows in atlas.groupby(atlas.group.mask(atlas.tuned_on, "tuned on")):
        means = " | ".join(f"{mean:.3f}"[1:] for mean in rows[columns].mean())
        wins = (rows.all_fine_tuned > rows.xlmr_large_from_english).sum()
        assert f"| {len(rows)} | {means} | {wins} |" in read("docs/results/languages.md")
    mean = f"{atlas[~atlas.tuned_on].all_fine_tuned.mean():.2f}"[1:]
    assert f"at a mean accuracy of {mean}" in read("README.md")


def test_the_diagnosiss_figures_are_those_of_its_file():
    rows = pandas.read_csv(REPOSITORY / "docs/results/diagnosis.csv").query("task == 'PUD'")
    rows = rows[rows.part.isin(["gap", "reordering_gain", "order_cost"])]
    shown = read("docs/results/diagnosis.md").replace("−.", "-0.").replace(" .", " 0.")
    assert rows.language.nunique() == 7
    for _, own in rows.groupby("language"):
        assert " | ".join(f"{value:z.3f}" for value in own.estimate) in shown
    costs = rows.query("part == 'order_cost'").estimate
    assert f"costs a tagger {costs.min():.2f} to {costs.max():.2f}".replace("0.", ".") in read("README.md")


def test_the_shares_that_pretraining_and_decipherment_close_follow_from_the_runs():
    runs = pandas.read_csv(REPOSITORY / "docs/results/continued.csv")
    direct = runs.query("regime == 'direct' and repair == 'none'").set_index(["task", "condition"]).score
    treated = runs.query("regime == 'continued' or repair != 'none'")
    shown = re.sub(r" ±\.\d+|`", "", read("docs/results/reproduction.md")).replace("−", "-").replace(" .", " 0.")
    assert len(treated) == len(re.findall(r"\| (?:pretraining|decipher) \|", shown)) > 0
    for run in treated.itertuples():
        before = direct[run.task, run.condition]
        share = (run.score - before) / (direct[run.task, "original"] - before)
        published = f" {paper.gap_closed([run.task], run.condition):.0%}" if run.repair == "none" else ""
        treatment = "pretraining" if run.repair == "none" else run.repair
        assert (
            f"| {run.condition} | {treatment} | {before:.3f} | {run.score:.3f} | {share:z.0%} |{published} |" in shown
        )


def test_the_gains_from_longer_pretraining_follow_from_the_runs():
    runs = pandas.read_csv(REPOSITORY / "docs/results/continued-scale.csv")
    direct = runs.query("regime == 'direct'").groupby("condition").score.mean()
    continued = runs.query("regime == 'continued'").groupby(["passes", "step"]).score.mean()
    shown = read("docs/results/reproduction.md").replace(" .", " 0.")
    assert len(continued) == 7
    assert all(f"{score:.3f}"[1:] in shown for score in [*direct, *continued])
    for score in continued.groupby("passes").last():
        share = (score - direct["reinit"]) / (direct["original"] - direct["reinit"])
        assert re.search(rf"\| {score:.3f} ±\S+ \| {share:.0%} \|", shown)
        assert f" {share:.0%} " in read("README.md")
    losses = runs.groupby("passes").held_out_loss.mean()
    assert [f"| {loss:.2f} |" in shown for loss in losses] == [True] * 3


def test_distilrobertas_gain_from_longer_pretraining_follows_from_the_runs():
    runs = pandas.read_csv(REPOSITORY / "docs/results/continued-15m.csv")
    original, direct, first, second, last = runs.score
    shown = read("docs/results/reproduction.md").replace(" .", " 0.")
    assert f"from {direct:.3f} to {first:.3f}, {second:.3f} and {last:.3f}" in shown
    share, tokens = f"{(last - direct) / (original - direct):.0%}", f"{runs.tokens.max() / 1e6:.1f} million tokens"
    assert f"{share} of the gap in {tokens}" in shown
    assert f"{share} on STS-B for distilroberta-base ({tokens})" in read("README.md")


def test_the_table_of_kinds_of_model_follows_from_the_runs():
    runs = pandas.read_csv(REPOSITORY / "docs/results/ladder.csv")
    rows = read("docs/results/transfer.md").partition("| baseline |")[2].partition("\n\n")[0].splitlines()[1:]
    for row, (_, model) in zip(rows, runs.groupby("model", sort=False), strict=True):
        assert re.findall(r"\| (\.\d{3})", row) == [f"{score:.3f}"[1:] for score in model.score]


@pytest.mark.parametrize("page", PAGES)
def test_links_and_scripts_exist(page):
    for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', re.sub(r"`[^`]*`", "", read(page))):
        name, _, anchor = link.partition("#")
        target = (REPOSITORY / page).parent / (name or Path(page).name)
        assert target.exists(), link
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], link
    for script in re.findall(r"\b(?:benchmarks|scripts|tests)/[\w/]+\.(?:py|sh)", read(page)):
        assert (REPOSITORY / script).is_file()
    for target in re.findall(r"(?:`|^)make ([\w-]+)(?:`| +#)", read(page), re.M):
        assert f"\n{target}:" in read("Makefile")


@pytest.mark.parametrize("path", write_reference.PAGES, ids=lambda path: path.name)
def test_the_generated_reference_is_up_to_date(path):
    assert path.read_text() == write_reference.refreshed(path.read_text()), "run scripts/write_reference.py"


def test_the_manual_names_every_call_and_study_key():
    surface = read("tests/fixtures/surface.txt")
    assert all(re.search(rf"[`.]{name}\b", read("docs/reference/api.md")) for name in oolong.__all__)
    # A key counts only if a page writes it as code: in backticks, or as a key in a YAML example.
    manual = "\n".join(read(page) for page in PAGES if page.startswith("docs"))
    inline = re.findall(r"`([^`\n]+)`", manual)
    examples = re.findall(r"(\w+): ", "".join(re.findall(r"```yaml\n(.*?)```", manual, re.S)))
    documented = {
        *examples,
        *(
            word
            for code in inline
            if not code.startswith("oolong ")
            for word in re.findall(r"(?<![\w-])\w+(?![\w-])", code)
        ),
    }
    assert sorted(set(re.findall(r"^[\w -]+: (\w+)$", surface, re.M)) - documented) == []
