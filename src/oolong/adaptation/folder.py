"""Saving a model that was adapted from translations, with its heads, its pooling and a model card."""

import json
import shutil
from pathlib import Path, PurePosixPath
from typing import Any

import yaml
from transformers.utils import cached_file

from oolong.adaptation.from_text import RECORD
from oolong.common.cache import named_digests
from oolong.common.files import atomic_folder, write_json, write_text
from oolong.common.versions import library_versions
from oolong.models.location import Location
from oolong.models.pretrained import Pretrained
from oolong.models.source import ModelSource
from oolong.parallel.resources import LanguageFiles

FORMAT = 2  # of oolong.json; a model that was adapted from text alone has format 1
_SENTENCE_SETTINGS = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json")


def write(
    model: Pretrained, original: ModelSource, files: LanguageFiles, record: dict[str, Any], out: Path
) -> dict[str, Any]:
    """Write the folder `out` atomically, and return the record as it was written."""
    source = original.location
    inputs = {key: named_digests(paths) for key, paths in files.by_role.items()}
    record = {
        "format": FORMAT,
        "model": source.name,
        "revision": source.revision,
        **inputs,
        **record,
        "libraries": library_versions(),
    }
    with atomic_folder(out) as folder:
        model.save(model.with_heads_of(source), folder)
        for name, path in _sentence_transformers_files(source).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)
        write_json(folder / RECORD, record)
        write_text(folder / "README.md", _model_card(source, record))
    return record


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


def _model_card(source: Location, record: dict[str, Any]) -> str:
    name, pairs = Path(source.name).name if source.is_local else source.name, record["pairs"]
    metadata = {"library_name": "transformers", "tags": ["oolong"]} | ({} if source.is_local else {"base_model": name})
    files = (file for key in ("parallel", "dictionary", "text") for file, _ in record[key])
    training = f"They were then trained for {record['steps']:,} steps, to give a translation its original's states."
    lines = [
        f"---\n{yaml.safe_dump(metadata)}---\n",
        f"# {_code(name)}, adapted to another language\n",
        "`oolong adapt` replaced this model's tokenizer and word embeddings. Every other weight is the original's.",
        "It now reads the new language; for text in the original language, use the original model.\n",
        f"The embeddings come from the word alignment of {pairs['train']:,} sentence pairs",
        f"and {pairs['dictionary']:,} dictionary entries.",
        *([training] if record["chosen"] == "distilled" else []),
        f"\nThe seed was {record['seed']}, and the files were {', '.join(map(_code, files))}.",
        f"Their licences, and the original model's, may apply. {RECORD} has the full record.\n",
    ]
    if scores := record["retrieval"]:
        before, after = scores["unadapted"], scores[record["chosen"]]
        lines += [
            f"Of {pairs['held_out']} held-out translations, {after:.0%} are nearest to their own original,",
            f"against {before:.0%} before adapting.",
        ]
    lines += ["No task was evaluated.", *([f"\nWarning: {record['warning']}."] if record["warning"] else [])]
    return "\n".join(lines) + "\n"


def _code(text: str) -> str:
    """Quote a user's text as Markdown code, so that it stays text."""
    return f"`{' '.join(text.replace('`', ' ').split())}`"
