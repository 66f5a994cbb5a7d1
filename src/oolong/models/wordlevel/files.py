"""The files in a word-level model's folder."""

from pathlib import Path
from typing import Any

from oolong.common.files import read_versioned_json

FORMAT = 1
DESCRIPTION = "word-model.json"
WEIGHTS = "word-model.safetensors"


def read_description(folder: Path) -> dict[str, Any]:
    return read_versioned_json(folder / DESCRIPTION, FORMAT)
