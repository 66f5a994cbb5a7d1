"""The model card of an adapted model: what it was made from, under which licences, and how to use it."""

import shlex
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub.repocard import metadata_load

from oolong.adaptation.base import Candidate
from oolong.adaptation.record import Record
from oolong.common.errors import InputError
from oolong.models.location import Location
from oolong.models.sentence_files import model_file

# By the ending of a model's class: its task in transformers' pipeline, and that pipeline's further arguments.
_PIPELINES = {
    "ForSequenceClassification": '"text-classification", folder',
    "ForTokenClassification": '"token-classification", folder, aggregation_strategy="first"',
    "ForCausalLM": '"text-generation", folder',
    "LMHeadModel": '"text-generation", folder',
}


def model_card(adapted: Candidate, original: Location, donor: Location | None, record: Record) -> str:
    parents = {"base model": original} | ({"donor": donor} if donor else {})
    cards = {role: _metadata_of(location) for role, location in parents.items()}
    files = {"parallel": record.parallel, "dictionary": record.dictionary, "text": record.text}
    has_language = any(files.values())
    files["corrections"] = record.corrections
    names = [_code(name) for each in files.values() for name, _ in each]
    languages = _listed(cards["base model"].get("language")) if record.english is not None else []
    if donor and not has_language:
        languages += _listed(cards["donor"].get("language"))
    languages = list(dict.fromkeys([*languages, *record.languages]))

    metadata: dict[str, Any] = {"library_name": "transformers", "tags": ["oolong"]}
    if on_hub := [location.name for location in parents.values() if not location.is_local]:
        metadata["base_model"] = on_hub if len(on_hub) > 1 else on_hub[0]
    if languages:
        metadata["language"] = languages
    licences = {role: str(card.get("license") or "not stated") for role, card in cards.items()}
    if len(set(licences.values())) == 1 and cards["base model"].get("license") and not names:
        metadata["license"] = licences["base model"]

    new = "the language of its files" if has_language else "the donor's languages"
    if record.english is None:
        reads = f"It reads {new}; for text in the original language, use the original model."
    else:
        reads = f"It reads {new}, and still reads what the base model did. Only its vocabulary has changed."
    lines = [
        f"---\n{yaml.safe_dump(metadata)}---\n",
        f"# {_code(_name(original))}, adapted by Oolong\n",
        f"{reads} {adapted.description}\n",
        *(
            f"- The {role} is {_code(_name(each))}. Its licence: {_code(licences[role])}."
            for role, each in parents.items()
        ),
        f"- The files were {', '.join(names)}. Their licences may apply too." if names else "- No other file was used.",
        f"- Languages: {_code(', '.join(languages))}." if languages else "- The files did not name their language.",
        f"\n## Use\n\n```python\n{_usage(adapted)}\n```\n",
        "## Checks\n",
        f"{record.summary()} No task was evaluated.".strip(),
        *([f"\nWarning: {record.warning}."] if record.warning else []),
        "\n## Recipe\n",
        f"{_code(_command(original, donor, files, record.seed))}\n",
        "oolong.json has any other options, the files' hashes and the libraries' versions.",
    ]
    return "\n".join(lines) + "\n"


def corrected_card(original: Location, record: Record) -> str:
    """Return the original's own card, which names its sources and their licences, with a section on the corrections."""
    path = model_file(original, "README.md")
    earlier = path.read_text("utf-8", errors="replace") if path else f"# {_code(_name(original))}\n"
    names = ", ".join(_code(name) for name, _ in record.corrections)
    command = _command(original, None, {"corrections": record.corrections}, record.seed)
    account = f"Words were then corrected from {names}, whose licences may apply too. {record.summary()}"
    return f"{earlier}\n## Corrections\n\n{account}\n\n{_code(command)}\n"


def _metadata_of(location: Location) -> dict[str, Any]:
    """Return the metadata of a model's own card, or nothing if that can't be read."""
    try:
        path = model_file(location, "README.md")
        return (path and metadata_load(path)) or {}
    except (InputError, OSError, ValueError, yaml.YAMLError):
        return {}


def _listed(languages: object) -> list[str]:
    listed = languages if isinstance(languages, list) else [languages]
    codes = ("no" if language is False else language for language in listed)  # as YAML reads Norwegian
    return [code for code in codes if isinstance(code, str)]


def _name(location: Location) -> str:
    return Path(location.name).name if location.is_local else location.name


def _usage(adapted: Candidate) -> str:
    saved_as = (adapted.model.config.architectures or [""])[0] if adapted.keeps_heads or adapted.model.causal else ""
    matches = (arguments for ending, arguments in _PIPELINES.items() if saved_as.endswith(ending))
    arguments = next(matches, '"feature-extraction", folder')
    return f'from transformers import pipeline\n\nfolder = "."\nprint(pipeline({arguments})("Your text."))'


def _command(original: Location, donor: Location | None, files: dict[str, list[list[str]]], seed: int) -> str:
    words = ["oolong", "adapt", _name(original), *(["--donor", _name(donor)] if donor else [])]
    words += (word for role, each in files.items() for name, _ in each for word in (f"--{role}", name))
    return shlex.join([*words, "--seed", str(seed), "--out", "adapted"])


def _code(text: str) -> str:
    """Quote a user's text as Markdown code, so that it stays text."""
    return f"`{' '.join(text.replace('`', ' ').split())}`"
