"""Studies with `languages`, and models with `adapt: true`."""

from unittest import mock

import pandas
import pytest
import tiny
import torch

import oolong
from oolong.config.study import Study
from oolong.data.text.same_language import is_other_language
from oolong.jobs.adapt import AdaptJob
from oolong.jobs.translations import Translations
from oolong.planning import languages
from oolong.training import tracking


@pytest.fixture
def language_study(study, tmp_path):
    tiny.write_parallel(tmp_path / "pairs.tsv")
    table = pandas.read_csv(tmp_path / "dev.csv", dtype=str)
    table.assign(text=table["text"].map(tiny.in_cipher)).to_csv(tmp_path / "kat.csv", index=False)
    sets = {"eng": str(tmp_path / "dev.csv"), "kat": str(tmp_path / "kat.csv")}
    sets |= {"named": {"file": sets["kat"], "language": "kat"}, "unnamed": sets["eng"]}
    sets["unadapted"] = {"file": sets["kat"], "language": "en"}
    return study | {
        "languages": {"kat": {"parallel": str(tmp_path / "pairs.tsv"), "steps": 0}},
        "models": [{"name": study["models"][0], "adapt": True}],
        "tasks": [study["tasks"][0] | {"eval": sets}],
        "conditions": ["original"],
        "finetune": study["finetune"] | {"keep_models": True},
    }


def test_each_set_is_read_through_its_languages_embeddings_and_predict_agrees(language_study, zoo, out, tmp_path):
    report = oolong.run(language_study | {"seeds": [1, 2]}, out)
    assert not report.failures and len(tiny.records(out, "adapt")) == 1
    assert "reads unnamed with its original" in " ".join(report.notes)
    assert "held-out translations, the similarity to the original is" in " ".join(report.notes)
    record = next(record for record in tiny.records(out, "finetune") if record["settings"]["seed"] == 1)
    table = pandas.read_parquet(out / "jobs" / record["key"] / "predictions.parquet")
    logits = {name: torch.tensor([*map(list, rows["logits"])]) for name, rows in table.groupby("eval_set")}
    errors = {name: (values - logits["eng"]).abs().mean() for name, values in logits.items()}
    assert errors["kat"] == errors["named"] < errors["unadapted"] / 3

    assert torch.equal(tiny.load(out / "jobs" / record["key"] / "model").embeddings, zoo.load("roberta").embeddings)
    rows = oolong.predict(out, file=tmp_path / "kat.csv", where={"seed": 1}, language="kat").rows
    probabilities = torch.tensor([list(row["probabilities"].values()) for row in rows])
    torch.testing.assert_close(probabilities, logits["kat"].softmax(1).float(), atol=1e-3, rtol=0)
    with pytest.raises(oolong.InputError, match="unknown language"):
        oolong.predict(out, "a", where={"seed": 1}, language="kta")


def test_the_losses_of_adapting_go_to_the_trackers(language_study, out, monkeypatch):
    trackers = {}
    monkeypatch.setattr(tracking, "_start", lambda _name, _project, title, _: trackers.setdefault(title, mock.Mock()))
    language_study["languages"]["kat"]["steps"] = 2
    assert not oolong.run(language_study | {"trackers": ["tensorboard"]}, out).failures
    (record,) = tiny.records(out, "adapt")
    (tracker,) = (tracker for title, tracker in trackers.items() if title.endswith(record["key"][:8]))
    losses = [call.args[0]["loss"] for call in tracker.log.call_args_list]
    assert len(losses) == 2 and losses == record["adapted"]["training"]["losses"]["distillation"]


def test_a_tagger_gives_a_translation_the_tags_of_its_original(language_study, out, tmp_path):
    for name, spell in (("eng", str), ("kat", tiny.in_cipher)):
        sentences = ("".join(f"{spell(word)}\tT{len(word) % 3}\n" for word in s.split()) for s in tiny.SENTENCES[:80])
        (tmp_path / f"{name}.conll").write_text("\n".join(sentences), "utf-8")
    sets = {name: str(tmp_path / f"{name}.conll") for name in ("eng", "kat")}
    sets["unadapted"] = {"file": sets["kat"], "language": "en"}
    task = {"name": "tags", "kind": "tagging", "train": sets["eng"], "eval": sets}
    training = {"learning_rates": [5e-3], "epochs": 8, "batch_size": 8}
    report = oolong.run(language_study | {"tasks": [task], "finetune": training}, out)
    scores = {row["eval_set"]: row["score"] for row in report.rows}
    assert scores["kat"] == pytest.approx(scores["eng"], abs=0.05) and scores["kat"] > scores["unadapted"] + 0.2


def test_evaluation_text_is_left_out_of_all_that_learns_from_a_language(language_study, out, tmp_path, monkeypatch):
    def keys(plan):
        return {job["key"] for job in plan["jobs"] if job["kind"] in ("adapt", "finetune")}

    pairs = [(f"{word} {i}", f"შორს {i}") for i, word in enumerate(tiny.WORDS * 3)]
    (path := tmp_path / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs), "utf-8")
    before = oolong.plan(language_study, out)
    original, translation = (max(pandas.read_csv(tmp_path / name)["text"], key=len) for name in ("dev.csv", "kat.csv"))
    path.write_text(f"{path.read_text('utf-8')}other words\t{translation}\n{original.upper()}\tსხვა\n", "utf-8")
    (tmp_path / "text.txt").write_text(f"{translation}\nტექსტი\n", "utf-8")
    language_study["languages"]["kat"]["text"] = str(tmp_path / "text.txt")
    jobs = []
    monkeypatch.setattr(languages, "AdaptJob", lambda *arguments: jobs.append(AdaptJob(*arguments)) or jobs[-1])
    after = oolong.plan(language_study, out)
    assert len(keys(before)) == 2 and keys(before).isdisjoint(keys(after))
    assert "with evaluation text" not in str(before) and "kat with evaluation text are left out: 3" in str(after)
    files = jobs[0].request.files
    assert sorted(Translations(files, files.identity()).read().pairs) == sorted(pairs)
    assert list(files.plain_texts()) == ["ტექსტი"]


@pytest.mark.parametrize(
    ("task", "outcome"),
    [
        ({"eval": ["sib200/eng_Latn:test", "sib200/swh_Latn:test"]}, (None, "swh_Latn")),
        ({"name": "sib200/swh_Latn", "train": "sib200/eng_Latn:train"}, ("swh_Latn",)),
        ({"name": "sib200/swh_Latn"}, ("swh_Latn",)),
        ({"eval": ["sib200/swh_Latn:test", "sib200/yor_Latn:test"]}, "is in yor_Latn, which an adapted model would"),
        ({"eval": {"swh_latin": "a.csv"}}, "no evaluation set is in this language.* give the set swh_latin its"),
        ({}, "no evaluation set is in this language; name a set so, or remove it"),
    ],
)
def test_an_adapted_model_reads_no_other_language_with_its_original_embeddings(task, outcome):
    study = {"models": [{"name": "m", "adapt": True}], "languages": {"swh_Latn": {"parallel": "a.tsv"}}}
    study = Study.parse(study | {"tasks": [{"name": "sib200/eng_Latn"} | task], "conditions": ["original"]})
    found = languages.Languages(study, {"swh_Latn": None}, {}, None, [])
    if isinstance(outcome, tuple):
        assert found.of_sets(study.tasks[0]) == outcome
    else:
        with pytest.raises(oolong.InputError, match=outcome):
            found.of_sets(study.tasks[0])


def test_a_set_with_no_language_is_refused_if_its_words_are_of_another(language_study, out, tmp_path):
    (task,) = language_study["tasks"]
    task["eval"]["other"] = str(tmp_path / "kat.csv")
    with pytest.raises(oolong.InputError, match=r"by its words, other is not in the language .* its `language`"):
        oolong.plan(language_study, out)


def test_words_tell_another_language_from_another_domain(shared):
    def texts(language):
        return pandas.read_table(shared / "data_languages" / "sib200" / language / "test.tsv")["text"]

    reviews = pandas.read_table(shared / "data" / "glue" / "SST-2" / "dev.tsv", quoting=3)["sentence"][:400]
    for reference in (reviews, reviews[:20]):
        assert not is_other_language(texts("eng_Latn"), reference)
        for language in ("yor_Latn", "tpi_Latn", "deu_Latn", "amh_Ethi", "zho_Hans"):
            assert is_other_language(texts(language), reference), language


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"languages": {}}, "needs `languages`"),
        ({"languages": {"kat": {"text": "a.txt"}}}, "give `parallel`"),
        ({"languages": {"kat": {"parallel": "none.tsv"}}}, "no such file"),
        ({"conditions": ["token-swap"]}, "replaces its vocabulary"),
        ({"regimes": ["continued"]}, "needs an encoder"),
    ],
)
def test_a_study_that_cannot_adapt_is_refused(language_study, out, change, cause):
    with pytest.raises(oolong.InputError, match=cause):
        oolong.plan(language_study | change, out)


def test_sib_200_is_built_in(study, shared, out):
    task = {"name": "sib200/eng_Latn", "eval": {"swa": "sib200/swh_Latn:test", "amh": "sib200/amh_Ethi"}}
    changes = {"tasks": [task], "data_dir": shared / "data_languages", "conditions": ["original"]}
    assert not oolong.run(study | changes | {"finetune": study["finetune"] | {"max_train": 16}}, out).failures
    (record,) = tiny.records(out, "finetune")
    assert len(record["labels"]) == 7 and [each["examples"] for each in record["evaluations"].values()] == [204, 99]
