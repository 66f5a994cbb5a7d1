"""The tagging, question-answering and generation heads give the same results as plain transformers."""

import numpy as np
import pytest
import tiny
import torch
import transformers

from oolong.common.errors import Diverged
from oolong.data.examples import TaggedWords
from oolong.models.execution.forward import ForwardPass
from oolong.models.heads.labels import SequenceHead, SpanHead, WordHead
from oolong.models.heads.language_model import TextHead
from oolong.models.surgery import permute_rows
from oolong.models.tokenization.prompts import PromptBuilder, truncate_longest
from oolong.models.tokenization.tokenizer import with_causal_template
from oolong.models.tokenization.tokens import tokenize
from oolong.models.tokenization.windows import tokenize_windows
from oolong.models.transfer.base import TaskVocabulary
from oolong.models.transfer.features import FrozenTransformer
from oolong.models.transfer.tuning import FullFinetuning, Lora
from oolong.shifts.vocabulary import Reinit
from oolong.training.hardware import Hardware
from oolong.training.objective import all_instances
from oolong.training.objectives.language_modeling import SpanCorruption
from oolong.training.objectives.sequence_classification import SequenceClassification
from oolong.training.objectives.span_extraction import SpanExtraction
from oolong.training.objectives.text_generation import RankClassification, TextGeneration
from oolong.training.objectives.token_classification import TokenClassification
from oolong.training.runner import MicroBatchRunner

HEADS = {head.name: head for head in (SequenceHead(), WordHead(), SpanHead(), TextHead())}
RNG = np.random.default_rng
TEXTS = [" ".join(tiny.SENTENCES[i : i + 1 + i % 3]) + " zebras" for i in range(7)]


def prepare(folder, head, labels=(), transfer=None):
    """Return a runner, its tokenizer, and the same network as a plain transformers model."""
    model = tiny.load(folder)
    tokenizer = with_causal_template(model.tokenizer, "") if model.causal else model.tokenizer
    task_model = (transfer or FullFinetuning()).build(model, HEADS[head], labels, TaskVocabulary(tokenizer), 0)
    return (
        MicroBatchRunner(task_model.forward, Hardware("cpu", "fp32")),
        tokenizer,
        HEADS[head].build(model, labels, 0).eval(),
    )


@pytest.mark.parametrize("kind", ["roberta", "bert", "xlm-roberta"])
def test_windows_are_the_tokenizers_own(zoo, kind):
    tokenizer, question = tiny.load(zoo.subword_folder(kind)).tokenizer, "the cat"
    windows = tokenize_windows(tokenizer, [(question, text) for text in TEXTS], 24, overlap=5)
    options = {"truncation": "only_second", "max_length": 24, "stride": 5, "return_overflowing_tokens": True}
    rows = [tokenizer(question, text, return_offsets_mapping=True, **options) for text in TEXTS]
    assert len(windows) > len(TEXTS)
    for row, expected in enumerate(rows):
        assert [windows[window].ids.tolist() for window in windows.of_example(row)] == expected["input_ids"]
        positions, spans = windows.text_positions(windows.of_example(row)[-1])
        assert [expected["offset_mapping"][-1][i] for i in positions] == [*map(tuple, spans.tolist())]


@pytest.mark.parametrize("kind", ["roberta", "bert", "xlm-roberta", "gpt2"])
def test_a_tag_is_read_at_the_first_subword(zoo, kind):
    runner, tokenizer, reference = prepare(zoo.subword_folder(kind), "word", "abcde")
    anchors = [[start for start, _ in TaggedWords(text.split(), []).spans] for text in TEXTS]
    tags = [RNG(0).integers(5, size=len(row)) for row in anchors]
    objective, losses = TokenClassification(WordHead().tokenize(tokenizer, zip(TEXTS), 128), anchors, tags), []
    for text, starts, gold, predicted in zip(TEXTS, anchors, tags, objective.predict(runner), strict=True):
        encoded = tokenizer(text, return_tensors="pt", return_token_type_ids=False)
        logits = reference(**encoded).logits[0, [encoded.char_to_token(start) for start in starts]]
        assert predicted.tolist() == logits.argmax(1).tolist()
        losses += torch.nn.functional.cross_entropy(logits, torch.from_numpy(gold), reduction="none").tolist()
    assert runner.mean_loss(objective) == pytest.approx(np.mean(losses), abs=1e-5)


@pytest.mark.parametrize("length", [8, 9, 14])
def test_each_word_of_a_long_sentence_is_trained_on_once(zoo, length):
    tokenizer, words = zoo.load("bert").tokenizer, " ".join(tiny.SENTENCES[:5]).split()
    ids = np.array(tokenizer.convert_tokens_to_ids(words))
    anchors = [start for start, _ in TaggedWords(words, []).spans]
    items = all_instances(
        TokenClassification(WordHead().tokenize(tokenizer, [[" ".join(words)]], length), [anchors], [ids])
    )
    assert np.concatenate([item.targets for item in items]).tolist() == ids.tolist()
    assert all((item.inputs.ids[item.positions] == item.targets).all() for item in items)
    assert max(len(item.inputs.ids) for item in items) == length


@pytest.mark.parametrize("name", ["bert", "distilbert"])
def test_the_answer_is_the_best_span_of_any_window(zoo, name):
    runner, tokenizer, reference = prepare(zoo.folder(name), "span")
    spans = [(text.rindex(" ", 0, -7) + 1, len(text)) for text in TEXTS]
    objective = SpanExtraction(
        tokenize_windows(tokenizer, [("the cat", text) for text in TEXTS], 16, 4), spans, 3, False
    )
    options = {"truncation": "only_second", "max_length": 16, "stride": 4, "return_overflowing_tokens": True}
    for text, predicted in zip(TEXTS, objective.predict(runner), strict=True):
        candidates = []
        for window in tokenizer("the cat", text, **options).encodings:
            segments = {"token_type_ids": torch.tensor([window.type_ids])} if name == "bert" else {}
            output = reference(torch.tensor([window.ids]), **segments)
            inside = [i for i, side in enumerate(window.sequence_ids) if side == 1]
            candidates += [
                (
                    (output.start_logits[0, i] + output.end_logits[0, j]).item(),
                    window.offsets[i][0],
                    window.offsets[j][1],
                )
                for i in inside
                for j in inside
                if i <= j < i + 3
            ]
        assert predicted == max(candidates)[1:]
    for row, text in enumerate(TEXTS):
        *earlier, last = objective.items([row], RNG(0))
        first, end = last.positions[last.targets]
        assert last.inputs.ids[first : end + 1].tolist() == tokenizer.convert_tokens_to_ids(text.split()[-2:])
        assert all(item.targets.tolist() == [0, 0] for item in earlier)


def test_a_causal_classifier_reads_the_last_token_whatever_the_padding(zoo):
    runner, tokenizer, reference = prepare(zoo.subword_folder("gpt2"), "sequence", "abc")
    pairs = [*tiny.pairs(5), ["", ""]]
    tokens = tokenize(tokenizer, pairs, 128)
    expected = [
        reference.score(reference.transformer(torch.tensor(tokens[row].ids[None]))[0][0, -1]).tolist()
        for row in range(5)
    ]
    np.testing.assert_allclose(SequenceClassification(tokens, np.zeros(6)).predict(runner)[:5], expected, atol=1e-5)
    assert tokenizer.decode(tokens[0].ids) == tokenizer.eos_token.join(["", *pairs[0]])


def reference_loss(network, tokenizer, prompt, answer, end):
    """Return transformers' loss summed over the answer, and the answer's length in tokens."""
    if network.config.is_encoder_decoder:
        labels = tokenizer(answer, add_special_tokens=end, return_tensors="pt")["input_ids"]
        return network(**tokenizer(prompt, return_tensors="pt"), labels=labels).loss.item() * labels.shape[
            1
        ], labels.shape[1]
    ids = torch.tensor([tokenizer.encode(f"{prompt} {answer}") + [tokenizer.eos_token_id] * end])
    labels = ids.masked_fill(torch.arange(ids.shape[1]) < len(tokenizer.encode(prompt)), -100)
    return network(ids, labels=labels).loss.item() * (count := int((labels >= 0).sum())), count


@pytest.mark.parametrize("name", ["gpt2", "t5", "flan"])
def test_generation_matches_transformers(zoo, name):
    runner, tokenizer, reference = prepare(zoo.writer(name), "text")
    texts, forward = TextHead().tokenize(tokenizer, zip(TEXTS), 100), runner.forward
    prompter = PromptBuilder(tokenizer, forward.decoder_start, forward.max_length, "the king", " again")
    prompts, answers = [f"the king {text} again" for text in TEXTS], tiny.SENTENCES[20:27]

    generation = TextGeneration(texts, prompter, answers, 40)
    losses, counts = zip(
        *(reference_loss(reference, tokenizer, *pair, True) for pair in zip(prompts, answers, strict=True)), strict=True
    )
    assert runner.mean_loss(generation) == pytest.approx(sum(losses) / sum(counts), rel=1e-5)

    for prompt, predicted in zip(prompts, TextGeneration(texts, prompter, [], 5).predict(runner), strict=True):
        inputs = tokenizer(prompt, return_tensors="pt", return_token_type_ids=False)
        generated = reference.generate(**inputs, max_new_tokens=5, do_sample=False)[
            0, inputs["input_ids"].shape[1] * (name == "gpt2") :
        ]
        assert predicted == tokenizer.decode(generated[generated < len(tokenizer)], skip_special_tokens=True).strip()

    for words, ended in ((("dog", "cat", "old zebra"), False), (("old", "old king"), True)):
        scores = RankClassification(texts, prompter, [], words).predict(runner)
        expected = [
            [-reference_loss(reference, tokenizer, prompt, word, ended)[0] for word in words] for prompt in prompts
        ]
        np.testing.assert_allclose(scores, expected, rtol=1e-4)


def test_a_prompt_shows_its_examples_and_truncates_the_longest_texts(zoo):
    tokenizer = with_causal_template(tiny.load(zoo.subword_folder("gpt2")).tokenizer, "")
    texts = TextHead().tokenize(tokenizer, [["the dog"], [" ".join(tiny.SENTENCES[:3])], ["the cat"]], 100)
    shown = [(texts[row].ids.tolist(), answer) for row, answer in enumerate(["yes", "no"])]
    whole, truncated = PromptBuilder(tokenizer, None, 500, "Q:", "\nA:", shown).prompt(texts[2].ids.tolist(), 2)
    expected = f"Q: the dog\nA: yes\n\nQ: {' '.join(tiny.SENTENCES[:3])}\nA: no\n\nQ: the cat\nA:"
    assert (tokenizer.decode(whole[1:]), truncated) == (expected, False)
    short, truncated = PromptBuilder(tokenizer, None, len(whole) - 3, "Q:", "\nA:", shown).prompt(
        texts[2].ids.tolist(), 2
    )
    assert truncated and len(short) == len(whole) - 5 and tokenizer.decode(short).endswith("A: no\n\nQ: the cat\nA:")
    assert truncate_longest([[1] * 9, [2], [3] * 4], 7) == [[1] * 3, [2], [3] * 3]


def test_span_corruption_hides_15_percent_in_spans_of_three(zoo):
    tokenizer = tiny.load(zoo.t5_folder()).tokenizer
    tokens = tokenize(tokenizer, [[" ".join(tiny.SENTENCES[i : i + 12])] for i in range(60)], 200)
    objective, masked, spans = SpanCorruption(tokens, tokenizer, 0), 0, 0
    for row, (inputs, targets, _) in enumerate(all_instances(objective)):
        source, sentinels = inputs.ids[inputs.segments == 0], np.flatnonzero(np.isin(targets, objective.sentinels))
        filling = {int(part[0]): part[1:].tolist() for part in np.split(targets[:-1], sentinels[1:])}
        assert [id for token in source.tolist() for id in filling.get(token, [token])] == tokens[row].ids.tolist()
        assert inputs.ids[inputs.segments == 1].tolist() == [0, *targets[:-1]]
        masked, spans = masked + len(targets) - 1 - len(sentinels), spans + len(sentinels)
    assert masked / len(tokens.ids) == pytest.approx(0.15, abs=0.005) and masked / spans == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize("name", ["gpt2", "t5", "flan"])
def test_a_generative_model_with_swapped_rows_is_the_same_under_other_ids(zoo, name):
    model = tiny.load(zoo.writer(name))
    order = RNG(0).permutation(len(model.embeddings))
    ids, segments, new_ids = np.arange(5, 14), (np.arange(9) > 5) * (name != "gpt2"), np.argsort(order)
    before, after = (
        ForwardPass(variant.language_model(0).eval(), segments=False, pad_id=0).token_logits(
            [(token_ids, segments)], [np.arange(6, 9)]
        )
        if name != "gpt2"
        else variant.language_model(0).eval()(torch.from_numpy(token_ids[None])).logits[0]
        for variant, token_ids in ((model, ids), (permute_rows(model, order, "move"), new_ids[ids]))
    )
    torch.testing.assert_close(after[:, new_ids], before)


@pytest.mark.parametrize(("name", "head"), [("roberta", "word"), ("gpt2", "sequence"), ("t5", "text")])
def test_lora_starts_as_the_model_and_trains_only_itself_and_the_head(zoo, name, head):
    folder = zoo.folder(name) if name == "roberta" else zoo.writer(name)
    runner, tokenizer, reference = prepare(folder, head, "ab", Lora(rank=2))
    trained = {name for name, value in runner.model.named_parameters() if value.requires_grad}
    heads = {"word": {"classifier.weight", "classifier.bias"}, "sequence": {"score.weight"}, "text": set()}[head]
    maps = {"roberta": 12, "gpt2": 8, "t5": 32}[name]
    assert {name for name in trained if "lora_" not in name} == heads and len(trained - heads) == 2 * maps
    inputs = dict(tokenizer(TEXTS[0], return_tensors="pt", return_token_type_ids=False))
    inputs |= {"decoder_input_ids": inputs["input_ids"]} if name == "t5" else {}
    torch.testing.assert_close(runner.model.eval()(**inputs).logits, reference(**inputs).logits)


def test_random_weights_keep_nothing_of_the_checkpoint(zoo):
    model = zoo.load("bert")
    randomised = model.randomised(1)
    assert not any(torch.equal(value, model.tensors[name]) for name, value in randomised.tensors.items())
    assert randomised.embeddings.std() == pytest.approx(model.config.initializer_range, rel=0.1)
    assert torch.equal(randomised.embeddings, model.randomised(1).embeddings)


def test_a_frozen_model_gives_a_mix_of_its_layers_cached_or_not(zoo):
    model = zoo.load("bert")
    task_model = FrozenTransformer().build(model, WordHead(), "ab", TaskVocabulary(model.tokenizer), 0)
    tokens, padded = tiny.encode(model, tiny.pairs(3))
    frozen, inputs = task_model.frozen, task_model.forward.padded([tokens[row] for row in range(3)])
    frozen.weights.data, frozen.scale.data = torch.tensor([0.0, 1.0, -1.0]), torch.tensor(2.0)
    layers = transformers.AutoModel.from_pretrained(zoo.folder("bert"))(
        **padded, output_hidden_states=True
    ).hidden_states
    expected = 2 * sum(w * torch.layer_norm(x, [32]) for w, x in zip(frozen.weights.softmax(0), layers, strict=True))
    task_model.forward.model.train()
    for _ in range(2):
        real = padded["attention_mask"].bool()
        torch.testing.assert_close(frozen(*inputs.values())[real], expected[real], atol=5e-3, rtol=0)
        frozen.cache_states(**inputs)
    assert not any("network" in name for name in task_model.forward.model.trainable_tensors())


def test_t5s_new_rows_have_its_own_scale_and_an_untied_output_stays_untied(zoo):
    model = tiny.load(zoo.writer("flan"))
    for randomised in (model.randomised(0), Reinit().apply(model, RNG(0))):
        network = randomised.language_model(0)
        deviations = [layer.weight.std().item() for layer in (network.decoder.embed_tokens, network.lm_head)]
        assert deviations == pytest.approx([1, 32**-0.5], rel=0.05)


def test_generation_that_overflows_on_one_text_gives_no_score(zoo):
    runner, tokenizer, _ = prepare(zoo.writer("flan"), "text")
    texts = TextHead().tokenize(tokenizer, [["the dog"], ["a cat"]], 20)
    runner.model.shared.weight.data[np.setdiff1d(texts[1].ids, texts[0].ids)] = torch.inf
    with pytest.raises(Diverged):
        TextGeneration(texts, PromptBuilder(tokenizer, 0, None, "", ""), [], 2).predict(runner)
