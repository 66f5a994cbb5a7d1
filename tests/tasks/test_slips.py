"""Slips in a task's files: each is read rightly with a note, or refused with the key that lets the user go on."""

import json
import random

import pytest
from samples import delimited, find

from oolong import InputError


@pytest.fixture
def read(tmp_path):
    """Return the training examples as (text, label), and all the notes as one string."""

    def read(name, content, dev=None, **keys):
        (tmp_path / name).write_text(content)
        (tmp_path / f"dev-{name}").write_text(dev or content)
        read.task, stats = find(tmp_path / name, eval={"dev": f"dev-{name}"}, **keys)
        return [(example.fields[-1], example.label) for example in read.task.examples("train")], " ".join(stats.notes)

    return read


def table(labels, *closing):
    return delimited([("text", "label"), *((f"remark {i}", label) for i, label in enumerate(labels)), *closing])


TAGGED = [("Ada ran", (["Ada", "ran"], ["B-PER", "O"])), ("in Rome", (["in", "Rome"], ["O", "B-LOC"]))]


@pytest.mark.parametrize("blank", [" O", "\tO", "\xa0 O", " \tO"])
def test_a_blank_word_is_left_out(read, blank):
    rows, notes = read("a.conll", f"Ada B-PER\n{blank}\nran O\n\nin O\nRome B-LOC\n", kind="tagging")
    assert rows == TAGGED and "train that have a blank word, which is left out with its tag: 1" in notes


@pytest.mark.parametrize("comment", ["#\thttp://a.example/1\t[2020]", "# a.example [2020]", "#source"])
@pytest.mark.parametrize("more", ["", "\tO"])
def test_source_comments_before_numbered_words(read, comment, more):
    text = f"{comment}\n1\tAda\tB-PER{more}\n2\tran\tO{more}\n\n{comment}\n1\tin\tO{more}\n2\tRome\tB-LOC{more}\n"
    rows, notes = read("a.tsv", text, kind="tagging", text=[1], label=2)
    assert rows == TAGGED and "taken as a comment: 2" in notes


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    ("name", "ids", "keys"),
    [("Sentence #", ["S 1", "", "S 2", ""], {}), ("sent_id", [7, 7, 3, 3], {}), ("句", "aabb", {"sentence": "句"})],
)
def test_a_table_with_a_word_in_each_row(read, delimiter, name, ids, keys):
    cells = zip(ids, ["Ada", "ran", "in", "Rome"], ["B-PER", "O", "O", "B-LOC"], strict=True)
    file, text = "a.tsv" if delimiter == "\t" else "a.csv", delimited([(name, "Word", "Tag"), *cells], delimiter)
    assert read(file, text, kind="tagging", **keys)[0] == TAGGED
    if keys:
        with pytest.raises(InputError, match="set `sentence`"):
            read(file, text, kind="tagging", text="Word", label="Tag")


def test_sentence_ids_beside_whole_sentences_join_nothing(read):
    text = "sent_id,tokens,tags\n1,Ada ran,B-PER O\n1,in Rome,O B-LOC\n"
    assert read("a.csv", text, kind="tagging")[0] == TAGGED


def question(passage, answer, start):
    return json.dumps({"question": "q", "context": passage, "answers": {"text": answer, "answer_start": start}}) + "\n"


@pytest.mark.parametrize(
    ("passage", "answer", "start", "span"),
    [
        ("a party for art", "art", -1, (12, 15)),
        ("art is long, and so is art", "art", 22, (23, 26)),
        ("  в Москве", "москве", 4, (2, 8)),
        ("他住在北京市", "北京", 40, (3, 5)),
        ("le cafe\u0301  noir", "café noir", 3, (3, 14)),
    ],
)
def test_a_misplaced_answer_is_found(read, passage, answer, start, span):
    rows, notes = read("a.jsonl", question(passage, answer, start), kind="qa")
    assert rows[0][1].span == span and "found in the passage: 1" in notes


GOOD_CONLL = "Ada B-PER\nran O\n\n" * 9


@pytest.mark.parametrize(
    ("kind", "name", "content", "kept"),
    [
        ("qa", "a.jsonl", question("a b", "b", 2) + question("art or art", "art", -1), 1),
        ("qa", "a.jsonl", question("a b", "c", 2) + question("a b", "b", 2), 1),
        ("tagging", "a.conll", "a\nb O\n\n" + GOOD_CONLL, 9),
        ("tagging", "a.conll", GOOD_CONLL + "a O\n Omar\n", 9),
        ("tagging", "a.conll", GOOD_CONLL + "a PER\n", 9),
        ("tagging", "a.conll", GOOD_CONLL + "a I-PER\n O\nb I-PER\n", 9),
        ("classification", "a.csv", table(["x", "", "y"]), 2),
        ("regression", "a.csv", table([1, "high", 2]), 2),
        ("generation", "a.csv", "source,target\na,\nb,c\n", 1),
    ],
)
def test_a_bad_row_is_refused_or_skipped_with_a_note(read, kind, name, content, kept):
    with pytest.raises(InputError, match="skip_bad_rows: true"):
        read(name, content, kind=kind)
    rows, notes = read(name, content, kind=kind, skip_bad_rows=True)
    assert len(rows) == kept and "train that can't be read, and are left out: 1" in notes


def test_parallel_lines_stay_text_and_a_blank_one_is_refused_or_skipped(tmp_path):
    (tmp_path / "a.en").write_text("['a', 'b']\nc\nd\ne\nTotal\n")
    (tmp_path / "a.fr").write_text("['x']\n\ny\nz\n4\n")
    files = {key: {"file": "a.en", "targets": "a.fr"} for key in ("train", "eval")}
    with pytest.raises(InputError, match=r"line 2: blank in only one file; fill it in .*a\.fr"):
        find(tmp_path / "a.en", kind="generation", **files)
    task, _ = find(tmp_path / "a.en", kind="generation", skip_bad_rows=True, **files)
    rows = [(*example.fields, *example.label) for example in task.examples("train")]
    assert rows == [("['a', 'b']", "['x']"), ("d", "y"), ("e", "z"), ("Total", "4")]


@pytest.mark.parametrize(
    ("kind", "labels", "closing"),
    [
        ("regression", [1.5, 2, 4], [("Итого:", 7.5)]),
        ("regression", [1.5, 2, 4], [("", 7.5)]),
        ("regression", [1.5, 2, 4], [("Total", 7.5), ("Average", 2.5)]),
        ("regression", [0.25, 3] * 6, [("Yekûn", "19,5")]),
        ("classification", [0, 1] * 6, [("Guztira", 6)]),
        ("classification", ["x", "y"] * 6, [("Samtals", 12)]),
        ("classification", ["x", "y"], [("合計", "")]),
        ("generation", ["x", "y"], [("Total", "2 rows")]),
    ],
)
def test_closing_totals_are_refused_by_name_until_a_key_settles_it(read, kind, labels, closing):
    content = table(labels, *closing)
    keys = {"kind": kind, "text": "text", "label": "label"}
    named = f"{closing[0][0]} {closing[0][1]}".strip()
    for more in ({}, {"skip_bad_rows": True}):
        with pytest.raises(
            InputError, match=f"a.csv, line {len(labels) + 2}: '{named}' .*`totals: keep`.*`totals: skip`"
        ):
            read("a.csv", content, **keys, **more)
    rows, notes = read("a.csv", content, totals="skip", **keys)
    assert [text for text, _ in rows] == [f"remark {i}" for i in range(len(labels))]
    assert f"train that look like totals, and are left out: {len(closing)}" in notes


def test_an_example_that_looks_like_a_total_can_be_kept(read):
    content = table([0.1, 0.9, 0.5], ("average", 0.52))
    with pytest.raises(InputError, match=r"line 5: 'average 0\.52' looks like a total"):
        read("a.csv", content, kind="regression")
    rows, notes = read("a.csv", content, kind="regression", totals="keep")
    assert len(rows) == 4 and rows[-1] == ("average", 0.52) and "totals" not in notes


@pytest.mark.parametrize(
    ("kind", "labels", "closing"),
    [
        ("classification", "xyx", [("Total", "y")]),
        ("regression", [1, 2, 4], [("total", 7), ("fine", 3)]),
        ("regression", [1, 2] * 9, [("average", 1.5), *(("fine", i) for i in range(4))]),
        ("regression", [1, 2], [("good", 3)]),
        ("regression", [1, 2] * 9, [("a total mess", 1)]),
        ("classification", "xy", [("so-so", "average")]),
    ],
)
def test_ordinary_rows_are_not_taken_for_totals(read, kind, labels, closing):
    for totals in (None, "skip"):
        assert len(read("a.csv", table(labels, *closing), kind=kind, totals=totals)[0]) == len(labels) + len(closing)


def test_ordinary_tables_lose_no_row(read):
    rng = random.Random(0)
    for _ in range(60):
        size, first = rng.randint(4, 30), rng.randint(0, 1)
        draw = rng.choice([lambda i: i, lambda i: i % 2, lambda _: rng.gauss(0, 1), lambda _: rng.random() / 1e5])
        cells = [(i + first, f"w{i}", draw(i), "average") for i in range(size)]
        rows, notes = read("a.csv", delimited([("id", "text", "label", "grade"), *cells]), kind="regression")
        assert rows == [row[1:3] for row in cells] and "totals" not in notes


@pytest.mark.parametrize("joiner", [",", ", ", ";", "|", " ", "+", "/", "_", " and ", "、", " и "])
@pytest.mark.parametrize("names", [("2", "5"), ("खुशी", "very sad")])
def test_several_labels_in_one_cell_are_noted(read, joiner, names):
    assert "several labels: 1, the first at line 4" in read("a.csv", table([*names, joiner.join(names)]))[1]


@pytest.mark.parametrize(
    ("labels", "joined"),
    [
        (["['a']", "['a', 'b']"], True),
        (["[0 1 0]", "[1 1 0]"], True),
        (["a|b", "b|c", "c|a"], True),
        (["1", "5", "1.5", "-5"], False),
        (["0,5", "1,5", "1,25", "0,25"], False),
        (["hate", "not_hate", "yes, surely", "yes, maybe", "sci/tech"], False),
    ],
)
def test_lists_are_told_from_single_labels(read, labels, joined):
    assert ("several labels" in read("a.csv", table(labels))[1]) == joined


def test_merged_spellings_are_counted(read):
    notes = read("a.csv", table("AaBa"), label_case="ignore")[1]
    assert "merged with it: 2, the first at line 3 ('a' with 'A')" in notes


@pytest.mark.parametrize("form", ["{:f}", "{:.18e}", "{:.6e}"])
def test_padded_numbers_are_the_same_classes(read, form):
    rows, _ = read("a.csv", table(map(form.format, [0, 0.1, 1, 10])), dev=table([0, 0.1, 1, 10]))
    assert [label for _, label in rows] == ["0", "0.1", "1", "10"]


def test_two_decimal_marks(read):
    mixed = table(["0,5", "0.5", 2])
    for train, dev in ((mixed, None), (table(["0,5", 2]), table([0.5, 2]))):
        with pytest.raises(InputError, match='set `decimal: ","`'):
            read("a.csv", train, dev)
    assert [label for _, label in read("a.csv", mixed, decimal=",")[0]] == ["0.5", "0.5", "2"]
    rows, notes = read("a.csv", mixed, kind="regression")
    assert [label for _, label in rows] == [0.5, 0.5, 2] and "though others have a point: 1" in notes
    with pytest.raises(InputError, match="decimals or thousands"):
        read("a.csv", table(["1,250", "0.5"]), kind="regression")


def test_a_regression_label_that_never_varies(read):
    with pytest.raises(InputError, match="every row has the same label"):
        read("a.csv", table([3, 3.0, 3]), kind="regression")
    assert "dev never varies" in read("a.csv", table([1, 2]), table([3, 3]), kind="regression")[1]
