"""Files of sentence pairs."""

import csv
import gzip
import json
from xml.sax.saxutils import escape

import pytest

import oolong
from oolong.data.formats.header import Layout
from oolong.parallel.translations import group_files, read_pairs

PAIRS = [('"Go," she said & left.', "「行け」と言った。"), ("It rains, they say", "雨だそうだ"), ("No", "いいえ")]


def read(*paths, **options):
    layout = Layout(**options)
    return [row[1:] for group in group_files(paths, layout) for row in read_pairs(group, layout)]


def write(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def tmx(units):
    variants = ("".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in u) for u in units)
    return f'<?xml version="1.0"?><tmx><body>{"".join(f"<tu>{each}</tu>" for each in variants)}</body></tmx>'


@pytest.mark.parametrize("header", [[], [("English", "Japanese")], [("source", "target")]])
def test_two_columns_with_or_without_a_header(tmp_path, header):
    text = "".join(f"{a}\t{b}\r\n" for a, b in [*header, *PAIRS])
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(text.encode()))
    with (tmp_path / "a.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([*header, *PAIRS])
    assert read(tmp_path / "a.tsv.gz") == read(tmp_path / "a.csv") == read(write(tmp_path / "a.txt", text)) == PAIRS


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(("delimiter", "layout"), [("\t", {}), ("|", {"delimiter": "|"})])
def test_quoted_cells_are_read_as_in_any_table(tmp_path, quoting, delimiter, layout):
    with (tmp_path / "a.tsv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(PAIRS)
    assert read(tmp_path / "a.tsv", **layout) == PAIRS


def test_unpaired_quotes_and_missing_translations_merge_no_rows(tmp_path):
    path = write(tmp_path / "a.tsv", '"Go\t"Geh\nalone\nnow"\tjetzt"\n')
    assert read(path) == [('"Go', '"Geh'), ("alone", ""), ('now"', 'jetzt"')]


def test_line_aligned_files_json_lines_and_tmx_put_english_first(tmp_path):
    sides = [write(tmp_path / f"a.{code}", "\n".join(p[i] for p in PAIRS)) for i, code in enumerate(["en", "ja"])]
    rows = (json.dumps({"id": 1, "translation": {"ja": b, "en": a}}) for a, b in PAIRS)
    units = [[("ja-JP", f"<bpt>&lt;b></bpt><hi>{b[0]}</hi>{b[1:]}"), ("EN-us", escape(a))] for a, b in PAIRS]
    others = write(tmp_path / "a.jsonl", "\n".join(rows)), write(tmp_path / "a.tmx", tmx(units), "utf-16")
    assert read(*sides, *others) == PAIRS * 3


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "one\ntwo\n", "it has one column"),
        ("a.txt", "\n", "no text"),
        ("a.tsv", "a\tb\n7\ta\tb\n", "row 2: 3 columns"),
        ("a.jsonl", '{"translation": {"en": "a", "fr": "b", "de": "c"}}', "languages en, fr, de"),
        ("a.tmx", tmx([[("en", "a"), ("fr", "b")], [("en", "a"), ("de", "c")]]), "unit 2: it has the languages"),
        ("a.tmx", "<tmx><body><tu>", "not valid TMX"),
    ],
)
def test_other_files_are_refused_with_the_cause(tmp_path, name, text, cause):
    with pytest.raises(oolong.InputError, match=cause):
        read(write(tmp_path / name, text))
