"""Saving an adapted model, with its heads, its pooling, its record and a model card."""

import shutil
from dataclasses import asdict
from pathlib import Path

import yaml

from oolong.adaptation.base import Candidate
from oolong.adaptation.record import Record
from oolong.common.files import atomic_folder, write_json, write_text
from oolong.models.location import Location

RECORD = "oolong.json"


def write_folder(adapted: Candidate, original: Location, copied: dict[str, Path], record: Record, out: Path) -> None:
    """Write the folder `out`, with the `copied` files of the original under their names."""
    model = adapted.model
    with atomic_folder(out) as folder:
        model.save(model.with_heads_of(original) if adapted.keeps_heads else model.language_model(0), folder)
        for name, path in copied.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)
        write_json(folder / RECORD, asdict(record))
        write_text(folder / "README.md", _model_card(adapted, original, record))


def _model_card(adapted: Candidate, original: Location, record: Record) -> str:
    metadata = {"library_name": "transformers", "tags": ["oolong"]}
    if not original.is_local:
        metadata["base_model"] = original.name
    files = [_code(file) for file, _ in (*record.parallel, *record.dictionary, *record.text)]
    lines = [
        f"---\n{yaml.safe_dump(metadata)}---\n",
        f"# {_code(Path(original.name).name if original.is_local else original.name)}, adapted to another language\n",
        f"`oolong adapt` replaced this model's tokenizer and word embeddings. {adapted.description}",
        "It now reads the new language; for text in the original language, use the original model.\n",
        f"The seed was {record.seed}, and the files were {', '.join(files) or 'none'}.",
        f"Their licences, and the original model's, may apply. {RECORD} has the full record.\n",
        f"{record.retrieval_summary()} No task was evaluated.".strip(),
    ]
    if record.warning:
        lines.append(f"\nWarning: {record.warning}.")
    return "\n".join(lines) + "\n"


def _code(text: str) -> str:
    """Quote a user's text as Markdown code, so that it stays text."""
    return f"`{' '.join(text.replace('`', ' ').split())}`"
