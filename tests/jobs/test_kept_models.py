"""A kept model's description: one of format 1 is converted, and a damaged one is refused."""

import json
from pathlib import Path

import pytest

from oolong.common.cache import file_digest
from oolong.common.errors import InputError
from oolong.inference.predictor import Predictor

KEPT = Path(__file__).parents[1] / "fixtures/golden/kept/classes/task.json"


def write_description(folder, **changes):
    (folder / "task.json").write_text(json.dumps(json.loads(KEPT.read_bytes()) | changes))


@pytest.mark.parametrize("shift", ["gloss", "word-swap"])
@pytest.mark.parametrize(
    ("encoding", "named", "stored"),
    [
        ("utf-8", {}, {}),
        ("cp1252", {}, {}),  # the first releases assumed this one
        ("cp1252", {"encoding": "Windows-1252"}, {}),
        ("cp1250", {}, {"encoding": "cp1250"}),  # and detected others
    ],
)
def test_a_shift_reads_its_file_in_the_encoding_that_it_was_trained_with(tmp_path, shift, encoding, named, stored):
    path = tmp_path / "words.tsv"
    path.write_bytes(("cat\tchaté\n" if shift == "gloss" else "cat\nchaté\n").encode(encoding))
    if shift == "gloss":
        entry = {"shift": "gloss:words.tsv"} | named
        identity = {"lexicon": {"file": file_digest(path)} | stored}
    else:
        entry = {"shift": "word-swap", "vocabulary": "words.tsv"} | named
        identity = {"vocabulary": file_digest(path)} | stored
    shifts = [{"shift": "reverse", "version": 1}, {"shift": shift, "version": 1} | identity]
    write_description(tmp_path, base=str(tmp_path), condition=["reverse", entry], text_shifts=shifts)
    predictor = Predictor.open(tmp_path, {})
    loaded = predictor._load_shifts()[1]
    if shift == "gloss":  # the migration reads an old dictionary
        assert predictor.saved.read_lexicons[loaded.lexicon] == {"cat": "chaté"}
    else:
        assert loaded.encoding == encoding
    path.write_text("cat\tdog\ndog\tcat\n" if shift == "gloss" else "cat\ndog\n")
    with pytest.raises(InputError, match="has changed since"):
        Predictor.open(tmp_path, {})._load_shifts()


def test_a_damaged_description_is_refused(tmp_path):
    write_description(tmp_path, max_length="long")
    with pytest.raises(InputError, match=r"task\.json: max_length"):
        Predictor.open(tmp_path, {})
