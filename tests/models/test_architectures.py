"""Architectures, checkpoint formats and large models."""

import json

import architectures
import numpy as np
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file, save_file

import oolong
from oolong.config.file import load_study
from oolong.jobs.cost import Workload, peak_bytes
from oolong.models import support as architecture_support
from oolong.models import surgery
from oolong.models.heads.labels import SequenceHead
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.transfer.base import TaskVocabulary
from oolong.models.transfer.tuning import FullFinetuning, Lora
from oolong.planning import advice
from oolong.planning.plan import make_plan
from oolong.training import speed
from oolong.training.hardware import Hardware

LISTED = architecture_support.tested_architectures()


@pytest.fixture
def saved(tmp_path):
    return lambda kind, dtype=torch.float32: architectures.save_tiny_model(kind, tmp_path / kind, dtype)


@pytest.mark.parametrize(
    "kind", ["deberta", "modernbert", "mobilebert", "llama", "mixtral", "gemma4", "qwen3_5", "bart"]
)
def test_the_list_of_architectures_is_what_trying_them_gives(kind, tmp_path):
    assert architectures.limits_of(kind, tmp_path) == LISTED[kind]
    assert (LISTED[kind] == {}) == (kind not in ("mobilebert", "bart"))


def test_the_docs_show_the_list():
    page = architectures.PAGE.read_text()
    untested = next(line for line in page.splitlines() if line.startswith("| Untested")).split(" | ")[2].rstrip(" |")
    outcomes = dict(sorted((LISTED | dict.fromkeys(untested.split(", "))).items()))
    assert page.endswith(architectures.page(outcomes))


@pytest.mark.parametrize("kind", ["gemma3", "gemma4", "qwen3_5"])
def test_a_swapped_text_model_gives_the_logits_of_the_multimodal_one_on_swapped_ids(saved, kind):
    model, rng = tiny.load(folder := saved(kind)), np.random.default_rng(0)
    order = np.r_[np.arange(5), 5 + rng.permutation(model.token_count - 5)]
    ids = torch.from_numpy(rng.integers(5, 150, (1, 9)))
    expected = transformers.AutoModelForMultimodalLM.from_pretrained(folder)(ids).logits
    swapped = surgery.permute_rows(model, order, "move").language_model(0)
    torch.testing.assert_close(swapped(torch.from_numpy(np.argsort(order))[ids]).logits, expected[..., order])


def test_the_check_of_an_unlisted_architecture_finds_a_table_that_a_swap_misses(saved, monkeypatch):
    model = tiny.load(saved("gemma4_text"))
    assert architecture_support.probe(model) == {}
    monkeypatch.setattr("oolong.models.architecture.vocabulary_settings", lambda _: ["vocab_size"])
    assert list(architecture_support.probe(model)) == ["vocabulary"]


def test_a_multimodal_model_is_pretrained_and_fine_tuned_and_predicts(study, saved, out):
    study |= {"models": [str(saved("gemma3", torch.bfloat16))], "conditions": ["token-swap"]}
    study["finetune"]["keep_models"] = True
    report = oolong.run(study | {"regimes": ["continued"]}, out)
    assert not report.failures and "only its text model" in " ".join(report.notes)
    assert len(oolong.predict(out, "the king").rows) == 1


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("bart", {}, "bart is not supported: the only encoder-decoders"),
        ("mobilebert", {"conditions": ["token-swap"]}, "embeddings can't be changed"),
        ("xlnet", {"regimes": ["continued"]}, "sees the tokens that it should predict"),
    ],
)
def test_plan_refuses_what_an_architecture_cant_do(study, saved, out, kind, settings, message):
    with pytest.raises(oolong.InputError, match=message):
        oolong.plan(study | {"models": [str(saved(kind))]} | settings, out)


def test_a_shorter_per_layer_table_rules_out_vocabulary_shifts(study, saved, out, monkeypatch):
    monkeypatch.setitem(architectures.SPECIAL, "gemma4_text", {"vocab_size_per_layer_input": 185})
    study["models"] = [{"name": str(saved("gemma4_text")), "method": "frozen"}]
    with pytest.raises(oolong.InputError, match="one row for each token"):
        oolong.plan(study | {"conditions": ["reinit"]}, out)


@pytest.mark.parametrize("name", ["deberta", "deberta-v3"])
def test_deberta_trains_in_bf16(study, zoo, out, name):
    study |= {"models": [str(zoo.folder(name))], "precision": "bf16", "conditions": ["original"]}
    assert not oolong.run(study | {"regimes": ["continued"]}, out).failures


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_bin_weights_load_are_part_of_the_revision_and_never_run_code(saved, tmp_path):
    folder = saved("bert")
    expected, tensors = tiny.load(folder).embeddings.clone(), load_file(folder / "model.safetensors")
    torch.save(tensors, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    first = ModelSource(locate(str(folder), tmp_path))
    assert torch.equal(first.load().embeddings, expected)
    (folder / "pytorch_model.bin").unlink()
    torch.save(tensors | {"extra": Payload(tmp_path / "ran")}, folder / "pytorch_model.bin")
    second = ModelSource(locate(str(folder), tmp_path))
    with pytest.raises(oolong.InputError, match="can't load"):
        second.load()
    assert second.revision != first.revision and not (tmp_path / "ran").exists()


def test_plan_reads_no_weights(study, saved, out, monkeypatch):
    load, devices = oolong.models.pretrained.read_tensors, set()

    def recording(*arguments):
        tensors, missing = load(*arguments)
        devices.update(tensor.device.type for tensor in tensors.values())
        return tensors, missing

    monkeypatch.setattr("oolong.models.pretrained.read_tensors", recording)
    assert oolong.plan(study | {"models": [str(saved("qwen2"))], "conditions": ["token-swap"]}, out)["memory"] > 0
    assert devices == {"meta"}


def test_lora_shares_the_bf16_checkpoint_builds_no_cache_and_saves_without_rounding(saved, tmp_path):
    model = tiny.load(saved("llama", torch.bfloat16))
    before = {name: value.clone() for name, value in model.tensors.items()}
    transfer = Lora(rank=2, bf16_base=True)
    task = transfer.build(model, SequenceHead(), ["a", "b"], TaskVocabulary(model.tokenizer), 0)
    network, shared = task.forward.model, {tensor.data_ptr() for tensor in model.tensors.values()}
    for name, parameter in network.named_parameters():
        assert parameter.dtype == torch.float32 if parameter.requires_grad else parameter.data_ptr() in shared
        if "lora_B" in name:
            parameter.data += 1e-4
    outputs = []
    network.register_forward_hook(lambda _module, _inputs, output: outputs.append(output))
    with torch.autocast("cpu", torch.bfloat16):
        task.forward.sequence_logits([tiny.encode(model, [["the king"]])[0][0]])
    assert outputs[0].past_key_values is None
    task.save(tmp_path / "kept")
    name = "model.layers.0.mlp.up_proj.weight"
    assert (load_file(tmp_path / "kept/model.safetensors")[name] != before[name]).float().mean() > 0.99
    assert all(torch.equal(before[name], value) for name, value in model.tensors.items())


@pytest.mark.parametrize(("kind", "method", "precision"), [("bert", None, "fp32"), ("llama", "lora", "bf16")])
def test_gradient_checkpointing_changes_no_result_and_no_key(study, saved, tmp_path, kind, method, precision):
    study |= {"models": [{"name": str(saved(kind, torch.bfloat16)), "method": method}], "precision": precision}
    study |= {"conditions": ["original"], "regimes": ["continued"]}
    kept = []
    for on in (False, True):
        sizes, settings = [], {f"{stage}.gradient_checkpointing": on for stage in ("finetune", "continued")}
        with torch.autograd.graph.saved_tensors_hooks(lambda x, s=sizes: s.append(x.numel()) or x, lambda x: x):
            assert not oolong.run(study, tmp_path / str(on), overrides=settings).failures
        kept.append(sum(sizes))
    assert tiny.outputs(tmp_path / "False") == tiny.outputs(tmp_path / "True") and kept[1] < 0.6 * kept[0]


def test_an_8b_model_with_lora_fits_24_gb_and_full_fine_tuning_does_not(tmp_path):
    sizes = {"hidden_size": 4096, "intermediate_size": 14336, "num_key_value_heads": 8, "vocab_size": 128256}
    config = transformers.LlamaConfig(**sizes)
    tensors = oolong.models.architecture.empty_model(config).state_dict()
    info = oolong.models.pretrained.Pretrained(config, None, tensors).info()
    assert round(info.parameters / 1e7) == 803
    lora = Workload(Lora(rank=8, bf16_base=True), SequenceHead(), steps=100)
    assert 2 * info.parameters < peak_bytes(info, lora, 0, 1024, True, "bf16") < 20e9
    assert peak_bytes(info, lora._replace(transfer=FullFinetuning()), 0, 1024, True, "bf16") > 14 * info.parameters


def test_plan_warns_about_memory_and_suggests_bf16_but_the_report_does_neither(study, out, monkeypatch):
    assert not any("memory" in note or "bf16" in note for note in oolong.plan(study, out)["notes"])
    monkeypatch.setattr(advice, "WORTHWHILE_SECONDS", 0)
    monkeypatch.setattr(advice, "cpu_has_bf16", lambda: True)
    monkeypatch.setattr(advice, "device_memory", lambda _: 1e8)
    notes = " ".join(oolong.plan(study, out)["notes"])
    assert "may not fit; try `method: lora`" in notes and "bf16 instructions" in notes
    assert "bf16 instructions" not in " ".join(oolong.plan(study | {"precision": "fp32"}, out)["notes"])
    oolong.run(study, out)
    assert "may not fit" not in json.dumps(json.loads((out / "store.json").read_text()))
    assert "bf16 instructions" not in " ".join(oolong.plan(study | {"seeds": [1, 2]}, out)["notes"])


@pytest.mark.parametrize("has_bf16", [False, True])
def test_a_cpu_that_is_slow_in_bf16_is_warned_and_never_told_to_use_it(study, out, monkeypatch, has_bf16):
    rates = {"fp32": 1e11, "bf16": 4e11 if has_bf16 else 1e9}
    monkeypatch.setattr(advice, "WORTHWHILE_SECONDS", 0)
    monkeypatch.setattr(advice, "cpu_has_bf16", lambda: has_bf16)
    monkeypatch.setattr(advice, "matmul_rate", lambda hardware: rates[hardware.precision])
    monkeypatch.setattr(advice, "device_memory", lambda _: 1e8)
    assert ("`precision: bf16`" in " ".join(oolong.plan(study, out)["notes"])) == has_bf16
    assert ("slow in bf16" in " ".join(oolong.plan(study | {"precision": "bf16"}, out)["notes"])) != has_bf16


@pytest.mark.parametrize(("rate", "last_size"), [(1e9, 512), (1e12, 2048)])
def test_a_slow_machine_is_timed_on_a_small_product(monkeypatch, rate, last_size):
    sizes = []

    def seconds(size, hardware):
        sizes.append(size)
        return 2 * size**3 / rate

    monkeypatch.setattr(speed, "_product_seconds", seconds)
    assert speed.measure_matmul_rate(Hardware("cpu", "bf16")) == pytest.approx(rate)
    assert max(sizes) == last_size


def test_a_frozen_model_that_changes_its_own_weights_leaves_the_checkpoint_alone(saved, monkeypatch):
    monkeypatch.setitem(architectures.SPECIAL, "rwkv", {"rescale_every": 2})
    model, ids = tiny.load(saved("rwkv")), torch.arange(5, 12)[None]
    assert torch.equal(*(model.body().eval()(ids).last_hidden_state for _ in range(2)))


def test_a_bf16_checkpoint_keeps_its_few_float32_tensors_exactly(saved):
    folder = saved("llama", torch.bfloat16)
    tensors = load_file(folder / "model.safetensors") | {"model.norm.weight": torch.rand(64)}
    save_file({name: value.clone() for name, value in tensors.items()}, folder / "new", {"format": "pt"})
    (folder / "new").replace(folder / "model.safetensors")
    torch.testing.assert_close(tiny.load(folder).tensors, tensors, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("dtype", "regime", "expected"),
    [(torch.bfloat16, "direct", True), (torch.float16, "direct", False), (torch.bfloat16, "continued", False)],
)
def test_no_weights_are_rounded_to_hold_them_in_bf16(study, saved, out, dtype, regime, expected):
    study |= {"models": [{"name": str(saved("llama", dtype)), "method": "lora"}], "regimes": [regime]}
    plan = make_plan(load_study(study), out, Hardware("cpu", "bf16"))
    assert {run.job.transfer.bf16_base for run in plan.runs} == {expected}


@pytest.mark.parametrize("kind", ["deberta", "gemma3"])
def test_adapting_from_translations_in_bf16(saved, tmp_path, monkeypatch, kind):
    monkeypatch.setattr("oolong.training.hardware.cpu_has_bf16", lambda: True)
    tiny.write_parallel(tmp_path / "pairs.tsv", 120)
    adapted = oolong.adapt(saved(kind), out=tmp_path / "adapted", parallel=tmp_path / "pairs.tsv", steps=1)
    assert tiny.load(adapted.path).token_count == adapted.record["vocabulary"]
