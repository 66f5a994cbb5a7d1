"""Migrations of task.json, which describes a kept model."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oolong.common.cache import file_digest
from oolong.common.errors import InputError
from oolong.data.formats.delimited import unquoted_lines
from oolong.data.formats.header import Layout
from oolong.data.formats.lexicons import headword
from oolong.data.formats.tables import format_of, open_table
from oolong.data.formats.text_files import codec_name, read_lines, text_digest

Json = dict[str, Any]
Lexicon = dict[str, str]
FILE_OPTIONS = {"word-swap": "vocabulary", "gloss": "lexicon"}  # the shifts that read a text file, and where
REORDERINGS = ("reverse", "random", "window-shuffle", "ngram-shuffle", "fixed-permutation")


def migrate_description(description: Json, folder: Path) -> Json:
    if description["format"] > 1:
        return description
    _check_boundary_tokens(description, folder)
    base = Path(description["base"])
    lexicons: dict[str, Lexicon] = {}
    description = {"lexicons": {}, "other_texts": {}, "head_options": {}} | _migrate_text(description, base, lexicons)
    # A tagger of 0.1.0 was trained with every space token, so it must go on reading them.
    drops_added_spaces = description.pop("drops_added_spaces", False)
    if description["form"]["kind"] == "tagging":
        description["head_options"] = {"drops_added_spaces": drops_added_spaces}
    description["cut_length"] = None
    other_texts = {key: _migrate_text(text, base, lexicons) for key, text in description["other_texts"].items()}
    keys = description["lexicons"] | {key: key for key in lexicons}
    return description | {"other_texts": other_texts, "lexicons": keys, "read_lexicons": lexicons}


def _check_boundary_tokens(description: Json, folder: Path) -> None:
    """In format 1, a language model read texts between its `cls` and `sep` tokens, even if it had others for that."""
    form = description["form"]
    reads_text = description["causal"] or form.get("window") or form.get("label_words") or form["kind"] == "generation"
    if not reads_text or not (path := folder / "tokenizer_config.json").is_file():
        return
    tokens = json.loads(path.read_bytes())
    start = tokens.get("bos_token") or tokens.get("eos_token")
    for old, own in ((tokens.get("cls_token"), start), (tokens.get("sep_token"), tokens.get("eos_token"))):
        if old and own and old != own:
            cause = f"an earlier Oolong may have trained it with {old} in place of its own {own}"
            raise InputError(f"{folder}: {cause}, so it would now predict otherwise; run the study again")


def _migrate_text(text: Json, base: Path, lexicons: dict[str, Lexicon]) -> Json:
    """In format 1, a shift's identity had result versions, and the encoding of its file could be detected.

    Dictionaries were read by other rules, so that of a `gloss` is read here, and added to `lexicons` as if learnt.
    """
    identities = []
    # By a file's hash: each mapping that holds it, its key there, and any encoding that was stored beside it.
    files: dict[str, list[tuple[Json, str, str | None]]] = {}
    for old in text["text_shifts"]:
        identity = {name: value for name, value in old.items() if name not in ("version", "spelling")}
        identity |= _old_defaults(identity["shift"], identity)
        identities.append(identity)
        is_gloss = identity["shift"] == "gloss"
        stored = identity.get("lexicon") if is_gloss else identity
        key = "file" if is_gloss else "vocabulary"
        if identity["shift"] in FILE_OPTIONS and isinstance(stored, dict) and stored.get(key):
            files.setdefault(stored[key], []).append((stored, key, stored.pop("encoding", None)))

    def migrate_shift(name: str, argument: str, entry: Json) -> Json:
        """State the old defaults and the encoding of the shift's file, and update the file's identity to match."""
        entry = entry | _old_defaults(name, entry)
        path = base / Path(str(entry.get(FILE_OPTIONS.get(name, ""), argument))).expanduser()
        if name not in FILE_OPTIONS or not path.is_file():
            return entry
        for stored, key, detected in files.get(file_digest(path), []):
            encoding = entry.get("encoding") or detected or _implied_encoding(path)
            entry = entry | {"encoding": codec_name(encoding)}
            stored[key] = text_digest(path, entry["encoding"])
        if name == "gloss" and file_digest(path) in files:
            key = str(text_digest(path, entry["encoding"]))
            lexicons[key] = _read_old_lexicon(path, entry.pop("encoding"))
            return entry | {"shift": name, "lexicon": key}
        return entry

    condition = _map_shifts(text["condition"], migrate_shift)
    for identity in identities:
        if isinstance(file := identity.get("lexicon"), dict) and file.get("file") in lexicons:
            identity["lexicon"] = file["file"]
    return text | {"condition": condition, "text_shifts": identities}


def _read_old_lexicon(path: Path, encoding: str) -> Lexicon:
    """In format 1, a dictionary had no header, and each cell was one entry, whatever senses it listed."""
    if format_of(path) in ("csv", "xlsx"):
        rows = [[*map(str, row.cells)] for row in open_table(path, Layout(header=False, encoding=encoding)).rows()]
    else:
        lines = filter(None, map(str.strip, unquoted_lines(path, encoding)))
        rows = [line.split("\t" if "\t" in line else None) for line in lines]
    return {headword(word.strip()): headword(translation.strip()) for word, translation in reversed(rows)}


def _map_shifts(spec: Any, change: Callable[[str, str, Json], Json]) -> Any:
    """Change each shift of a condition, given its name, what follows its colon, and its entry."""
    if isinstance(spec, list):
        return [_map_shifts(each, change) for each in spec]
    entry = {"shift": spec} if isinstance(spec, str) else spec
    if isinstance(entry["shift"], list):
        return entry | {"shift": _map_shifts(entry["shift"], change)}
    name, _, argument = (part.strip() for part in entry["shift"].partition(":"))
    changed = change(name, argument, entry)
    return spec if changed == entry else changed


def _old_defaults(name: str, options: Json) -> Json:
    """In format 1, only spaces separated the words of a reordering, and `lowercase` also stripped accents."""
    if name in REORDERINGS:
        return {"separators": "spaces"}
    if name in ("word-swap", "split-punctuation") and options.get("lowercase", name == "word-swap"):
        return {"strip_accents": True}
    return {}


def _implied_encoding(path: Path) -> str:
    """A file that was not Unicode was read as Windows-1252, unless its identity named another encoding."""
    try:
        list(read_lines(path))
    except InputError:
        return "cp1252"
    return "utf-8"
