"""The demo's study file and its generated data."""

from pathlib import Path

from oolong.common.errors import InputError
from oolong.common.files import write_text
from oolong.config.presets import preset_text
from oolong.data.text import grammar

TRAIN_ROWS = 240
TEST_ROWS = 200
TEXT_LINES = 20_000


def write_demo(folder: Path) -> Path:
    """Write the demo's study and data into `folder/inputs`, and return the study's path. Edited files are an error."""
    files = {
        "demo.yaml": preset_text("demo"),
        "text.txt": "".join(f"{line}\n" for line in grammar.text(TEXT_LINES)),
        "source.txt": "".join(f"{line}\n" for line in grammar.text(TEXT_LINES, seed=1)),
    }
    for split, rows in zip(("train", "test"), grammar.object_task(TRAIN_ROWS, TEST_ROWS), strict=True):
        files[f"{split}.tsv"] = "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows)
    for name, content in files.items():
        path = folder / "inputs" / name
        if not path.exists():
            write_text(path, content)
        elif path.read_bytes() != content.encode():
            raise InputError(f"{path} is not the demo's own file; use `oolong run` for edits, or choose another --out")
    return folder / "inputs" / "demo.yaml"
