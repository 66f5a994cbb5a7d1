"""Bytes become text as UTF-8, or as a byte-order mark or `encoding` says. Anything else is refused."""

import gzip
import json
import random

import pytest
from samples import SAMPLES, find, rows_of

import oolong
from oolong.config.file import load_study
from oolong.data.corpus import find_corpus
from oolong.data.formats.text_files import read_lines
from oolong.data.formats.vectors import read_vectors

CZECH = "Včera večer jsme šli přes řeku a děti si ještě chtěly hrát na břehu."
SENTENCES = {
    "cp1250": CZECH,
    "cp1254": "Dün akşam çocuklar ırmağın kıyısında oynamak istediğini söyledi.",
    "cp1251": "Вчера вечером мы шли через реку, а дети хотели играть на берегу.",
    "shift_jis": "昨日の夜、私たちは川を渡り、子供たちはまだ岸で遊びたがっていました。",
    "gbk": "昨天晚上我们过了河，孩子们还想在岸边玩一会儿。",
    "cp1252": "Ayer cruzamos el río, y los niños aún querían jugar. ¿Qué más da?",
    "utf-16-be": CZECH,
}


def write(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("encoding", SENTENCES)
def test_another_encoding_is_refused_until_it_is_named(tmp_path, encoding):
    path = write(tmp_path / "a.txt", SENTENCES[encoding], encoding)
    with pytest.raises(oolong.InputError, match=r"a\.txt, line \d: .*`encoding` or --encoding"):
        [*read_lines(path)]
    assert [*read_lines(path, encoding)] == [SENTENCES[encoding]]


@pytest.mark.parametrize("encoding", ["cp1250", "latin-1", "gbk"])
def test_utf8_is_refused_under_another_encoding_even_if_a_byte_is_damaged(tmp_path, encoding):
    for content in (b"plain\n" * 20_000 + "é".encode(), (CZECH * 20).encode() + b"\x92"):
        (path := tmp_path / "a.txt").write_bytes(content)
        with pytest.raises(oolong.InputError, match="its text is UTF-8"):
            [*read_lines(path, encoding)]
    assert [*read_lines(write(path, "plain"), encoding)] == ["plain"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("named", [None, "cp1251", "utf-16"])
def test_a_byte_order_mark_decides(tmp_path, encoding, named):
    assert [*read_lines(write(tmp_path / "a.txt", f"\ufeff{CZECH}", encoding), named)] == [CZECH]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("encoding", "bad"), [("utf-8", b"\x92"), ("utf-16-be", b"\xdc\x00"), ("gb18030", b"\xff")])
def test_the_line_and_the_byte_are_named_wherever_they_are(tmp_path, encoding, bad, newline):
    rng = random.Random(0)
    for attempt in range(20):
        lines = [(CZECH[: rng.randrange(60)] + newline).encode(encoding) for _ in range(1000)]
        index = rng.randrange(len(lines))
        lines[index] = bad + lines[index]
        content = b"".join(lines)
        (tmp_path / "a.txt").write_bytes(gzip.compress(content) if attempt % 2 else content)
        with pytest.raises(oolong.InputError, match=f"line {index + 1}: the byte 0x{bad[0]:02X} is not valid"):
            [*read_lines(tmp_path / "a.txt", encoding)]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_reader_refuses_a_code_page_with_a_remedy_that_it_offers(tmp_path, name):
    text, read, _ = SAMPLES[name]
    remedy = "save it as UTF-8$" if name == "study.yaml" else "`encoding`"
    with pytest.raises(oolong.InputError, match=rf"{name}, line \d+: the byte 0x.. is not valid utf-8; .*{remedy}"):
        read(write(tmp_path / name, text, "cp1252"))


@pytest.mark.parametrize("text", ["a,1\nb,0\n\x1a", "a\x01b,1\n" * 30, "\x1b[31mcafé\x1b[0m\n"])
def test_control_characters_are_text(tmp_path, text):
    assert "".join(read_lines(write(tmp_path / "a.txt", text))) == text


def test_vectors_take_an_encoding(tmp_path):
    assert read_vectors(write(tmp_path / "a.vec", "řeka 1 2\n", "cp1250"), encoding="cp1250")[0] == ["řeka"]
    (path := tmp_path / "a.bin").write_bytes("1 1\nřeka ".encode("cp1250") + b"\0\0\x80?\n")
    assert read_vectors(path, encoding="cp1250")[0] == ["řeka"]
    with pytest.raises(oolong.InputError, match=r"word 1: .* is not valid utf-8.*`encoding`"):
        read_vectors(path)
    path.write_bytes(b"1 1\n" + ("ř" * 50).encode()[:99] + b" \0\0\x80?\n")  # as word2vec cuts a long word
    assert read_vectors(path)[0] == ["ř" * 49]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "list.json", "squad.json", "a.conllu", "a.conll"])
def test_a_task_in_a_named_encoding_reads_as_in_utf8(tmp_path, name):
    kind = "qa" if name == "squad.json" else "tagging" if "conll" in name else "classification"
    text = SAMPLES[name][0]
    expected = repr(rows_of(write(tmp_path / name, text), kind=kind))
    path = write(tmp_path / name, text, "mac_roman")
    assert repr(rows_of(path, kind=kind, encoding="macintosh")) == expected


def test_a_split_overrides_its_task_and_built_in_tasks_take_an_encoding(tmp_path):
    text = "sentence\tlabel\ncafé\t0\nthé\t1\n"
    train = write(tmp_path / "a.tsv", text, "cp850")
    write(tmp_path / "b.tsv", text, "mac_roman")
    task, _ = find(train, name="glue/sst2", encoding="cp850", eval={"file": "b.tsv", "encoding": "mac_roman"})
    assert [example.fields[0] for split in task.splits for example in task.examples(split)] == ["café", "thé"] * 2


def test_an_encoding_that_changes_the_text_changes_the_key(tmp_path):
    write(tmp_path / "a.txt", CZECH)

    def key(encoding):
        return find_corpus("a.txt", 9, tmp_path, None, encoding).fingerprint()

    assert key(None) == key("utf-8") != key("latin-1")


def test_an_unknown_or_wrong_encoding_is_reported(tmp_path):
    path = write(tmp_path / "a.csv", f"text,label\na,x\n{CZECH},y\n", "cp1250")
    messages = {"czech": "unknown encoding", "base64": "unknown encoding", "ascii": "line 3", "utf-16": "not valid"}
    for encoding, message in messages.items():
        with pytest.raises(oolong.InputError, match=message):
            find(path, encoding=encoding)


def test_commands_take_an_encoding(cli, tmp_path):
    write(tmp_path / "a.txt", "přes řeku\n", "cp852")
    assert "line 1: the byte 0xFD" in cli("transform", "reverse", "a.txt", code=2)
    assert cli("transform", "reverse", "a.txt", "--encoding", "cp852") == "řeku přes\n"
    assert json.loads(cli("data", "a.txt", "--encoding", "cp852", "--json"))["first_rows"] == [{"text": "přes řeku"}]
    assert "unknown encoding 'czech'" in cli("data", "a.txt", "--encoding", "czech", code=2)


@pytest.mark.parametrize("unnamed", [None, "c.txt", "r.txt"])
def test_a_studys_texts_take_an_encoding(study, tmp_path, unnamed):
    text = "".join(f"{CZECH} {i}\n" for i in range(40))
    corpus = str(write(tmp_path / "c.txt", text, "cp852"))
    other = str(write(tmp_path / "r.txt", text, "iso8859-2"))
    study |= {"conditions": ["token-swap"], "regimes": ["continued"], "repairs": ["frequency"]}
    study |= {"repair": {"target": other, "source": other, "encoding": None if unnamed == "r.txt" else "latin2"}}
    study["continued"] |= {"corpus": corpus, "encoding": None if unnamed == "c.txt" else "cp852"}
    if unnamed:
        with pytest.raises(oolong.InputError, match=f"{unnamed}, line 1: the byte"):
            oolong.plan(study, tmp_path / "store")
    else:
        assert any("frequency" in job["title"] for job in oolong.plan(study, tmp_path / "store")["jobs"])


def test_a_models_files_take_an_encoding(study, tmp_path):
    from oolong.jobs.evaluation_text import EvaluationText
    from oolong.planning.leaks import Leaks
    from oolong.planning.models import ModelFinder

    vectors = write(tmp_path / "a.vec", "řeka 1 2\n", "cp852")
    text = write(tmp_path / "a.txt", f"{CZECH}\n" * 20, "cp852")
    pretrained = {"method": "elmo", "pretrain": {"text": str(text), "encoding": "cp852"}}
    study = load_study(study | {"models": [{"name": str(vectors), "encoding": "cp852"}, pretrained]}).study
    finder = ModelFinder(study, tmp_path, None, [], "fp32", Leaks(EvaluationText(()), []))
    source, job = (finder.find(entry).provider.origin for entry in study.models)
    assert source.encoding == job.text.layout.encoding == "cp852"
    assert source.revision != type(source).at(vectors, "latin-1").revision
