"""Files in other encodings: how they are detected, named, noted and keyed."""

import json
import random

import pytest
from samples import SAMPLES, find, rows_of

import oolong
from oolong.common.cache import file_digest
from oolong.common.hashing import digest
from oolong.data.corpus import find_corpus
from oolong.data.formats import text_files
from oolong.data.formats.text_files import encoding_key, encoding_note, read_lines
from oolong.data.formats.vectors import read_vectors, vectors_encoding_key

CZECH = "Včera večer jsme šli přes řeku a děti si ještě chtěly hrát na břehu."
SENTENCES = {
    "cp1250": CZECH,
    "cp1254": "Dün akşam çocuklar ırmağın kıyısında oynamak istediğini söyledi.",
    "cp1257": "Vakar vakare ėjome per upę, o vaikai dar norėjo žaisti prie didelių medžių.",
    "cp1251": "Вчера вечером мы шли через реку, а дети хотели играть на берегу.",
    "shift_jis": "昨日の夜、私たちは川を渡り、子供たちはまだ岸で遊びたがっていました。",
    "gbk": "昨天晚上我们过了河，孩子们还想在岸边玩一会儿。",
    "cp1252": "Ayer cruzamos el río, y los niños aún querían jugar. ¿Qué más da?",
    "utf-16": CZECH,
}


def write(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("encoding", SENTENCES)
def test_a_code_page_is_detected_and_named_and_changes_the_key(tmp_path, encoding):
    path = write(tmp_path / "a.txt", SENTENCES[encoding], encoding)
    assert [*read_lines(path)] == [SENTENCES[encoding]]
    named = encoding_note(path).partition("read as ")[2].partition(";")[0]
    assert path.read_bytes().decode(named) == SENTENCES[encoding]
    released = digest([(file_digest(path), "text")], 9)
    assert (find_corpus("a.txt", 9, tmp_path, None).fingerprint() == released) == (encoding in ("cp1252", "utf-16"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(tmp_path, encoding):
    path = write(tmp_path / "a.txt", "the cat sat on the mat\n" * 50_000 + "a naïve señor\n", encoding)
    assert [*read_lines(path)][-1] == "a naïve señor\n"
    assert encoding_key(path) == {}


def test_ascii_with_a_control_character_has_no_note(tmp_path):
    assert encoding_note(write(tmp_path / "a.txt", "the cat sat\n" * 99 + "\x1b[0m")) is None


@pytest.mark.parametrize("text", ["a,1\nb,0\n\x1a", "a\x01b,1\n" * 30, "\x1b[31mcafé\x1b[0m\n"])
def test_text_with_many_control_characters_is_read_as_utf8(tmp_path, text):
    path = write(tmp_path / "a.txt", text)
    assert "".join(read_lines(path)) == text and encoding_key(path) == encoding_key(path, "utf-8") == {}


def test_past_the_detected_bytes_utf8_is_read_and_anything_else_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "DETECTED_BYTES", 100)
    assert [*read_lines(write(tmp_path / "a.txt", "cat\n" * 50 + CZECH))][-1] == CZECH
    with pytest.raises(oolong.InputError, match=r"line 51: not valid utf-8.*`encoding`"):
        [*read_lines(write(tmp_path / "a.txt", "cat\n" * 50 + CZECH, "cp1250"))]


def test_vectors_in_windows_1252_are_not_taken_for_another_code_page(tmp_path):
    rng = random.Random(0)
    for word in ("été", "niño", "päivä", "à"):
        lines = (each + "".join(f" {rng.gauss(0, 1):.4f}" for _ in range(20)) + "\n" for each in ("the", word, "of"))
        path = write(tmp_path / "a.vec", "".join(lines), "cp1252")
        assert read_vectors(path)[0] == ["the", word, "of"] and vectors_encoding_key(path) == {}
    path = write(tmp_path / "a.vec", "řeka 1 2\n", "cp1250")
    assert read_vectors(path, encoding="cp1250")[0] == ["řeka"] and vectors_encoding_key(path, "cp1250")


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "list.json", "squad.json", "a.conllu", "a.conll"])
def test_a_task_in_a_named_encoding_reads_as_in_utf8(tmp_path, name):
    kind = "qa" if name == "squad.json" else "tagging" if "conll" in name else "classification"
    text = SAMPLES[name][0]
    expected = repr(rows_of(write(tmp_path / name, text), kind=kind))
    path = write(tmp_path / name, text, "mac_roman")  # which is never detected
    assert repr(rows_of(path, kind=kind, encoding="macintosh")) == expected


def test_a_split_overrides_its_task_and_built_in_tasks_take_an_encoding(tmp_path):
    text = "sentence\tlabel\ncafé\t0\nthé\t1\n"
    train, _ = write(tmp_path / "a.tsv", text, "cp850"), write(tmp_path / "b.tsv", text, "mac_roman")
    task, stats = find(train, name="glue/sst2", encoding="cp850", eval={"file": "b.tsv", "encoding": "mac_roman"})
    assert [example.fields[0] for split in task.splits for example in task.examples(split)] == ["café", "thé"] * 2
    assert {"glue/sst2: train is read as cp850.", "glue/sst2: b is read as mac-roman."} <= set(stats.notes)


def test_naming_an_encoding_changes_the_key_only_with_the_text(tmp_path):
    def key(text, written, **entry):
        return find(write(tmp_path / "a.csv", f"text,label\n{text},a\nb,b\n", written), **entry)[0].fingerprint()

    assert key("tea", "ascii") == key("tea", "ascii", encoding="cp1251")
    assert key(CZECH, "utf-8") == key(CZECH, "utf-8", encoding="UTF8") != key(CZECH, "utf-8", encoding="latin-1")
    assert key(CZECH, "cp1250") == key(CZECH, "cp1250", encoding="windows-1250")
    assert key(CZECH, "cp1250") != key(CZECH, "cp1250", encoding="latin-1")


def test_an_unknown_or_wrong_encoding_is_reported(tmp_path):
    path = write(tmp_path / "a.csv", f"text,label\na,x\n{CZECH},y\n", "cp1250")
    for encoding, message in (("czech", "unknown encoding"), ("base64", "unknown encoding"), ("utf-8", "line 3: not")):
        with pytest.raises(oolong.InputError, match=message):
            find(path, encoding=encoding)
    assert "seems to be UTF-8" in encoding_note(write(path, CZECH), "cp1250")


def test_commands_take_an_encoding_and_name_it(cli, tmp_path, capsys):
    write(tmp_path / "a.txt", "přes řeku\n", "cp852")
    assert cli("transform", "reverse", "a.txt", "--encoding", "cp852") == "řeku přes\n"
    assert json.loads(cli("data", "a.txt", "--encoding", "cp852", "--json"))["first_rows"] == [{"text": "přes řeku"}]
    assert "unknown encoding 'czech'" in cli("data", "a.txt", "--encoding", "czech", code=2)
    oolong.transform_file("reverse", write(tmp_path / "b.txt", CZECH, "cp1250"), tmp_path / "out.txt")
    assert "b.txt is not UTF-8, and is read as cp1250" in capsys.readouterr().err


def test_a_studys_texts_take_an_encoding(study, tmp_path):
    text = "".join(f"{CZECH} {i}\n" for i in range(40))
    corpus, other = str(write(tmp_path / "c.txt", text, "cp852")), str(write(tmp_path / "r.txt", text, "iso8859-2"))
    words = str(write(tmp_path / "d.txt", "river řeka\n", "cp852"))
    study |= {"conditions": ["token-swap"], "regimes": ["continued"]}
    study |= {"repairs": ["frequency", {"method": "wechsel", "dictionary": words, "encoding": "cp852"}]}
    study |= {"repair": {"target": other, "source": other, "encoding": "latin2"}}
    study["continued"] |= {"corpus": corpus, "encoding": "cp852"}
    notes = oolong.plan(study, tmp_path / "store")["notes"]
    assert {"c.txt is read as cp852.", "r.txt is read as iso8859-2.", "d.txt is read as cp852."} <= set(notes)


def test_a_models_files_take_an_encoding(study, tmp_path):
    from oolong.config.file import load_study
    from oolong.planning.models import ModelFinder

    vectors, text = write(tmp_path / "a.vec", "řeka 1 2\n", "cp852"), write(tmp_path / "a.txt", CZECH, "cp852")
    pretrained = {"method": "elmo", "pretrain": {"text": str(text), "encoding": "cp852"}}
    study = load_study(study | {"models": [{"name": str(vectors), "encoding": "cp852"}, pretrained]}).study
    finder = ModelFinder(study, tmp_path, None, [], set, "fp32")
    source, job = (finder.find(entry).provider.origin for entry in study.models)
    assert finder.notes == ["a.vec is read as cp852.", "a.txt is read as cp852."]
    assert source.encoding == job.text.layout.encoding == "cp852"
    assert source.revision != type(source).at(vectors, "latin-1").revision
