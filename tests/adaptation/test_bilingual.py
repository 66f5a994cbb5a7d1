"""Adapting from translations. The language is a cipher of English, so the right answers are known."""

import itertools
import json
import random
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file
from scipy import sparse

import oolong
from oolong.adaptation.checks import Agreement
from oolong.adaptation.extension import related
from oolong.adaptation.extension.links import Example, Links
from oolong.adaptation.held_out import hold_out
from oolong.adaptation.request import Request
from oolong.adaptation.sources.translations import Translations
from oolong.adaptation.states import FrozenBody
from oolong.api import alignment
from oolong.data.formats.pairs.base import PairFile
from oolong.models.tokenization.tokens import Tokens
from oolong.parallel import corpus, links
from oolong.parallel.files import LanguageFiles
from oolong.training.hardware import Hardware
from oolong.training.trainer import Trainer


@pytest.fixture
def pairs(tmp_path):
    return tiny.write_parallel(tmp_path / "pairs.tsv")


@pytest.fixture
def adapt(zoo, pairs, tmp_path):
    def call(out, model=None, **options):
        options = {"parallel": tmp_path / "pairs.tsv", "steps": 4} | options
        return oolong.adapt(model or zoo.folder("bert"), out=tmp_path / out, **options)

    return call


@pytest.fixture
def keeping_training(monkeypatch):
    """A cipher is aligned so well that a few steps of training would be discarded."""
    monkeypatch.setattr(Agreement, "quality", lambda *_: 0)


def test_the_hmm_posteriors_equal_those_of_enumerating_all_paths():
    emissions = torch.rand(1, 4, 3, generator=torch.Generator().manual_seed(0), dtype=torch.float32)
    near = np.exp(-links.JUMP_DECAY * np.abs(np.arange(3)[None] - np.arange(3)[:, None] - 0.5))
    jumps = (1 - links.FREE_JUMP) * near / near.sum(1, keepdims=True) + links.FREE_JUMP / 3
    expected = np.zeros((4, 3))
    for path in itertools.product(range(3), repeat=4):
        expected[range(4), path] += emissions[0].numpy()[range(4), path].prod() * jumps[path[:-1], path[1:]].prod()
    assert links._hmm_posteriors(emissions)[0].numpy() == pytest.approx(expected / expected[0].sum(), abs=2e-3)


@pytest.mark.parametrize("step", [1, -1])
def test_the_aligner_finds_a_renaming_in_any_word_order(step):
    rng = np.random.default_rng(0)
    renaming, old = rng.permutation(60), [rng.choice(60, rng.integers(2, 15), replace=False) for _ in range(400)]
    aligner = links.WordAligner([renaming[ids][::step] for ids in old], old, sparse.csr_array((60, 60)))
    assert (aligner.link_counts().argmax(axis=1) == np.argsort(renaming)).all()
    matrices = dict(aligner.link_matrices(len(old)))
    for row, ids in enumerate(old):
        assert (matrices[row].argmax(1) == np.arange(len(ids))[::step]).all()


def test_a_word_is_related_to_the_tokens_that_it_contains():
    weights = related.substring_weights([" kitabu", " Vitábu", "tabu", " ta", " mti"]).toarray()
    assert weights[0, 2] == weights[2, 1] == pytest.approx((4 / 6) ** 3)
    assert weights[0, 3] == 0 == weights[4].sum() == weights.trace()


def test_a_sentence_is_read_with_the_links_of_the_other_sentences_alone():
    first = Example(np.array([0, 1, 0]), np.array([2, 3]), np.array([[0], [1], [0]]), np.array([[1], [1], [0.5]]))
    others = np.array([[0, 0, 1, 2], [0, 0, 0, 0.0]])
    counts = Links(sparse.csr_array(others + np.array([[0, 0, 1.5, 0], [0, 0, 0, 1]])))
    rare, estimate = counts.without([first], draws=np.ones(3), hidden_share=0.5)
    expected = counts.estimate(sparse.csr_array(others[first.new]))
    assert list(rare) == [0, 1, 2] and estimate.weight == pytest.approx(expected.weight)
    assert estimate.mixture.toarray() == pytest.approx(expected.mixture.toarray())
    assert not counts.without([first], draws=np.zeros(3), hidden_share=0.5)[1].weight.any()


def test_a_word_of_the_text_alone_is_related_to_the_linked_word_that_it_replaces():
    rng = np.random.default_rng(0)
    followers = rng.integers(40, size=(40, 2))
    text = [list(itertools.accumulate(rng.integers(2, size=20), lambda a, b: followers[a, b])) for _ in range(500)]
    word = np.bincount(np.concatenate(text)).argmax()
    text = [[40 if id == word and rng.random() < 0.5 else id for id in line] for line in text]
    linked = sparse.csr_array(np.eye(41, 40))
    assert related.context_weights(Tokens.of(text), linked).toarray()[40].argmax() == word


@pytest.mark.parametrize(("head", "layer"), [("ForMaskedLM", 2), ("ForSequenceClassification", 1)])
def test_the_states_are_those_of_transformers_and_of_a_lower_layer_in_a_fine_tuned_model(zoo, head, layer):
    model = zoo.load("bert").changed({}, architectures=[f"Bert{head}"])
    sentences = [np.arange(5, 5 + length) for length in (9, 3, 60)]
    body = FrozenBody(model, Hardware("cpu", "fp32"))
    states = body.states(sentences)
    assert (body.first_unused_layer is None) == (head == "ForMaskedLM")
    plain = transformers.AutoModel.from_pretrained(zoo.folder("bert"), output_hidden_states=True)
    expected = [plain(torch.from_numpy(ids[None])).hidden_states[layer][0] for ids in sentences]
    unpadded = [tokens[: len(ids)] for tokens, ids in zip(states.tokens, sentences, strict=True)]
    torch.testing.assert_close(unpadded, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(states.mean, torch.stack([each.mean(0) for each in expected]), atol=1e-4, rtol=0)


def test_text_adds_its_words_to_the_vocabulary(adapt, tmp_path):
    (tmp_path / "more.txt").write_text(
        "\n".join(tiny.in_cipher(f"{line} quixotic") for line in tiny.SENTENCES), "utf-8"
    )
    adapted = adapt("out", text=tmp_path / "more.txt", steps=0, dictionary=None, vectors=None)
    assert len(transformers.AutoTokenizer.from_pretrained(adapted.path).tokenize(tiny.in_cipher("quixotic"))) == 1


@pytest.mark.parametrize("name", ["bert", "roberta"])
@pytest.mark.parametrize("head", ["", "ForMaskedLM", "ForSequenceClassification", "ForTokenClassification"])
def test_only_the_vocabulary_changes_and_a_translation_gets_its_originals_output(
    zoo, adapt, pairs, tmp_path, name, head
):
    auto, source = getattr(transformers, f"AutoModel{head}"), tmp_path / "source"
    auto.from_pretrained(zoo.folder(name)).save_pretrained(source)
    zoo.load(name).tokenizer.save_pretrained(source)
    adapted = adapt("out", source, steps=0)
    before, after = (load_file(folder / "model.safetensors") for folder in (source, adapted.path))
    changed = {key for key in before if not torch.equal(before[key], after[key])}
    assert changed and all(len(after[key]) == adapted.record["vocabulary"] for key in changed)
    assert adapted.record["retrieval"]["aligned"] >= 0.9 > 0.5 > adapted.record["retrieval"]["unadapted"]
    assert adapted.record["warning"] is None

    def output(folder, text):
        batch = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
        return auto.from_pretrained(folder)(**batch)[0]

    if head != "ForMaskedLM":
        torch.testing.assert_close(output(adapted.path, pairs[0][1]), output(source, pairs[0][0]), atol=0.15, rtol=0)


@pytest.mark.parametrize("kind", ["gpt2", "roberta", "bert", "xlm-roberta"])
def test_every_kind_of_tokenizer_gives_a_model_that_transformers_loads(zoo, adapt, pairs, kind):
    adapted = adapt("out", zoo.subword_folder(kind))
    auto = transformers.AutoModelForCausalLM if kind == "gpt2" else transformers.AutoModelForMaskedLM
    model, loading = auto.from_pretrained(adapted.path, output_loading_info=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(adapted.path)
    assert not loading["missing_keys"] and adapted.record["steps"] == (0 if kind == "gpt2" else 4)
    assert model(**tokenizer(pairs[0][1], return_tensors="pt")).logits.shape[2] == len(tokenizer)
    assert tokenizer.unk_token not in tokenizer.tokenize(pairs[0][1])
    assert adapted.record["retrieval"][adapted.record["chosen"]] > adapted.record["retrieval"]["unadapted"]


def test_a_run_that_is_killed_resumes_to_the_same_weights(adapt, monkeypatch, keeping_training):
    whole, update, taken = adapt("whole"), Trainer.update, []

    def failing(self, rows):
        taken.append(self.step)
        if taken == [0, 1, 2]:
            raise KeyboardInterrupt
        update(self, rows)

    monkeypatch.setattr(alignment, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Trainer, "update", failing)
    with pytest.raises(KeyboardInterrupt):
        adapt("resumed")
    resumed, other = adapt("resumed"), adapt("other", seed=1)
    assert taken[:5] == [0, 1, 2, 2, 3] and resumed.record["chosen"] == "distilled"
    weights = [(each.path / "model.safetensors").read_bytes() for each in (whole, resumed, other)]
    assert weights[0] == weights[1] != weights[2]
    assert adapt("hurried", steps=None, minutes=0).record["steps"] == 0


def test_a_batch_that_runs_out_of_memory_is_split_and_gives_the_same_embeddings(
    adapt, monkeypatch, capsys, keeping_training
):
    whole = adapt("whole", precision="fp32")
    states = FrozenBody.states

    def with_little_memory(self, sentences, *lookup):
        if sum(map(len, sentences)) > 200:
            raise torch.OutOfMemoryError
        return states(self, sentences, *lookup)

    monkeypatch.setattr(FrozenBody, "states", with_little_memory)
    split = adapt("split", precision="fp32")
    assert "Out of memory: retrying" in capsys.readouterr().err and split.record["chosen"] == "distilled"
    torch.testing.assert_close(tiny.load(split.path).embeddings, tiny.load(whole.path).embeddings, atol=1e-5, rtol=0)


def test_a_cpu_that_has_bf16_uses_it_unless_told_otherwise(adapt, monkeypatch):
    monkeypatch.setattr("oolong.training.hardware.cpu_has_bf16", lambda: True)
    for asked, used in (("auto", "bf16"), ("fp32", "fp32")):
        record = adapt(asked, device="cpu", precision=asked, steps=1).record
        assert record["hardware"]["precision"] == used and record["steps"] == 1


def test_the_command_takes_a_dictionary_alone_and_keeps_a_sentence_encoders_pooling(zoo, cli, tmp_path):
    source = shutil.copytree(zoo.folder("bert"), tmp_path / "source")
    (source / "modules.json").write_text(json.dumps([{"path": ""}, {"path": "1_Pooling"}, {"path": "../x"}]))
    (source / "1_Pooling").mkdir()
    (source / "1_Pooling/config.json").write_text("{}")
    words = [word for word in tiny.WORDS if word.isalpha()]
    entries = (f"{word}\t{tiny.in_cipher(word + ending)}\n" for word in words for ending in ("", "x", "y"))
    (tmp_path / "words.tsv").write_text("".join(entries), "utf-8")
    (tmp_path / "more.csv").write_text(f"a,b,c\n{tiny.in_cipher('quagga')},quagga,noun\n", "utf-8")
    (tmp_path / "text.txt").write_text("\n".join(map(tiny.in_cipher, words)), "utf-8")
    files = ("--dictionary", "words.tsv", "--dictionary", "{file: more.csv, columns: [b, a]}", "--text", "text.txt")
    assert "no sentence pairs" in cli("adapt", source, *files, "--out", "out", "--steps", "2", "--device", "cpu")
    assert json.loads((tmp_path / "out/oolong.json").read_bytes())["pairs"]["dictionary"] == 3 * len(set(words)) + 1
    nearest = json.loads((tmp_path / "out/oolong.json").read_bytes())["nearest_words"]
    assert nearest and all(word.startswith(tiny.in_cipher(found[0])) for word, found in nearest.items())
    assert (tmp_path / "out/1_Pooling/config.json").exists() and "words.tsv" in (tmp_path / "out/README.md").read_text()


def test_pairs_that_are_not_translations_give_no_model(zoo, cli, pairs, study, tmp_path, out):
    by_length = sorted(pairs, key=lambda pair: len(pair[0]))
    rows = (f"{source}\t{target}\n" for (source, _), (_, target) in zip(by_length, by_length[9:], strict=False))
    (tmp_path / "pairs.tsv").write_text("".join(rows), "utf-8")
    error = cli("adapt", zoo.folder("bert"), "--parallel", "pairs.tsv", "--out", "new", "--steps", 0, code=1)
    assert "about chance" in error and not list(tmp_path.glob("*new*"))

    study |= {"languages": {"kat": {"parallel": str(tmp_path / "pairs.tsv"), "steps": 0}}, "conditions": ["original"]}
    study["models"] = [{"name": study["models"][0], "adapt": True}]
    study["tasks"][0]["eval"] = {"kat": study["tasks"][0]["eval"]}
    assert "about chance" in str(oolong.run(study, out).failures) and not tiny.records(out, "finetune")


def test_conflicting_arguments_are_refused(adapt):
    for options, cause in (({"methods": ["fvt"]}, "`methods` is for"), ({"parallel": ()}, "give translations")):
        with pytest.raises(oolong.InputError, match=cause):
            adapt("out", **options)


def read_corpus(zoo, path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), "utf-8")
    return read_files((path,), zoo.load("bert"))


def read_files(paths, model):
    read = corpus.BilingualCorpus()
    Translations(Request(None, LanguageFiles(tuple(map(PairFile, paths))), seed=0)).read(model, read)
    return read


def test_a_file_that_changes_after_it_is_hashed_is_refused(zoo, pairs, tmp_path):
    source = Translations(Request(None, LanguageFiles((PairFile(tmp_path / "pairs.tsv"),)), seed=0))
    (tmp_path / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs[1:]), "utf-8")
    with pytest.raises(oolong.InputError, match="changed while it was in use"):
        source.read(zoo.load("bert"), corpus.BilingualCorpus())


def test_swapped_columns_slipped_lines_and_untranslated_rows_are_noticed(zoo, tmp_path):
    rng = random.Random(0)
    english = [" ".join(rng.choices(tiny.WORDS, k=rng.randint(4, 30))) for _ in range(301)]
    pairs = [(text, tiny.in_cipher(text)) for text in english[:200]]
    slipped = [(text, tiny.in_cipher(after)) for text, after in itertools.pairwise(english[200:])]
    clean = read_corpus(zoo, tmp_path / "a.tsv", pairs)
    faulty = read_corpus(
        zoo, tmp_path / "a.tsv", [pair[::-1] for pair in [*pairs, *slipped, ("Same", "same"), ("", "x")]]
    )
    assert not clean.notes and sorted(clean.pairs) == sorted(pairs)
    assert faulty.pairs == clean.pairs
    for note in ("swapped", "unrelated) are left out: 100, the first at row 201", "same in both", "blank side"):
        assert note in " ".join(faulty.notes)


def test_held_out_text_is_not_trained_on_and_a_large_file_is_sampled(zoo, pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "MAX_PAIRS", 400)
    read = read_corpus(zoo, tmp_path / "a.tsv", [*pairs, *((source, f"{target} ა") for source, target in pairs)])
    read.texts = [target.upper() for _, target in read.pairs]
    held_out = hold_out(read, 0).pairs
    assert len(held_out) == 30 and {*itertools.chain(*held_out)}.isdisjoint(itertools.chain(*read.pairs))
    assert len(read.texts) == 400 - 30
    assert "400 of the 600 pairs" in read.notes[0]


def test_no_real_translation_is_taken_as_swapped_or_out_of_step(shared):
    folder = shared / "data_languages/ntrex"
    english = folder / "newstest2019-src.eng.txt"
    tokenizer = tiny.make_tokenizer("bert", words=sorted(set(english.read_text().lower().split())))
    for path in sorted(folder.glob("*-ref.*")):
        read = read_files((english, path), SimpleNamespace(tokenizer=tokenizer))
        assert len(read.pairs) > 1950 and "swapped" not in " ".join(read.notes), path
