"""Word vectors, CoVe and ELMo, and pretraining from scratch."""

import json

import numpy as np
import pytest
import tiny
import torch
import transformers
from gensim.models import KeyedVectors

import oolong
from oolong import InputError
from oolong.data.text import grammar
from oolong.models.heads.labels import SequenceHead
from oolong.models.tokenization.tokens import tokenize
from oolong.models.transfer.base import TaskVocabulary
from oolong.models.transfer.registry import METHODS
from oolong.models.wordlevel.elmo import ElmoLM
from oolong.models.wordlevel.embeddings import WordEmbeddings
from oolong.models.wordlevel.layers import BiLSTM
from oolong.models.wordlevel.model import WordModel
from oolong.models.wordlevel.vocabulary import SPECIAL_TOKENS, build_vocabulary, word_tokenize, word_tokenizer
from oolong.training.trainer import Trainer

SMALL = {"width": 16, "layers": 1, "epochs": 2, "learning_rate": 0.01}


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(tiny.SENTENCES[:200]))
    return tmp_path / "text.txt"


def test_words_are_split_as_in_published_vectors():
    assert "|".join(word_tokenize("I don't know Ann's well-known U.S. e-mail, (3.5%)... 猫だ")) == (
        "I|do|n't|know|Ann|'s|well-known|U.S|.|e-mail|,|(|3.5|%|)|...|猫|だ"
    )
    assert word_tokenize("does n't it 's") == ["does", "n't", "it", "'s"]


def test_the_bilstm_matches_torch_on_packed_sequences():
    bilstm, reference = BiLSTM(3, 4), torch.nn.LSTM(3, 4, batch_first=True, bidirectional=True)
    reference.load_state_dict(
        bilstm.ahead.state_dict() | {f"{k}_reverse": v for k, v in bilstm.back.state_dict().items()}
    )
    states, lengths = torch.randn(3, 6, 3), torch.tensor([6, 1, 4])
    packed = torch.nn.utils.rnn.pack_padded_sequence(states, lengths, batch_first=True, enforce_sorted=False)
    expected = torch.nn.utils.rnn.pad_packed_sequence(reference(packed)[0], True)[0]
    mask = torch.arange(6) < lengths[:, None]
    torch.testing.assert_close(bilstm(states, mask.long())[mask], expected[mask])


def test_changing_a_word_does_not_change_its_own_prediction():
    network = ElmoLM([*SPECIAL_TOKENS, *tiny.WORDS], 8, 2, 50).eval()
    ids, mask = torch.tensor([[2, 5, 6, 7, 8, 3, 0, 0]]), torch.tensor([[1] * 6 + [0] * 2])
    before = network.contexts(ids, mask)
    for word in range(4):
        moved = (network.contexts(ids.index_fill(1, torch.tensor(word + 1), 30), mask) - before).abs().amax(-1) > 1e-6
        assert moved.tolist() == [[i > word for i in range(4)], [i < word for i in range(4)]]


def test_frozen_vectors_stay_and_tuned_ones_move_only_for_training_words():
    model = WordModel.of_vectors(
        ["cat", "dog", "Paris"], np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
    )
    words = [*SPECIAL_TOKENS, "Cat", "dog", "paris", "new", "newer"]
    ids = torch.arange(4, 9)[None]
    for tuned, moves in (
        ({}, [False, False, True, True, True]),
        ({"Cat": 2, "new": 1}, [True, False, True, True, True]),
    ):
        lookup = WordEmbeddings(model, words, tuned).eval()
        before = lookup(ids, ids, ids)[0].detach()
        assert torch.equal(before[:2], model.table[:2]) and torch.equal(before[2], before[4])
        assert torch.equal(before[3], before[4]) == (not tuned)
        lookup.own.data += 1
        assert (lookup(ids, ids, ids)[0] != before).any(1).tolist() == moves


@pytest.mark.parametrize("method", ["scratch", "elmo"])
def test_a_prediction_depends_on_no_other_text(method):
    tensors = ElmoLM(["a", "b"], 8, 1, 1).elmo.state_dict()
    model = WordModel("elmo", [], tensors.pop("table"), tensors, 8, 1) if method == "elmo" else WordModel.blank()
    logits = []
    for texts in (["the dog unseenword"], ["the dog unseenword", "a longer text with other words in it"]):
        tokenizer = word_tokenizer(build_vocabulary(reversed(texts)))
        forward = (
            METHODS[method].build(model, SequenceHead(), "ab", TaskVocabulary(tokenizer, None, {"the": 3}), 0).forward
        )
        forward.model.eval()
        tokens = tokenize(tokenizer, zip(texts), 20)
        logits.append(forward.sequence_logits([tokens[row] for row in range(len(texts))])[0])
    torch.testing.assert_close(*logits, atol=1e-4, rtol=0)


def test_trained_vectors_are_closer_for_similar_words(tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(grammar.text(3000)))
    oolong.pretrain("vectors", tmp_path / "text.txt", tmp_path / "v", width=16, epochs=8)
    vectors = KeyedVectors.load_word2vec_format(str(tmp_path / "v/vectors.txt"))
    assert vectors.n_similarity(["bread", "cheese"], ["soup", "cake"]) > vectors.n_similarity(
        ["bread", "cheese"], ["walked", "ran"]
    )
    model = WordModel.open(tmp_path / "v")
    assert model.words == vectors.index_to_key
    np.testing.assert_allclose(model.table, vectors.vectors / vectors.vectors.std(), atol=1e-4)


@pytest.mark.parametrize("kind", ["elmo", "cove", "bert", "gpt"])
def test_pretraining_lowers_the_loss_and_a_study_can_use_the_model(study, text, tmp_path, out, kind):
    options = {"target": text} if kind == "cove" else {"vocabulary_size": 400}
    record = oolong.pretrain(kind, text, tmp_path / "m", condition="reverse", **SMALL, **options)
    assert record["held_out_loss"]["after"] < record["held_out_loss"]["before"] - 0.3
    assert (
        record == json.loads((tmp_path / "m/pretraining.json").read_bytes())
        and record["shifts"][0]["shift"] == "reverse"
    )
    report = oolong.run(study | {"models": [str(tmp_path / "m")], "conditions": ["original", "token-swap"]}, out)
    assert [row["method"] for row in report.rows] == [kind if kind in ("elmo", "cove") else "finetune"] * 2
    first, second = tiny.outputs(out).values()
    assert first != second
    if kind == "bert":
        assert len(transformers.pipeline("fill-mask", str(tmp_path / "m"))("the <mask> ran")) == 5


def test_pretraining_on_shifted_text_is_pretraining_on_that_text(text, tmp_path):
    oolong.transform_file("random", text, tmp_path / "shuffled.txt", seed=3)
    oolong.pretrain("vectors", text, tmp_path / "a", condition="random", seed=3, epochs=1)
    oolong.pretrain("vectors", tmp_path / "shuffled.txt", tmp_path / "b", seed=3, epochs=1)
    oolong.pretrain("vectors", text, tmp_path / "c", seed=3, epochs=1)
    a, b, c = ((tmp_path / name / "vectors.txt").read_text() for name in "abc")
    assert a == b != c


def test_interrupted_pretraining_resumes_to_the_same_model(text, tmp_path, monkeypatch):
    uninterrupted = oolong.pretrain("elmo", text, tmp_path / "whole", **SMALL)
    update = Trainer.update

    def stopping(training, rows):
        if training.step == 5:
            training.save()
            raise KeyboardInterrupt
        update(training, rows)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "update", stopping)
        oolong.pretrain("elmo", text, tmp_path / "m", **SMALL)
    assert not (tmp_path / "m").exists()
    resumed = oolong.pretrain("elmo", text, tmp_path / "m", **SMALL)
    assert (resumed["resumed_at_step"], resumed["losses"]) == (5, uninterrupted["losses"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "text.txt", "whole"]


def test_pretraining_refuses_bad_input(text, tmp_path, cli):
    (tmp_path / "short.txt").write_text("one line")
    for arguments, message in (
        (["elmoo", "--text", text], "did you mean 'elmo'"),
        (["cove", "--text", text], "--target"),
        (["gpt", "--text", tmp_path / "short.txt"], "at least 20"),
        (["gpt", "--text", text, "--width", 30], "multiple of 8"),
        (["vectors", "--text", text, "--layers", 2], "no `layers`"),
        (["elmo", "--text", text, "--condition", "reinit"], "changes the model"),
    ):
        assert message in cli("pretrain", *arguments, "--out", "m", code=2)
    with pytest.raises(InputError, match="exists already"):
        oolong.pretrain("vectors", text, tmp_path)


def test_a_word_swap_is_refused_if_it_is_not_the_one_pretrained_on(study, text, tmp_path, out):
    swap = {"shift": "word-swap", "vocabulary": str(text)}
    oolong.pretrain("vectors", text, tmp_path / "v", condition=swap, seed=1, epochs=1)
    study |= {"models": [tmp_path / "v"], "conditions": [swap]}
    assert oolong.plan(study, out)["jobs"]
    for change in ({"seeds": [1, 2]}, {"conditions": "word-swap"}):
        with pytest.raises(InputError, match=r"another language; set `seeds: \[1\]`"):
            oolong.plan(study | change, out)
