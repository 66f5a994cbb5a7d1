"""Alignment methods, and the changes to a model that apply their maps."""

import numpy as np
import pytest
import tiny
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse, stats

import oolong
from oolong.align import vecmap, vectors
from oolong.align.base import BlindMethod
from oolong.align.decipher.lm_scoring import LMScorer
from oolong.align.fit_score import fit_warning
from oolong.align.mapping import VocabularyMap, accuracy
from oolong.align.methods import make_method
from oolong.align.problem import AlignmentProblem
from oolong.align.repeats import without_repeats
from oolong.align.retraining import objective_for, retrain
from oolong.align.similar_tokens import sparsemax
from oolong.align.stages import Stages
from oolong.data.formats.lexicons import read_dictionary
from oolong.data.formats.pairs.base import PairFile
from oolong.data.formats.vectors import read_vectors
from oolong.data.text import grammar
from oolong.models.soft_embeddings import SoftEmbeddingLM
from oolong.models.tokenization.token_bytes import token_bytes
from oolong.models.tokenization.tokenizer import vocabulary_size
from oolong.models.tokenization.tokens import Tokens
from oolong.training import trainer
from oolong.training.config import Runtime
from oolong.training.hardware import Hardware
from oolong.training.language_model import lm_runner

CPU = Hardware("cpu", "fp32")
SOURCE, TARGET = list(grammar.text(5000, seed=1)), list(grammar.text(5000, seed=2))
passages = st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=14), min_size=1, max_size=12)
quick = settings(max_examples=60, deadline=None, derandomize=True)


def problem(model, tokenizer=None, text=TARGET):
    tokenizer = tokenizer or model.tokenizer
    target = Tokens.encode(tokenizer, text)
    return AlignmentProblem(model, vocabulary_size(tokenizer), target, SOURCE, CPU, 0, tokenizer, text)


def token_accuracy(mapping, task, truth=None):
    truth = np.arange(task.size) if truth is None else truth
    return accuracy(mapping.best() == truth, task.target.counts(task.size))["by_token"]


@quick
@given(passages, st.integers(1, 5))
def test_passages_are_chunked_ranked_and_deduplicated_as_plain_python_would(lists, length):
    text = Tokens.of(lists)
    assert text.neighbours(-2).tolist() == [p[i - 2] if i >= 2 else -1 for p in lists for i in range(len(p))]
    chunks = text.chunked(length)
    assert set(text.offsets) <= set(chunks.offsets) and set(np.diff(chunks.offsets)) <= set(range(1, length + 1))
    ranked, ids = text.ranked()
    assert ids[ranked.ids].tolist() == text.ids.tolist()
    assert text.with_ids((3 - text.ids) * 7).ranked()[0].ids.tolist() == ranked.ids.tolist()
    distinct = without_repeats(Tokens.of([*lists, *lists, *(p[1:] for p in lists)]))
    assert set(distinct.ids) == set(text.ids) and len(distinct) <= len(lists)


@pytest.mark.parametrize("name", ["roberta", "bert-untied", "albert"])
def test_a_map_mixes_the_embeddings_the_output_and_the_bias(zoo, name, tmp_path):
    model, tokenizer = zoo.load(name), tiny.make_tokenizer("late-pad", extra=9)
    weights = np.random.default_rng(0).dirichlet(np.ones(len(model.embeddings)), len(tokenizer))
    weights[-1] = 0
    VocabularyMap(sparse.csr_array(weights)).save(tmp_path / "map")
    mapped = VocabularyMap.load(tmp_path / "map").apply(model, tokenizer, 0)
    for role in ("cls", "sep", "pad", "mask", "unk"):
        new, old = (getattr(side, f"{role}_token_id") for side in (tokenizer, model.tokenizer))
        weights[new] = np.arange(weights.shape[1]) == old
    mapped.save(mapped.language_model(0), tmp_path)
    old, new = model.language_model(0), transformers.AutoModelForMaskedLM.from_pretrained(tmp_path)
    mix = torch.tensor(weights[:-1]).float()
    for layer, part in (("input", "weight"), ("output", "weight"), ("output", "bias")):
        before, after = (getattr(getattr(lm, f"get_{layer}_embeddings")(), part) for lm in (old, new))
        torch.testing.assert_close(after[:-1], mix @ before)
    assert new.get_input_embeddings().weight[-1].std() > 0.03


def test_spellings_rebuild_the_text_under_every_kind_of_tokenizer(zoo):
    for kind in ("gpt2", "bert", "xlm-roberta"):
        tokenizer = tiny.load(zoo.subword_folder(kind)).tokenizer
        text = " the foxes sang." + (" đ猫" if kind == "gpt2" else "")
        spellings = token_bytes(tokenizer)
        assert b"".join(spellings[id] for id in tokenizer(text, add_special_tokens=False)["input_ids"]) == text.encode()


@pytest.mark.parametrize("kind", ["gpt2", "bert", "xlm-roberta"])
def test_overlap_and_fvt_keep_the_spelling_and_the_start_of_a_word(zoo, kind):
    model = tiny.load(zoo.subword_folder(kind))
    text = [line[::-1] + " đé " + line for line in TARGET[:300]]
    tokenizer = tiny.load(zoo.subword_folder("roberta")).tokenizer.train_new_from_iterator([text], 600)
    task, old, new = problem(model, tokenizer, text), token_bytes(model.tokenizer), token_bytes(tokenizer)
    shared, averaged = (make_method(name, {}).align(task) for name in ("overlap", "fvt"))
    assert {new[id] for id in np.flatnonzero(shared.covered)} - {b" ."} == set(old.values()) & set(new.values()) - {
        b" ."
    }
    full_stop = {b" .": b"."} if kind == "bert" else {}  # it has one token, with or without a space
    assert all(old[shared.best()[id]] == full_stop.get(new[id], new[id]) for id in np.flatnonzero(shared.covered))
    checked = [id for id, spelling in new.items() if len(spelling) > 3 and spelling.strip().isalpha()]
    for id in checked:
        subwords = [old[subword] for subword in averaged.weights[[id]].indices]
        assert set(b"".join(subwords)) <= set(new[id])
        if kind != "bert":  # it lacks some letters at the start of a word
            assert set(b"".join(subwords)) == set(new[id])
    np.testing.assert_allclose(averaged.weights.sum(1)[checked], 1, rtol=1e-6)


def test_sparsemax_is_the_nearest_distribution():
    scores = np.random.default_rng(0).normal(size=(5, 7))
    for row, result in zip(scores, sparsemax(scores), strict=True):
        sums_to_one = optimize.LinearConstraint(np.ones(7), 1, 1)
        nearest = optimize.minimize(
            lambda p, z: sum((p - z) ** 2), row, (row,), bounds=[(0, 1)] * 7, constraints=sums_to_one
        )
        np.testing.assert_allclose(result, nearest.x, atol=1e-3)


def renamed(words):
    """Respell `words`. Return the target text, its tokenizer, the true map and the new spellings."""
    names = {word: f"x{word[::-1]}" for word in words}
    tokenizer = tiny.make_tokenizer("roberta", words=[names.get(word, word) for word in reversed(tiny.WORDS)])
    truth = np.array([*range(5), *reversed(range(5, len(tokenizer)))])
    return [" ".join(names.get(word, word) for word in line.split()) for line in TARGET], tokenizer, truth, names


def test_focus_puts_a_new_word_among_words_of_its_category(zoo):
    model, foods = zoo.load("roberta"), grammar._WORDS["food"].split()
    text, tokenizer, _, names = renamed(foods[:4])
    mapping = make_method("focus", {}).align(problem(model, tokenizer, text))
    rows = mapping.weights[tokenizer.convert_tokens_to_ids(list(names.values()))].toarray()
    np.testing.assert_allclose(rows.sum(1), 1, rtol=1e-5)
    assert rows[:, model.tokenizer.convert_tokens_to_ids(foods[4:])].sum(1).min() > 0.5


@pytest.mark.parametrize("from_files", [False, True])
def test_wechsel_finds_words_that_the_dictionary_lacks(zoo, tmp_path, from_files):
    words = [word for word in tiny.WORDS if word != "."]
    text, tokenizer, truth, names = renamed(words)
    (tmp_path / "dictionary").write_text("".join(f"{word} {names[word]}\n" for word in words[::2]))
    options = {"dictionary": tmp_path / "dictionary"}
    if from_files:
        rows = np.random.default_rng(0).normal(size=(len(words), 20))
        rotated = rows @ stats.ortho_group.rvs(20, random_state=0)
        for key, forms, table in (("source_vectors", words, rows), ("vectors", names.values(), rotated)):
            lines = (" ".join([form, *map(str, row)]) for form, row in zip(forms, table, strict=True))
            (tmp_path / key).write_text("\n".join([f"{len(words)} 20", *lines]))
            options[key] = tmp_path / key
    task = problem(zoo.load("roberta"), tokenizer, text)
    unlisted = tokenizer.convert_tokens_to_ids([names[word] for word in words[1::2]])
    correct = make_method("wechsel", options).align(task).best() == truth
    assert correct[unlisted].mean() > (0.99 if from_files else 0.2)
    (tmp_path / "dictionary").write_text("".join(f"{names[word]}\t{word}\n" for word in words))
    with pytest.raises(oolong.InputError, match="backwards"):
        make_method("wechsel", options).align(task)


def test_lexicon_files_are_read_in_full_or_rejected(tmp_path):
    (path := tmp_path / "file").write_bytes("\ufeffthe 1 2\r\n\r\n. . . 3 4e-1 \r\n".encode())
    words, rows = read_vectors(path)
    assert words == ["the", ". . ."] and rows.ravel() == pytest.approx([1, 2, 3, 0.4])
    for content, read in (
        ("a 1 2\nb 1\n", read_vectors),
        ("a 1\nb nan\n", read_vectors),
        ("a b\nc\n", lambda path: read_dictionary(PairFile(path))),
    ):
        path.write_text(content)
        with pytest.raises(oolong.InputError, match="line 2"):
            read(path)


def test_self_learning_undoes_a_rotation_with_no_seed_pairs():
    rng = np.random.default_rng(0)
    target = vectors.centred(rng.normal(size=(200, 10)) * np.linspace(1, 3, 10))
    order = rng.permutation(200)
    source = vectors.centred(
        target[order] @ stats.ortho_group.rvs(10, random_state=0) + 0.02 * rng.normal(size=(200, 10))
    )
    initial = vecmap._induce_dictionary(vecmap._similarity_profiles(target) @ vecmap._similarity_profiles(source).T)
    target, source = vecmap._reweighted(target, source, vecmap._self_learn(target, source, initial, rng)[1])
    assert ((source @ target.T).argmax(1) == order).mean() > 0.95


def test_decipher_solves_a_cipher_and_knows_when_it_has_not(zoo):
    task = problem(zoo.load("roberta"))  # its random predictions must not be trusted
    mapping, baseline = (make_method(name, {}).align(task) for name in ("decipher", "frequency"))
    assert token_accuracy(mapping, task) > 0.85 > token_accuracy(baseline, task) and fit_warning(mapping.fit) is None
    assert mapping.confidence[task.target.ids].mean() > 0.8
    np.testing.assert_allclose(mapping.weights.sum(1), 1, rtol=1e-5)

    shuffled = task.target.with_ids(np.random.default_rng(0).permutation(task.target.ids))
    failed = make_method("decipher", {}).align(AlignmentProblem(task.model, task.size, shuffled, SOURCE, CPU))
    assert "failed" in fit_warning(failed.fit) and failed.confidence.max() < 0.1


@pytest.mark.parametrize("name", ["frequency", "vecmap", "decipher"])
@pytest.mark.parametrize("kind", ["roberta", "gpt2"])
def test_a_blind_result_does_not_depend_on_the_numbering(zoo, name, kind, monkeypatch):
    monkeypatch.setattr(LMScorer, "beats_unigram", lambda *_: True)
    model = tiny.load(zoo.subword_folder(kind))
    target = Tokens.encode(model.tokenizer, TARGET[:150])
    method = make_method(name, {"types": 60} if name == "vecmap" else {})
    order = np.random.default_rng(0).permutation(size := len(model.embeddings))
    texts = (target, target.with_ids(order[target.ids]))
    first, second = (method.align(AlignmentProblem(model, size, text, SOURCE[:300], CPU)) for text in texts)
    assert (first.weights != second.reindexed(order).weights).nnz == 0
    assert first.covered.any() and first.confidence.tolist() == second.confidence[order].tolist()


def test_a_blind_method_that_trusts_the_ids_gains_nothing(zoo):
    seen = []

    class Cheat(BlindMethod):
        name = "cheat"

        def solve(self, blind_problem):
            seen.append(blind_problem)
            return VocabularyMap.of(blind_problem.shape, *[np.arange(blind_problem.shape[0])] * 2)

    task = problem(zoo.load("roberta"))
    for _ in range(2):
        assert (Cheat().align(task).best() == np.arange(task.size)).mean() < 0.1
    assert (seen[0].target.ids != seen[1].target.ids).any()
    assert set(vars(seen[0])) == {"model", "shape", "target", "source", "hardware", "seed"}


@pytest.mark.parametrize("name", ["roberta", "bert-untied", "albert", "distilbert", "deberta-v3", "gpt2"])
def test_lm_scoring_gives_the_logits_of_transformers(zoo, name):
    folder = zoo.subword_folder(name) if name == "gpt2" else zoo.folder(name)
    model, ids = tiny.load(folder), np.array([17, 30, 9, 21])
    lm = SoftEmbeddingLM(model, 4)
    assert lm.usable
    scorer = LMScorer(model, lm, Tokens.of([range(4)]), CPU)
    mixtures = VocabularyMap.of((4, len(model.embeddings)), range(4), ids).weights
    scorer.query(mixtures, np.array([1.02, 1.02, 0, 1.02]), 1)  # only the third is uncertain
    assert scorer.query_counts.tolist() == [0, 0, 1, 0]
    if name == "gpt2":
        reference = transformers.AutoModelForCausalLM.from_pretrained(folder)
        expected = reference(torch.tensor([[model.tokenizer.bos_token_id, 17, 30]])).logits[0, -1]
    else:
        tokenizer, reference = model.tokenizer, transformers.AutoModelForMaskedLM.from_pretrained(folder)
        inputs = [tokenizer.cls_token_id, 17, 30, tokenizer.mask_token_id, 21, tokenizer.sep_token_id]
        expected = reference(torch.tensor([inputs])).logits[0, 3]
    torch.testing.assert_close(scorer.logits(scorer.summary()[0])[2], expected, atol=1e-4, rtol=1e-4)


def test_the_causal_loss_and_gradient_are_those_of_transformers(zoo):
    model = tiny.load(folder := zoo.subword_folder("gpt2"))
    objective, runner = objective_for(model, Tokens.encode(model.tokenizer, TARGET[:9]), 128), lm_runner(model, CPU)
    reference = transformers.AutoModelForCausalLM.from_pretrained(folder)
    items = objective.items(range(9), None)
    count = sum(len(item.targets) for item in items)
    rows = [torch.tensor(objective.tokens[i].ids)[None] for i in range(9)]
    expected = sum(reference(ids, labels=ids).loss * (ids.numel() - 1) for ids in rows) / count
    expected.backward()
    runner.model.train = lambda *_: None  # no dropout
    torch.testing.assert_close(runner.gradient(objective, items, count), expected)
    for parameter, reference_parameter in zip(runner.model.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(parameter.grad, reference_parameter.grad, atol=1e-5, rtol=1e-4)


def test_stages_unfreeze_in_order_and_resume(zoo, tmp_path, monkeypatch):
    monkeypatch.setattr("oolong.align.retraining.OUTER_LAYERS", 1)
    model = zoo.load("roberta")
    layers = {
        name.replace("layer.1.", "layer.2."): value for name, value in model.tensors.items() if "layer.1." in name
    }
    model = model.changed(layers, num_hidden_layers=3)
    text = Tokens.encode(model.tokenizer, TARGET[:200])

    def changed(**steps):
        trained, _ = retrain(model, text, Stages(**steps), Runtime(CPU), 0)
        special = model.tokenizer.all_special_ids
        assert torch.equal(trained.embeddings[special], model.embeddings[special]) == ("all" not in steps)
        names = [name for name, value in model.tensors.items() if not torch.equal(value, trained.tensors[name])]
        return names, {int(name.split(".")[3]) for name in names if ".layer." in name}

    assert changed(embeddings=3) == ([model.embedding_name, "lm_head.bias"], set())
    assert changed(outer=3)[1] == {0, 2} and changed(all=3)[1] == {0, 1, 2}

    stages, update, calls = Stages(embeddings=3, outer=3, all=3), trainer.Trainer.update, []
    whole, losses = retrain(model, text, stages, Runtime(CPU), 0)

    def failing_once(self, rows):
        calls.append(None)
        if len(calls) == 5:
            raise KeyboardInterrupt
        update(self, rows)

    monkeypatch.setattr(trainer.Trainer, "update", failing_once)
    with pytest.raises(KeyboardInterrupt):
        retrain(model, text, stages, Runtime(CPU, tmp_path, 0), 0)
    resumed, again = retrain(model, text, stages, Runtime(CPU, tmp_path, 0), 0)
    assert len(calls) == 10 and again == losses
    assert all(torch.equal(value, resumed.tensors[name]) for name, value in whole.tensors.items())


def test_the_align_command_writes_a_map_of_any_ids(zoo, tmp_path, cli):
    folder = zoo.folder("roberta", head=False)
    tokenizer = tiny.load(folder).tokenizer
    secret = np.random.default_rng(0).permutation(len(tokenizer)) * 10**12
    encoded = tokenizer(TARGET)["input_ids"]  # with start and end tokens
    (tmp_path / "ids").write_text("".join(" ".join(map(str, secret[ids])) + "\r\n" for ids in encoded))
    (tmp_path / "source.txt").write_text("\n".join(SOURCE))
    flags = ["--source", "source.txt", "--target-ids", "ids", "--method", "decipher", "--map", "map.tsv"]
    cli("align", "--model", folder, *flags)
    assert "warning" not in cli.stderr
    header, *rows = (line.split("\t") for line in (tmp_path / "map.tsv").read_text().splitlines())
    assert header == ["target_id", "source_id", "confidence"]
    mapping = {int(new): int(old) for new, old, _ in rows}
    assert np.mean([mapping[secret[id]] == id for ids in encoded for id in ids]) > 0.9
    assert mapping[secret[tokenizer.sep_token_id]] == tokenizer.sep_token_id

    arguments = {"model": folder, "target_ids": tmp_path / "ids", "source": tmp_path / "source.txt"}
    for changes, message in (
        ({"out": tmp_path / "ids"}, "an input"),
        ({"method": "fvt"}, "--tokenizer"),
        ({"method": "fvt", "tokenizer": folder}, "beyond the tokenizer"),
        ({"source": ()}, "--source"),
        ({"target_ids": tmp_path / "source.txt"}, "line 1.*not a token id"),
    ):
        with pytest.raises(oolong.InputError, match=message):
            oolong.align_ids(**arguments | changes)
