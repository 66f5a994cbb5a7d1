"""`oolong evaluate`, and a study with no `train`, against transformers, scikit-learn and seqeval."""

import json
from pathlib import Path

import pandas
import pytest
import scipy.stats
import seqeval.metrics
import tiny
import torch
import transformers
from sklearn import metrics

import oolong
from oolong.api import scoring
from oolong.common.errors import InputError

TEXTS = list(dict.fromkeys(tiny.SENTENCES))[:40]
MOODS = ["NEGATIVE", "POSITIVE"]
STUDY = {"tasks": [{"name": "toy", "eval": "test.csv"}], "conditions": ["original"]}
NER = ["O", "B-PER", "I-PER", "B-MISC", "I-MISC", "B-LOC", "I-LOC"]


@pytest.fixture(scope="module")
def trained(zoo, tmp_path_factory):
    """Save a model with a random head whose answers vary, and return its folder."""

    def save(task, labels, seed=0, base="bert"):
        base = zoo.subword_folder(base)
        torch.manual_seed(seed)
        network = getattr(transformers, f"AutoModelFor{task}").from_pretrained(base, id2label=dict(enumerate(labels)))
        for parameter in network.parameters():
            parameter.data = parameter.data + 0.3 * torch.randn_like(parameter)
        tokenizer = transformers.AutoTokenizer.from_pretrained(base)
        if task == "SequenceClassification":
            logits = network.eval()(**tokenizer(TEXTS, padding=True, return_tensors="pt")).logits
            network.classifier.bias.data -= logits.mean(0).detach()
        folder = tmp_path_factory.mktemp("trained")
        network.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder)

    return save


@pytest.fixture(scope="module")
def classifier(trained):
    return trained("SequenceClassification", MOODS[::-1])


@pytest.fixture(scope="module")
def tagger(trained):
    return trained("TokenClassification", NER)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, tmp_path):
    monkeypatch.setattr(scoring, "BATCH_ROWS", 16)
    monkeypatch.chdir(tmp_path)


def write_classes(names, file="test.csv"):
    labels = [names[i % len(names)] for i in range(len(TEXTS))]
    pandas.DataFrame({"text": TEXTS, "label": labels}).to_csv(file, index=False)
    return labels


def write_tags(cycle):
    sentences = [text.split() for text in TEXTS]
    tags = [[cycle[(i + j) % len(cycle)] for j in range(len(words))] for i, words in enumerate(sentences)]
    blocks = ("".join(map("{} {}\n".format, *pair)) for pair in zip(sentences, tags, strict=True))
    Path("test.txt").write_text("\n".join(blocks))
    return tags


def tags_by_transformers(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    network = transformers.AutoModelForTokenClassification.from_pretrained(folder)
    tags = []
    for words in map(str.split, TEXTS):
        inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        best = network(**inputs).logits[0].argmax(1).tolist()
        tags.append([network.config.id2label[best[inputs.word_ids().index(i)]] for i in range(len(words))])
    return tags


def only(types, sentences):
    return [[tag if tag[2:] in types else "O" for tag in tags] for tags in sentences]


def assert_a_study_agrees(evaluation, model, task, conditions=("original",)):
    study = {"models": [model], "tasks": [{"name": "toy"} | task], "conditions": list(conditions), "seeds": [1]}
    report = oolong.run(study, "store")
    assert not report.failures
    row = next(row for row in report.summary if row["condition"] == "original")
    assert row["metric"] == evaluation.metric
    found = [row["score"], row["score_low"], row["score_high"]]
    assert found == pytest.approx([evaluation.score, evaluation.low, evaluation.high], abs=1e-5)
    return report


def test_a_classifier_scores_as_its_pipeline_does(classifier):
    gold = write_classes(["negative", "Positive", "positive"])
    gold = [label.lower() for label in gold]
    answers = transformers.pipeline("text-classification", classifier)(TEXTS)
    predicted = [answer["label"].lower() for answer in answers]
    evaluation = oolong.evaluate(classifier, "test.csv", errors=3)
    (result,) = evaluation.models
    assert len(set(predicted)) == 2 and evaluation.low < evaluation.score < evaluation.high
    assert evaluation.score == pytest.approx(metrics.accuracy_score(gold, predicted))
    assert result["scores"]["f1"] == pytest.approx(metrics.f1_score(gold, predicted, pos_label="positive"))
    expected = metrics.classification_report(gold, predicted, output_dict=True)
    for row in result["by_label"]:
        found = [row[name] for name in ("precision", "recall", "f1", "count")]
        assert found == pytest.approx(list(expected[row["label"]].values()))
    wrong = sorted((-each["score"], i + 1) for i, each in enumerate(answers) if predicted[i] != gold[i])
    assert [error["example"] for error in result["errors"]] == [number for _, number in wrong[:3]]
    assert_a_study_agrees(evaluation, classifier, {"eval": "test.csv"})
    by_f1 = oolong.evaluate(classifier, "test.csv", metric="f1")
    assert_a_study_agrees(by_f1, classifier, {"eval": "test.csv", "metric": "f1"})


def test_unknown_labels_are_refused_until_they_are_renamed_or_left_out(classifier, cli):
    write_classes(["negative", "positive", "neutral"])
    error = cli("evaluate", classifier, "test.csv", code=2)
    assert "negative, neutral, positive" in error and "POSITIVE, NEGATIVE" in error
    with pytest.raises(InputError, match="negative, neutral, positive, and the model's are POSITIVE, NEGATIVE"):
        oolong.plan(STUDY | {"models": [classifier]}, "store")
    assert json.loads(cli("evaluate", classifier, "test.csv", "--missing-label", "neutral", "--json"))["examples"] == 27
    write_classes(["negative", "positive", "positive"], "named.csv")
    merged = json.loads(cli("evaluate", classifier, "test.csv", "--rename", "Neutral=POSITIVE", "--json"))
    named = oolong.evaluate(classifier, "named.csv")
    assert [merged[key] for key in ("metric", "score", "low", "high")] == [
        "accuracy",
        named.score,
        named.low,
        named.high,
    ]


def test_numbers_match_only_outputs_that_have_no_names(classifier, trained):
    write_classes([0, 1, 1])
    pandas.read_csv("test.csv")[1:].to_csv("test.csv", index=False)  # an odd count, so a swap changes the score
    with pytest.raises(InputError, match="doesn't know 0, 1"):
        oolong.evaluate(classifier, "test.csv")
    unnamed = trained("SequenceClassification", ["LABEL_0", "LABEL_1"])  # the same weights
    renamed = oolong.evaluate(classifier, "test.csv", rename={0: "positive", 1: "negative"})
    assert oolong.evaluate(unnamed, "test.csv").score == renamed.score
    assert oolong.evaluate(trained("SequenceClassification", ["0.0", "+1"]), "test.csv").score == renamed.score


def test_a_class_that_the_file_lacks_counts_as_wrong(trained):
    model = trained("SequenceClassification", ["other", *MOODS])
    gold = write_classes(MOODS)
    predicted = [answer["label"] for answer in transformers.pipeline("text-classification", model)(TEXTS)]
    evaluation = oolong.evaluate(model, "test.csv")
    assert "other" in predicted and evaluation.score == pytest.approx(metrics.accuracy_score(gold, predicted))
    assert_a_study_agrees(evaluation, model, {"eval": "test.csv"})


def test_a_regressor_scores_as_scipy_does(trained):
    model = trained("SequenceClassification", ["score"])
    gold = write_classes([0.5, 2, 3.5])
    answers = transformers.pipeline("text-classification", model, function_to_apply="none")(TEXTS)
    evaluation = oolong.evaluate(model, "test.csv")
    assert evaluation.score == pytest.approx(scipy.stats.pearsonr(gold, [a["score"] for a in answers])[0], abs=1e-4)
    assert evaluation.models[0]["errors"][0]["expected"] == 3.5
    assert_a_study_agrees(evaluation, model, {"kind": "regression", "eval": "test.csv"})


def test_a_tagger_scores_as_seqeval_does_on_the_shared_types(tagger):
    gold = write_tags(["B-per", "O", "B-DATE", "I-DATE", "B-PLACE", "I-PLACE", "B-per"])
    gold = only({"PER", "LOC"}, [[tag.upper().replace("PLACE", "LOC") for tag in tags] for tags in gold])
    predicted = only({"PER", "LOC"}, tags_by_transformers(tagger))
    evaluation = oolong.evaluate(tagger, "test.txt", rename={"place": "LOC"})
    assert evaluation.left_out == ["DATE", "MISC"] and "only the file has are left out: DATE" in str(evaluation)
    assert evaluation.score == pytest.approx(seqeval.metrics.f1_score(gold, predicted)) and evaluation.score > 0
    expected = seqeval.metrics.classification_report(gold, predicted, output_dict=True)
    for row in evaluation.models[0]["by_label"]:
        assert row["f1"] == pytest.approx(expected[row["label"].upper()]["f1-score"])
    task = {"kind": "tagging", "eval": "test.txt", "rename": {"place": "LOC"}}
    report = assert_a_study_agrees(evaluation, tagger, task, ["original", "reverse", "word-swap", "token-swap"])
    assert len({row["score"] for row in report.rows}) > 2 and "only the model has are left out: MISC" in str(
        report.notes
    )
    assert_a_study_agrees(evaluation, tagger, task | {"train": "test.txt", "finetune": {"epochs": 0}})


def test_each_set_of_a_study_is_scored_as_it_would_be_alone(tagger):
    write_tags(["B-PER", "O", "B-MISC", "B-LOC"])
    Path("test.txt").rename("wide.txt")
    write_tags(["B-PER", "O", "B-DATE"])
    sets = {"wide": "wide.txt", "narrow": "test.txt"}
    report = oolong.run(STUDY | {"models": [tagger], "tasks": [{"name": "toy", "kind": "tagging", "eval": sets}]}, "s")
    alone = {name: oolong.evaluate(tagger, file).score for name, file in sets.items()}
    assert {row["eval_set"]: row["score"] for row in report.rows} == pytest.approx(alone)
    assert "only the model or narrow has are left out there: LOC, MISC" in str(report.notes)


def test_entities_match_across_schemes(tagger, trained):
    write_tags(["B-PER", "O", "B-LOC", "I-LOC"])
    plain = oolong.evaluate(tagger, "test.txt").score
    write_tags(["S-PER", "O", "B-LOC", "E-LOC"])
    assert oolong.evaluate(tagger, "test.txt").score == plain > 0
    with pytest.raises(InputError, match="another scheme"):
        oolong.evaluate(tagger, "test.txt", metric="accuracy")
    gold = write_tags(["B-PER", "O", "B-LOC", "I-LOC"])
    bare = trained("TokenClassification", ["O", "per", "loc"])
    predicted = [[tag if tag == "O" else f"I-{tag.upper()}" for tag in tags] for tags in tags_by_transformers(bare)]
    assert oolong.evaluate(bare, "test.txt").score == pytest.approx(seqeval.metrics.f1_score(gold, predicted))


def test_parts_of_speech_must_all_be_known(tagger, trained):
    model = trained("TokenClassification", ["NOUN", "VERB", "X"], base="roberta")
    write_tags(["noun", "verb"])
    evaluation = oolong.evaluate(model, "test.txt")
    assert_a_study_agrees(evaluation, model, {"kind": "tagging", "eval": "test.txt"})
    for refused, cycle in ((model, ["NOUN", "ADJ"]), (model, ["O", "B-PER"]), (tagger, ["O", "B-GENE"])):
        write_tags(cycle)
        with pytest.raises(InputError, match="The file's labels are"):
            oolong.evaluate(refused, "test.txt")


def test_models_are_compared_by_example_on_the_types_that_all_know(tagger, trained, classifier, cli):
    gold = write_tags(["B-PER", "O", "B-LOC", "I-LOC"])
    narrow = trained("TokenClassification", NER[:3], seed=1)
    printed = json.loads(cli("evaluate", tagger, tagger, narrow, "test.txt", "--json"))
    first, same, other = printed["models"]
    assert [printed[key] for key in ("score", "low", "high")] == [first[key] for key in ("score", "low", "high")]
    expected = seqeval.metrics.f1_score(only({"PER"}, gold), only({"PER"}, tags_by_transformers(tagger)))
    assert first["score"] == pytest.approx(expected) and "difference" not in first
    assert same["difference"]["score"] == 0 and same["difference"]["low"] == -same["difference"]["high"]
    assert other["difference"]["score"] == pytest.approx(other["score"] - first["score"])
    assert "minus the first's" in cli("evaluate", tagger, narrow, "test.txt")
    assert "score them apart" in cli("evaluate", tagger, classifier, "test.txt", code=2)


def test_a_reader_is_scored_on_answers_that_are_not_in_the_passage_too(trained):
    model = trained("QuestionAnswering", ["LABEL_0", "LABEL_1"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForQuestionAnswering.from_pretrained(model)
    rows = []
    for i, text in enumerate(TEXTS[:12]):
        inputs = tokenizer("who", text, return_tensors="pt")
        output = network(**inputs)
        inside = [position for position, side in enumerate(inputs.sequence_ids()) if side == 1]
        spans = ((a, b) for a in inside for b in inside if a <= b < a + 30)
        a, b = max(spans, key=lambda span: output.start_logits[0, span[0]] + output.end_logits[0, span[1]])
        answer = text[inputs.token_to_chars(a).start : inputs.token_to_chars(b).end] if i < 8 else "yes"
        rows.append({"q": "who", "context": text, "a": {"text": [answer], "answer_start": [-1]}})
    rows += [rows[-1] | {"context": None}, {"q": "who", "context": "", "a": {"text": [], "answer_start": []}}]
    Path("test.jsonl").write_text("\n".join(map(json.dumps, rows)))
    evaluation = oolong.evaluate(model, "test.jsonl", columns=["q", "context"], label="a", errors=20)
    assert evaluation.examples == 13 and evaluation.score == pytest.approx(8 / 13)
    assert [error["example"] for error in evaluation.models[0]["errors"]] == [9, 10, 11, 12, 13]
    task = {"kind": "qa", "eval": "test.jsonl", "text": ["q", "context"], "label": "a"}
    assert_a_study_agrees(evaluation, model, task, ["original", "reverse"])
    with pytest.raises(InputError, match="most answers are not in their passage"):
        oolong.evaluate(model, "test.jsonl", columns=["context", "q"], label="a")


def test_a_sentence_encoder_searches_as_in_sentence_transformers(zoo):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    parts = [modules.Transformer(str(zoo.subword_folder("bert")), max_seq_length=12), modules.Pooling(32, "max")]
    encoder = SentenceTransformer(modules=parts, device="cpu", prompts={"query": "the "})
    encoder.save("encoder", create_model_card=False)
    queries = [" ".join(text.split()[:4]) + f" {i}" for i, text in enumerate(TEXTS[:20])]
    pandas.DataFrame({"query": queries, "document": TEXTS[:20]}).to_csv("test.csv", index=False)
    Path("corpus.txt").write_text("\n".join(TEXTS))
    similarities = encoder.similarity(encoder.encode_query(queries), encoder.encode_document(TEXTS))
    evaluation = oolong.evaluate("encoder", "test.csv", overrides={"corpus": "corpus.txt"})
    assert evaluation.examples == 20
    assert evaluation.score == pytest.approx(metrics.ndcg_score(torch.eye(20, 40), similarities, k=10))
    error = evaluation.models[0]["errors"][0]
    row = error["example"] - 1
    assert (error["expected"], error["predicted"]) == (TEXTS[row], TEXTS[similarities[row].argmax()])
    task = {"kind": "retrieval", "eval": "test.csv", "corpus": "corpus.txt"}
    assert_a_study_agrees(evaluation, "./encoder", task)
    study = STUDY | {"models": ["./encoder"], "tasks": [task | {"name": "toy", "train": "test.csv"}], "seeds": [1]}
    (run,) = oolong.run(study | {"finetune": {"epochs": 1, "learning_rates": 1e-3, "keep_models": True}}, "kept").rows
    assert oolong.evaluate("kept", "test.csv", overrides={"corpus": "corpus.txt"}).score == pytest.approx(run["score"])


def test_two_files_of_lines_are_searched_as_their_table_is(zoo):
    encoder = zoo.subword_folder("bert")
    queries, documents = TEXTS[:20], TEXTS[20:]
    pandas.DataFrame({"query": queries, "document": documents}).to_csv("test.csv", index=False)
    Path("queries.swh").write_text("\n".join(queries))
    Path("documents.eng").write_text("\r\n".join(documents))
    keys = {"kind": "retrieval", "targets": "documents.eng"}
    table = oolong.evaluate(encoder, "test.csv", overrides={"kind": "retrieval"})
    assert oolong.evaluate(encoder, "queries.swh", overrides=keys).models == table.models
    with pytest.raises(InputError, match=r"queries\.swh is a file, not a model.*--set targets="):
        oolong.evaluate([encoder, "queries.swh"], "documents.eng")
    with pytest.raises(InputError, match=r"only one column.*`targets`"):
        oolong.evaluate(encoder, "queries.swh", overrides={"kind": "retrieval"})
    with pytest.raises(InputError, match="give one file of `targets`"):
        oolong.evaluate(encoder, "queries.swh", overrides=keys | {"targets": ["documents.eng"] * 2})
    Path("documents.eng").write_text("\n".join(documents[1:]))
    with pytest.raises(InputError, match="must match line by line"):
        oolong.evaluate(encoder, "queries.swh", overrides=keys)


def test_the_first_rows_score_as_a_file_of_them_does(classifier, cli):
    write_classes(MOODS)
    pandas.read_csv("test.csv").head(18).to_csv("excerpt.csv", index=False)
    excerpt = cli("evaluate", classifier, "excerpt.csv", "--json")
    assert cli("evaluate", classifier, "test.csv", "--set", "first=18", "--json") == excerpt


@pytest.mark.parametrize(("name", "model"), [("chunks", None), ("qa", None), ("pos", "scratch")])
def test_a_kept_model_scores_as_in_its_study(study, tmp_path, out, name, model):
    task = tiny.write_tasks(tmp_path)[name]
    study |= {"tasks": [task], "conditions": ["random"], "models": [model or study["models"][0]]}
    study["finetune"] |= {"keep_models": True, "epochs": 5}
    (row,) = oolong.run(study, out).rows
    assert oolong.evaluate(out, task["eval"], where={"seed": 1}).score == pytest.approx(row["score"])


def test_an_adapted_model_keeps_its_head_in_a_study(classifier):
    write_classes(MOODS)
    tiny.write_parallel(Path("pairs.tsv"))
    table = pandas.read_csv("test.csv")
    table.assign(text=table["text"].map(tiny.in_cipher)).to_csv("kat.csv", index=False)
    study = {"models": [{"name": classifier, "adapt": True}], "conditions": ["original"], "seeds": [1, 2]}
    study |= {"tasks": [{"name": "toy", "eval": {"kat": "kat.csv"}}]}
    report = oolong.run(study | {"languages": {"kat": {"parallel": "pairs.tsv", "steps": 0}}}, "store")
    (adapted,) = Path("store").glob("jobs/*/model")
    assert not report.failures and len(tiny.records("store", "finetune")) == 1
    (logits,) = tiny.outputs("store").values()
    answers = transformers.pipeline("text-classification", str(adapted))(list(map(tiny.in_cipher, TEXTS)))
    assert [MOODS[int(positive > negative)] for negative, positive in logits] == [each["label"] for each in answers]
    assert oolong.evaluate(adapted, "kat.csv").score == pytest.approx(report.rows[0]["score"])


def test_a_model_without_a_head_is_refused(zoo, classifier):
    write_classes(MOODS)
    with pytest.raises(InputError, match="has no trained head"):
        oolong.evaluate(zoo.folder("bert"), "test.csv")
    write_tags(["O", "B-PER"])
    with pytest.raises(InputError, match="no trained head for tagging"):
        oolong.evaluate(classifier, "test.txt", overrides={"kind": "tagging"})
    with pytest.raises(InputError, match="would stay random"):
        oolong.plan(STUDY | {"models": [str(zoo.folder("bert"))]}, "store")
    Path("corpus.txt").write_text("\n".join(tiny.SENTENCES))
    continued = {"regimes": ["continued"], "continued": {"corpus": "corpus.txt", "new_head": True}}
    with pytest.raises(InputError, match="changes what its head reads"):
        oolong.plan(STUDY | {"models": [classifier]} | continued, "store")
