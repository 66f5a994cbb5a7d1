"""Dependency parsing: Stanza and spaCy output, conversion to Universal Dependencies, and the cache."""

import sys
from pathlib import Path

import pytest
import tiny

import oolong
from oolong.data.parsing.cache import TreeCache
from oolong.data.parsing.parsers import _load_stanza, spacy_words, stanza_words
from oolong.data.parsing.trees import check_trees
from oolong.data.text.words import tree_word


def arcs(words):
    return " ".join(f"{word}<{word.deprel}<{words[word.head] if word.head >= 0 else ''}" for word in words)


def test_stanzas_documents():
    import stanza

    def word(number, text, upos, head, deprel):
        return {"id": number, "text": text, "upos": upos, "head": head, "deprel": deprel}

    first = [word(1, "Go", "VERB", 0, "root"), word(2, "!", "PUNCT", 1, "punct")]
    second = [{"id": (1, 2), "text": "don't"}, word(1, "do", "AUX", 3, "aux"), word(2, "n't", "PART", 3, "advmod")]
    words = stanza_words(stanza.Document([first, [*second, word(3, "stay", "VERB", 0, "root")]]))
    assert arcs(words) == "Go<root< !<punct<Go do<aux<stay n't<advmod<stay stay<root<"
    assert [word.sentence for word in words] == [0, 0, 1, 1, 1]


def test_what_stanza_writes_without_its_parser_is_refused(tmp_path):
    import stanza
    from stanza.utils.conll import CoNLL

    tagged = [{"id": i, "text": text, "upos": "NOUN"} for i, text in enumerate("abcde", 1)]
    with pytest.raises(oolong.InputError, match="no relations"):
        check_trees([stanza_words(stanza.Document([tagged]))])
    CoNLL.write_doc2conll(stanza.Document([tagged]), str(tmp_path / "a.conllu"))
    with pytest.raises(oolong.InputError, match="mere chains"):
        oolong.transform_file("galactic:ja@N", tmp_path / "a.conllu")


@pytest.mark.parametrize(
    ("clearnlp", "universal"),
    [
        (
            "It/PRON/1/nsubj is/AUX/1/ROOT good/ADJ/1/acomp for/ADP/2/prep us/PRON/3/pobj",
            "It<nsubj<good is<cop<good good<root< for<case<us us<obl<good",
        ),
        (
            "cats/NOUN/0/ROOT ,/PUNCT/0/punct dogs/NOUN/0/conj and/CCONJ/2/cc mice/NOUN/2/conj",
            "cats<root< ,<punct<dogs dogs<conj<cats and<cc<mice mice<conj<cats",
        ),
        (
            "ran/VERB/0/ROOT out/ADP/0/prep of/ADP/1/prep town/NOUN/2/pobj by/ADP/0/prep lying/VERB/4/pcomp",
            "ran<root< out<case<town of<case<town town<obl<ran by<mark<lying lying<advcl<ran",
        ),
    ],
)
def test_clearnlp_becomes_ud(clearnlp, universal):
    from spacy.tokens import Doc
    from spacy.vocab import Vocab

    forms, tags, heads, deps = map(list, zip(*(token.split("/") for token in clearnlp.split()), strict=True))
    lemmas = ["be" if form == "is" else form for form in forms]
    document = Doc(Vocab(), forms, pos=tags, heads=[*map(int, heads)], deps=deps, lemmas=lemmas)
    assert arcs(spacy_words(document, True)) == universal


def test_parsing_resumes_and_repeats_nothing(tmp_path):
    seen = []

    def parse(texts):
        seen.extend(texts)
        return [[tree_word(text, 0, 0, -1, "X", "root")] for text in texts]

    TreeCache(tmp_path, parse).fill(["a", "b", "a"])
    assert TreeCache(tmp_path, parse)(["b", "c", "a"]) == [["b"], ["c"], ["a"]]
    assert seen == ["a", "b", "c"]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert TreeCache(tmp_path, parse)(["a"])[0][0].upos == "X"


@pytest.mark.parametrize(("parser", "command"), [("stanza", "stanza.download"), ("spacy:xx_none", "spacy download")])
@pytest.mark.parametrize("shift", ["head-final", "lemmatize"])
def test_plan_refuses_a_missing_parser(study, tmp_path, monkeypatch, parser, command, shift):
    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path))
    with pytest.raises(oolong.InputError, match=f"toy: trees are needed.*CoNLL-U.*{command}"):
        oolong.plan(study | {"conditions": ["original", shift], "parser": parser}, tmp_path / "store")


@pytest.mark.system
def test_spacy_reorders_each_sentence_of_a_field():
    condition = {"shift": "head-final", "final_punctuation": "keep"}
    texts = ["The cat sat on the mat.  She didn't see it.", ""]
    assert oolong.transform(condition, texts, parser="spacy") == ["The cat on the mat sat . She did n't it see .", ""]
    assert oolong.transform("tokenize", "She didn't.", parser="spacy") == "She did n't ."


@pytest.mark.system
def test_a_study_parses_each_text_once(study, zoo, tmp_path):
    study |= {"conditions": ["galactic:ja@N+ja@V", "tokenize"], "parser": "spacy", "seeds": [1, 2]}
    study |= {"regimes": ["direct", "continued"], "models": [str(zoo.folder(name)) for name in ("roberta", "bert")]}
    study["finetune"]["max_train"] = 36
    report = oolong.run(study, tmp_path / "store")
    assert not report.failures and any("0 families too large" in note for note in report.notes)
    parses = tiny.records(tmp_path / "store", "parse")
    corpus = next(sum(job["settings"]["sizes"]) for job in parses if "corpus.txt" in job["title"])
    assert 56 < sum(job["newly_parsed"] for job in parses) <= 60 + corpus


@pytest.mark.system
def test_the_conversion_reaches_its_attachment_score(shared, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(Path(__file__).parents[2] / "benchmarks"), *sys.path])
    from attachment import attachment

    assert attachment(shared / "data/ud/UD_English-EWT/en_ewt-ud-dev.conllu")["unlabelled"] >= 0.82


@pytest.mark.system
def test_chinese_is_not_left_whole_by_an_english_parser(study, tmp_path):
    with pytest.raises(oolong.InputError, match="stanza:zh"):
        oolong.transform("head-final", "校车把他放下后，他立即给他妈妈打了电话。", parser="spacy")
    study["tasks"][0]["language"] = "zh"
    with pytest.raises(oolong.InputError, match="not for the language 'zh'"):
        oolong.plan(study | {"conditions": ["head-final"], "parser": "spacy"}, tmp_path / "store")


def test_stanza_is_kept_off_the_gpu(monkeypatch):
    options = {}
    monkeypatch.setattr("stanza.Pipeline", lambda *_, **given: options.update(given))
    _load_stanza.__wrapped__("en")
    assert options["use_gpu"] is False
