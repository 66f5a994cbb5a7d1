"""Saved folders, as other libraries read them."""

import copy
import json

import architectures
import numpy as np
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file

import oolong
from oolong.common.errors import Unreachable
from oolong.models import surgery
from oolong.models.location import Location
from oolong.models.saving import old_rope_settings, save_tokenizer
from oolong.models.sentence_files import sentence_files
from oolong.models.tokenization.training import train_tokenizer

LINEAR = {"rope_type": "linear", "factor": 2.0}


def read(folder, name):
    return json.loads((folder / name).read_bytes())


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    """As in Llama 3, the end of a turn is a special token with no role. As in Qwen 3, `<think>` is not special."""
    folder = tmp_path_factory.mktemp("chat")
    tokenizer = transformers.GPT2Tokenizer().train_new_from_iterator([tiny.SENTENCES], 400)
    tokenizer.add_tokens(["<|eot|>"], special_tokens=True)
    tokenizer.add_special_tokens({"extra_special_tokens": ["<|user|>"]})
    tokenizer.add_tokens(["<think>", "covid", "<unused7>"])
    stops = [tokenizer.eos_token_id, tokenizer.convert_tokens_to_ids("<|eot|>")]
    rope = {"rope_theta": 77.0} | LINEAR
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=stops, rope_parameters=rope, **tiny.SIZE)
    network = transformers.LlamaForCausalLM(config)
    settings = {"do_sample": True, "temperature": 0.6, "suppress_tokens": [300]}
    network.generation_config = transformers.GenerationConfig(eos_token_id=stops, **settings)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("new_vocabulary", [False, True])
def test_a_chat_model_keeps_its_stop_tokens_its_markup_and_its_sampling(chat, tmp_path, new_vocabulary):
    model = original = tiny.load(chat)
    if new_vocabulary:
        new = train_tokenizer(model.tokenizer, [*map(tiny.in_cipher, tiny.SENTENCES)], 300)
        options = {"matched": True, "keep_special": True, "reset_bias": True}
        model = surgery.reinitialize_rows(model, new, np.random.default_rng(0), **options)
    model.save(model.language_model(0), tmp_path)
    network = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    for settings in (network.config, network.generation_config):
        assert tokenizer.convert_ids_to_tokens(settings.eos_token_id) == ["<|endoftext|>", "<|eot|>"]
    assert network.generation_config.temperature == 0.6
    assert network.generation_config.suppress_tokens == (None if new_vocabulary else [300])
    assert {"covid", "<unused7>"}.isdisjoint(tokenizer.get_vocab()) == new_vocabulary
    for token in ("<|eot|>", "<|user|>", "<think>"):
        (id,) = tokenizer.encode(token, add_special_tokens=False)
        row = original.embeddings[original.tokenizer.convert_tokens_to_ids(token)]
        assert torch.equal(network.get_input_embeddings().weight[id], row)
    assert tokenizer.decode(tokenizer.encode("<|user|><think><|eot|>"), skip_special_tokens=True) == "<think>"

    # What transformers 4 needs.
    settings = read(tmp_path, "tokenizer_config.json")
    assert settings["tokenizer_class"] == ("PreTrainedTokenizerFast" if new_vocabulary else "GPT2Tokenizer")
    assert "<|user|>" in settings["additional_special_tokens"] and "extra_special_tokens" not in settings
    assert read(tmp_path, "config.json").items() >= {"rope_theta": 77.0, "rope_scaling": LINEAR}.items()


@pytest.mark.parametrize(
    ("kind", "old"),
    [
        ("llama", {"rope_theta": 77.0}),
        ("qwen3", {"rope_theta": 77.0, "rope_scaling": LINEAR}),
        ("phi", {"rope_theta": 77.0, "partial_rotary_factor": 0.25}),
        ("gpt_neox", {"rotary_emb_base": 77.0, "rotary_pct": 0.5}),
        ("modernbert", {"global_rope_theta": 77.0, "local_rope_theta": 55.0}),
        ("gemma3_text", {"rope_theta": 77.0, "rope_local_base_freq": 55.0, "rope_scaling": LINEAR}),
        ("bert", {}),
    ],
)
def test_rotary_settings_get_back_the_names_that_transformers_4_reads(kind, old):
    config = transformers.AutoConfig.for_model(kind, **copy.deepcopy(old))
    saved = config.to_dict()
    assert old_rope_settings(saved) == old
    both = type(config).from_dict(copy.deepcopy(saved | old))
    assert both.to_dict().get("rope_parameters") == saved.get("rope_parameters")


@pytest.mark.parametrize("tied", [True, False])
def test_a_t5_says_whether_its_output_layer_is_tied(zoo, tmp_path, tied):
    model = tiny.load(zoo.t5_folder(tied))
    model.save(model.language_model(0), tmp_path)
    assert read(tmp_path, "config.json").get("tie_word_embeddings", True) == tied
    assert tiny.load(tmp_path).config.scale_decoder_outputs == model.config.scale_decoder_outputs


@pytest.mark.parametrize("kind", ["gpt_neox", "mixtral"])
def test_weights_are_saved_under_their_published_names(kind, tmp_path):
    source = architectures.save_tiny_model(kind, tmp_path / "source")
    model = tiny.load(source)
    model.save(model.language_model(0), tmp_path / "saved")
    before, after = (load_file(folder / "model.safetensors") for folder in (source, tmp_path / "saved"))
    torch.testing.assert_close(after, before)
    assert any(name.startswith("embed_out") or "block_sparse_moe" in name for name in after)


@pytest.mark.parametrize("space", [False, True])
def test_a_space_before_the_first_word_is_stated_where_transformers_4_looks(tmp_path, space):
    tokenizer = train_tokenizer(transformers.GPT2Tokenizer(add_prefix_space=space), tiny.SENTENCES, 300)
    save_tokenizer(tokenizer, tmp_path)
    assert read(tmp_path, "tokenizer_config.json").get("add_prefix_space", False) == space
    assert transformers.AutoTokenizer.from_pretrained(tmp_path).tokenize("the dog") == tokenizer.tokenize("the dog")


def test_an_adapted_sentence_encoder_keeps_its_pooling_and_a_dense_layer_in_a_bin_file(zoo, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer

    modules = [Transformer(str(zoo.folder("bert", head=False))), Pooling(32, "max"), Dense(32, 8), Normalize()]
    original = SentenceTransformer(modules=modules, device="cpu")
    original.save(str(tmp_path / "source"), safe_serialization=False, create_model_card=False)
    assert (tmp_path / "source/2_Dense/pytorch_model.bin").exists()
    (_, text), *_ = tiny.write_parallel(tmp_path / "pairs.tsv", 150)
    out = oolong.adapt(tmp_path / "source", parallel=tmp_path / "pairs.tsv", out=tmp_path / "out", steps=0).path
    batch = transformers.AutoTokenizer.from_pretrained(out)(text, return_tensors="pt")
    pooled = transformers.AutoModel.from_pretrained(out)(**batch).last_hidden_state[0].amax(0)
    expected = torch.nn.functional.normalize(original[2].linear(pooled).tanh(), dim=0)
    torch.testing.assert_close(
        SentenceTransformer(str(out), device="cpu").encode(text, convert_to_tensor=True), expected
    )


def test_a_hub_that_is_out_of_reach_is_not_taken_to_have_no_sentence_files(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    commit = "c" * 40
    snapshot, absent = (tmp_path / "models--lab--tiny" / part / commit for part in ("snapshots", ".no_exist"))
    snapshot.mkdir(parents=True)
    location = Location("lab/tiny", commit, snapshot)
    with pytest.raises(Unreachable, match="once with a connection"):
        sentence_files(location)
    absent.mkdir(parents=True)
    (absent / "modules.json").touch()  # how the hub's client remembers a 404
    assert sentence_files(location) == {}
