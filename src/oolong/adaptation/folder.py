"""Saving an adapted model, with its heads, its pooling, its record and a model card."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path, PurePosixPath

import yaml
from transformers.utils import cached_file

from oolong.adaptation.base import Candidate
from oolong.adaptation.record import Record
from oolong.common.files import atomic_folder, write_json, write_text
from oolong.models.location import Location

RECORD = "oolong.json"
_SENTENCE_SETTINGS = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json")


def write_folder(adapted: Candidate, original: Location, record: Record, out: Path) -> None:
    """Write the folder `out` atomically."""
    model = adapted.model
    with atomic_folder(out) as folder:
        model.save(model.with_heads_of(original) if adapted.keeps_heads else model.language_model(0), folder)
        for name, path in _sentence_transformers_files(original).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)
        write_json(folder / RECORD, asdict(record))
        write_text(folder / "README.md", _model_card(adapted, original, record))


def _sentence_transformers_files(source: Location) -> dict[str, Path]:
    """Return, by name, the files that sentence-transformers reads beside the model itself. Most models have none."""

    def find(names: list[str]) -> dict[str, Path]:
        found = {}
        for name in names:
            try:
                found[name] = Path(str(cached_file(source.name, name, revision=source.arguments().get("revision"))))
            except OSError:
                continue
        return {name: path for name, path in found.items() if path.is_file()}

    if not (modules := find(["modules.json"])):
        return {}
    paths = (PurePosixPath(module["path"]) for module in json.loads(modules["modules.json"].read_bytes()))
    inside = [path for path in paths if path.parts and not path.is_absolute() and ".." not in path.parts]
    return find(
        [*_SENTENCE_SETTINGS, *(f"{path}/{name}" for path in inside for name in ("config.json", "model.safetensors"))]
    )


def _model_card(adapted: Candidate, original: Location, record: Record) -> str:
    metadata = {"library_name": "transformers", "tags": ["oolong"]}
    if not original.is_local:
        metadata["base_model"] = original.name
    files = [_code(file) for role in ("parallel", "dictionary", "text") for file, _ in record.inputs[role]]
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
