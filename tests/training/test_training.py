"""The training loop, compared with plain transformers."""

import copy
import itertools

import numpy as np
import pytest
import tiny
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from oolong.common.errors import Diverged
from oolong.models.execution import attention
from oolong.models.execution.attention import PackedAttention
from oolong.models.execution.cpu_layers import use_cpu_layers
from oolong.models.execution.dropout import dropout
from oolong.models.execution.forward import ForwardPass
from oolong.models.heads.labels import SequenceHead
from oolong.models.tokenization.tokenizer import with_causal_template
from oolong.models.tokenization.tokens import Tokens, tokenize
from oolong.models.tokenization.windows import tokenize_windows
from oolong.training.batching import batch_rows, packed_micro_batches, padded_micro_batches
from oolong.training.config import TrainConfig
from oolong.training.hardware import Hardware
from oolong.training.language_model import lm_objective
from oolong.training.objective import all_instances
from oolong.training.objectives.language_modeling import MaskedLM
from oolong.training.objectives.sequence_classification import SequenceClassification
from oolong.training.runner import MicroBatchRunner, count_targets
from oolong.training.trainer import Trainer

RNG = np.random.default_rng
# (architecture, whether its batches are packed)
PATHS = [(name, True) for name in tiny.ARCHITECTURES] + [("roberta", False), ("bert", False)]


def assert_same_gradients(network, reference):
    expected = {name: p.grad for name, p in reference.named_parameters() if p.grad is not None}
    actual = {name: p.grad for name, p in network.named_parameters() if p.grad is not None}
    assert max(gradient.abs().max() for gradient in expected.values()) > 1e-3
    torch.testing.assert_close(actual, expected, atol=2e-6, rtol=1e-3)


@pytest.mark.parametrize(("name", "pack"), PATHS)
@pytest.mark.parametrize("labels", [["a", "b", "c"], []], ids=["classes", "regression"])
def test_fine_tuning_gradient_is_that_of_a_padded_batch(zoo, name, pack, labels):
    model = zoo.load(name, dropout=False)
    tokens, padded = tiny.encode(model, tiny.pairs(11))
    targets = RNG(0).integers(3, size=11) if labels else RNG(0).random(11)
    network = SequenceHead().build(model, labels, seed=0)
    reference = copy.deepcopy(network).train()
    expected = reference(**padded, labels=torch.tensor(targets, dtype=torch.long if labels else torch.float))
    expected.loss.backward()

    objective, runner = SequenceClassification(tokens, targets), tiny.runner(model, network, pack, max_tokens=150)
    loss = runner.gradient(objective, objective.items(range(11), RNG(0)), 11)
    assert loss.item() == pytest.approx(expected.loss.item(), rel=1e-5)
    assert_same_gradients(network, reference)
    np.testing.assert_allclose(objective.predict(runner), expected.logits.detach(), atol=1e-5)


@pytest.mark.parametrize(("name", "pack"), PATHS)
def test_masked_lm_gradient_is_that_of_a_padded_batch(zoo, name, pack):
    model = zoo.load(name, dropout=False)
    tokens, padded = tiny.encode(model, tiny.pairs(9))
    objective = MaskedLM(tokens, model.tokenizer, rate=0.4)
    items = objective.items(range(9), RNG(0))
    labels = torch.full_like(padded["input_ids"], -100)
    for row, item in zip(range(9), items, strict=True):
        padded["input_ids"][row, : len(item.inputs.ids)] = torch.from_numpy(item.inputs.ids)
        labels[row, item.positions] = torch.from_numpy(item.targets)
    reference = transformers.AutoModelForMaskedLM.from_pretrained(zoo.folder(name, dropout=False)).train()
    expected = reference(**padded, labels=labels).loss
    expected.backward()

    network, rows = model.language_model(seed=0), []
    network.get_output_embeddings().register_forward_hook(lambda _, __, out: rows.append(out.shape[-2]))
    loss = tiny.runner(model, network, pack, max_tokens=150).gradient(objective, items, count_targets(items))
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    assert_same_gradients(network, reference)
    assert sum(rows) == count_targets(items)


def test_a_padding_token_in_the_text_is_treated_as_transformers_treats_it(zoo):
    model = zoo.load("roberta")
    tokens, padded = tiny.encode(model, [["the <pad> dog ran"], ["the cat"]])
    network = SequenceHead().build(model, ["a", "b"], 0).eval()
    expected = network(**padded).logits.detach()
    np.testing.assert_allclose(
        SequenceClassification(tokens, np.zeros(2)).predict(tiny.runner(model, network)), expected, atol=1e-5
    )


@pytest.mark.parametrize("name", ["roberta", "deberta-v3"])
def test_a_whole_run_ends_at_the_weights_of_transformers_trainer(zoo, name, tmp_path):
    model = zoo.load(name, dropout=False)
    tokens = tokenize(model.tokenizer, [[line] for line in tiny.SENTENCES[:20]], 128)
    targets, config = RNG(0).integers(2, size=20), TrainConfig(9, 8, 1e-3, 0.2, seed=3)
    order = np.concatenate(list(itertools.islice(batch_rows(20, 8, 3), 9))).reshape(3, 20).tolist()

    class Epochs(torch.utils.data.Sampler):
        def __len__(self):
            return 20

        def __iter__(self):
            return iter(order.pop(0))

    class ReferenceTrainer(transformers.Trainer):
        def _get_train_sampler(self, *_):
            return Epochs()

    reference = SequenceHead().build(model, ["a", "b"], 0)
    arguments = transformers.TrainingArguments(
        tmp_path, per_device_train_batch_size=8, learning_rate=1e-3, warmup_steps=2, use_cpu=True, save_strategy="no"
    )
    rows = [{"input_ids": tokens[i].ids.tolist(), "label": int(targets[i])} for i in range(20)]
    ReferenceTrainer(reference, arguments, transformers.DataCollatorWithPadding(model.tokenizer), rows).train()

    network = SequenceHead().build(model, ["a", "b"], 0, used_ids=np.unique(tokens.ids))
    Trainer(tiny.runner(model, network), SequenceClassification(tokens, targets), config).run()
    model.save(network, tmp_path / "kept")
    kept = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "kept")
    # A key's bias has no effect, so Adam magnifies the rounding noise in its gradient.
    actual, expected = ({k: v for k, v in m.state_dict().items() if "key" not in k} for m in (kept, reference))
    torch.testing.assert_close(actual, expected, atol=5e-5, rtol=0)
    assert (kept.get_input_embeddings().weight - model.embeddings).abs().max() > 1e-3


def test_resuming_gives_the_undisturbed_result(zoo, tmp_path):
    model = zoo.load("roberta")
    objective = MaskedLM(tokenize(model.tokenizer, [[line] for line in tiny.SENTENCES[:30]], 128), model.tokenizer)

    def start(checkpoint):
        return Trainer(
            tiny.runner(model, model.language_model(0)), objective, TrainConfig(9, 8, 1e-3, 0.2, 1), checkpoint
        )

    whole, first = start(None), start(tmp_path / "checkpoint")
    whole.run()
    first.run(until=5)
    first.save()
    second = start(tmp_path / "checkpoint")
    second.run()
    assert (second.resumed_at, second.losses) == (5, whole.losses)
    torch.testing.assert_close(second.parameters, whole.parameters, atol=0, rtol=0)

    (tmp_path / "checkpoint").write_bytes((tmp_path / "checkpoint").read_bytes()[:-100])
    assert start(tmp_path / "checkpoint").resumed_at == 0


@pytest.mark.parametrize("name", ["roberta", "bert-untied"])
def test_training_embeddings_only_leaves_the_rest_bit_identical(zoo, name):
    model = zoo.load(name)
    network = model.language_model(0)
    model.train_embeddings_only(network)
    objective = MaskedLM(tokenize(model.tokenizer, tiny.pairs(8), 128), model.tokenizer)
    Trainer(tiny.runner(model, network), objective, TrainConfig(2, 8, 1e-2, 0, 1)).run()
    moved = {name for name, value in network.named_parameters() if not torch.equal(value, model.tensors[name])}
    assert model.embedding_name in moved
    assert all(len(model.tensors[name]) == len(model.embeddings) for name in moved)


def test_running_out_of_memory_keeps_the_batch(zoo):
    model = zoo.load("bert", dropout=False)
    objective = SequenceClassification(tokenize(model.tokenizer, tiny.pairs(12), 128), np.arange(12) % 2)
    items = objective.items(range(12), RNG(0))
    roomy, cramped = (tiny.runner(model, SequenceHead().build(model, ["a", "b"], 0)) for _ in range(2))
    calls = []

    def small_device(_, __, states):
        calls.append(states.shape[1])
        if states.shape[1] > 200 or len(calls) == 5:  # once, after some gradient has been summed
            raise torch.OutOfMemoryError

    cramped.model.base_model.embeddings.register_forward_hook(small_device)
    assert cramped.gradient(objective, items, 12).item() == pytest.approx(roomy.gradient(objective, items, 12).item())
    assert len(calls) > 5
    assert_same_gradients(cramped.model, roomy.model)


def test_a_nan_loss_is_an_error_not_a_score(zoo):
    model = zoo.load("bert")
    objective = SequenceClassification(tokenize(model.tokenizer, tiny.pairs(4), 128), np.full(4, 1e30))
    with pytest.raises(Diverged, match="step 1"):
        Trainer(tiny.runner(model, SequenceHead().build(model, [], 0)), objective, TrainConfig(2, 4, 1e-3, 0, 1)).run()


def test_masking_follows_the_recipe(zoo):
    tokenizer = zoo.load("roberta").tokenizer
    tokens = tokenize(tokenizer, tiny.pairs(2000), 128)
    items = MaskedLM(tokens, tokenizer).items(range(2000), RNG(0))
    targets = np.concatenate([item.targets for item in items])
    shown = np.concatenate([item.inputs.ids[item.positions] for item in items])
    assert len(targets) / (~np.isin(tokens.ids, tokenizer.all_special_ids)).sum() == pytest.approx(0.15, abs=0.005)
    assert (shown == tokenizer.mask_token_id).mean() == pytest.approx(0.8, abs=0.015)
    assert (shown == targets).mean() == pytest.approx(0.1, abs=0.015)
    assert not np.isin(targets, tokenizer.all_special_ids).any()
    assert tokenizer.pad_token_id not in shown


def test_a_batch_with_nothing_masked_is_harmless(zoo):
    model = zoo.load("roberta")
    objective = MaskedLM(tokenize(model.tokenizer, [["zzz"]], 128), model.tokenizer)
    trainer = Trainer(tiny.runner(model, model.language_model(0)), objective, TrainConfig(2, 4, 1e-3, 0, 1))
    trainer.run()
    assert trainer.losses == [0, 0]


def test_dropout_drops_at_its_rate_and_follows_the_seed():
    ones = torch.ones(1001, 333)
    torch.manual_seed(0)
    first, second = dropout(ones, 0.1), dropout(ones, 0.1)
    torch.manual_seed(0)
    assert torch.equal(first, dropout(ones, 0.1))
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.002)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.01, abs=0.001)
    assert first.mean() == pytest.approx(1, abs=0.003)


def test_attention_with_dropout_is_unbiased(zoo):
    torch.manual_seed(0)
    lengths = np.array([3, 5, 70])
    attend, (q, k, v) = PackedAttention(lengths, lengths, torch.device("cpu")), torch.randn(3, 78, 2, 4)
    draws = torch.stack([attend(q, k, v, 0.1) for _ in range(1500)])
    assert draws.std(0).mean() > 0.05
    torch.testing.assert_close(draws.mean(0), attend(q, k, v, 0.0), atol=0.06, rtol=0)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 200), max_size=60), st.integers(1, 1000))
def test_micro_batches_cover_the_batch_within_the_cap(lengths, cap):
    for micro_batches, size in (
        (packed_micro_batches(lengths, cap), sum),
        (padded_micro_batches(lengths, cap, 20), lambda part: len(part) * max(part)),
    ):
        assert sorted(i for part in micro_batches for i in part) == list(range(len(lengths)))
        assert all(len(part) == 1 or size([lengths[i] for i in part]) <= cap for part in micro_batches)


def test_sorted_micro_batches_avoid_most_padding():
    lengths = np.minimum(RNG(0).lognormal(2.5, 0.7, 32).astype(int) + 3, 128)
    padding = sum(len(part) * lengths[part].max() for part in padded_micro_batches(lengths, 2048, 48)) - lengths.sum()
    assert padding < 0.35 * (32 * lengths.max() - lengths.sum())


def test_tokens_match_transformers_and_survive_the_disk(zoo, tmp_path):
    tokenizer, texts = zoo.load("bert").tokenizer, tiny.pairs(30)
    tokenize(tokenizer, texts, 40).save(tmp_path / "tokens")
    tokens = Tokens.open(tmp_path / "tokens")
    for i, pair in enumerate(texts):
        expected = tokenizer(*pair, truncation=True, max_length=40, return_token_type_ids=True)
        assert [part.tolist() for part in tokens[i]] == [expected["input_ids"], expected["token_type_ids"]]
    truncated = sum(len(tokenizer(*pair)["input_ids"]) > 40 for pair in texts)
    assert 0 < truncated == tokens.statistics(tokenizer)["truncated_examples"]


@pytest.mark.parametrize("name", ["roberta", "bert"])
def test_a_packed_pass_never_reads_from_the_device(zoo, name):
    """Tensors on the meta device have no values, so any read would raise."""
    model = zoo.load(name)
    tokens = tokenize(model.tokenizer, tiny.pairs(6), 128)
    for network, objective in (
        (model.language_model(0), MaskedLM(tokens, model.tokenizer)),
        (
            SequenceHead().build(model, ["a", "b"], 0, np.unique(tokens.ids)),
            SequenceClassification(tokens, np.arange(6) % 2),
        ),
    ):
        forward = ForwardPass(network.to("meta").train(), segments=model.uses_segments, pad_id=0)
        objective.loss(forward, objective.items(range(6), RNG(0))).backward()
        assert network.get_input_embeddings().weight.grad.is_meta


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_follows_full_precision(zoo, precision):
    model = zoo.load("roberta", dropout=False)
    objective, curves = MaskedLM(tokenize(model.tokenizer, tiny.pairs(16), 128), model.tokenizer), []
    for dtype in ("fp32", precision):
        runner = MicroBatchRunner(
            ForwardPass(model.language_model(0), segments=False, pad_id=1), Hardware("cpu", dtype)
        )
        trainer = Trainer(runner, objective, TrainConfig(8, 8, 1e-2, 0, 1))
        trainer.run()
        curves.append(trainer.losses)
    assert curves[1] != curves[0] and curves[1] == pytest.approx(curves[0], rel=0.02)


def test_a_model_that_trains_in_bf16_predicts_in_fp32(zoo):
    model = zoo.load("roberta")
    network = SequenceHead().build(model, ["a", "b"], 0)
    objective = SequenceClassification(tiny.encode(model, tiny.pairs(8))[0], np.arange(8) % 2)
    runner = MicroBatchRunner(ForwardPass(network, segments=False, pad_id=1), Hardware("cpu", "bf16"))
    Trainer(runner, objective, TrainConfig(2, 8, 1e-2, 0, 1)).run()
    np.testing.assert_array_equal(objective.predict(runner), objective.predict(tiny.runner(model, network)))


def test_the_variable_length_kernel_is_used_only_if_it_agrees(monkeypatch):
    def reference(query, key, value, query_bounds, key_bounds, *_):
        spans = zip(itertools.pairwise(query_bounds), itertools.pairwise(key_bounds), strict=True)
        parts = ([t.transpose(0, 1) for t in (query[a:b], key[c:d], value[c:d])] for (a, b), (c, d) in spans)
        return torch.cat([torch.nn.functional.scaled_dot_product_attention(*p).transpose(0, 1) for p in parts])

    def usable():
        return attention._has_varlen.__wrapped__(torch.device("cpu"), torch.float32, 8)

    assert not usable()  # a CPU has no such kernel
    monkeypatch.setattr("torch.nn.attention.varlen.varlen_attn", reference)
    assert usable()
    monkeypatch.setattr("torch.nn.attention.varlen.varlen_attn", lambda query, *_: query)
    assert not usable()


def test_a_causal_model_learns_the_end_token_only_where_a_passage_ends(zoo):
    model = tiny.load(zoo.writer("gpt2"))
    tokenizer, texts = with_causal_template(model.tokenizer, "gpt2"), [["the dog"], ["the dog " * 9]]

    def ends(tokens):
        instances = all_instances(lm_objective(model.config, model.tokenizer, tokens))
        return [instance.targets[-1] == tokenizer.eos_token_id for instance in instances]

    assert ends(tokenize(tokenizer, texts, 10)) == [True, False]
    first, *middle, last = ends(tokenize_windows(tokenizer, texts, 10, overlap=0))
    assert first and last and middle and not any(middle)


@pytest.mark.parametrize("rows", [1, 32, 45])
def test_the_cpus_bf16_layers_give_the_gradients_of_autocast(rows):
    torch.manual_seed(0)
    plain = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.ReLU(inplace=True), torch.nn.Linear(16, 3))
    converted, inputs = copy.deepcopy(plain), torch.randn(rows, 8)
    converted.get_input_embeddings = lambda: None
    use_cpu_layers(converted)
    for model in (plain, converted, plain, converted):  # twice, so that gradients are accumulated
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(inputs).float().square().sum()
        loss.backward()
    for expected, actual in zip(plain.parameters(), converted.parameters(), strict=True):
        torch.testing.assert_close(actual.grad, expected.grad, rtol=0.02, atol=0.02)
