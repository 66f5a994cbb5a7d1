"""Adapting a model to a new language."""

import json
import math

import numpy as np
import pytest
import tiny
import torch
import transformers

import oolong
from oolong.adaptation import bits_per_byte, checks
from oolong.adaptation.held_out import hold_out
from oolong.adaptation.pipeline import Pipeline
from oolong.adaptation.request import Request
from oolong.adaptation.vocabulary import tokenizer_quality, train_language_tokenizer
from oolong.data.text import grammar
from oolong.models.execution.forward import ForwardPass
from oolong.models.tokenization.token_bytes import token_bytes
from oolong.models.tokenization.tokens import Encoded
from oolong.parallel.corpus import BilingualCorpus
from oolong.parallel.files import LanguageFiles
from oolong.training.hardware import Hardware
from oolong.training.trainer import Trainer

CPU = Hardware("cpu", "fp32")
FOREIGN = [line.replace("the", "đé").replace("o", "ou") for line in grammar.text(500, seed=5)]


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(FOREIGN), "utf-8")
    return tmp_path / "text.txt"


@pytest.mark.parametrize("kind", ["gpt2", "roberta", "bert", "xlm-roberta"])
def test_an_adapted_model_loads_in_transformers_with_the_outputs_that_were_measured(zoo, text, tmp_path, kind):
    adapted = oolong.adapt(zoo.subword_folder(kind), text, tmp_path / "out", vocabulary_size=450, steps=30)
    record = json.loads((adapted.path / "oolong.json").read_text())
    methods = record["methods"]
    assert list(methods) == ["random", "random-matched", "overlap", "fvt", "focus"] and record["format"] == 3
    assert record["chosen"] == min(methods, key=lambda name: methods[name]["selection"])
    assert record["training"]["kept"] and record["training"]["test"] < methods[record["chosen"]]["test"]
    assert record["tokenizers"]["new"]["pieces_per_word"] < record["tokenizers"]["original"]["pieces_per_word"]
    assert f"{record['unadapted']['test']:.3f}" in str(adapted)

    model, held_out = tiny.load(adapted.path), hold_out(BilingualCorpus(texts=FOREIGN), 42).test
    assert bits_per_byte.bits_per_byte(model, held_out, CPU) == pytest.approx(record["training"]["test"], rel=1e-5)
    auto = transformers.AutoModelForCausalLM if kind == "gpt2" else transformers.AutoModelForMaskedLM
    reference, loading = auto.from_pretrained(adapted.path, output_loading_info=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(adapted.path)
    batch = tokenizer(held_out[0], return_tensors="pt")
    assert not loading["missing_keys"] and reference.config.vocab_size == len(tokenizer)
    torch.testing.assert_close(reference(**batch).logits, model.language_model(0).eval()(**batch).logits)
    if kind == "gpt2":
        assert reference.generation_config.eos_token_id == tokenizer.eos_token_id
        assert tokenizer.decode(batch["input_ids"][0]) == held_out[0]


def test_causal_bits_per_byte_are_those_of_transformers(zoo):
    model = tiny.load(folder := zoo.subword_folder("gpt2"))
    reference, nats = transformers.AutoModelForCausalLM.from_pretrained(folder), 0
    for line in FOREIGN[:5]:
        ids = model.tokenizer(model.tokenizer.bos_token + line, return_tensors="pt")["input_ids"]
        nats += reference(ids, labels=ids).loss.item() * (ids.numel() - 1)
    expected = nats / math.log(2) / len("".join(FOREIGN[:5]).encode())
    assert bits_per_byte.bits_per_byte(model, FOREIGN[:5], CPU) == pytest.approx(expected, rel=1e-5)


def test_every_tokenizer_predicts_the_same_masked_words_subword_by_subword(zoo):
    window, predicted = " ".join(tiny.SENTENCES[:4]).replace("e", "ee"), set()
    for kind in ("roberta", "xlm-roberta", "bert"):
        model = tiny.load(zoo.subword_folder(kind))
        items, size = bits_per_byte._masked(model, model.boundary_ids, window)
        ids = model.tokenizer(window)["input_ids"]
        positions = sorted(pos for item in items for pos in item.positions)
        assert len(items) > 1 and len(set(positions)) == len(positions)
        for i, item in enumerate(items):
            hidden = {pos for later in items[i:] for pos in later.positions}
            assert [pos in hidden for pos in range(len(ids))] == (item.inputs.ids != ids).tolist()
        predicted.add(("".join(model.tokenizer.decode([ids[pos] for pos in positions]).split()), size))
    assert len(predicted) == 1


def test_the_inputs_decide_the_methods_and_a_budget_may_be_minutes(zoo, text, tmp_path, monkeypatch):
    monkeypatch.setattr("oolong.adaptation.sources.text._step_seconds", lambda *_: 0.07)
    (tmp_path / "source.txt").write_text("\n".join(tiny.SENTENCES))
    (tmp_path / "words").write_text("\n".join(f"{word} {word.replace('o', 'ou')}" for word in tiny.WORDS))
    inputs = {"source": tmp_path / "source.txt", "dictionary": tmp_path / "words", "types": 50}
    borrowed = zoo.subword_folder("bert")
    record = oolong.adapt(
        zoo.subword_folder("gpt2"), text, tmp_path / "out", tokenizer=borrowed, minutes=0.01, **inputs
    ).record
    assert {"wechsel", "vecmap", "decipher"} < set(record["methods"])
    assert [*map(len, record["training"]["losses"].values())] == [2, 6]  # 8 steps fit in 0.6 seconds
    assert tiny.load(tmp_path / "out").tokenizer.get_vocab() == tiny.load(borrowed).tokenizer.get_vocab()


def test_pretraining_that_is_killed_resumes_to_the_same_weights(zoo, text, tmp_path, monkeypatch):
    def weights(out):
        adapted = oolong.adapt(zoo.subword_folder("gpt2"), text, tmp_path / out, methods="fvt", steps=4)
        assert adapted.record["training"]["kept"]
        return (adapted.path / "model.safetensors").read_bytes()

    def failing(self, rows):
        taken.append(self.step)
        if taken == [0, 0, 1]:  # one step of the first stage, and the second step of the next
            raise KeyboardInterrupt
        update(self, rows)

    whole = weights("whole")
    update = Trainer.update
    taken = []
    monkeypatch.setattr("oolong.api.alignment.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Trainer, "update", failing)
    with pytest.raises(KeyboardInterrupt):
        weights("resumed")
    assert weights("resumed") == whole and taken == [0, 0, 1, 1, 2]


def test_a_tokenizer_that_was_replaced_is_another_input_so_no_checkpoint_is_resumed(text, tmp_path):
    def inputs(words):
        tiny.make_tokenizer("bert", words=words).save_pretrained(tmp_path / "borrowed")
        request = Request(None, LanguageFiles(texts=(text,)), seed=0, options={"tokenizer": tmp_path / "borrowed"})
        return Pipeline(request).inputs

    assert inputs(["cat", "dog"]) == inputs(["cat", "dog"]) != inputs(["dog", "cat", "fox"])


def test_held_out_text_is_disjoint_and_nothing_is_overwritten(zoo, text, tmp_path):
    corpus = BilingualCorpus(texts=FOREIGN * 2)
    held_out = hold_out(corpus, 0)
    assert held_out.selection and held_out.test
    assert sorted([*corpus.texts, *held_out.selection, *held_out.test]) == sorted(set(FOREIGN))
    (tmp_path / "short.txt").write_text("too short")
    arguments = {"model": zoo.subword_folder("gpt2"), "text": text, "out": tmp_path / "out"}
    for changes, message in (
        ({"out": tmp_path}, "exists already"),
        ({"text": tmp_path / "short.txt"}, "2 words"),
        ({"methods": ["decipher"]}, "--source"),
        ({"effort": 2}, "none of the methods"),
        ({"steps": 1, "minutes": 1}, "not both"),
        ({"device": "gpu"}, "unknown device"),
        ({"precision": "bf17"}, "did you mean 'bf16'"),
        ({"device": "cpu", "precision": "fp16"}, "needs a GPU"),
        ({"model": zoo.folder("roberta", head=False)}, "no language-model head"),
    ):
        with pytest.raises(oolong.InputError, match=message):
            oolong.adapt(**arguments | changes)
    assert not (tmp_path / "out").exists()


def test_a_byte_fallback_survives_training_and_is_never_preferred(tmp_path):
    characters = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *"▁,abc"]
    old = transformers.LlamaTokenizer(vocab={token: id for id, token in enumerate(characters)}, merges=[])
    assert {spelling: id for id, spelling in token_bytes(old).items()}[b","] == characters.index(",")
    train_language_tokenizer(old, FOREIGN, 400).save_pretrained(tmp_path)
    new = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert tokenizer_quality(new, ["đé 猫 fox"])["altered_share"] == 0 and len(new.tokenize("đé")) == 1
    assert not any("▁" in token[1:] for token in new.get_vocab())


def test_a_tokenizer_written_in_python_can_be_borrowed(zoo, text, tmp_path):
    letters = sorted(set("".join(FOREIGN)) - {" "})
    tokens = ["<s>", "</s>", "<pad>", "<unk>", *(f"<special{i}>" for i in range(10)), *letters]
    tokens += [f"{letter}</w>" for letter in letters]
    (tmp_path / "vocab.json").write_text(json.dumps({token: id for id, token in enumerate(tokens)}))
    (tmp_path / "merges.txt").write_text("")
    transformers.FlaubertTokenizer(tmp_path / "vocab.json", tmp_path / "merges.txt").save_pretrained(
        tmp_path / "borrowed"
    )
    adapted = oolong.adapt(
        zoo.subword_folder("roberta"), text, tmp_path / "out", tokenizer=tmp_path / "borrowed", steps=2
    )
    assert adapted.record["methods"]["overlap"]["rows"]["copied"] >= len(letters) - 2


def test_a_head_that_bypasses_its_base_model_gets_the_right_logits():
    sizes = {"hidden_size": 8, "word_embed_proj_dim": 8, "ffn_dim": 8, "num_attention_heads": 2}
    network = transformers.OPTForCausalLM(transformers.OPTConfig(vocab_size=20, num_hidden_layers=1, **sizes)).eval()
    batch = [Encoded(ids, 0 * ids) for ids in (np.arange(3, 9), np.arange(9, 12))]
    logits = ForwardPass(network, segments=False, pad_id=1).token_logits(batch, [np.array([4]), np.array([2])])
    torch.testing.assert_close(logits[1], network(torch.arange(9, 12)[None]).logits[0, 2])


def test_an_encoder_decoder_is_not_adapted(zoo, tmp_path):
    (tmp_path / "text.txt").write_text("the dog ran")
    with pytest.raises(oolong.InputError, match="encoder-decoder"):
        oolong.adapt(zoo.t5_folder(), tmp_path / "text.txt", tmp_path / "out")


def test_a_row_that_averaging_drew_to_the_mean_is_still_nearest_to_its_own_word(zoo):
    old, new = (tiny.load(zoo.folder("roberta")) for _ in range(2))
    deviations = old.embeddings.clone()
    old.embeddings.copy_(1 + deviations)
    new.embeddings.copy_(1 + deviations.mean(0) + 0.1 * (deviations - deviations.mean(0)))
    nearest = checks.nearest_words(new, old, list(grammar.text(100)))
    assert nearest and all(found[0] == word for word, found in nearest.items())
