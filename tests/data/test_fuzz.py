"""Fuzzing: a reader must return a result or raise a clear error. OOLONG_FUZZ sets the number of inputs per reader."""

import contextlib
import gzip
import os
import random
import re

import pandas
import pytest
from samples import ROWS, SAMPLES, rows_of

import oolong
from oolong.align.id_files import read_ids
from oolong.cli.texts import parse_condition
from oolong.config.file import load_study
from oolong.config.presets import preset_text
from oolong.data.formats.vectors import read_vectors
from oolong.shifts.condition import Condition
from oolong.shifts.galactic.model import read_orm

TRIES = int(os.environ.get("OOLONG_FUZZ", 150))
INSERTIONS = [
    *(character.encode() for character in "\n\r\t \"',;|#=_-.:@+*&!?{}[]\0\ufeff\x85²٣"),
    *b"\xff \xe9 \xed\xa0\x80 \\ud800 0 -1 1e999 nan null true {} [] {1:2} [[1]] !!bool *a &a <<: 1-2 1.1".split(),
    *(b"9" * 5000, b"\n\n", b"sep=;\n", b"-DOCSTART-"),
]


def mutated(content, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        if rng.random() < 0.5:  # a whole word, which leaves the syntax around it alone
            start, end = rng.choice([word.span() for word in re.finditer(rb'"[^"]*"|[\w.-]+|$', content)])
        else:
            start = rng.randint(0, len(content))
            end = start + rng.choice([0, 0, 1, 8, len(content)])
        copied = content[(at := rng.randint(0, len(content))) : at + 40]
        content = content[:start] + rng.choice([b"", copied, *rng.sample(INSERTIONS, 4)]) + content[end:]
    return content


def fuzz(path, content, *readers):
    rng, refused = random.Random(0), 0
    for _ in range(TRIES):
        path.write_bytes(mutated(content, rng))
        for read in readers:
            try:
                read(path)
            except oolong.InputError as error:
                assert str(path) in str(error) and len(str(error)) < 1000
                refused += 1
    assert refused


@pytest.mark.parametrize("name", SAMPLES)
def test_readers(tmp_path, name):
    text, read, _ = SAMPLES[name]
    fuzz(tmp_path / name, text.encode(), read, oolong.describe_file)


def test_other_files(tmp_path):
    frame = pandas.DataFrame(ROWS, columns=["text", "label"])
    frame.to_excel(tmp_path / "a.xlsx")
    frame.to_parquet(tmp_path / "a.parquet")
    for name in ("a.xlsx", "a.parquet"):
        fuzz(tmp_path / name, (tmp_path / name).read_bytes(), rows_of)
    fuzz(tmp_path / "a.csv.gz", gzip.compress(SAMPLES["a.csv"][0].encode(), mtime=0), rows_of)
    fuzz(tmp_path / "a.csv", b"text;label\na;1,5\nb;-2\n", lambda path: rows_of(path, kind="regression"))
    fuzz(tmp_path / "a.bin", b"2 1\ncat \0\0\x80?\ndog \0\0\0@\n", read_vectors)
    fuzz(tmp_path / "ids.txt", b"0 5 7 2\n0 9 2\n", read_ids)
    fuzz(tmp_path / "fr@N.orm", b"L.det 1.5\nA.det.head -2\n", read_orm)


def test_trees_that_are_read_can_be_shifted(tmp_path):
    def shift(path):
        with contextlib.suppress(oolong.InputError):
            oolong.transform_file("galactic:ja@N+ja@V", path, tmp_path / "out.conllu")

    fuzz(tmp_path / "a.conllu", SAMPLES["a.conllu"][0].encode(), oolong.describe_file, shift)


@pytest.mark.parametrize("preset", ["ladder", "demo"])
def test_study_files(tmp_path, preset):
    fuzz(tmp_path / "study.yaml", re.sub(r"#.*", "", preset_text(preset)).encode(), load_study)


def test_conditions():
    rng, refused = random.Random(0), 0
    written = b"[galactic:fr@N+ja@V, {shift: word-swap, strength: 0.5}, tokenizer:bert, {shift: [reverse], label: a}]"
    for _ in range(4 * TRIES):
        try:
            assert Condition.parse(parse_condition(mutated(written, rng).decode(errors="replace"))).label
        except oolong.InputError:
            refused += 1
    assert refused
