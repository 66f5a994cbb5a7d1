"""Reading and scoring tagging, question answering and generation."""

import json

import datasets
import numpy as np
import pytest
from gensim.models import KeyedVectors

import oolong
from oolong import InputError
from oolong.config.entries import TaskEntry
from oolong.data.examples import Answers, TaggedWords
from oolong.data.formats.vectors import read_vectors
from oolong.planning.tasks import find_task
from oolong.tasks.split import RowRange


def task(base, kind, train, eval=None, **keys):
    entry = TaskEntry.parse({"name": "t", "kind": kind, "train": train, "eval": {"dev": eval or train}, **keys})
    return find_task(entry, base, None)


def labels(found, split="train"):
    return [example.label for example in found.examples(split)]


def test_real_files_have_their_published_counts(shared):
    data = shared / "data"
    for file, sentences, words, metric in (
        ("wnut17/wnut17train.conll", 3394, 62730, "entity_f1"),
        ("wnut17/emerging.test.annotated", 1287, 23394, "entity_f1"),
        ("ud/UD_French-GSD/fr_gsd-ud-test.conllu", 416, 10018, "accuracy"),
    ):
        found = task(data, "tagging", file)
        assert (len(labels(found)), sum(len(each.words) for each in labels(found))) == (sentences, words)
        assert found.main_metric(found.stats()) == metric
    for language in ("en", "zh"):
        examples = list(task(data, "qa", f"xquad/xquad.{language}.json").examples("train"))
        assert len(examples) == 1190
        assert all(each.fields[1][slice(*each.label.span)] == each.label.texts[0] for each in examples)
    assert sum(map(len, labels(task(data, "generation", "scitldr/dev.jsonl")))) == 1453
    files = {"file": "ntrex/newstest2019-src.eng.txt", "targets": "ntrex/newstest2019-ref.fra.txt"}
    found = task(data, "generation", files | {"first": "90%"}, files | {"last": "10%"})
    assert (found.stats().sizes, found.main_metric(found.stats())) == ({"train": 1797, "dev": 200}, "chrf")


def test_questions_are_split_by_article(shared):
    path = shared / "data/xquad/xquad.en.json"
    found = task(path.parent, "qa", {"file": path.name, "first": "80%"}, {"file": path.name, "last": "20%"})
    articles = json.loads(path.read_bytes())["data"]
    for split, own in (("train", articles[:38]), ("dev", articles[38:])):
        questions = [asked["question"].strip() for a in own for each in a["paragraphs"] for asked in each["qas"]]
        assert [example.fields[0] for example in found.examples(split)] == questions
    assert not found.stats().notes
    assert "ask about a passage of the training set" in task(path.parent, "qa", path.name).stats().notes[0]


def test_a_first_and_a_last_part_make_the_whole_once():
    for units in range(40):
        for share in (1, 10, 33.3, 70, 99):
            assert [*RowRange(False, f"{share}%").of(units), *RowRange(True, f"{100 - share:.1f}%").of(units)] == [
                *range(units)
            ]


def test_conll_columns_as_people_save_them(tmp_path):
    expected = [TaggedWords(["#1", "New", "York"], ["O", "B-LOC", "I-LOC"]), TaggedWords(["#"], ["O"])]
    for text in (
        "#1\tO\nNew\tB-LOC\nYork\tI-LOC\n\t\n#\tO",
        "\ufeff-DOCSTART- -X- O\r\n\r\n# newdoc\r\n# sent_id = 1\r\n"
        "#1 CD O\r\nNew  NNP B-LOC \r\nYork NNP I-LOC\r\n\r\n\r\n# SYM O\r\n",
    ):
        (tmp_path / "tags.txt").write_bytes(text.encode())
        assert labels(task(tmp_path, "tagging", "tags.txt")) == expected


@pytest.mark.parametrize(
    ("kind", "name", "content", "complaint"),
    [
        ("tagging", "a.conll", "a O\nb\n", "line 2: 1 columns"),
        ("tagging", "a.conll", "1 a X\n2 b Y\n", "first column is numbers"),
        ("tagging", "a.conll", "a O\nb O\n", "same label"),
        ("tagging", "a.jsonl", '{"tokens": ["a", "b"], "tags": ["O"]}', "2 words and 1 tags"),
        ("qa", "a.jsonl", '{"question": "q", "context": "a b", "answers": "c"}', "not in the passage"),
        ("qa", "a.jsonl", '{"question": "q", "context": "b b", "answers": {"text": "b", "answer_start": 1}}', "offset"),
        ("qa", "a.csv", "question,context,answers\nq,a b,\n", "line 2: the answer is missing"),
        ("qa", "a.json", '{"data": [{"paragraphs": [{"qas": [{}]}]}]}', "article 1"),
        ("qa", "a.json", '{"data": [{"paragraphs": [', "copy the file again"),
        ("generation", "a.jsonl", '{"source": "a", "target": [" "]}', "target is empty"),
    ],
)
def test_bad_files_are_refused(tmp_path, kind, name, content, complaint):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=complaint):
        task(tmp_path, kind, name).stats()


def test_parallel_files_must_match(tmp_path):
    (tmp_path / "a.txt").write_text("one\n\ntwo\n\n")
    for translated, outcome in (("un\n\ndeux", None), ("un\n", "has 2 lines|has 1 lines"), ("un\ndeux\n\n", "line 2")):
        (tmp_path / "b.txt").write_text(translated)
        found = task(tmp_path, "generation", {"file": "a.txt", "targets": "b.txt"})
        if outcome is None:
            assert labels(found) == [["un"], ["deux"]]
        else:
            with pytest.raises(InputError, match=outcome):
                found.stats()


def test_data_sets_in_the_hubs_layouts(tmp_path, monkeypatch):
    tags = datasets.List(datasets.ClassLabel(names=["O", "B-PER"]))
    sets = {
        "ner": datasets.Dataset.from_dict({"tokens": [["Ann", "ran"]], "ner_tags": [[1, 0]]}).cast_column(
            "ner_tags", tags
        ),
        "squad": datasets.Dataset.from_dict(
            {
                "question": ["who", "why"],
                "context": [" Ann ran", "Bo sat"],
                "answers": [{"text": ["Ann"], "answer_start": [1]}, {"text": [], "answer_start": []}],
            }
        ),
        "wmt": datasets.Dataset.from_dict({"translation": [{"en": "yes", "fr": "oui"}]}),
    }
    monkeypatch.setattr(datasets, "load_dataset", lambda name, config, split, revision: sets.pop(config))

    def hub(config):
        return {"hub": "someone/data", "config": config, "split": "train"}

    assert labels(task(tmp_path, "tagging", hub("ner"), label="ner_tags")) == [
        TaggedWords(["Ann", "ran"], ["B-PER", "O"])
    ]
    asked = task(tmp_path, "qa", hub("squad"))
    assert labels(asked) == [Answers(["Ann"], (0, 3)), Answers([], None)] and asked.stats().unanswerable
    found = task(tmp_path, "generation", hub("wmt"), text="translation.en", label="translation.fr")
    assert [example[1:3] for example in found.examples("dev")] == [(("yes",), ["oui"])]


def test_the_data_command_shows_squad_and_columns(shared):
    found = [
        oolong.describe_file(shared / "data" / name) for name in ("xquad/xquad.es.json", "wnut17/emerging.dev.conll")
    ]
    assert [(each["format"], each["rows"]) for each in found] == [("squad", 1190), ("conll", 1009)]


def test_vectors_in_every_usual_file(tmp_path):
    words, rows = ["the", "naïve", ",", "1"], np.random.default_rng(0).normal(size=(4, 5)).astype(np.float32)
    vectors = KeyedVectors(5)
    vectors.add_vectors(words, rows)
    for name in ("a.bin", "a.bin.gz", "a.vec", "glove.txt"):
        vectors.save_word2vec_format(str(tmp_path / name), binary=".bin" in name, write_header=name != "glove.txt")
    halves = np.pad(np.stack([rows - 1, np.ones_like(rows)]), [(0, 0), (0, 0), (0, 1)], constant_values=9)
    halves.astype("<f8").tofile(tmp_path / "vectors.bin")
    (tmp_path / "vocab.txt").write_text("".join(f"{word} 7\n" for word in words))
    for name in ("a.bin", "a.bin.gz", "a.vec", "glove.txt", "vectors.bin"):
        found, table = read_vectors(tmp_path / name)
        assert found == words
        np.testing.assert_allclose(table, rows, atol=1e-6)
    for name in ("a.bin", "a.vec", "vectors.bin"):
        content = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(content[: content.rindex(b"\n1 ")] if name == "a.vec" else content[:-8])
        with pytest.raises(InputError, match=name):
            read_vectors(tmp_path / name)
    (tmp_path / "wide.vec").write_text("2 2\nthe 0.1 0.2 0.3\ncat 0.4 0.5 0.6\n")
    with pytest.raises(InputError, match="line 2"):
        read_vectors(tmp_path / "wide.vec")


def test_transform_does_not_leave_labels_behind(tmp_path):
    (tmp_path / "a.conll").write_text("a O\nb B-X\n")
    with pytest.raises(InputError, match="within a study"):
        oolong.transform_file("reverse", tmp_path / "a.conll")


@pytest.mark.parametrize(("kind", "metric"), [("classification", "accuracy"), ("generation", "chrf")])
def test_only_a_generation_task_takes_a_translation_column_for_a_translation(tmp_path, kind, metric):
    rows = [{"translation": {"en": f"text {i}", "register": ["formal", "casual"][i % 2]}} for i in range(4)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    found = task(tmp_path, kind, "a.jsonl", text="translation.en", label="translation.register")
    assert found.main_metric(found.stats()) == metric
