"""The study files that ship with Oolong, as YAML files in this folder. Read starter.yaml first."""

from importlib import resources
from pathlib import Path

from oolong.common.errors import InputError, unknown_name
from oolong.common.files import write_text

PRESETS = (
    "starter",
    "paper",
    "cpu",
    "three-models",
    "xnli",
    "ladder",
    "languages",
    "diagnose",
    "impossible",
    "morphology",
)


def preset_text(name: str) -> str:
    return (resources.files(__name__) / f"{name}.yaml").read_text(encoding="utf-8")


def write_preset(name: str, path: Path | None) -> Path:
    """Copy a preset to a new file, and return its path."""
    if name not in PRESETS:
        raise unknown_name("preset", name, PRESETS)
    path = path or Path("study.yaml" if name == "starter" else f"{name}.yaml")
    if path.exists():
        raise InputError(f"{path} exists already; move it, or name another file with -o")
    write_text(path, preset_text(name))
    return path
