"""`oolong project`: a tagger's tags, carried across translations."""

import json
from collections import Counter
from pathlib import Path

import pytest
import tiny
import torch
import transformers

import oolong
from oolong.data.formats.conll import read_sentences
from oolong.inference.tag_projection import project_tags
from oolong.parallel.corpus import BilingualCorpus


def translate(text):
    """The cipher, with the first word moved to the end."""
    first, *others = tiny.in_cipher(text).split()
    return " ".join([*others, first])


@pytest.fixture
def english(tmp_path, monkeypatch):
    """Sentences with no repeated word, so that only one alignment is right. pairs.tsv has them second."""
    monkeypatch.chdir(tmp_path)
    texts = [text for text, _ in tiny.write_parallel(Path("pairs.tsv"), 400)]
    texts = [text for text in texts if len(set(text.split())) == len(text.split())]
    Path("pairs.tsv").write_text("".join(f"{translate(text)}\t{text}\n" for text in texts), "utf-8")
    return texts


def save_tagger(zoo, tags):
    torch.manual_seed(0)
    folder = zoo.folder("bert")
    network = transformers.AutoModelForTokenClassification.from_pretrained(folder, id2label=dict(enumerate(tags)))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    network.save_pretrained("tagger")
    tokenizer.save_pretrained("tagger")
    return network.eval(), tokenizer


def agreement(file, english, tags_of):
    """The share of the file's words that have the tag of their original."""
    written = {" ".join(words): tags for words, tags in (each.columns for each in read_sentences(Path(file)))}
    assert written.keys() == set(map(translate, english))
    assert len({tag for tags in written.values() for tag in tags}) > 1
    matches = Counter()
    for text, (first, *others) in zip(english, tags_of, strict=True):
        matches.update(a == b for a, b in zip(written[translate(text)], [*others, first], strict=True))
    return matches[True] / matches.total()


def test_each_word_gets_the_tag_that_transformers_gives_its_original(zoo, english, cli):
    network, tokenizer = save_tagger(zoo, ["NOUN", "VERB", "DET"])

    def tags(text):
        inputs = tokenizer(text.split(), is_split_into_words=True, return_tensors="pt")
        best = network(**inputs).logits[0].argmax(-1).tolist()
        return [network.config.id2label[best[inputs.word_to_tokens(i).start]] for i in range(len(text.split()))]

    result = json.loads(cli("project", "tagger", "--parallel", "pairs.tsv", "--out", "kat.conll", "--json"))
    assert agreement("kat.conll", english, map(tags, english)) > 0.98
    assert (result["sentences"], result["words"]) == (len(english), len(" ".join(english).split()))
    assert "the two sides are swapped" in result["notes"][0]


def test_a_store_gives_the_tags_of_its_kept_model(study, english, out):
    for name, texts in {"train.conll": english[:30], "dev.conll": english[30:35]}.items():
        blocks = ("".join(f"{word}\tL{len(word) % 3}\n" for word in text.split()) for text in texts)
        Path(name).write_text("\n".join(blocks))
    study["tasks"] = [{"name": "tags", "kind": "tagging", "train": "train.conll", "eval": "dev.conll"}]
    study["finetune"] |= {"keep_models": True, "epochs": 4}
    assert not oolong.run(study | {"conditions": ["original"]}, out).failures
    assert "Tags: kat.conll" in str(oolong.project(out, "pairs.tsv", "kat.conll"))
    assert agreement("kat.conll", english, [row["prediction"] for row in oolong.predict(out, english).rows]) > 0.98


def test_a_word_with_no_tagged_partner_gets_its_usual_tag(english):
    """Every other sentence is cut after two words. A word that is never tagged gets the most frequent tag."""

    def tagger(sentences):
        return [[word.upper() for word in words][: 2 if i % 2 else None] for i, words in enumerate(sentences)]

    sentences, linked = project_tags(BilingualCorpus([(text, tiny.in_cipher(text)) for text in english]), tagger)
    given = Counter(tag for tags in tagger([text.split() for text in english]) for tag in tags)
    ((commonest, _),) = given.most_common(1)
    expected = [[tag if tag in given else commonest for tag in text.upper().split()] for text in english]
    assert [each.tags for each in sentences] == expected and linked == given.total()


def test_bad_input_is_refused_and_nothing_is_overwritten(zoo, english):
    def refused(cause, model="tagger", pairs="pairs.tsv", out="new.conll", **options):
        with pytest.raises(oolong.InputError, match=cause):
            oolong.project(model, pairs, out, **options)

    save_tagger(zoo, ["O", "B-PER", "I-PER"])
    refused("tags entities")
    save_tagger(zoo, ["NOUN", "VERB"])
    refused("is no tagger", model=zoo.folder("bert"))
    refused("is not a store", where={"seed": 1})
    refused("the ending .conll", out="new.csv")
    tiny.write_parallel(Path("few.tsv"), 20)
    refused("there are 20 usable pairs", pairs="few.tsv")
    Path("old.conll").write_text("corrected")
    refused("exists already", out="old.conll")
    assert Path("old.conll").read_text() == "corrected" and not Path("new.conll").exists()
