"""Choosing two texts from units that name their languages, as in TMX or under a JSON `translation` key."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from oolong.common.errors import InputError
from oolong.data.formats.pairs.base import ENGLISH, NumberedPair, pair_text


class Unit(NamedTuple):
    number: int
    texts: Mapping[str, object]  # by language code
    source: str = ""  # the language of the original, if the file states it


def choose_languages(path: Path, units: Iterable[Unit], stated: Sequence[str] | None) -> Iterator[NumberedPair]:
    """Yield each unit's texts in the stated languages, or else in the file's only two.

    Of those two, the file's source language is first, or else English. One order holds for the whole file.
    """
    wanted = [*map(_normalized, stated or ())]
    seen: set[str] = set()
    for number, by_code, source in units:
        texts = {_normalized(code): text for code, text in by_code.items() if text is not None}
        seen.update(texts)
        if not stated and len(texts) > 1 and not wanted:
            wanted = _default_order(list(texts), _normalized(source))
        matches = [_matching(language, texts) for language in wanted]
        has_another = not stated and wanted and sum(map(len, matches)) < len(texts)
        if has_another or any(len(codes) > 1 for codes in matches):
            cause = f"it has the languages {', '.join(sorted(seen)):.100}"
            raise InputError(f"{path}, unit {number}: {cause}; choose two with `languages` or --language")
        first, second = [pair_text(texts[codes[0]]) if codes else "" for codes in matches] or ["", ""]
        yield number, first, second
    if not seen:
        raise InputError(f"{path}: the file has no translations")
    if missing := [language for language in wanted if not _matching(language, seen)]:
        raise InputError(f"{path}: it has no text in {missing[0]}; choose from {', '.join(sorted(seen)):.100}")


def _default_order(codes: list[str], source: str) -> list[str]:
    """Return two languages, without their regions unless those alone tell them apart."""
    codes.sort(key=lambda code: (code != source, _primary(code) != _primary(source), not ENGLISH.fullmatch(code)))
    primaries = [*map(_primary, codes[:2])]
    return codes[:2] if primaries[0] == primaries[1] else primaries


def _matching(language: str, codes: Iterable[str]) -> list[str]:
    """Return the codes of a language: `en` stands for `en-us` too."""
    return [code for code in codes if code == language or code.startswith(f"{language}-")]


def _normalized(code: str) -> str:
    return code.strip().lower().replace("_", "-")


def _primary(code: str) -> str:
    return code.partition("-")[0]
