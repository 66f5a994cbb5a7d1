"""Every file reader, on the encodings, layouts and mistakes that editors and spreadsheets produce."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import zipfile
from functools import partial

import numpy
import openpyxl
import pandas
import pytest
from samples import ROWS, SAMPLES, TAGGED, delimited, entries_of, find, rows_of, tags_of

import oolong
from oolong.config.file import load_study
from oolong.data.corpus import read_passages
from oolong.data.formats.vectors import read_vectors

FILE_VARIANTS = {
    "utf-8": str.encode,
    **{name: lambda text, name=name: text.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "windows": lambda text: text.replace("\n", "\r\n").encode(),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 1).encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "blank lines around": lambda text: f"\n{text}\n \n".encode(),
    ".gz": lambda text: gzip.compress(text.encode("utf-16")),
    ".bz2": lambda text: bz2.compress(text.encode()),
    ".xz": lambda text: lzma.compress(text.encode()),
}
TABLE = [("text", "label"), *ROWS]


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def patched(path, old, new):
    """Edit a workbook's XML in place, to produce content that openpyxl cannot write."""
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as source, zipfile.ZipFile(path, "w") as target:
        assert any(old in source.read(name) for name in source.namelist())
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return path


@pytest.mark.parametrize("form", FILE_VARIANTS)
@pytest.mark.parametrize("name", SAMPLES)
def test_every_reader_takes_every_form(tmp_path, name, form):
    text, read, expected = SAMPLES[name]
    assert read(write(tmp_path / (name.upper() + form * form.startswith(".")), FILE_VARIANTS[form](text))) == expected


@pytest.mark.parametrize("name", SAMPLES)
def test_every_reader_rejects_damaged_files(tmp_path, name):
    text, read, _ = SAMPLES[name]
    for content in (gzip.compress(text.encode())[:-9], b"PK\x03\x04\x14\x00" + text.encode()):
        with pytest.raises(oolong.InputError, match=name):
            read(write(tmp_path / name, content))
    with pytest.raises(oolong.InputError, match=name):  # as a crash can leave a file
        read(write(tmp_path / name, text + "\n" * 5000 + "\0" * 50))


@pytest.mark.parametrize("name", ["a.conllu", "a.conll", "sst2.tsv"])
def test_tabbed_formats_survive_a_spreadsheet(tmp_path, name):
    text, read, expected = SAMPLES[name]
    rows = [line.split("\t") for line in text.splitlines()]
    padded = [row + [""] * (max(map(len, rows)) - len(row)) for row in rows]
    assert read(write(tmp_path / name, delimited(padded, "\t"))) == expected


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx", "a.jsonl", "a.json", "a.parquet"])
def test_tables_as_pandas_writes_them(tmp_path, name):
    frame = pandas.DataFrame([(text, i % 2) for i, (text, _) in enumerate(ROWS)], columns=TABLE[0])
    path = tmp_path / name
    {
        ".csv": frame.to_csv,
        ".tsv": lambda path: frame.astype({"label": float}).to_csv(path, sep="\t", quoting=csv.QUOTE_ALL),
        ".xlsx": frame.to_excel,
        ".jsonl": lambda path: frame.to_json(path, orient="records", lines=True),
        ".json": lambda path: frame.to_json(path, orient="table"),
        ".parquet": frame.to_parquet,
    }[path.suffix](path)
    assert rows_of(path) == [(text, str(i % 2)) for i, (text, _) in enumerate(ROWS)]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_glue_saved_as_another_kind_of_table(tmp_path, name):
    rows = [("sentence", "label"), ('a "b", c', 1), ("d", 0)]
    path = workbook(tmp_path / name, a=rows) if name == "a.xlsx" else write(tmp_path / name, delimited(rows, ";"))
    assert rows_of(path, name="glue/sst2") == [('a "b", c', "1"), ("d", "0")]


@pytest.mark.parametrize(
    "sheets",
    [
        {"a": TABLE},
        {"a": [["Reviews, 2024"], [], *TABLE[:3], [None, " "], *TABLE[3:]]},
        {"a": [[], *([None, *row] for row in TABLE)]},
        {
            "a": [
                [" LABEL", "when", "Text "],
                *([label.title(), datetime.date(2024, 1, 2), text] for text, label in ROWS),
            ]
        },
        {"notes": [["about", "this"]], "empty": [], "data": TABLE},
    ],
)
def test_workbooks(tmp_path, sheets):
    assert rows_of(workbook(tmp_path / "a.xlsx", **sheets)) == ROWS


def test_a_workbooks_cells_are_read_as_they_show(tmp_path):
    rows = [TABLE[0], (1984, True), (None, "TRUE"), ("a_x000D_b", "=1+1"), ('=""', 2.0)]
    path = patched(workbook(tmp_path / "a.xlsx", a=rows), b"<f>1+1</f><v></v>", b"<f>1+1</f><v>2</v>")
    path = patched(path, b'><f>""</f>', b' t="str"><f>""</f>')
    assert rows_of(path) == [("1984", "true"), ("", "true"), ("a\rb", "2"), ("", "2")]


def test_a_workbook_that_understates_its_size_loses_no_row(tmp_path):
    pandas.DataFrame(ROWS, columns=TABLE[0]).to_excel(tmp_path / "a.xlsx", index=False)
    assert rows_of(patched(tmp_path / "a.xlsx", b'ref="A1:B5"', b'ref="A1:B3"')) == ROWS


def test_splits_in_the_sheets_of_one_workbook(tmp_path):
    path = workbook(tmp_path / "a.xlsx", **{"Train": TABLE, "2024": TABLE[:2]})
    with pytest.raises(oolong.InputError, match="the sheets Train, 2024; choose one with `sheet`"):
        rows_of(path)
    _, stats = find(path, train={"file": "a.xlsx", "sheet": "train"}, eval={"file": "a.xlsx", "sheet": 2024})
    assert stats.sizes == {"train": 4, "2024": 1}
    assert oolong.describe_file(path, layout={"sheet": "2024"})["rows"] == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["a", None], "row 6: the label is missing"),
        (["a", "#N/A"], "row 6: the label is missing"),
        (["=A1", "pos"], "row 6: =A1 is a formula with no value"),
        ([datetime.date(2024, 1, 2), "pos"], "row 6: the cell became the date"),
        (["Text", "label"], "row 6: the header again"),
    ],
)
def test_bad_cells_name_their_row(tmp_path, row, message):
    with pytest.raises(oolong.InputError, match=message):
        rows_of(workbook(tmp_path / "a.xlsx", a=[*TABLE, row]))


def test_a_dictionary_in_a_workbook_keeps_its_first_pair(tmp_path):
    pairs = [("cat", "chat"), ("dog", "chien")]
    assert entries_of(workbook(tmp_path / "a.xlsx", a=pairs)) == pairs


def test_a_dictionary_takes_tabs_or_spaces_and_a_tables_layout(tmp_path):
    expected = [("cat", "chat"), ("ice cream", "glace"), ("dog", "chien")]
    assert entries_of(write(tmp_path / "a.txt", "cat chat\nice cream\tglace\t\ndog  chien\n")) == expected
    assert entries_of(write(tmp_path / "a.tsv", delimited(expected, "\t", quoting=csv.QUOTE_ALL))) == expected
    assert (
        entries_of(write(tmp_path / "a.txt", delimited([("en", "fr"), *expected], "|")), delimiter="|", header=True)
        == expected
    )
    assert entries_of(workbook(tmp_path / "a.xlsx", a=[("no", "non")], b=expected), sheet="b") == expected
    for name, text in (("a.tsv", "cat\tchat\nice cream\t\n"), ("a.csv", "cat,chat\nice cream\n")):
        assert entries_of(write(tmp_path / name, text)) == [("cat", "chat")]


def test_vectors_with_tabs_and_decimal_commas(tmp_path):
    words, vectors = read_vectors(write(tmp_path / "a.txt", '","\t0,5\t-1,25\t\n""""\t2\t3\t\n'))
    assert words == [",", '"'] and vectors.tolist() == [[0.5, -1.25], [2, 3]]


def test_a_study_copied_from_a_web_page(tmp_path):
    text = SAMPLES["study.yaml"][0]
    copied, plain = (write(tmp_path / name, body) for name, body in (("a", text.replace(" ", "\xa0")), ("b", text)))
    assert load_study(copied).study == load_study(plain).study


@pytest.mark.parametrize("written", [str, json.dumps, lambda items: str(numpy.array(items)), " ".join])
@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_lists_in_text_cells(tmp_path, name, delimiter, written):
    rows = [("tokens", "tags"), *(map(written, sentence) for sentence in TAGGED)]
    assert tags_of(write(tmp_path / name, delimited(rows, delimiter))) == TAGGED


QA_HEADER = "question,context,answers,answer_start\n"
REGRESSION = {"kind": "regression", "text": 0, "label": 1}


@pytest.mark.parametrize(
    ("name", "text", "options", "expected"),
    [
        ("a.csv", "good;3,5\nbad;1,5\n", REGRESSION, [("good", 3.5), ("bad", 1.5)]),
        ("a.csv", "0,1\ngood,3\nbad,1\n", REGRESSION, [("good", 3), ("bad", 1)]),
        ("a.csv", "text,label\na,+1\nb,1\u200b\nc,-1\n", {}, [("a", "1"), ("b", "1"), ("c", "-1")]),
        ("a.tsv", 'text\tlabel\t\n"a, ""b"""\tx\t\n"c, d"\ty\n', {}, [('a, "b"', "x"), ("c, d", "y")]),
        ("a.tsv", 'text\tlabel\n" a\tx\t\nb\ty\nc "\tx\n', {}, [('" a', "x"), ("b", "y"), ('c "', "x")]),
        ("a.csv", f"{QA_HEADER}q,a party art,art,\n", {"kind": "qa"}, [("q", "a party art", (["art"], (8, 11)))]),
        ("a.csv", f"{QA_HEADER}q,art or art,art,7\n", {"kind": "qa"}, [("q", "art or art", (["art"], (7, 10)))]),
        ("a.csv", "source,target\n[1],\"['a', 'b']\"\n", {"kind": "generation"}, [("[1]", ["a", "b"])]),
        ("a.jsonl", '{"A": {"b": {"c": "d"}}, "label": 2}', REGRESSION | {"text": "a.b.c"}, [("d", 2)]),
        ("a.conll", "word tag\n# id=1\na b_x\nb M-x\n", {"kind": "tagging"}, [("a b", (["a", "b"], ["B-x", "M-x"]))]),
    ],
)
def test_ambiguous_files_are_read_correctly(tmp_path, name, text, options, expected):
    assert rows_of(write(tmp_path / name, text), **options) == expected


@pytest.mark.parametrize(
    ("text", "metric", "note"),
    [
        ("a B-x\nb M-x\nc E-x\n", "entity_f1", "only one row"),
        ("a 0\nb 1\n", "accuracy", "the tags are numbers"),
        ("a B-x\nb NOUN\n", "accuracy", "entity tags and others"),
    ],
)
def test_the_tagging_metric_follows_the_tags_and_oddities_are_noted(tmp_path, text, metric, note):
    task, stats = find(write(tmp_path / "a.conll", text), kind="tagging")
    assert task.main_metric(stats) == metric and any(note in actual for actual in stats.notes)


def test_tags_match_whatever_their_case(tmp_path):
    text = SAMPLES["a.conll"][0]
    write(tmp_path / "dev.conll", text.replace("B-per", "b-PER").replace("\tO", "\to"))
    task, stats = find(write(tmp_path / "a.conll", text), kind="tagging", eval="dev.conll")
    assert [example.label.tags for example in task.examples("dev")] == [tags for _, tags in TAGGED]
    assert not any("lacks" in note for note in stats.notes)


@pytest.mark.parametrize(
    ("train", "dev", "options", "note"),
    [
        ("a,x\nb,y\n", "A ,y\nc,x\n", {}, "rows of dev that also occur in the training set: 1, the first at line 2"),
        ("a,x\n,y\n", "c,x\nd,y\n", {}, "rows of train that have an empty text, and are kept: 1, the first at line 3"),
        ("a,x\n#NAME?,y\n", "c,x\nd,y\n", {}, "rows of train that have a spreadsheet's error for a text: 1"),
        ("a,x\ne\u0301,y\n", "c,x\nd,y\n", {}, "NFC"),
        ('"a,x\nb,y\nc",x\nd,y\n', "c,x\nd,y\n", {"quoting": True}, "as when a stray quote merges rows: 1"),
        ("a,x\nb,y\n", "c,x\n", {}, "dev has no row of the class y"),
        ("a,x\nb,y\nc,x\nd,y\ne,and then\n", "f,x\n", {}, "one training row: 1, such as 'and then' at line 6"),
        ("a,x\nb,y\n", "c,x\nd,y\n", {"text": 0, "label": 1}, "'text label', which is taken as a header"),
    ],
)
def test_what_may_be_a_mistake_is_noted(tmp_path, train, dev, options, note):
    write(tmp_path / "dev.csv", f"text,label\n{dev}")
    _, stats = find(write(tmp_path / "a.csv", f"text,label\n{train}"), eval="dev.csv", **options)
    assert any(note in actual for actual in stats.notes), stats.notes


def test_a_clean_task_has_no_notes(tmp_path):
    write(tmp_path / "dev.csv", "label,text\n-2,c\n2,d\n")
    assert find(write(tmp_path / "a.csv", "text,label\né,2\nb,-2\n"), eval="dev.csv")[1].notes == []


@pytest.mark.parametrize(
    ("name", "text", "read", "message"),
    [
        ("a.csv", "text,label\na,x\nbroken\nin two,y\n", rows_of, "line 3: 1 fields where 2 are expected; join a row"),
        ("a.tsv", "label\ttext\nx\ta\ny\tbroken\nin two\n", rows_of, "line 4: 1 fields"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "b",\n"label": 0}\n', rows_of, "line 2: .* on one line"),
        ("a.jsonl", json.dumps({"text": float("nan"), "label": 1}), rows_of, "line 1: a text is missing"),
        ("a.jsonl", '{"text": "a", "label": 1, "label": 0}', rows_of, "line 1: an object has one key twice"),
        ("a.json", '[{"text": "a", "label": 1}, {"text": "b"}]', rows_of, "row 2: the label is missing"),
        ("a.json", '[{"text": "\\ud83d", "label": 1}]', rows_of, "half of an emoji"),
        ("a.conll", "a\tO\nb\nc\tB-x\n", tags_of, "line 2: 1 columns"),
        ("a.conll", "c\tPER\n" + "a\tO\nb\tB-x\n\n" * 9, tags_of, "line 1: 'PER' is no tag"),
        ("a.conll", "a\t0\nb\tB-x\n", tags_of, "line 1: '0' is no tag"),
        ("a.conll", "1 a B-x\n1 b O\n\n2 c O\n", tags_of, "its first column is numbers"),
        ("a.tsv", "a b\tB-x O\nc d\tO O\n", tags_of, "the tag 'B-x O' is several"),
        ("a.csv", "text;label\na;980\nb;1.250\n", partial(rows_of, kind="regression"), "line 3: the '.' in '1.250'"),
        ("a.txt", "0.125 0.5 1\n", read_vectors, "it begins with a number"),
        ("a.jsonl", '{"text": ["a", "b"]}', lambda path: [*read_passages([path])], "not a string"),
        ("a.csv", "tokens,tags\na,O\nb,B-x\n,\nc,O\n", tags_of, "every sentence has one word"),
        ("a.conllu", "1\ta\t_\tX\t_\n_\t0\troot\t_\t_\n", tags_of, "line 1: 5 columns"),
        ("a.csv", "the cat\nthe dog\n", lambda path: oolong.transform_file("reverse", path), "is 'the cat' a header"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, name, text, read, message):
    with pytest.raises(oolong.InputError, match=message):
        read(write(tmp_path / name, text))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "a" * 10_000_001, "line 1: over 10,000,000 characters"),
        ("a.csv", "a," * 20_000 + "b", "over 16,384 columns"),
        ("a.jsonl", "".join(f'{{"k{i}": 1}}\n' for i in range(20_000)), "over 16,384 columns"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("s.yaml", "[" * 100_000, "20 levels"),
        ("s.yaml", "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(9)), "aliases"),
        ("s.yaml", "# a\n" * 100_000, "over 300,000 characters"),
        (
            "s.yaml",
            f"{{models: m, tasks: glue, conditions: [original, reverse], seeds: {[*range(9000)]}}}",
            "200,000 runs",
        ),
    ],
    ids=lambda value: value[:12],
)
def test_limits(tmp_path, name, text, message):
    with pytest.raises(oolong.InputError, match=message):
        (oolong.plan if name == "s.yaml" else oolong.describe_file)(write(tmp_path / name, text))
