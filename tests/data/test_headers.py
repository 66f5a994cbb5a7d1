"""Tables whose header is easy to misread: those of R's `write.table`, and those that resemble their rows."""

import pytest
from samples import delimited, find, rows_of

import oolong

ROWS = [('say "hi", a\\b', "pos"), ("it is so", "neg"), ("no; never", "neg")]


def write_table(path, sep=" ", quote=True, names=("1", "2", "3")):
    """Write ROWS as R's `write.table` does."""
    rows = [(name, *row) for name, row in zip(names, ROWS, strict=True)] if names else ROWS
    cell = (lambda text: '"' + text.replace('"', '\\"') + '"') if quote else str
    path.write_text("".join(sep.join(map(cell, row)) + "\n" for row in [("text", "label"), *rows]))
    return path


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"names": None},
        {"names": ("Mazda RX4", "b", "c")},
        {"sep": ",", "names": ("7", "2", "40")},
        {"sep": ";"},
        {"sep": "\t"},
        {"sep": "\t", "quote": False},
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_write_table(tmp_path, name, options):
    path = write_table(tmp_path / name, **options)
    assert rows_of(path) == ROWS
    oolong.transform_file("original", path, tmp_path / "out.csv", columns=["text"])
    assert rows_of(tmp_path / "out.csv") == ROWS


def test_numbered_columns_after_row_names_lose_no_row(tmp_path):
    path = write_table(tmp_path / "a.tsv", "\t", quote=False)
    assert rows_of(path, text=1, label=2) == ROWS


@pytest.mark.parametrize("content", ["text,label\na, b,x\nc, d,y\n", "text,label\n3,5 stars,x\n1,5 stars,y\n"])
def test_unquoted_commas_are_not_row_names(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(oolong.InputError, match="3 fields"):
        rows_of(tmp_path / "a.csv")


@pytest.mark.parametrize("delimiter", ",;\t")
def test_ids_before_texts_that_each_hold_one_delimiter_are_not_row_names(tmp_path, delimiter):
    rows = [(f"yes{delimiter} good", "x"), (f"no{delimiter} bad", "y")]
    (tmp_path / "a.csv").write_text(delimited([("id", "text", "label"), (1, *rows[0]), (2, *rows[1])], delimiter))
    assert rows_of(tmp_path / "a.csv") == rows


def test_a_command_notes_a_first_row_that_it_takes_for_data(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("message,spam\nbuy now,spam\nhello there,ham\n")
    oolong.transform_file("reverse", tmp_path / "a.csv", columns=[0])
    assert "'message spam', which is taken as data" in capsys.readouterr().err


def test_a_command_notes_a_title_and_a_header_that_it_only_guessed(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("My mail\nmessage,class\nbuy now,spam\nhello,ham\n")
    oolong.transform_file("reverse", path, columns=[0])
    notes = capsys.readouterr().err
    assert "'My mail' above its header" in notes and "taken as a header; if not, use --no-header" in notes
    oolong.transform_file("reverse", path, columns=["message"])
    assert "taken as a header" not in capsys.readouterr().err


def test_a_task_notes_a_first_row_that_it_takes_for_data(tmp_path):
    (path := tmp_path / "a.csv").write_text("message,spam\nbuy now,spam\nhello,ham\nhi,ham\n")
    assert any("'message spam', which is taken as data" in note for note in find(path, text=0, label=1)[1].notes)
    assert not any("taken as" in note for note in find(path, text=0, label=1, header=False)[1].notes)
