"""Following each character of a text through its shifts, so that labels stay with their words."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oolong.data.words import NO_SPAN, Span, Word, join_words, separators


def attach_offsets(words: Sequence[Word], text: str) -> list[Word]:
    """Copies of a text's words that know where their characters stand in it."""
    places = [i for i, character in enumerate(text) if not character.isspace()]
    written, cut = "".join(text.split()), "".join("".join(words).split())
    origins: list[Span] = [(i, i + 1) for i in places]
    if cut != written:  # a parser may write `de le` for `du`
        origins = []
        for change, i, j, k, end in difflib.SequenceMatcher(None, cut, written, autojunk=False).get_opcodes():
            if change == "equal":
                origins += [(place, place + 1) for place in places[k:end]]
            else:
                origins += [(places[k], places[end - 1] + 1) if end > k else NO_SPAN] * (j - i)
    waiting, traced = iter(origins), [word.respell(word) for word in words]
    for word in traced:
        word.origins = [NO_SPAN if character.isspace() else next(waiting) for character in word]
    return traced


def regroup_spans(words: list[Word], spans: Sequence[Span]) -> tuple[list[Word], int]:
    """Put each span's words together again, in their old order, where its head went. Also returns how many needed it.

    Without a tree, a span's head is its first word, so a shuffle is as likely to put it anywhere as a single word.
    """
    moved = 0
    for start, end in spans:
        inside = [i for i, word in enumerate(words) if word.extent[0] < end and word.extent[1] > start]
        ordered = sorted(inside, key=lambda i: words[i].extent)
        if inside and ordered != list(range(inside[0], inside[0] + len(inside))):
            positions, members = {words[i].position for i in inside}, set(inside)
            head = next((i for i in ordered if words[i].head not in positions), ordered[0])
            kept = ([j for j in part if j not in members] for part in (range(head), range(head, len(words))))
            words, moved = [words[i] for i in (*next(kept), *ordered, *next(kept))], moved + 1
    return words, moved


@dataclass(frozen=True)
class AlignedText:
    """A shifted text, and for each of its characters the stretch of the original that it came from."""

    text: str
    original: str
    starts: np.ndarray  # -1 for what a shift added, such as a space
    ends: np.ndarray

    @classmethod
    def unshifted(cls, text: str) -> "AlignedText":
        return cls(text, text, np.arange(len(text)), np.arange(len(text)) + 1)

    @classmethod
    def of(cls, words: Sequence[Word], original: str) -> "AlignedText":
        origins: list[Span] = []
        for gap, word in zip(separators(words), words, strict=True):
            origins += [NO_SPAN] * len(gap) + (word.origins or [NO_SPAN] * len(word))
        starts, ends = np.array(origins, np.int64).reshape(-1, 2).T
        return cls(join_words(words), original, starts, ends)

    def anchors(self, spans: Sequence[Span]) -> list[int]:
        """Where each span's first character went, or its first that is left; -1 if none is."""
        places = self._places()
        return [next((int(place) for place in places[start:end] if place >= 0), -1) for start, end in spans]

    def has_lost_letters(self) -> bool:
        return any(self.original[i].isalnum() for i in np.flatnonzero(self._places() < 0))

    def fragments(self, span: Span) -> list[Span]:
        """Where a span went: to one stretch, to several if other words came between its own, or to none."""
        found: list[Span] = []
        for i in np.flatnonzero((self.starts < span[1]) & (self.ends > span[0])).tolist():
            if found and not any(map(str.isalnum, self.text[found[-1][1] : i])):
                found[-1] = (found[-1][0], i + 1)
            else:
                found.append((i, i + 1))
        return found

    def original_text(self, start: int, end: int) -> str:
        """The original's words behind a stretch of the shifted text, in the original's order."""
        runs: list[Span] = []
        for first, last in sorted(zip(self.starts[start:end].tolist(), self.ends[start:end].tolist(), strict=True)):
            if first >= 0 and runs and not self.original[runs[-1][1] : first].strip():
                runs[-1] = (runs[-1][0], max(last, runs[-1][1]))
            elif first >= 0:
                runs.append((first, last))
        return " ".join(self.original[first:last] for first, last in runs).strip()

    def _places(self) -> np.ndarray:
        """For each character of the original, the first place in the text that came from it."""
        places = np.full(len(self.original), -1)
        for i in np.flatnonzero(self.starts >= 0)[::-1].tolist():
            places[self.starts[i] : self.ends[i]] = i
        return places
