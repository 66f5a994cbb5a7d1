"""The labels of a multiple-choice file. All name the right choice in one style, which is decided for the whole file."""

import string
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, get_args

from oolong.common.errors import InputError
from oolong.tasks.reading.labels import class_name
from oolong.tasks.split import LabelStyle

STYLES: tuple[LabelStyle, ...] = get_args(LabelStyle)
_MEANINGS = {
    "from-0": "a position from 0",
    "from-1": "a position from 1",
    "letters": "a letter",
    "text": "a choice's text",
}


class Answer(NamedTuple):
    """A row's label, and the position of the choice that it names in each style that it fits."""

    written: str
    positions: dict[LabelStyle, int]

    @classmethod
    def of(cls, label: object, choices: Sequence[str]) -> "Answer":
        name = class_name(label)
        written = str(label).strip()
        count = len(choices)
        candidates: dict[LabelStyle, tuple[str, Sequence[str]]] = {
            "from-0": (name, [*map(str, range(count))]),
            "from-1": (name, [*map(str, range(1, count + 1))]),
            "letters": (name, list(string.ascii_lowercase[:count])),
            "text": (written, choices),
        }
        return cls(written, {style: names.index(own) for style, (own, names) in candidates.items() if own in names})

    def position(self, style: LabelStyle) -> int:
        if style not in self.positions:
            raise InputError(f"the label '{self.written:.40}' is not {_MEANINGS[style]} among its choices; correct it")
        return self.positions[style]


def label_style(
    answers: Iterable[tuple[str, Answer]], stated: LabelStyle | None, usual: LabelStyle | None
) -> LabelStyle:
    """Return the style of a file's labels, each given with its place, or refuse the file.

    `usual` is the style of a published format, which holds if the labels fit it. A label that fits no style is a bad
    row, and says nothing about the others.
    """
    readable = [(place, answer) for place, answer in answers if answer.positions]
    fits = Counter(style for _, answer in readable for style in answer.positions)
    best = max(STYLES, key=fits.__getitem__)

    def misfit(style: LabelStyle) -> str:
        place, answer = next(each for each in readable if style not in each[1].positions)
        return f"{place}: the label '{answer.written:.40}' is not {_MEANINGS[style]} among its choices"

    if stated:
        if fits[best] > fits[stated]:
            raise InputError(f"{misfit(stated)}, and more labels fit `label_style: {best}`; correct that key")
        return stated
    complete = [style for style in STYLES if fits[style] == len(readable)]
    if not complete:
        remedy = f"write all labels alike, or set `label_style` to one of {', '.join(STYLES)}"
        raise InputError(f"{misfit(best)}, though other labels are; {remedy}")
    if usual in complete:
        return usual
    for place, answer in readable:
        if len({answer.positions[style] for style in complete}) > 1:
            meanings = " or ".join(_MEANINGS[style] for style in complete)
            keys = " or ".join(f"`label_style: {style}`" for style in complete)
            raise InputError(f"{place}: '{answer.written:.40}', like every label, may be {meanings}; set {keys}")
    return best
