"""Repairs as an axis of a study."""

import itertools
import json

import numpy as np
import pytest
import tiny
from scipy import stats
from trees import order_task

import oolong
from oolong.align.base import BlindMethod
from oolong.data.excerpt import find_split_line
from oolong.data.text import grammar
from oolong.report.statistics.bootstrap import Sample, gap_closed


@pytest.fixture
def repair_study(study, zoo, tmp_path):
    for name, seed in (("target", 1), ("source", 2)):
        (tmp_path / f"{name}.txt").write_text("\n".join(grammar.text(3000, seed)))
    texts = {side: str(tmp_path / f"{side}.txt") for side in ("target", "source")}
    return study | {"conditions": ["original", "token-swap"], "repair": texts}


def logits(store):
    runs, outputs = json.loads((store / "store.json").read_text())["runs"], tiny.outputs(store)
    return {(run["condition"], run["repair"], run["regime"]): outputs[run["key"]] for run in runs}


def test_the_true_map_restores_the_control_in_both_regimes(repair_study, tmp_path):
    repair_study |= {"repairs": ["none", "oracle"], "regimes": ["direct", "continued"]}
    repair_study["conditions"] += ["reinit", "word-swap", "reverse"]
    report = oolong.run(repair_study, tmp_path / "store")
    outputs = logits(tmp_path / "store")
    assert not report.failures and len(outputs) == 2 * (2 + 3 * 2)
    for condition, regime in itertools.product(("token-swap", "reinit", "word-swap"), ("direct", "continued")):
        control = outputs["original", "none", regime]
        assert outputs[condition, "oracle", regime] == control != outputs[condition, "none", regime]
    assert {row["repair"] for row in report.rows} == {"none", "oracle"}


def test_a_blind_repair_is_scored_shared_by_seeds_and_plotted_against_the_amount_of_text(repair_study, tmp_path):
    repair_study["conditions"] += ["word-swap"]
    repair_study |= {"repairs": ["none", {"method": "decipher", "effort": 0, "words": [200, 30000]}], "seeds": [1, 2]}
    report = oolong.run(repair_study, tmp_path / "store")
    records = tiny.records(tmp_path / "store", "repair")
    assert not report.failures and len(records) == 2 + 2 * 2  # a word swap's text differs by seed
    for record in records:
        ample = record["settings"]["words"] == 30000
        assert (record["accuracy"]["by_token"] > 0.85) == ample and (record["read"] > 20000) == ample
    (record,) = (record for record in records if record["unit"] == "tokens" and record["read"] > 20000)
    row = next(
        line for line in str(report).splitlines() if line.split()[:2] == ["token-swap", "decipher(effort=0)@30000"]
    )
    assert " yes " in row and f"{record['accuracy']['by_token']:.1%}" in row
    assert f",{record['accuracy']['by_token']}," in (report.path.parent / "repairs.csv").read_text()
    assert list(report.path.parent.glob("figures/repairs-*-accuracy.svg")) and "gap closed" in report.path.read_text()


def test_a_repair_reads_all_the_training_text_and_no_evaluation_text(repair_study, tmp_path, monkeypatch):
    seen, align = [], BlindMethod.align
    monkeypatch.setattr(BlindMethod, "align", lambda self, problem: seen.append(problem) or align(self, problem))
    repair_study["finetune"] |= {"max_train": 8}
    train, dev = order_task(40, 20)
    (tmp_path / "target.txt").write_text("\n".join(tree.text.upper() for tree, _ in dev))  # all of it is left out
    assert not oolong.run(repair_study | {"repairs": "frequency"}, tmp_path / "store").failures
    (problem,) = seen
    expected = problem.tokenizer([tree.text for tree, _ in train], add_special_tokens=False)["input_ids"]
    assert [ids.tolist() for ids in problem.target.passages()] == expected
    assert problem.model.embeddings.equal(tiny.load(repair_study["models"][0]).embeddings)
    with pytest.raises(oolong.InputError, match="evaluation file"):
        oolong.plan(
            repair_study | {"repairs": "decipher", "repair": {"source": str(tmp_path / "dev.csv")}}, tmp_path / "store"
        )


def test_the_corpus_is_divided_between_documents_and_shared_text_is_refused(study, tmp_path, monkeypatch):
    articles = [
        [f" = Article {i} = ", "", " = = Part = = ", *[" ".join(tiny.SENTENCES[i * 40 + j :][:3]) for j in range(30)]]
        for i in range(5)
    ]
    (corpus := tmp_path / "corpus.txt").write_text("\n".join(line for article in articles for line in article))
    assert find_split_line((corpus,), 10**6) in (66, 99) and find_split_line((corpus,), 700) == 33
    seen, align = [], BlindMethod.align
    monkeypatch.setattr(BlindMethod, "align", lambda self, problem: seen.append(problem) or align(self, problem))
    study |= {"conditions": "reinit", "repairs": "frequency"}
    assert not oolong.run(study, tmp_path / "store").failures
    titles = [line for text in (seen[0].target_text, seen[0].source_text) for line in text if "Article" in line]
    assert len(titles) == 5 and "Article" in seen[0].source_text[0]
    (tmp_path / "copy.txt").write_text(corpus.read_text().upper().replace(" . ", ".\n"))
    (cause, _) = oolong.run(
        study | {"repair": {"source": str(tmp_path / "copy.txt")}}, tmp_path / "store"
    ).failures.values()
    assert "give the map away" in cause


def test_a_repair_trains_a_borrowed_tokenizers_rows(repair_study, zoo, tmp_path):
    borrowed = f"tokenizer:{zoo.tokenizer('bert')}"
    repair_study |= {"conditions": borrowed, "repairs": ["fvt", {"method": "focus", "train": {"embeddings": 20}}]}
    report = oolong.run(repair_study, tmp_path / "store")
    assert not report.failures and " no " in str(report)
    (trained,) = (record for record in tiny.records(tmp_path / "store", "repair") if "losses" in record)
    assert len(trained["losses"]["embeddings"]) == 20 and "accuracy" not in trained


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"repairs": "decypher"}, "did you mean 'decipher'"),
        ({"repairs": "wechsel"}, "dictionary"),
        ({"repairs": ["fvt", "fvt"]}, "its own `label`"),
        ({"repairs": {"method": "fvt", "words": 10}}, "reads no text"),
        ({"repairs": "fvt", "conditions": ["reverse", "word-swap"]}, "fits none"),
        ({"repairs": "decipher", "repair": {"target": [], "task_text": False}}, "no text to read"),
    ],
)
def test_mistakes_are_found_by_the_plan(repair_study, tmp_path, changes, message):
    with pytest.raises(oolong.InputError, match=message):
        oolong.plan(repair_study | changes, tmp_path / "store")


def test_the_share_of_the_gap_and_its_interval():
    def closed(*scores):
        return gap_closed(*(Sample({seed: np.full(3, score) for seed, score in each.items()}) for each in scores))

    share = closed(dict.fromkeys([1, 2, 3], 0.9), dict.fromkeys([1, 2, 3, 4], 0.5), {1: 0.8, 2: 0.7, 3: 0.78, 4: 0.1})
    margin = stats.ttest_1samp([0.75, 0.5, 0.7], 0).confidence_interval().high - 0.65
    assert (share.mean, share.margin, share.seeds) == pytest.approx((0.65, margin, 3))
    assert closed({1: 0.76, 2: 0.74}, {1: 0.5, 2: 0.5}, {1: 0.7, 2: 0.7}).mean == pytest.approx(0.8)
    assert closed({1: 0.9, 2: 0.6}, {1: 0.5, 2: 0.5}, {1: 0.7, 2: 0.7}) is None  # that gap is not significant
    assert closed({1: 0.5}, {1: 0.6}, {1: 0.7}) is None and closed({1: 0.9}, {}, {1: 0.7}) is None


def test_the_true_map_is_not_planned_for_another_tokenizer(repair_study, zoo, out):
    conditions = ["token-swap", {"shift": f"tokenizer:{zoo.tokenizer('bert')}", "label": "other"}]
    plan = oolong.plan(repair_study | {"conditions": conditions, "repairs": "oracle", "seeds": 1}, out)
    assert plan["runs"] == 1 and any("other is not repaired by oracle" in note for note in plan["notes"])
