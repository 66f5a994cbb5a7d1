"""Reading task files, GLUE, XNLI and corpora."""

import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trees import CLASSES, order_task

import oolong
from oolong.config.entries import TaskEntry
from oolong.data.corpus import Corpus
from oolong.data.text import grammar
from oolong.planning.tasks import find_task

ROWS = [("NA", "pos"), ('a "café", at last; yes', "neg"), ("null", "pos"), ("two\nlines", "neg")]


def delimited(rows, delimiter=",", header=("text", "label"), **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **options).writerows([header, *rows])
    return text.getvalue()


def load_task(folder, name, content, dev=None, **entry):
    """Write a training file (and a dev file, if given), and return the validated task."""
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    if dev:
        (folder / "dev.csv").write_text(dev)
    entry = TaskEntry.parse({"name": "t", "train": name, "eval": "dev.csv" if dev else name, **entry})
    task = find_task(entry, folder, None)
    task.stats()
    return task


def read(*arguments, **entry):
    return [(*example.fields, example.label) for example in load_task(*arguments, **entry).examples("train")]


FORMS = {
    "plain.csv": delimited(ROWS),
    "bom.csv": delimited(ROWS).encode("utf-8-sig"),
    "crlf.csv": delimited(ROWS).replace("\n", "\r\n"),
    "cr.csv": delimited(ROWS).replace("\n", "\r"),
    "utf16.txt": delimited(ROWS, "\t").encode("utf-16"),
    "utf16be.csv": ("\ufeff" + delimited(ROWS)).encode("utf-16-be"),
    "semicolon.csv": delimited(ROWS, ";"),
    "hinted.csv": "sep=;\n" + delimited(ROWS, ";"),
    "quoted.tsv": delimited(ROWS, "\t"),
    "all-quoted.csv": delimited(ROWS, quoting=csv.QUOTE_ALL),
    "title.csv": "Reviews, 2024\n\n" + delimited(ROWS),
    "padded-title.csv": "Reviews;\n;\n" + delimited(ROWS, ";"),
    "empty-rows.csv": delimited([(), ROWS[0], ("", ""), *ROWS[1:], ()]),
    "case.csv": delimited([(text, f" {label.upper()} ") for text, label in ROWS], header=(" Text", "LABEL ")),
    "zipped.csv.gz": gzip.compress(delimited(ROWS).encode()),
    "lines.jsonl": "\n\n".join(json.dumps({"label": label, "text": text}) for text, label in ROWS),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_as_the_clean_file(tmp_path, name):
    assert read(tmp_path, name, FORMS[name]) == ROWS


def test_unpaired_quotes_in_tsv_merge_no_rows(tmp_path):
    assert read(tmp_path, "a.tsv", 'text\tlabel\n" so\t0\nit goes "\t1\n') == [('" so', "0"), ('it goes "', "1")]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.text('ab ,;"\té\n', max_size=8), min_size=2, max_size=6), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, texts, delimiter):
    rows = [(text, str(i % 2)) for i, text in enumerate(texts)]
    read_back = read(tmp_path_factory.mktemp("csv"), "a.csv", delimited(rows, delimiter))
    assert read_back == [(text.strip(), label) for text, label in rows]


def test_labels_are_matched_by_name_across_splits(tmp_path):
    task = load_task(tmp_path, "a.csv", "text,label\na,10\nb,2\n", dev="label,text\n2.0,c\n10,a\n")
    assert task.stats().labels == ["2", "10"]
    assert [example.label for example in task.examples("dev")] == ["2", "10"]
    assert "t: rows of dev that also occur in the training set: 1, the first at line 3." in task.stats().notes


def test_a_first_row_of_data_is_not_a_header(tmp_path):
    rows = [("a", "x"), ("b", "y"), ("c", "x")]
    assert read(tmp_path, "a.csv", "a,x\nb,y\nc,x\n", text=0, label=1) == rows
    assert read(tmp_path, "a.csv", "words,class\na,x\nb,y\nc,x\n", text=0, label=1) == rows
    (tmp_path / "pandas.csv").write_text(",text\n0,a b\n1,c d\n")
    assert oolong.describe_file(tmp_path / "pandas.csv")["rows"] == 2


def test_one_label_in_two_unicode_forms(tmp_path):
    assert load_task(tmp_path, "a.csv", "text,label\na,\u00e9\nb,e\u0301\nc,x\n").stats().labels == ["x", "\u00e9"]


def test_decimal_commas(tmp_path):
    assert read(tmp_path, "a.csv", "text;label\na;1,5\nb;2,250\n", kind="regression") == [("a", 1.5), ("b", 2.25)]
    ambiguous = "text;label\na;1,500\nb;2\n"
    with pytest.raises(oolong.InputError, match=r"line 2.*`decimal"):
        read(tmp_path, "a.csv", ambiguous, kind="regression")
    assert read(tmp_path, "a.csv", ambiguous, kind="regression", decimal=".")[0] == ("a", 1500)
    assert read(tmp_path, "a.csv", ambiguous, kind="regression", decimal=",")[0] == ("a", 1.5)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "text,label\na,x\nb,\n", {}, "line 3: the label is missing"),
        ("a.csv", "text,label\na,x\nb, c,y\nd,y\n", {}, "line 3: 3 fields"),
        ("a.csv", 'text,label\na,x\n"b,y\nd,y\n', {}, "line 3: unexpected end"),
        ("a.csv", "txt,label\na,x\n", {}, "did you mean 'txt'"),
        ("a.csv", "text,label\na,x\nb,y\n", {"dev": "text,label\na,z\n"}, "dev.csv, line 2: not among"),
        ("a.csv", "text,label\na,x\nb,x\n", {}, "same label"),
        ("a.csv", "a,x\nb,y\ntext,label\nc,x\nd,y\n", {}, "line 1: a row comes before the header"),
        ("a.csv", "text,label\na,x\ntext,label\nb,y\n", {}, "line 3: the header again"),
        ("a.csv", "text,label\na,x\nb,#N/A\n", {}, "line 3: the label is missing"),
        ("a.csv", "text;label\na;12,5\nb;1.250\n", {"kind": "regression"}, "set `decimal"),
        ("a.jsonl", '{"text": "hi \\ud83d", "label": 1}', {}, "line 1: half of an emoji"),
        ("a.csv", "text,label\n", {}, "no rows"),
        ("a.csv", "", {}, "no rows"),
        ("a.txt", "{\\rtf1 text,label}", {}, "rich text"),
        ("a.csv", "text,label\na,nan\n", {"kind": "regression"}, "not a number"),
        ("a.csv", "text,label\né,x\n".encode() + b"\xe9,y\n", {}, "line 3: the byte 0xE9 is not valid utf-8"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text"\n', {}, "line 2"),
        ("a.parquet", "text,label\n", {}, "not a complete Parquet"),
    ],
)
def test_errors_in_bad_files_give_the_location(tmp_path, name, content, options, message):
    with pytest.raises(oolong.InputError, match=message):
        read(tmp_path, name, content, **options)


# Sizes of the copies in ../shared/data, as its README gives them.
GLUE = {
    "cola": ("CoLA", [3], 1, [8551, 1043]),
    "sst2": ("SST-2", [0], 1, [67349, 872]),
    "mrpc": ("MRPC", [3, 4], 0, [3668, 408]),
    "stsb": ("STS-B", [7, 8], 9, [5749, 1500]),
    "qqp": ("QQP", [3, 4], 5, [23496, 7600]),
    "mnli": ("MNLI", [8, 9], -1, [17745, 9815, 9832]),
    "qnli": ("QNLI", [1, 2], 3, [9999, 5463]),
    "rte": ("RTE", [1, 2], 3, [2490, 277]),
    "wnli": ("WNLI", [1, 2], 3, [635, 71]),
}


@pytest.mark.parametrize("name", GLUE)
def test_glue_files(shared, name):
    folder, text, label, sizes = GLUE[name]
    task = find_task(TaskEntry(name=f"glue/{name}"), shared, shared / "data")
    assert list(task.stats().sizes.values()) == sizes
    for split, size in zip(task.splits, sizes, strict=True):
        path = shared / f"data/glue/{folder}/{split}.tsv"
        rows = [line.split("\t") for line in path.read_text("utf-8").rstrip("\n").split("\n")[-size:]]
        cast = float if name == "stsb" else str
        expected = [(tuple(row[i].strip() for i in text), cast(row[label])) for row in rows]
        assert [(example.fields, example.label) for example in task.examples(split)] == expected
        assert oolong.describe_file(path)["rows"] == size


@pytest.mark.parametrize("language", ["en", "es", "zh"])
def test_xnli_files(shared, language):
    task = find_task(TaskEntry(name=f"xnli/{language}", train="dev", eval="test"), shared, shared / "data")
    assert task.stats().sizes == {"train": 2490, "test": 5010}
    assert "trained on dev" in task.notes[0]


def test_xnli_in_its_official_layout(tmp_path):
    files = {
        "XNLI-MT-1.0/multinli/multinli.train.es.tsv": "premise\thypo\tlabel\na\tb\tcontradictory\n",
        "XNLI-1.0/xnli.dev.tsv": "language\tgold_label\tsentence1\tsentence2\nen\tneutral\tc\td\nes\tneutral\te\tf\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(content)
    task = find_task(TaskEntry(name="xnli/es"), tmp_path, tmp_path)
    assert [example[1:3] for split in task.splits for example in task.examples(split)] == [
        (("a", "b"), "contradiction"),
        (("e", "f"), "neutral"),
    ]


def test_glue_in_the_hubs_layout(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository, commit = tmp_path / "datasets--nyu-mll--glue", "a" * 40
    folder = repository / "snapshots" / commit / "mnli"
    folder.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    shards = ["train-00000-of-00002", *(f"validation_{kind}matched-00000-of-00001" for kind in ("", "mis"))]
    table = pa.table({"premise": ["a", "b"], "hypothesis": ["c", "d"], "label": [2, 0], "idx": [0, 1]})
    for shard in shards:
        pq.write_table(table, folder / f"{shard}.parquet")
    with pytest.raises(oolong.InputError, match="can't be reached"):  # one of the two training shards is missing
        find_task(TaskEntry(name="glue/mnli"), tmp_path, None)
    pq.write_table(table, folder / "train-00001-of-00002.parquet")
    task = find_task(TaskEntry(name="glue/mnli"), tmp_path, None)
    assert task.stats().sizes == {"train": 4, "dev_matched": 2, "dev_mismatched": 2}
    assert next(task.examples("dev_matched"))[1:3] == (("a", "c"), "contradiction")


@pytest.mark.parametrize(("budget", "train", "held_out"), [(30, 10, 1), (31, 11, 1), (60, 18, 2), (999, 18, 2)])
def test_a_corpus_is_truncated_to_its_budget_with_other_lines_held_out(tmp_path, budget, train, held_out):
    (tmp_path / "text").write_text("".join(f" line {i} . \n \n" for i in range(20)))
    corpus = Corpus("text", (tmp_path / "text",), budget)
    lines = [example.fields[0] for split in ("train", "held_out") for example in corpus.examples(split)]
    assert corpus.stats().sizes == {"train": train, "held_out": held_out}
    assert lines == [f"line {i} ." for i in range(train + held_out)]
    assert bool(corpus.stats().notes) == (budget > 54)


def test_the_generated_tasks_require_word_meaning_and_word_order():
    def content_words(rows):
        words = {word for text, _ in rows for word in text.split()[:-1]}
        return {word for word in words if CLASSES[word] not in ("determiner", "preposition")}

    train, test = grammar.object_task(300, 100)
    assert not content_words(train) & content_words(test)

    train, test = order_task(300, 100)
    assert not {tree.text for tree, _ in train} & {tree.text for tree, _ in test}
    bags = {name: sorted(sorted(t.text.split()) for t, label in test if label == name) for name in ("person", "animal")}
    assert bags["person"] == bags["animal"] != []
