"""Stable hashes, and the random seeds derived from them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path


class Hash(str):
    """A hash that remembers which files it was made from. So a job's key knows the job's input files."""

    files: Mapping[Path, str]  # the hash of each file's content

    @classmethod
    def of_files(cls, value: str, files: Mapping[Path, str]) -> str:
        """Return the value as a hash that was made from these files. With no files, it stays a plain string."""
        if not files:
            return value
        result = cls(value)
        result.files = files
        return result


def files_behind(value: object) -> dict[Path, str]:
    """Return the files that the hashes anywhere in a JSON-serialisable value were made from."""
    if isinstance(value, Hash):
        return dict(value.files)
    files: dict[Path, str] = {}
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            files |= files_behind(part)
    return files


def digest(*parts: object) -> str:
    """Hash JSON-serialisable values. The result is the same in every process and on every machine."""
    return Hash.of_files(_sha256(parts)[:20], files_behind(parts))


def derive_seed(seed: int, *purpose: object) -> int:
    """Derive an independent seed for each `purpose`, so that random draws for one never affect another."""
    return int(_sha256([seed, *purpose])[:15], 16)


def _sha256(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
