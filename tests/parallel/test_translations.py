"""Translations and dictionaries, as people save them."""

import csv
import gzip
import json
import random
from xml.sax.saxutils import escape

import openpyxl
import pytest
from samples import delimited

import oolong
from oolong.data.formats.pairs import memories
from oolong.data.formats.pairs.base import PairLayout
from oolong.parallel.corpus import BilingualCorpus
from oolong.parallel.files import LanguageFiles
from oolong.parallel.sides import swapped_by_text, swapped_by_vocabulary

PAIRS = [('"Go," she said & left.', "「行け」と言った。"), ("It rains, they say", "雨だそうだ"), ("No", "いいえ")]
ENTRIES = [("word", "neno"), ("ice cream", "aiskrimu"), ("Kenya", "Kenya"), ("null", "batili")]


def rows(files):
    return [row[1:] for file in files.open() for row in file.pairs.rows()]


def read(*files, **options):
    return rows(LanguageFiles.find(files, (), (), PairLayout.parse(options)))


def entries(*files, **options):
    return [row for row in rows(LanguageFiles.find((), files, (), PairLayout.parse(options))) if all(row)]


def write(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save(path)
    return path


def tmx(units, source="*all*"):
    variants = ("".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in u) for u in units)
    body = "".join(f"<tu>{each}</tu>" for each in variants)
    return f'<?xml version="1.0"?><tmx><header srclang="{source}"/><body>{body}</body></tmx>'


TABLES = {
    "plain": lambda pairs: pairs,
    "languages": lambda pairs: [("English", "Other"), *pairs],
    "headings": lambda pairs: [("Source text", "Translation"), *pairs],
    "title": lambda pairs: [("My list",), (), ("en", "xx"), *pairs],
    "padded title": lambda pairs: [("My list", ""), ("English", "Other"), *pairs],
    "index": lambda pairs: [("", "Deutsch", "Suaheli"), *((i, *pair) for i, pair in enumerate(pairs))],
    "score": lambda pairs: [(1.07 + i, *pair) for i, pair in enumerate(pairs)],
    "credit": lambda pairs: [(*pair, f"CC-BY 2.0 (France) Attribution: #{i} (CM)") for i, pair in enumerate(pairs)],
    "ids": lambda pairs: [(f"doc-{i}", "eng", a, i + 7, b) for i, (a, b) in enumerate(pairs)],
    "notes": lambda pairs: [("en", "xx", "Notes"), (*pairs[0], "check this"), *((*pair, "") for pair in pairs[1:])],
    "concatenated": lambda pairs: [("en", "xx"), pairs[0], ("en", "xx"), *pairs[1:]],
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(("reader", "pairs"), [(read, PAIRS), (entries, ENTRIES)])
def test_a_table_gives_its_pairs_in_every_format(tmp_path, table, reader, pairs):
    cells = TABLES[table](pairs)
    assert reader(workbook(tmp_path / "a.xlsx", a=cells)) == pairs
    for name, delimiter in (("a.csv", ","), ("a.csv", ";"), ("a.csv", "|"), ("a.tsv", "\t"), ("a.txt", "\t")):
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL):
            assert reader(write(tmp_path / name, delimited(cells, delimiter, quoting=quoting))) == pairs, delimiter
    for delimiter in ("\t", " ||| "):
        text = "".join(delimiter.join(map(str, row)) + "\r\n" for row in cells)
        (tmp_path / "a.gz").write_bytes(gzip.compress(text.encode()))
        assert reader(tmp_path / "a.gz") == pairs, delimiter


@pytest.mark.parametrize("delimiter", ",;\t")
def test_random_texts_come_back_from_a_csv_writer(tmp_path, delimiter):
    rng = random.Random(0)

    def text():
        return " ".join(rng.choice(["ab", "яб,", "cd;", '"ef"', "雨", "g'h", '"']) for _ in range(rng.randint(2, 9)))

    for _ in range(30):
        pairs = [(text(), text()) for _ in range(rng.randint(5, 30))]
        assert read(write(tmp_path / "a.csv", delimited(pairs, delimiter))) == pairs


def test_quotes_and_missing_translations_merge_no_rows(tmp_path):
    path = write(tmp_path / "a.tsv", '"Go\t"Geh\nalone\nnow"\tjetzt"\n')
    assert read(path) == [('"Go', '"Geh'), ("alone", ""), ('now"', 'jetzt"')]
    assert read(write(path, 'one\t"eins\nzwei"\nthree\tdrei\nfour\t\n'))[::2] == [("one", "eins zwei"), ("four", "")]


def test_options_choose_columns_and_a_sheet_for_all_files_or_for_one(tmp_path):
    table = [("fr", "ja", "en"), *((f"le {a}", b, a) for a, b in PAIRS)]
    book = workbook(tmp_path / "a.xlsx", notes=[("about",)], all=table, two=PAIRS)
    text = write(tmp_path / "a.csv", delimited(table))
    assert read(book, text, sheet="All", columns=["EN", "ja"]) == PAIRS * 2
    assert read(write(tmp_path / "b.csv", delimited(row[1:] for row in table))) == PAIRS
    assert read(text, languages=["en", "ja"]) == read(text, columns=[2, 1]) == PAIRS
    own = [{"file": book, "sheet": "two"}, {"file": book, "columns": [2, 1]}]
    assert read(*own, sheet="all") == PAIRS * 2
    for file, options, cause in (
        (book, {}, "choose one with `sheet`"),
        (text, {}, r"0 \(fr\), 1 \(ja\), 2 \(en\); choose two with `columns`"),
        (text, {"columns": ["en", "jp"]}, "unknown column 'jp'"),
        (text, {"columns": ["en"]}, "columns: give two"),
        (text, {"sheet": "all"}, "`sheet` is for"),
    ):
        with pytest.raises(oolong.InputError, match=cause):
            read(file, **options)


def test_line_aligned_files_json_lines_and_tmx_put_english_first(tmp_path):
    sides = [write(tmp_path / f"a.{code}", "\n".join(p[i] for p in PAIRS)) for i, code in enumerate(["en", "ja"])]
    nested = (json.dumps({"id": 1, "translation": {"ja": b, "en": a}}) for a, b in PAIRS)
    flat = (json.dumps({"ja": b, "id": 1, "en": a}) for a, b in PAIRS)
    units = [[("ja_JP", f"<bpt>&lt;b></bpt><hi>{b[0]}</hi>{b[1:]}"), ("EN_us", escape(a))] for a, b in PAIRS]
    others = write(tmp_path / "a.jsonl", "\n".join(nested)), write(tmp_path / "b.jsonl", "\n".join(flat))
    assert read(*sides, *others, write(tmp_path / "a.tmx", tmx(units), "utf-16")) == PAIRS * 4


def test_a_stray_return_ends_no_line_and_moses_escapes_are_decoded(tmp_path):
    first = write(tmp_path / "a.en", "it&apos;s\ra &quot;top @-@ ten&quot; &#91;R&amp;D&#93;\r\r\nAT&T &copy\n")
    second = write(tmp_path / "a.xx", "one\ntwo\rtoo\n")
    assert read(first, second) == [('it\'s a "top-ten" [R&D]', "one"), ("AT&T &copy", "two too")]


def test_bibles_join_on_the_reference_and_a_range_joins_its_verse(tmp_path):
    first = write(tmp_path / "a.en", "MAT 1:1\tone\nMAT 1:2\ttwo\nMAT 1:3\tthree\nMAT 1:4\tfour\nMAT 1:5\tfive\n")
    second = write(tmp_path / "a.xx", "Mat 1:5\ttano\nMat 1:1\tmoja mbili\nMat 1:2\t<range>\nMat 1:4\tnne\n2:1\tsita\n")
    assert read(first, second) == [
        ("one two", "moja mbili"),
        ("three", ""),
        ("four", "nne"),
        ("five", "tano"),
        ("", "sita"),
    ]
    with pytest.raises(oolong.InputError, match="only 0 references are in both"):
        read(first, write(second, "40001001\tmoja\n40001002\tmbili\n"))
    with pytest.raises(oolong.InputError, match="row 2: the reference 'MAT 1:1' is also in row 1"):
        read(first, write(second, "MAT 1:1\tmoja\nMAT 1:1\tmbili\n"))
    lines = write(first, "a\n<range>\nb\nc\nd\n"), write(second, "e\nf\ng\n<range>\n<range>\n")
    assert read(*lines) == [("a", "e f"), ("b c d", "g")]


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ('a <g id="1">b <mrk>c</mrk></g>d', "a b cd"),
        ("a<ph>&lt;br/></ph>b<ph type='lb'/>c<br/>d\ne", "a b c d e"),
        ("a<bpt>&lt;i></bpt>b<ept>&lt;/i></ept><ph>&lt;b></ph>c", "abc"),
    ],
)
def test_tmx_keeps_the_words_of_inline_elements_and_drops_their_codes(tmp_path, segment, text):
    assert read(write(tmp_path / "a.tmx", tmx([[("en", "x"), ("sw", segment)]]))) == [("x", text)]


def test_the_languages_of_tmx_are_its_source_and_the_other_or_those_chosen(tmp_path):
    path = write(tmp_path / "a.tmx", tmx([[("sw", "mbwa"), ("de-DE", "Hund")], [("de_AT", "Kuh"), ("sw", "ng")]], "de"))
    assert read(path) == [("Hund", "mbwa"), ("Kuh", "ng")]
    write(path, tmx([[("pt-PT", "cão"), ("pt-BR", "cachorro"), ("en_US", "dog")]]))
    assert read(path, languages=["en", "pt_BR"]) == [("dog", "cachorro")]
    for languages, cause in ((None, "choose two"), (["en", "pt"], "choose two"), (["en", "fr"], "no text in fr")):
        with pytest.raises(oolong.InputError, match=cause):
            read(path, languages=languages)


@pytest.mark.parametrize("limit", ["MAX_LINE", "MAX_UNIT_BYTES"])
def test_a_text_of_tmx_has_a_size_limit(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(memories, limit, 100)
    with pytest.raises(oolong.InputError, match=r"over .* characters"):
        read(write(tmp_path / "a.tmx", tmx([[("en", "a" * 101), ("sw", "b")]])))


def test_both_versions_of_xliff(tmp_path):
    texts = '<source>a <g id="1">dog</g></source><target>ein<x ctype="lb"/>Hund</target>'
    old = f'<xliff><file source-language="en" target-language="de"><trans-unit>{texts}</trans-unit></file></xliff>'
    new = f'<xliff xmlns="urn:x" srcLang="en" trgLang="de"><file><unit><segment>{texts}</segment></unit></file></xliff>'
    assert read(write(tmp_path / "a.xlf", old), write(tmp_path / "b.xliff", new)) == [("a dog", "ein Hund")] * 2


@pytest.mark.parametrize(
    ("word", "translation", "senses"),
    [
        ("dog", "chien, cabot; toutou / clebs", ["chien", "cabot", "toutou", "clebs"]),
        ("ice cream", "glace, crème glacée", ["glace", "crème glacée"]),
        ("dog", "狗，犬、小狗", ["狗", "犬", "小狗"]),
        ("bank", "rive (fleuve, lac), banque", ["rive (fleuve, lac)", "banque"]),
        ("half litre", "0,5 l", None),
        ("dog", "<b>chien</b>", None),
        ("and/or", "et/ou", None),
        ("hello how are you", "hola, cómo estás", None),
        ("like father, like son", "tel père, tel fils", None),
        (",", "،", None),
    ],
)
def test_senses_are_entries_in_either_column_and_a_phrase_stays_whole(tmp_path, word, translation, senses):
    expected = [(word, sense) for sense in senses or [translation]]
    assert entries(write(tmp_path / "a.tsv", f"{word}\t{translation}\n")) == expected
    assert entries(write(tmp_path / "a.tsv", f"{translation}\t{word}\n")) == [entry[::-1] for entry in expected]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "dog,chien; cabot\ncat,chat\n"),
        ("a.csv", "dog;chien, cabot\ncat;chat\nowl;\n"),
        ("a.txt", "dog chien,cabot\ncat chat\n"),
        ("a.txt", "dog, chien\ndog, cabot\ncat, chat\n"),
        ("a.jsonl", '{"translation": ["chien", "cabot"], "word": "dog"}\n{"word": "cat", "translation": "chat"}'),
        ("a.tsv", "My list\ndog\tchien\ndog\tcabot\nowl\t#N/A\ncat\tchat\n"),
    ],
)
def test_other_forms_of_a_dictionary(tmp_path, name, text):
    assert entries(write(tmp_path / name, text)) == [("dog", "chien"), ("dog", "cabot"), ("cat", "chat")]


@pytest.mark.parametrize(
    ("reader", "name", "text", "cause"),
    [
        (read, "a.txt", "one\ntwo\n", "it has one column"),
        (read, "a.txt", "\n", "no text"),
        (read, "a.tsv", "1\tone\n2\ttwo\n", "one column of text, after a reference"),
        (read, "a.tsv", "a\tb\nc\td\n7\ta\tb\n", "line 3: 3 columns"),
        (read, "a.csv", "a,b;c\nd,e;f\n", "both ',' and ';' could"),
        (read, "a.jsonl", '{"translation": {"en": "a", "fr": "b", "de": "c"}}', "languages de, en, fr"),
        (read, "a.tmx", tmx([[("en", "a"), ("fr", "b")], [("en", "a"), ("de", "c")]]), "unit 2: it has the languages"),
        (read, "a.tmx", "<tmx><body><tu>", "not valid TMX"),
        (read, "a.po", 'msgid "a"\nmsgstr "b"\n', r"gettext \(PO\)"),
        (entries, "a.tsv", "dog\tn\tchien\nrun\tv\tcourir\n", "choose two with `columns`"),
        (entries, "a.tsv", "dog\t31\nrun\t12\n", "one column of words"),
        (entries, "a.tsv", "dog\tchien\nice cream\ncat\tchat\n", "line 2: expected a word and its translation"),
    ],
)
def test_other_files_are_refused_with_the_cause(tmp_path, reader, name, text, cause):
    with pytest.raises(oolong.InputError, match=cause):
        reader(write(tmp_path / name, text))


def test_an_option_states_the_order_of_the_sides_and_unclear_words_are_refused(tmp_path):
    path = write(tmp_path / "a.tsv", "Chien\tHound\nhibou\t\n")

    def files(**options):
        return LanguageFiles.find((), [path], (), PairLayout(**options))

    assert swapped_by_text(files(), ["a hound"]) == swapped_by_vocabulary(files(), "Hound".__eq__) == (True,)
    assert swapped_by_text(files(columns=[0, 1]), ["a hound"]) == (False,)
    assert swapped_by_text(files(swapped=True), []) == (True,)
    with pytest.raises(oolong.InputError, match="order is unclear; set `swapped: false`"):
        swapped_by_text(files(), ["other words"])
    corpus = BilingualCorpus()
    corpus.add_translations(LanguageFiles(dictionaries=files().dictionaries, swapped=(True,)), seed=0)
    assert corpus.entries == [("Hound", "Chien")] and "left out: 1, the first at row 2" in corpus.notes[-1]
