"""Migrations of task.json, which describes a kept model."""

from pathlib import Path
from typing import Any

from oolong.common.cache import file_digest
from oolong.common.errors import InputError
from oolong.data.formats.text_files import codec_name, read_lines, text_digest

Json = dict[str, Any]
FILE_OPTIONS = {"word-swap": "vocabulary", "gloss": "lexicon"}  # the shifts that read a text file, and where


def migrate_description(description: Json) -> Json:
    if description["format"] > 1:
        return description
    base = Path(description["base"])
    description = {"lexicons": {}, "other_texts": {}, "head_options": {}} | _migrate_text(description, base)
    # A tagger of 0.1.0 was trained with every space token, so it must go on reading them.
    drops_added_spaces = description.pop("drops_added_spaces", False)
    if description["form"]["kind"] == "tagging":
        description["head_options"] = {"drops_added_spaces": drops_added_spaces}
    other_texts = {key: _migrate_text(text, base) for key, text in description["other_texts"].items()}
    return description | {"other_texts": other_texts}


def _migrate_text(text: Json, base: Path) -> Json:
    """In format 1, a shift's identity had result versions, and the encoding of its file could be detected."""
    identities = []
    # By a file's hash: each mapping that holds it, its key there, and any encoding that was stored beside it.
    files: dict[str, list[tuple[Json, str, str | None]]] = {}
    for old in text["text_shifts"]:
        identity = {name: value for name, value in old.items() if name not in ("version", "spelling")}
        identities.append(identity)
        is_gloss = identity["shift"] == "gloss"
        stored = identity.get("lexicon") if is_gloss else identity
        key = "file" if is_gloss else "vocabulary"
        if identity["shift"] in FILE_OPTIONS and isinstance(stored, dict) and stored.get(key):
            files.setdefault(stored[key], []).append((stored, key, stored.pop("encoding", None)))

    def with_encodings(spec: Any) -> Any:
        """Name each file's encoding in a condition, and update the identities to match."""
        if isinstance(spec, list):
            return [with_encodings(each) for each in spec]
        entry = {"shift": spec} if isinstance(spec, str) else spec
        if isinstance(entry["shift"], list):
            return entry | {"shift": with_encodings(entry["shift"])}
        name, _, argument = (part.strip() for part in entry["shift"].partition(":"))
        path = base / Path(str(entry.get(FILE_OPTIONS.get(name, ""), argument))).expanduser()
        if name not in FILE_OPTIONS or not path.is_file():
            return spec
        for stored, key, detected in files.get(file_digest(path), []):
            encoding = entry.get("encoding") or detected or _implied_encoding(path)
            entry = entry | {"encoding": codec_name(encoding)}
            stored[key] = text_digest(path, entry["encoding"])
        return entry

    return text | {"condition": with_encodings(text["condition"]), "text_shifts": identities}


def _implied_encoding(path: Path) -> str:
    """A file that was not Unicode was read as Windows-1252, unless its identity named another encoding."""
    try:
        list(read_lines(path))
    except InputError:
        return "cp1252"
    return "utf-8"
