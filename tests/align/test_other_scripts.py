"""Alignment and adaptation beyond English text, RoBERTa and a disk with room."""

import errno
import os
import resource
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import tiny
import transformers

import oolong
from oolong.adaptation import bits_per_byte
from oolong.align import mapping, vectors
from oolong.align.methods import make_method
from oolong.align.problem import AlignmentProblem
from oolong.align.words import align_words
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokenizer import vocabulary_size
from oolong.models.tokenization.tokens import Tokens
from oolong.training.hardware import Hardware

CPU = Hardware("cpu", "fp32")
CHINESE = "我们今天去学校看书，他们明天在家里吃饭。"


def bert_tokenizer(tokens):
    return transformers.BertTokenizer({t: i for i, t in enumerate([*tiny.SPECIAL["bert"].values(), *tokens])})


@pytest.mark.parametrize("method", ["overlap", "fvt"])
def test_a_character_that_bert_splits_off_never_gets_the_row_of_its_unused_form(method):
    old = bert_tokenizer(["##!", "!", "(", "##(", "中", "##中", "a", "##a"])
    unigram = transformers.XLMRobertaTokenizer().get_vocab()
    pieces = [*sorted(unigram, key=unigram.get), "!", "▁!", "(", "▁(", "中", "a", "▁a"]
    for new, expected in (
        (bert_tokenizer(["!", "a"]), {"!": "!", "a": "a"}),  # its ! has the id of the old ##!
        (
            transformers.XLMRobertaTokenizer([(piece, 0.0) for piece in pieces]),
            {"!": "!", "▁!": "!", "(": "(", "▁(": "(", "中": "中", "a": "##a", "▁a": "a"},
        ),
    ):
        problem = AlignmentProblem(Pretrained(None, old, {}), vocabulary_size(new), Tokens.of([]), [], CPU, 0, new)
        best = make_method(method, {}).align(problem).best()[new.convert_tokens_to_ids(list(expected))]
        assert old.convert_ids_to_tokens(best.tolist()) == list(expected.values())


def test_a_masked_model_predicts_a_small_share_of_a_text_without_spaces(zoo):
    model, window = tiny.load(zoo.subword_folder("roberta")), CHINESE * 2
    items, size = bits_per_byte._masked(model, model.boundary_ids, window)
    assert size == sum(len(item.targets) for item in items) == 24  # 8 of 40 characters, at a token for each byte


def test_windows_keep_a_letter_with_its_marks():
    text = "น้ำที่นี่" * 20
    windows = list(bits_per_byte._windows(text, 25))
    assert "".join(windows) == text and {window[0] for window in windows} == {"น", "ท"}


def test_word_vectors_are_built_for_words_without_spaces_or_with_joiners():
    words = vectors.for_words([CHINESE, "من می‌خواهم"] * 3, None, lexicon={"学校", "学", "今天"})
    assert {"学校", "今天", "书", "می‌خواهم"} < words.keys() and "校" not in words


def test_words_are_aligned_on_a_causal_model(zoo):
    model, source = tiny.load(zoo.subword_folder("gpt2")), tiny.SENTENCES
    target = [" ".join(f"{word}x" for word in line.split()) for line in source]
    for method, options in (("frequency", {}), ("decipher", {"effort": 0.001})):
        found, _ = align_words(make_method(method, options), model, target, source, lambda word: [word], CPU, 0)
        assert found["thex"] == "the"


def test_a_map_in_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(mapping, "FORMAT", mapping.FORMAT + 1)
        mapping.VocabularyMap.of((2, 2), [0], [1]).save(tmp_path / "map")
    with pytest.raises(oolong.InputError, match="newer Oolong"):
        mapping.VocabularyMap.load(tmp_path / "map")


def test_a_method_reads_its_files_in_the_given_encoding(zoo, tmp_path):
    words = [f"слово{letter}" for letter in "абвг"]
    rows = np.eye(2)[[0, 1, 0, 1]]
    lines = (f"{word} {a} {b}\n" for word, (a, b) in zip(words, rows, strict=True))
    (path := tmp_path / "vectors.txt").write_text("".join(lines), "koi8-r")
    right, wrong = (make_method("focus", {"vectors": path, "encoding": name}) for name in ("koi8-r", "cp1251"))
    old, new = (tiny.make_tokenizer("bert", words=part) for part in (words[:2], words))
    problem = AlignmentProblem(Pretrained(None, old, {}), len(new), Tokens.of([]), [], CPU, 0, new, words)
    assert old.convert_ids_to_tokens(right.align(problem).best()[-2:].tolist()) == words[:2]
    assert right.identity() != wrong.identity()
    path.write_text("word 1 0\n")
    assert make_method("focus", {"vectors": path, "encoding": "utf-8"}).identity() == (
        make_method("focus", {"vectors": path}).identity()
    )


def test_an_architecture_that_imposes_its_own_splitting_gets_a_tokenizer_that_fits_it(zoo, tmp_path):
    tokenizer = transformers.Qwen2Tokenizer().train_new_from_iterator([tiny.SENTENCES], 300)
    config = transformers.Qwen2Config(vocab_size=len(tokenizer), num_key_value_heads=4, **tiny.SIZE)
    transformers.Qwen2ForCausalLM(config).save_pretrained(tmp_path / "model")
    tokenizer.save_pretrained(tmp_path / "model")
    (tmp_path / "text.txt").write_text("\n".join(line.replace("o", "कु") for line in tiny.SENTENCES), "utf-8")
    arguments = {"model": tmp_path / "model", "text": tmp_path / "text.txt", "methods": ["fvt"], "steps": 0}
    adapted = oolong.adapt(out=tmp_path / "out", **arguments)
    loaded, saved = tiny.load(adapted.path).tokenizer, transformers.TokenizersBackend.from_pretrained(adapted.path)
    assert loaded.tokenize("dकुg") == saved.tokenize("dकुg") and "combining marks" in str(adapted)
    with pytest.raises(oolong.InputError, match="leave out --tokenizer"):
        oolong.adapt(out=tmp_path / "borrowed", tokenizer=zoo.subword_folder("bert"), **arguments)


@contextmanager
def files_limited_to(size):
    """Longer writes fail inside the libraries, as they do on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("command", ["adapt", "pretrain"])
def test_a_failed_write_gives_one_line_and_leaves_no_partial_model(zoo, cli, tmp_path, monkeypatch, command):
    (tmp_path / "text.txt").write_text("\n".join(tiny.SENTENCES))
    arguments = {
        "adapt": [zoo.subword_folder("gpt2"), "--method", "random", "--steps", 0],
        "pretrain": ["gpt", "--width", 16, "--layers", 1, "--epochs", 0.1],
    }[command]
    arguments = [command, *arguments, "--text", "text.txt", "--out", "new"]
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # the limit would truncate those files
    with files_limited_to(40_000):
        assert f"new: {os.strerror(errno.EFBIG)}" in cli(*arguments, code=2)

    def full_disk(*_, **__):
        raise Exception(f"Error while serializing: I/O error: {os.strerror(errno.ENOSPC)} (os error {errno.ENOSPC})")

    monkeypatch.setattr(transformers.PreTrainedModel, "save_pretrained", full_disk)
    assert "free some space" in cli(*arguments, code=2)
    assert not list(tmp_path.rglob("config.json"))
