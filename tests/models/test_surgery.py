"""Vocabulary shifts, checked on the tensors and on what plain transformers loads after saving."""

from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file, save_file

from oolong import InputError
from oolong.models.execution.memory import release_pages
from oolong.models.heads.labels import SequenceHead
from oolong.models.surgery import permute_rows, token_tensors
from oolong.models.tokenization.tokenizer import TokenizerSource
from oolong.shifts.base import SearchPaths
from oolong.shifts.condition import Condition, shift_model
from oolong.training.objectives.sequence_classification import SequenceClassification


def shifted(model, condition, seed=1):
    return shift_model(model, Condition.parse(condition).located(SearchPaths(Path.cwd())).shifts, seed)


def permutation_between(before, after):
    return torch.cdist(after.embeddings.double(), before.embeddings.double()).argmin(1).numpy()


def table(model, name):
    return next(value for key, value in model.tensors.items() if name in key)


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
def test_token_swap_moves_every_row_and_nothing_else(zoo, name):
    model = zoo.load(name)
    swapped = shifted(model, "token-swap")
    order = permutation_between(model, swapped)
    assert sorted(order) == list(range(len(order)))
    assert (order[:5] != np.arange(5)).all()
    matrices, biases = token_tensors(model)
    assert len(matrices) == (2 if name == "bert-untied" else 1) and biases
    for key, value in model.tensors.items():
        assert torch.equal(swapped.tensors[key], value[order] if key in matrices else value)
    for network in (SequenceHead().build(swapped, ["a", "b"], 0), swapped.language_model(0)):
        assert torch.equal(network.get_input_embeddings().weight, model.embeddings[order])


@pytest.mark.parametrize("name", ["roberta", "bert-untied", "deberta-v3"])
def test_a_swap_with_the_bias_moved_is_the_same_model_renumbered(zoo, name):
    model = zoo.load(name)
    swapped = shifted(model, {"shift": "token-swap", "special": "keep", "bias": "move"})
    order = permutation_between(model, swapped)
    assert (order[:5] == np.arange(5)).all() and (order != np.arange(len(order))).mean() > 0.9
    _, batch = tiny.encode(model, tiny.pairs(3))
    expected = model.language_model(0).eval()(**batch).logits
    batch["input_ids"] = torch.from_numpy(np.argsort(order))[batch["input_ids"]]
    torch.testing.assert_close(swapped.language_model(0).eval()(**batch).logits, expected[..., order])


def test_undoing_a_swap_restores_a_real_model():
    model = tiny.load("distilbert/distilroberta-base")
    shift = Condition.parse("token-swap").shifts[0]
    swapped = shift.apply(model, np.random.default_rng(1))
    restored = permute_rows(swapped, np.argsort(shift.permutation(model, np.random.default_rng(1))), "keep")
    batch = model.tokenizer("The capital of France is <mask>.", return_tensors="pt")
    reference = transformers.AutoModelForMaskedLM.from_pretrained("distilbert/distilroberta-base")
    with torch.no_grad():
        expected = reference(**batch).logits
        assert (swapped.language_model(0)(**batch).logits - expected).abs().mean() > 1
        torch.testing.assert_close(restored.language_model(0)(**batch).logits, expected, atol=1e-4, rtol=0)


def test_reinit_follows_the_protocol_by_default(zoo):
    model = zoo.load("bert")
    reinitialised = shifted(model, "reinit")
    changed = {key for key, value in model.tensors.items() if not torch.equal(value, reinitialised.tensors[key])}
    assert changed == {f"bert.embeddings.{name}_embeddings.weight" for name in ("word", "token_type")}
    assert reinitialised.embeddings.std() == pytest.approx(0.02, rel=0.05)
    assert (reinitialised.embeddings != model.embeddings).any(1).all()
    assert torch.equal(reinitialised.embeddings, shifted(model, "reinit").embeddings)
    assert not torch.equal(reinitialised.embeddings, shifted(model, "reinit", seed=2).embeddings)


def test_reinit_options(zoo):
    model = zoo.load("bert")
    options = {"scale": "matched", "special": "keep", "bias": "reset", "token_types": "keep"}
    reinitialised = shifted(model, {"shift": "reinit", **options})
    assert reinitialised.embeddings.std() == pytest.approx(model.embeddings.std().item(), rel=0.05)
    assert torch.equal(reinitialised.embeddings[:5], model.embeddings[:5])
    assert torch.equal(table(reinitialised, "token_type"), table(model, "token_type"))
    assert not reinitialised.tensors["cls.predictions.bias"][5:].any()


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
@pytest.mark.parametrize("style", ["bert", "roberta", "late-pad", "bare"])
def test_a_borrowed_tokenizer_survives_saving(zoo, tmp_path, name, style):
    model = shifted(zoo.load(name), f"tokenizer:{zoo.tokenizer(style)}")
    network, texts = model.language_model(0).eval(), tiny.pairs(4)
    _, batch = tiny.encode(model, texts)
    expected = network(**batch).logits
    assert expected.shape[-1] == len(model.tokenizer)
    model.save(network, tmp_path)

    plain = transformers.AutoModelForMaskedLM.from_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    reloaded = tokenizer(*map(list, zip(*texts, strict=True)), padding=True, return_tensors="pt")
    torch.testing.assert_close(dict(reloaded), batch)
    torch.testing.assert_close(plain(**reloaded).logits, expected)
    assert plain.config.pad_token_id == tokenizer.pad_token_id
    tied = plain.get_output_embeddings().weight is plain.get_input_embeddings().weight
    assert tied == (name != "bert-untied")
    torch.testing.assert_close(tiny.load(tmp_path).tensors, model.tensors)


def test_a_vocabulary_may_end_before_the_old_padding_id(zoo):
    model = zoo.load("roberta")
    small = tiny.make_tokenizer("bert")
    large = shifted(model, f"tokenizer:{zoo.tokenizer('bare', 90)}")
    assert large.config.pad_token_id > len(small)
    assert shifted(large, f"tokenizer:{zoo.tokenizer('bert', 0)}").language_model(0).config.pad_token_id == 0


@pytest.mark.parametrize("style", ["bert", "late-pad"])
def test_roberta_keeps_its_position_vectors_under_another_padding_id(zoo, style):
    model = zoo.load("roberta")
    borrowed = shifted(model, f"tokenizer:{zoo.tokenizer(style)}")
    network, seen = borrowed.language_model(0), []
    network.roberta.embeddings.position_embeddings.register_forward_hook(lambda _, __, out: seen.append(out[0]))
    ids = borrowed.tokenizer("the zzz dog", "ran", return_tensors="pt")["input_ids"]
    assert 1 in ids  # the old padding id, now a real token
    network(ids)
    assert torch.equal(seen[0], table(model, "position")[2 : 2 + ids.shape[1]])
    assert borrowed.info().max_length == model.info().max_length == 128


def test_segments_and_special_tokens_of_a_borrowed_tokenizer(zoo):
    model, name = zoo.load("roberta"), f"tokenizer:{zoo.tokenizer('bert')}"
    published = shifted(model, name)
    assert published.uses_segments and not model.uses_segments
    assert torch.equal(published.tensors["lm_head.bias"], torch.cat([model.tensors["lm_head.bias"], torch.zeros(7)]))
    preserving = shifted(model, {"shift": name, "segments": "zeros", "special": "keep"})
    assert not preserving.uses_segments
    for role in ("cls", "sep", "pad", "mask", "unk"):
        new, old = (getattr(source.tokenizer, f"{role}_token_id") for source in (preserving, model))
        assert torch.equal(preserving.embeddings[new], model.embeddings[old])


@pytest.mark.parametrize("name", ["roberta", "bert", "deberta"])
def test_every_condition_gets_the_same_head(zoo, name):
    model = zoo.load(name)

    def head(start, seed):
        return {
            k: v
            for k, v in SequenceHead().build(start, ["a", "b"], seed).state_dict().items()
            if k not in start.tensors
        }

    torch.testing.assert_close(head(shifted(model, f"tokenizer:{zoo.tokenizer('bert', 50)}"), 5), head(model, 5))
    assert any(not torch.equal(value, head(model, 6)[key]) for key, value in head(model, 5).items())


def test_the_pooler_survives_continued_pretraining(zoo, tmp_path):
    model = zoo.load("bert", head=False)
    assert "cls.predictions.transform.dense.weight" in model.missing_lm_head
    model.save(model.language_model(0), tmp_path)
    reloaded = tiny.load(tmp_path)
    assert not reloaded.missing_lm_head
    assert torch.equal(
        SequenceHead().build(reloaded, ["a", "b"], 0).bert.pooler.dense.weight, table(model, "pooler.dense.weight")
    )


@pytest.mark.parametrize("name", ["bert", "albert"])
def test_real_borrowed_tokenizers_survive_saving(zoo, tmp_path, name):
    model = shifted(zoo.load("roberta"), f"tokenizer:{name}")
    model.save(model.language_model(0), tmp_path)
    pair = ("The Film unfolds, naïvely.", "Doesn't it?")
    expected = model.tokenizer(*pair, return_token_type_ids=True)
    assert dict(transformers.AutoTokenizer.from_pretrained(tmp_path)(*pair)) == dict(expected)
    assert tiny.load(tmp_path).uses_segments


@pytest.mark.parametrize("name", ["sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilroberta-base"])
def test_real_encoders_give_the_logits_of_transformers(name):
    model = tiny.load(name)
    tokens, padded = tiny.encode(model, tiny.pairs(3))
    torch.manual_seed(4)
    reference = transformers.AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32)
    runner = tiny.runner(model, SequenceHead().build(model, ["a", "b"], 4, np.unique(tokens.ids)))
    np.testing.assert_allclose(
        SequenceClassification(tokens, np.zeros(3)).predict(runner), reference(**padded).logits.detach(), atol=1e-5
    )


def test_unusable_folders_are_refused(zoo, tmp_path):
    network = zoo.load("bert").language_model(0)
    network.save_pretrained(tmp_path / "bare")
    with pytest.raises(InputError, match="tokenizer"):
        tiny.load(tmp_path / "bare")
    network.config.save_pretrained(tmp_path / "empty")
    with pytest.raises(InputError, match="no weights"):
        tiny.load(tmp_path / "empty")
    sizes = {
        f"{side}_{size}": 1 for side in ("encoder", "decoder") for size in ("layers", "attention_heads", "ffn_dim")
    }
    transformers.BartModel(transformers.BartConfig(vocab_size=9, d_model=8, **sizes)).save_pretrained(tmp_path / "bart")
    with pytest.raises(InputError, match="encoder-decoders that work are T5"):
        tiny.load(tmp_path / "bart")


@pytest.mark.parametrize("name", ["token-swap", "reinit"])
@pytest.mark.parametrize("strength", [0, 0.5])
def test_strength_is_the_share_of_rows_that_change(zoo, name, strength):
    model = zoo.load("bert-untied")
    weaker = shifted(model, {"shift": name, "strength": strength})
    changed = [(weaker.tensors[key] != model.tensors[key]).any(1) for key in token_tensors(model)[0]]
    assert torch.equal(*changed)
    assert changed[0].float().mean() == pytest.approx(strength, abs=0.2 * strength)


def test_no_kernel_is_fetched_from_the_hub(zoo):
    assert not SequenceHead().build(zoo.load("roberta"), ["a", "b"], 0).use_kernels


def test_releasing_mapped_pages_changes_no_tensor(tmp_path):
    values = torch.randn(3, 100_000)
    for i, row in enumerate(values[:2]):
        save_file({"row": row.clone()}, tmp_path / str(i))
    mapped, edited = (load_file(tmp_path / str(i))["row"] for i in range(2))
    edited += 1
    tensors = [mapped, edited, values[2].clone()]
    release_pages(tensors)
    assert torch.equal(torch.stack(tensors), values + torch.tensor([[0], [1], [0]]))


def test_a_tokenizer_trained_on_a_text_is_the_same_each_time(tmp_path, monkeypatch):
    (tmp_path / "text.txt").write_text("\n".join(tiny.SENTENCES))
    sources = []
    for cache in ("a", "b"):
        monkeypatch.setenv("OOLONG_CACHE", str(tmp_path / cache))
        sources.append(TokenizerSource.borrow("text.txt", tmp_path))
    assert sources[0].location.name != sources[1].location.name and sources[0].info == sources[1].info
    assert [len(sources[0].load().tokenize(text)) for text in (" the king", " QZ")] == [2, 3]
