"""The task kind `retrieval`, against sentence-transformers, scikit-learn and brute force."""

import csv
import itertools
import json
import math
import shutil
from collections import Counter

import golden
import numpy as np
import pyarrow.parquet as pq
import pytest
import tiny
import torch
from sklearn.metrics import ndcg_score

import oolong
from oolong.common.errors import InputError
from oolong.config.entries import TaskEntry
from oolong.models.heads.embedding import EmbeddingHead
from oolong.planning.tasks import find_task
from oolong.tasks.bm25 import bm25_scores
from oolong.tasks.kinds.registry import get_kind
from oolong.tasks.metrics.base import EvalPrediction
from oolong.tasks.metrics.retrieval import places
from oolong.training.objectives.retrieval import InBatchNegatives

KIND = get_kind("retrieval")
TEXTS = list(dict.fromkeys(tiny.SENTENCES))
DOCUMENTS = [f"{first} {second}" for first, second in zip(TEXTS[:40], TEXTS[40:80], strict=True)]
QUERIES = TEXTS[:20]
GAINS = {(i, i): 1 for i in range(20)} | {(i, 20 + i): 1 for i in range(5)}


def write_table(path, rows, header=("query", "document")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows(
            [header, *rows] if header else rows
        )
    return str(path)


def run(model, out, finetune=None, conditions=("original",), **task):
    study = {"models": [model if isinstance(model, dict) else str(model)], "conditions": list(conditions), "seeds": [1]}
    study |= {"tasks": [{"name": "search", "kind": "retrieval"} | task], "finetune": finetune or {}}
    result = oolong.run(study, out)
    assert not result.failures
    return tiny.records(out, "finetune")


def only_set(record):
    (evaluation,) = record["evaluations"].values()
    return evaluation


def sentence_model(source, folder, pooling="mean", dense=False, include_prompt=True, max_length=12, **options):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    torch.manual_seed(0)
    pool = modules.Pooling(32, pooling, include_prompt)
    layers = [modules.Dense(pool.pooling_output_dimension, 16), modules.Normalize()] if dense else []
    transformer = modules.Transformer(str(source), max_seq_length=max_length)
    model = SentenceTransformer(modules=[transformer, pool, *layers], device="cpu", **options)
    model.save(str(folder), create_model_card=False)
    return folder


def library_scores(folder):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.evaluation import InformationRetrievalEvaluator

    relevant = {str(i): {str(document) for query, document in GAINS if query == i} for i in range(len(QUERIES))}
    queries, corpus = ({str(i): text for i, text in enumerate(texts)} for texts in (QUERIES, DOCUMENTS))
    model = SentenceTransformer(str(folder), device="cpu")
    scores = InformationRetrievalEvaluator(queries, corpus, relevant, mrr_at_k=[len(corpus)])(model)
    names = {"ndcg_at_10": "ndcg@10", "recall_at_1": "recall@1", "mrr": f"mrr@{len(corpus)}"}
    return {ours: scores[f"{model.similarity_fn_name}_{theirs}"] for ours, theirs in names.items()}


@pytest.fixture
def beir(tmp_path):
    tiny.write_beir(tmp_path / "beir", QUERIES, DOCUMENTS, GAINS)
    return str(tmp_path / "beir")


PROMPTS = {"query": "the king sees ", "document": "a dog "}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("roberta", None),
        ("subwords", {"prompts": PROMPTS, "max_length": 24}),
        ("bert", {"pooling": "cls", "dense": True, "similarity_fn_name": "dot"}),
        ("distilbert", {"pooling": ("max", "lasttoken"), "similarity_fn_name": "manhattan"}),
        ("roberta", {"pooling": ("weightedmean", "mean_sqrt_len_tokens"), "prompts": PROMPTS, "include_prompt": False,
                     "max_length": 20, "similarity_fn_name": "euclidean"}),
    ],
)  # fmt: skip
def test_scores_are_those_of_sentence_transformers(name, options, zoo, beir, tmp_path, out):
    folder = zoo.subword_folder("bert") if name == "subwords" else zoo.folder(name)
    if options:
        folder = sentence_model(folder, tmp_path / "model", **options)
    (record,) = run(folder, out, eval=beir)
    assert only_set(record)["examples"] == len(QUERIES)
    assert only_set(record)["scores"] == pytest.approx(library_scores(folder))


@pytest.mark.parametrize("method", ["finetune", "lora"])
def test_a_trained_model_gains_and_loads_in_sentence_transformers(method, zoo, beir, tmp_path, out):
    from sentence_transformers import SentenceTransformer

    folder = sentence_model(zoo.folder("bert"), tmp_path / "model", dense=True, prompts=PROMPTS, max_length=32)
    settings = {"learning_rates": 1e-2, "epochs": 8, "keep_models": True}
    judged = f"{beir}/qrels/test.tsv"
    (record,) = run({"name": str(folder), "method": method}, out, settings, train=judged, eval=judged)
    kept = out / "jobs" / record["key"] / "model"
    assert only_set(record)["scores"] == pytest.approx(library_scores(kept))
    assert only_set(record)["scores"]["mrr"] > library_scores(folder)["mrr"] + 0.1
    assert (kept / "2_Dense/model.safetensors").read_bytes() != (folder / "2_Dense/model.safetensors").read_bytes()

    model = SentenceTransformer(str(kept), device="cpu")
    expected = model.similarity_pairwise(model.encode_query(QUERIES[:3]), model.encode_document(DOCUMENTS[:3]))
    rows = oolong.predict(kept, file=write_table(tmp_path / "new.csv", zip(QUERIES[:3], DOCUMENTS, strict=False))).rows
    assert [row["prediction"] for row in rows] == pytest.approx(expected.tolist(), abs=1e-5)


def scores_of(similarities, gains):
    relevant = np.flatnonzero(gains)
    prediction = EvalPrediction([{"gains": gains[relevant].tolist()}], [places(similarities, relevant)])
    return {name: metric.score(prediction) for name, metric in KIND.metrics.items()}


def test_graded_ndcg_with_ties_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    for _ in range(50):
        similarities, gains = rng.integers(0, 8, 30), np.r_[1, rng.integers(0, 4, 29) * rng.integers(0, 2, 29)]
        assert scores_of(similarities, gains)["ndcg_at_10"] == pytest.approx(ndcg_score([gains], [similarities], k=10))


def test_a_tie_scores_the_mean_over_its_orders():
    rng = np.random.default_rng(0)
    for _ in range(20):
        similarities, gains = rng.integers(0, 2, 5), np.r_[1, rng.integers(0, 2, 4)]
        ranked = [gains[np.lexsort((order, -similarities))] for order in itertools.permutations(range(5))]
        scores = scores_of(similarities, gains)
        assert scores["mrr"] == pytest.approx(np.mean([1 / (1 + each.argmax()) for each in ranked]))
        assert scores["recall_at_1"] == pytest.approx(np.mean([each[0] / each.sum() for each in ranked]))


def test_a_model_that_knows_no_word_scores_chance(zoo, tmp_path, out):
    pairs = write_table(tmp_path / "pairs.csv", [(f"zz{i}", f"yy{i} xx") for i in range(25)])
    evaluation = only_set(run(zoo.folder("bert"), out, eval=pairs)[0])
    assert evaluation["scores"]["recall_at_1"] == pytest.approx(1 / 25)
    assert evaluation["scores"] == pytest.approx(evaluation["baseline"])
    assert evaluation["scores"] == pytest.approx(evaluation["chance"])
    assert evaluation["constant"]


def test_bm25_follows_its_formula():
    documents = [Counter(text.lower().replace(".", " ").split()) for text in DOCUMENTS]
    mean = np.mean([each.total() for each in documents])

    def weight(word, counts):
        having = sum(word in each for each in documents)
        rarity = math.log(1 + (len(documents) - having + 0.5) / (having + 0.5))
        return rarity * counts[word] / (counts[word] + 1.2 * (0.25 + 0.75 * counts.total() / mean))

    (scores,) = bm25_scores(["The KING, the unseen dog"], DOCUMENTS)
    words = ["the", "king", "the", "unseen", "dog"]
    assert scores == pytest.approx([sum(weight(word, counts) for word in words) for counts in documents])


@pytest.mark.parametrize(
    ("query", "documents"),
    [
        ("东京大学", ["京东学大很好", "我在东京大学读书"]),
        ("แมว", ["ผมชอบหมา", "ฉันรักแมวมาก"]),
        ("ሰላም", ["ውሃ፡ጠጣ", "ሰላም፡ነው።"]),
    ],
)
def test_bm25_finds_words_without_spaces(query, documents):
    (scores,) = bm25_scores([query], documents)
    assert scores[1] > scores[0]


def objective_of(zoo, name, pairs, ids, dropout, max_tokens=None):
    model = zoo.load(name, dropout=dropout)
    network = EmbeddingHead().build(model, (), 0)
    tokens = KIND.tokenize(EmbeddingHead(), model.tokenizer, pairs, 128)
    objective = InBatchNegatives(tokens, network.sentence_pooling, (0, 0), ids)
    return objective, objective.items(range(len(pairs)), None), tiny.runner(model, network, max_tokens=max_tokens)


def gradient_of(runner):
    return torch.cat([each.grad.flatten() for each in runner.model.parameters() if each.grad is not None])


@pytest.mark.parametrize(("name", "max_tokens"), [("bert", None), ("bert", 60), ("distilbert", 60)])
def test_the_gradient_is_that_of_the_library_s_loss_on_the_whole_batch(name, max_tokens, zoo):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

    pairs = tiny.pairs(8)
    objective, items, runner = objective_of(zoo, name, pairs, [(i, i) for i in range(8)], False, max_tokens)
    model = SentenceTransformer(str(zoo.folder(name, dropout=False)), device="cpu")
    features = [model.preprocess(list(column)) for column in zip(*pairs, strict=True)]
    expected = MultipleNegativesRankingLoss(model)(features, None)
    expected.backward()
    assert float(runner.gradient(objective, items, 8)) == pytest.approx(expected.item(), rel=1e-4)
    assert runner.mean_loss(objective) == pytest.approx(expected.item(), rel=1e-4)
    ours, theirs = (each.get_input_embeddings().weight.grad for each in (runner.model, model[0].auto_model))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-3)


def test_both_passes_have_the_same_dropout_even_if_memory_runs_out(zoo, monkeypatch):
    objective, items, runner = objective_of(zoo, "bert", tiny.pairs(8), [(i, i) for i in range(8)], True, 200)
    outputs = InBatchNegatives.outputs
    calls = []

    def record(self, forward, batch):
        if runner.max_tokens == 200 and any(batch[0] is first for first, _ in calls):
            raise torch.OutOfMemoryError
        calls.append((batch[0], outputs(self, forward, batch)))
        return calls[-1][1]

    monkeypatch.setattr(InBatchNegatives, "outputs", record)
    runner.gradient(objective, items, 8)
    assert runner.max_tokens < 200
    last_two_passes = torch.cat([vectors for _, vectors in calls])[-2 * len(items) :]
    assert torch.equal(*last_two_passes.chunk(2))


def test_a_query_s_other_documents_are_no_negatives(zoo):
    """Every document of this batch is relevant to every query."""
    ids = [(0, 0), (0, 1), (1, 0), (1, 1)]
    objective, items, runner = objective_of(zoo, "bert", [(QUERIES[i], DOCUMENTS[j]) for i, j in ids], ids, True)
    assert float(runner.gradient(objective, items, 4)) == 0
    assert not gradient_of(runner).any()


def read(tmp_path, split="test", **keys):
    """Each query's documents with their gains, all the documents to search, and the notes."""
    task = find_task(TaskEntry(name="search", kind="retrieval", **keys), tmp_path, None)
    rows = list(task.examples(split))
    texts = {row.label.document: row.fields[1] for row in rows}
    queries = [row for row in rows if row.label.query is not None]
    gains = {
        row.fields[0]: dict(zip(map(texts.get, row.label.relevant), row.label.gains, strict=True)) for row in queries
    }
    return gains, [row.fields[1] for row in rows[len(queries) :]], " ".join(task.stats().notes)


def test_a_table_s_rows_are_grouped_by_query(tmp_path):
    rows = [("a", "x", 2), ("b", "x", 1), ("a", "y", 1), ("a", "x", 2), ("b", "z", 0), ("c", "w", 0)]
    write_table(tmp_path / "test.csv", rows, ("Query", "Document", "score"))
    (tmp_path / "more.txt").write_text("v\nx\n\nv\n")
    gains, documents, notes = read(tmp_path, eval="test.csv", corpus="more.txt")
    assert gains == {"a": {"x": 2, "y": 1}, "b": {"x": 1}}
    assert documents == ["v", "x", "y", "z", "w"]
    assert "no relevant document" in notes
    assert "the corpus lacks" in notes
    assert "empty" not in notes
    assert read(tmp_path, eval={"file": "test.csv", "first": 1})[:2] == ({"a": {"x": 2, "y": 1}}, ["x", "y"])


@pytest.mark.parametrize("cell", [["1", "2"], ["x", "T y"], ["x", "y"]])
def test_documents_are_found_in_the_corpus_by_id_or_by_text(cell, tmp_path):
    (tmp_path / "test.jsonl").write_text(json.dumps({"query": "a", "document": cell}))
    write_table(tmp_path / "all.csv", [(1, "", "x"), (2, "T", "y"), (3, "", "z")], ("id", "title", "text"))
    assert read(tmp_path, eval="test.jsonl", corpus="all.csv")[:2] == ({"a": {"x": 1, "T y": 1}}, ["x", "T y", "z"])


@pytest.mark.parametrize("corpus", [None, ("id", "1.0"), ("pid", "1")])
def test_ids_that_the_corpus_lacks_are_not_searched_as_texts(corpus, tmp_path):
    write_table(tmp_path / "test.csv", [("a", "1")])
    keys = {"corpus": write_table(tmp_path / "all.csv", [(corpus[1], "x")], (corpus[0], "text"))} if corpus else {}
    with pytest.raises(InputError, match="line 2: most documents, such as '1', look like ids"):
        read(tmp_path, eval="test.csv", **keys)
    (tmp_path / "numbers.txt").write_text("1\n2\n")
    assert read(tmp_path, eval="test.csv", corpus="numbers.txt")[:2] == ({"a": {"1": 1}}, ["1", "2"])


def test_translations_without_a_header_lose_no_row(tmp_path):
    write_table(tmp_path / "test.tsv", [("Go.", "Nenda."), ("Come here.", "Njoo hapa.")], None)
    assert read(tmp_path, eval="test.tsv", text=[1, 0])[0] == {"Nenda.": {"Go.": 1}, "Njoo hapa.": {"Come here.": 1}}


def test_beir_keeps_documents_that_differ_only_in_their_id(tmp_path):
    tiny.write_beir(tmp_path / "test", ["a", "unjudged"], ["x y", "x y", "z"], {(0, 1): 2, (0, 2): 0})
    assert read(tmp_path, eval="test")[:2] == ({"a": {"x y": 2}}, ["x y", "x y", "z"])


def test_a_query_does_not_find_its_own_copy_in_beir(zoo, beir, tmp_path, out):
    """A document that shares only the query's id, or only its text, is searched like any other."""
    model = zoo.folder("bert")
    corpus = tmp_path / "beir" / "corpus.jsonl"
    original = corpus.read_text()

    def scores(*added):
        corpus.write_text("\n".join([original, *(json.dumps({"_id": id, "text": text}) for id, text in added)]))
        return oolong.evaluate(model, beir, overrides={"kind": "retrieval", "first": 1}).models[0]["scores"]

    assert scores(("q0", QUERIES[0])) == pytest.approx(scores())
    assert scores(("q0", QUERIES[0].upper())) == scores(("other", QUERIES[0].upper()))
    assert scores(("other", QUERIES[0]))["mrr"] < scores()["mrr"]


@pytest.mark.parametrize(
    ("gains", "message"),
    [
        ({(0, 0): 1, (0, 1): 1, (0, 7): 1}, "line 4: .*has no document '7'"),
        ({(0, 0): 1, (0, 1): 1, (5, 0): 1}, "line 4: .*no text for the query 'q5'"),
        ({(0, 0): 1, (0, 1): "high"}, "'high' is not a number"),
        ({(0, 0): 0}, "no relevant document"),
    ],
)
def test_bad_judgements_are_refused(gains, message, tmp_path):
    tiny.write_beir(tmp_path / "test", ["a"], ["x", "y"], gains)
    with pytest.raises(InputError, match=message):
        read(tmp_path, eval="test")


def test_what_can_t_embed_is_refused(zoo, beir, tmp_path, out):
    with pytest.raises(InputError, match="only an encoder"):
        run(zoo.subword_folder("gpt2"), out, eval=beir)
    with pytest.raises(InputError, match=r"qrels has no train\.tsv, but test\.tsv"):
        run(zoo.folder("bert"), out, train=beir, eval=beir)
    folder = shutil.copytree(zoo.folder("bert"), tmp_path / "model")
    (folder / "modules.json").write_text(
        json.dumps([{"path": "", "type": "Transformer"}, {"path": "1", "type": "CNN"}])
    )
    with pytest.raises(InputError, match="its modules are Transformer, CNN"):
        run(folder, out, eval=beir)


def test_a_sample_of_the_queries_searches_every_document(zoo, beir, tmp_path):
    stores = {None: tmp_path / "all", 5: tmp_path / "some"}
    whole, sample = (
        tiny.predictions(store, run(zoo.folder("bert"), store, {"max_eval": size}, eval=beir)[0])
        for size, store in stores.items()
    )
    assert len(sample["row"]) == 5
    assert [each["above"] for each in sample["prediction"]] == [whole["prediction"][i]["above"] for i in sample["row"]]


def test_a_syntax_shift_reorders_a_document_alike_beside_any_query(study, beir, out):
    study |= {"tasks": [{"name": "search", "kind": "retrieval", "eval": beir}], "finetune": {}}
    study["parser"] = f"spacy:{golden.FOLDER / 'parser'}"
    with golden.stand_in_parser():
        assert not oolong.run(study | {"conditions": ["galactic:ja@N+ja@V"]}, out).failures
    (record,) = tiny.records(out, "shift")
    texts = pq.read_table(out / "jobs" / record["key"] / "1.parquet")["text"].to_pylist()
    beside_queries, searched = ([document for _, document in part] for part in (texts[:20], texts[20:]))
    assert beside_queries == searched[:20] and searched != DOCUMENTS
    assert [sorted(text.lower().split()) for text in searched] == [sorted(text.lower().split()) for text in DOCUMENTS]


def test_a_word_swap_is_repaired_without_a_training_set(study, beir, out):
    study |= {"tasks": [{"name": "search", "kind": "retrieval", "eval": beir}], "repairs": ["oracle"]}
    assert not oolong.run(study | {"conditions": ["word-swap"], "regimes": ["direct", "continued"]}, out).failures
    direct, continued = oolong.write_report(out).rows
    assert 0.5 < direct["score"] != continued["score"]


def test_a_diverged_run_counts_as_chance_and_not_as_bm25(study, beir, out, monkeypatch):
    judged = f"{beir}/qrels/test.tsv"
    study |= {"tasks": [{"name": "search", "kind": "retrieval", "train": judged, "eval": judged}]}
    oolong.run(study | {"conditions": ["original"]}, out)
    monkeypatch.setattr(InBatchNegatives, "batch_loss", lambda self, outputs, items: outputs.sum() * math.nan)
    oolong.run(study, out)
    _, diverged = oolong.write_report(out).summary
    assert diverged["score"] < 0.2 < 0.8 < diverged["baseline"]


def test_other_pooling_is_another_job(zoo, beir, tmp_path, out):
    folder = sentence_model(zoo.folder("bert"), tmp_path / "model")
    run(folder, out, eval=beir)
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    first, second = run(folder, out, eval=beir)
    assert only_set(first)["scores"] != only_set(second)["scores"]


def test_a_study_with_shifts_has_its_golden_scores_and_a_report(beir, tmp_path, out):
    train = write_table(tmp_path / "train.csv", [(text, f"{text} {TEXTS[0]}") for text in TEXTS[100:124]])
    settings = {"learning_rates": [1e-2, 1e-4], "epochs": 2, "batch_size": 8, "held_out": 0.25, "max_length": 12}
    records = run(
        golden.FOLDER / "roberta", out, settings, ["original", "reverse", "token-swap"], train=train, eval=beir
    )
    assert all("mrr" in record["held_out"] for record in records)
    rows = oolong.write_report(out).summary
    assert [row["score"] for row in rows] == pytest.approx([0.9033, 0.9224, 0.9186], abs=2e-3)
    assert [row["baseline"] for row in rows] == pytest.approx([0.9094] * 3, abs=1e-4)
    assert all(row["score_low"] < row["score"] < row["score_high"] for row in rows)
    page = (out / "report" / "index.html").read_text()
    assert "BM25" in page
    assert "mean little" not in page  # it is below BM25, but far above chance


def test_an_adapted_model_finds_english_documents_for_queries_in_the_language(zoo, tmp_path, out):
    seen = {english for english, _ in tiny.write_parallel(tmp_path / "parallel.tsv")}
    texts = [text for text in TEXTS if text not in seen][:30]
    pairs = write_table(tmp_path / "ka.csv", [(tiny.in_cipher(text), text) for text in texts])
    model = str(zoo.subword_folder("bert"))
    study = {
        "models": [{"name": model, "label": "plain"}, {"name": model, "adapt": True, "label": "adapted"}],
        "languages": {"ka": {"parallel": str(tmp_path / "parallel.tsv"), "steps": 2}},
        "tasks": [{"name": "search", "kind": "retrieval", "eval": {"ka": pairs}, "metric": "recall_at_1"}],
        "conditions": ["original"],
        "seeds": [1],
    }
    assert not oolong.run(study, out).failures
    scores = {row["model"]: row["score"] for row in oolong.write_report(out).rows}
    assert scores["plain"] < 0.2
    assert scores["adapted"] > 0.5


def test_a_model_that_was_trained_in_two_languages_is_scored_in_the_file_s(zoo, tmp_path, out):
    seen = {english for english, _ in tiny.write_parallel(tmp_path / "parallel.tsv")}
    texts = [text for text in TEXTS if text not in seen]

    def table(name, spell, part):
        return write_table(tmp_path / f"{name}.csv", [(spell(text), text) for text in part])

    train = [table("english", str, texts[:8]), {"file": table("train", tiny.in_cipher, texts[8:16]), "language": "ka"}]
    sets = {"ka": table("ka", tiny.in_cipher, texts[16:46]), "en": table("en", str, texts[16:46])}
    study = {
        "models": [{"name": str(zoo.subword_folder("bert")), "adapt": True}],
        "languages": {"ka": {"parallel": str(tmp_path / "parallel.tsv"), "steps": 0}},
        "tasks": [{"name": "search", "kind": "retrieval", "train": train, "eval": sets}],
        "finetune": {"epochs": 1, "learning_rates": [1e-3], "batch_size": 8, "keep_models": True},
    }
    rows = oolong.run(study | {"conditions": ["original"], "seeds": [1]}, out).rows
    scores = {row["eval_set"]: row["score"] for row in rows}
    assert oolong.evaluate(out, sets["ka"], language="ka").score == pytest.approx(scores["ka"])
    assert oolong.evaluate(out, sets["ka"], language="original").score < 0.5 < scores["ka"]
    assert oolong.evaluate(out, sets["en"]).score == pytest.approx(scores["en"])
    with pytest.raises(InputError, match="--language: ka, or original"):
        oolong.evaluate(out, sets["ka"])
