"""Adapting with a donor. It knows two ciphers of English, in a rotated space, so the right answers are known."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
import tiny
import tokenizers
import torch
import transformers
import yaml
from safetensors.torch import save_file
from scipy import sparse
from tokenizers import models, pre_tokenizers

import oolong
from oolong.adaptation.extension import anchors, calibration, mixture
from oolong.adaptation.extension.contexts import by_contexts
from oolong.adaptation.extension.estimates import Estimate
from oolong.adaptation.sources import donor as donor_source
from oolong.models.tokenization.tokens import Tokens

WORDS = [word for word in tiny.WORDS if word.isalpha() and len(word) > 1]
SENTENCE = tiny.SENTENCES[0]


def in_armenian(text):
    return "".join(chr(0x561 + (ord(letter) * 5) % 26) if "a" <= letter <= "z" else letter for letter in text)


def write_donor(folder, model, kind="WordPiece", words=WORDS, weights="model.safetensors"):
    """Only a tokenizer and a table: the donor has no layers, and its architecture is unknown to transformers."""
    meanings = {spell(word): word for spell in (str, tiny.in_cipher, in_armenian) for word in words}
    if kind == "WordPiece":
        backend = tokenizers.Tokenizer(models.WordPiece({token: i for i, token in enumerate(["[UNK]", *meanings])}))
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    elif kind == "Unigram":
        backend = tokenizers.Tokenizer(models.Unigram([("[UNK]", 0), *((f"▁{word}", -5) for word in meanings)], 0))
        backend.pre_tokenizer = pre_tokenizers.Metaspace()
    else:
        split = pre_tokenizers.ByteLevel(use_regex=False)
        tokens = ["[UNK]", *(split.pre_tokenize_str(word)[0][0] for word in meanings)]
        backend = tokenizers.Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, [], ignore_merges=True))
        backend.pre_tokenizer = pre_tokenizers.ByteLevel()
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="[UNK]").save_pretrained(folder)
    generator = torch.Generator().manual_seed(0)
    rows = model.embeddings[model.tokenizer.convert_tokens_to_ids(["the", *meanings.values()])]
    rotation = torch.linalg.qr(torch.randn(96, rows.shape[1], generator=generator)).Q.T
    table = rows @ rotation + 0.3 + 0.005 * torch.randn(len(rows), 96, generator=generator)
    save = save_file if weights.endswith("safetensors") else torch.save
    save({"lm_head.weight": torch.zeros_like(table), "body.embed_tokens.weight": table}, folder / weights)
    (folder / "README.md").write_text("---\nlicense: apache-2.0\nlanguage: [en, ka, hy]\n---\n")
    return folder


@pytest.fixture
def donor(zoo, tmp_path):
    return write_donor(tmp_path / "donor", zoo.load("bert"))


def states(folder, text):
    batch = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    return transformers.AutoModel.from_pretrained(folder)(**batch).last_hidden_state[0].detach()


def share_understood(folder, original, spell):
    """The share of the language's words that are one token, whose nearest English word is its meaning."""
    adapted = tiny.load(folder)
    english = torch.nn.functional.normalize(original.embeddings[original.tokenizer.convert_tokens_to_ids(WORDS)])
    splits = adapted.tokenizer([spell(word) for word in WORDS], add_special_tokens=False)["input_ids"]
    return np.mean(
        [len(ids) == 1 and (english @ adapted.embeddings[ids[0]]).argmax() == i for i, ids in enumerate(splits)]
    )


@pytest.mark.parametrize(
    ("kind", "weights"),
    [("WordPiece", "model.safetensors"), ("Unigram", "pytorch_model.bin"), ("BPE", "model.safetensors")],
)
def test_a_donor_alone_adds_all_its_languages_and_leaves_english_as_it_was(zoo, tmp_path, kind, weights):
    original = zoo.load("bert")
    donor = write_donor(tmp_path / "donor", original, kind, weights=weights)
    adapted = oolong.adapt(zoo.folder("bert"), donor=donor, out=tmp_path / "out")
    assert share_understood(adapted.path, original, tiny.in_cipher) > 0.95
    assert share_understood(adapted.path, original, in_armenian) > 0.95
    assert torch.equal(states(adapted.path, SENTENCE), states(zoo.folder("bert"), SENTENCE))
    assert adapted.record["steps"] == 0  # it can't read the built-in translations, so they must not train it


def test_text_keeps_only_the_tokens_of_its_language_even_those_that_it_lacks(zoo, donor, tmp_path):
    lines = [tiny.in_cipher(line) for line in tiny.SENTENCES if "king" not in line]
    (tmp_path / "text.txt").write_text("\n".join(lines), "utf-8")
    adapted = oolong.adapt(zoo.folder("bert"), tmp_path / "text.txt", tmp_path / "out", donor=donor, steps=2)
    vocabulary = transformers.AutoTokenizer.from_pretrained(adapted.path).get_vocab()
    assert tiny.in_cipher("king") in vocabulary and in_armenian("king") not in vocabulary
    assert share_understood(adapted.path, zoo.load("bert"), tiny.in_cipher) > 0.9


def test_the_donor_and_the_pairs_each_supply_the_words_that_the_other_lacks(zoo, tmp_path):
    original = zoo.load("bert")
    donor = write_donor(tmp_path / "donor", original, words=[word for word in WORDS if word != "dog"])
    pairs = [pair for pair in tiny.write_parallel(tmp_path / "all.tsv") if "king" not in pair[0]]
    (tmp_path / "pairs.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in pairs), "utf-8")
    inputs = {"donor": donor, "parallel": tmp_path / "pairs.tsv"}
    adapted = tiny.load(oolong.adapt(zoo.folder("bert"), out=tmp_path / "out", steps=4, **inputs).path)
    for word in ("king", "dog"):
        (id,) = adapted.tokenizer(tiny.in_cipher(word), add_special_tokens=False)["input_ids"]
        nearest = (torch.nn.functional.normalize(original.embeddings) @ adapted.embeddings[id]).argmax()
        assert original.tokenizer.convert_ids_to_tokens(int(nearest)) == word


def test_adapting_an_adapted_folder_keeps_its_language(zoo, tmp_path):
    pairs = tiny.write_parallel(tmp_path / "first.tsv")
    (tmp_path / "second.tsv").write_text("".join(f"{text}\t{in_armenian(text)}\n" for text, _ in pairs), "utf-8")
    first = oolong.adapt(zoo.folder("bert"), parallel=tmp_path / "first.tsv", out=tmp_path / "first", steps=2).path
    second = oolong.adapt(first, parallel=tmp_path / "second.tsv", out=tmp_path / "second", steps=2)
    for text in (SENTENCE, tiny.in_cipher(SENTENCE)):
        assert torch.equal(states(second.path, text), states(first, text))
    assert second.record["retrieval"][second.record["chosen"]] >= 0.9


def test_built_in_pairs_train_the_shared_weights_where_the_donor_reads_them(zoo, donor, tmp_path, monkeypatch):
    pairs = tiny.write_parallel(tmp_path / "pairs.tsv", 150)
    monkeypatch.setattr(calibration, "pairs", lambda: pairs)
    monkeypatch.setattr(donor_source, "MIN_CALIBRATION_PAIRS", 50)
    monkeypatch.setattr(mixture, "NEUTRAL_WEIGHT", 50)  # a bad start, which hardly trusts the donor
    record = oolong.adapt(zoo.folder("bert"), donor=donor, out=tmp_path / "out", steps=30).record
    assert len(record["training"]["losses"]["calibration"]) == 30 and record["chosen"] == "distilled"
    assert record["training"]["similarity"] > record["methods"]["donor"]["similarity"] + 0.05


def test_the_card_names_its_sources_and_its_recipe_and_example_run(zoo, donor, cli, tmp_path, monkeypatch, capsys):
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(zoo.folder("bert"))
    classifier.save_pretrained(tmp_path / "classifier")
    zoo.load("bert").tokenizer.save_pretrained(tmp_path / "classifier")
    cli("adapt", "classifier", "--donor", "donor", "--out", "out")
    card = (tmp_path / "out/README.md").read_text()
    assert yaml.safe_load(card.split("---")[1])["language"] == ["en", "ka", "hy"]
    assert "The donor is `donor`. Its licence: `apache-2.0`" in card and str(tmp_path) not in card

    cli(*re.search("`oolong (adapt classifier .*)`", card)[1].split())
    weights = [(tmp_path / name / "model.safetensors").read_bytes() for name in ("out", "adapted")]
    assert weights[0] == weights[1]
    monkeypatch.chdir(tmp_path / "out")
    exec(re.search("```python\n(.*?)```", card, re.S)[1], {})
    assert "LABEL_" in capsys.readouterr().out


def test_a_donor_that_cannot_help_is_refused_before_any_work(zoo, donor, cli, tmp_path):
    write_donor(tmp_path / "poor", zoo.load("bert"), words=WORDS[:7])
    assert "shares 7 whole words" in cli("adapt", zoo.folder("bert"), "--donor", "poor", "--out", "out", code=2)
    assert "causal" in cli("adapt", zoo.subword_folder("gpt2"), "--donor", donor, "--out", "out", code=2)
    assert "--donor sentence-transformers/LaBSE" in cli("adapt", zoo.folder("bert"), "--out", "out", code=2)
    (shutil.copytree(donor, tmp_path / "empty") / "model.safetensors").unlink()
    assert "no weights" in cli("adapt", zoo.folder("bert"), "--donor", "empty", "--out", "out", code=2)
    assert not (tmp_path / "out").exists()


def test_in_a_study_languages_without_files_share_one_job(zoo, donor, study, tmp_path, out):
    task = study["tasks"][0]
    header, *rows = (tmp_path / "dev.csv").read_text().splitlines()
    task["eval"] = {"eng": task["eval"]}
    for name, spell in (("kat", tiny.in_cipher), ("hye", in_armenian)):
        lines = (f"{spell(text)},{label}" for text, label in (row.rsplit(",", 1) for row in rows))
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *lines]), "utf-8")
        task["eval"][name] = str(tmp_path / f"{name}.csv")
    study |= {"languages": {"kat": {}, "hye": None}, "conditions": ["original"]}
    with pytest.raises(oolong.InputError, match="only a model with a `donor` needs neither"):
        oolong.plan(study | {"models": [{"name": str(zoo.folder("bert")), "adapt": True}]}, out)

    report = oolong.run(study | {"models": [{"name": str(zoo.folder("bert")), "donor": str(donor)}]}, out)
    assert not report.failures and {row["eval_set"] for row in report.rows} == {"eng", "kat", "hye"}
    (adapting,) = tiny.records(out, "adapt")
    assert adapting["adapted"]["chosen"] == "donor"
    (record,) = tiny.records(out, "finetune")
    by_set = dict(list(pandas.DataFrame(tiny.predictions(out, record)).groupby("eval_set")["prediction"]))
    assert np.mean(by_set["kat"].to_numpy() == by_set["eng"].to_numpy()) >= 0.8


def test_a_model_whose_vocabulary_was_replaced_is_refused(donor, tmp_path):
    replaced = Path(__file__).parents[1] / "fixtures/release-0.2.0/translated"
    tiny.write_parallel(tmp_path / "pairs.tsv")
    with pytest.raises(oolong.InputError, match="no longer reads its first language"):
        oolong.adapt(replaced, parallel=tmp_path / "pairs.tsv", out=tmp_path / "out")


def test_an_unknown_token_takes_the_meaning_of_its_passages():
    rng = np.random.default_rng(0)
    topics = np.repeat(np.eye(8, dtype=np.float32), 50, axis=0)
    table = topics - topics.mean(0)
    passages = [50 * topic + rng.integers(50, size=10) for topic in rng.integers(8, size=4000)]
    of_topic_three = [passage for passage in passages if passage[0] // 50 == 3]
    for passage in of_topic_three[:10]:
        passage[1] = 400
    known = Estimate.of("known", sparse.eye_array(401, 400, format="csr"))
    estimate = by_contexts(Tokens.of(passages), [known], table)
    assert estimate.weight[400] > 0.1 and estimate.vectors(np.array([400]), table).argmax() == 3


@pytest.mark.parametrize("columns", [16, 64, 1600])
def test_the_quick_search_finds_what_topk_does(columns):
    scores = torch.randn(50, columns, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(anchors._top(scores, 12), tuple(scores.topk(12)))
