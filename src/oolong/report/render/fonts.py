"""Find installed fonts for labels in any script, and number the words that no font can draw.

matplotlib shapes text and orders it for right-to-left scripts, so a word needs only a font that has all its letters.
"""

import contextlib
import functools
from collections.abc import Iterable
from typing import Any

import regex

DEFAULT_FAMILY = "DejaVu Sans"  # comes with matplotlib
REMEDY = "Install a font for their script, such as Noto Sans, and write the report again."
# A run of characters outside ASCII. It has to come from one font, or its letters would not join.
_WORD = regex.compile(r"[^\p{ASCII}\s]+")
_PHRASE = regex.compile(rf"{_WORD.pattern}(?:\s+{_WORD.pattern})*")
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")  # such as joiners, which need no glyph


def undrawable(labels: Iterable[str]) -> list[str]:
    """Return the distinct phrases in the labels that no installed font can draw."""
    # A word that can be drawn becomes ASCII, and so ends a phrase.
    masked = (_WORD.sub(lambda word: "x" if _family_for(word[0]) else word[0], label) for label in labels)
    return list(dict.fromkeys(phrase for label in masked for phrase in _PHRASE.findall(label)))


class StandIns:
    """Numbers, such as [1], that a figure shows in place of the phrases that no installed font can draw."""

    def __init__(self, labels: Iterable[str]) -> None:
        self.numbers = {phrase: f"[{i}]" for i, phrase in enumerate(undrawable(labels), 1)}

    def __call__(self, label: str) -> str:
        """Return the label as it is drawn."""
        for phrase in sorted(undrawable([label]), key=len, reverse=True):
            label = label.replace(phrase, self.numbers[phrase])
        return label

    @property
    def caption(self) -> str:
        """A sentence that spells out the numbers, or "" if there are none."""
        # The isolates keep a right-to-left phrase from reordering the numbers around it.
        key = "; ".join(f"{number} is \u2068{phrase}\u2069" for phrase, number in self.numbers.items())
        return f"No installed font can draw some labels, so numbers stand in for them: {key}." if key else ""


def assign_fonts(canvas: Any) -> None:
    """Give each text on a matplotlib figure the fonts that have its letters."""
    from matplotlib.text import Text

    for text in canvas.findobj(Text):
        words = [word for word in _WORD.findall(text.get_text()) if _family_for(word) not in (DEFAULT_FAMILY, None)]
        if families := list(dict.fromkeys(map(_family_for, words))):
            # Each letter comes from the first font that has it, so the default font must not take part of a word.
            would_split = any(_can_draw(DEFAULT_FAMILY, letter) for letter in regex.findall(r"\p{L}", "".join(words)))
            text.set_fontfamily([*families, DEFAULT_FAMILY] if would_split else [DEFAULT_FAMILY, *families])


@functools.cache
def _family_for(word: str) -> str | None:
    """Return the first font family that has all the word's letters, or None if there is none."""
    if _can_draw(DEFAULT_FAMILY, word):
        return DEFAULT_FAMILY
    return next((family for family in installed_families() if _can_draw(family, word)), None)


def _can_draw(family: str, word: str) -> bool:
    return all(ord(letter) in _code_points(family) for letter in _INVISIBLE.sub("", word))


@functools.lru_cache(maxsize=8)
def _code_points(family: str) -> frozenset[int]:
    from matplotlib.font_manager import FontProperties, findfont, get_font

    return frozenset(get_font(findfont(FontProperties(family=[family]))).get_charmap())


@functools.cache
def installed_families() -> list[str]:
    """Return the families that have an upright font of ordinary weight, with sans-serif ones first."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    # matplotlib lists the system's fonts once, on its first import, and so misses those that are installed later.
    for path in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with contextlib.suppress(OSError, RuntimeError, ValueError):  # it is damaged, or has only bitmaps
            fontManager.addfont(path)
    upright = {font.name for font in fontManager.ttflist if font.style == "normal" and font.weight in (400, 500)}
    usable = (name for name in upright if not regex.match(r"\.?Last ?Resort", name))  # that font has only boxes
    return sorted(usable, key=lambda name: ("Sans" not in name, "Mono" in name, name))
