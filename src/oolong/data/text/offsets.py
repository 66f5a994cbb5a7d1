"""Tracking character offsets through shifts, so that tags and answer spans stay with their words."""

import difflib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oolong.data.text.words import NO_OFFSETS, Span, Word, join_words, separators


def attach_offsets(words: Sequence[Word], text: str) -> list[Word]:
    """Return copies of the words with `origins` set to their characters' offsets in `text`."""
    positions = [i for i, character in enumerate(text) if not character.isspace()]
    text_chars = "".join(text.split())
    word_chars = "".join("".join(words).split())
    origins: list[Span] = [(i, i + 1) for i in positions]
    if word_chars != text_chars:  # a parser may write `de le` for `du`
        origins = []
        matcher = difflib.SequenceMatcher(None, word_chars, text_chars, autojunk=False)
        for operation, i, j, k, end in matcher.get_opcodes():
            if operation == "equal":
                origins += [(position, position + 1) for position in positions[k:end]]
            else:
                origins += [(positions[k], positions[end - 1] + 1) if end > k else NO_OFFSETS] * (j - i)
    remaining = iter(origins)
    copies = [word.respell(word) for word in words]
    for word in copies:
        word.origins = [NO_OFFSETS if character.isspace() else next(remaining) for character in word]
    return copies


def regroup_spans(words: list[Word], spans: Sequence[Span]) -> tuple[list[Word], int]:
    """Make each span's words contiguous again, in their original order, at the new position of the span's head.

    Return the words and the number of spans that had to be regrouped. Without a tree, a span's head is its first word,
    so after a shuffle a span's position is distributed like a single word's.
    """
    moved = 0
    for start, end in spans:
        inside = [i for i, word in enumerate(words) if word.extent[0] < end and word.extent[1] > start]
        ordered = sorted(inside, key=lambda i: words[i].extent)
        if inside and ordered != list(range(inside[0], inside[0] + len(inside))):
            positions = {words[i].position for i in inside}
            members = set(inside)
            head = next((i for i in ordered if words[i].head not in positions), ordered[0])
            before = [i for i in range(head) if i not in members]
            after = [i for i in range(head, len(words)) if i not in members]
            words = [words[i] for i in before + ordered + after]
            moved += 1
    return words, moved


@dataclass(frozen=True)
class AlignedText:
    """A shifted text, with the span of the original text that each of its characters came from."""

    text: str
    original: str
    starts: np.ndarray  # one offset per character of `text`; -1 for a character that a shift added, such as a space
    ends: np.ndarray

    @classmethod
    def unshifted(cls, text: str) -> "AlignedText":
        return cls(text, text, np.arange(len(text)), np.arange(len(text)) + 1)

    @classmethod
    def of(cls, words: Sequence[Word], original: str) -> "AlignedText":
        """Join shifted words into a text, and align it with `original` by their `origins`."""
        origins: list[Span] = []
        for gap, word in zip(separators(words), words, strict=True):
            origins += [NO_OFFSETS] * len(gap) + (word.origins or [NO_OFFSETS] * len(word))
        starts, ends = np.fromiter(itertools.chain.from_iterable(origins), np.int64).reshape(-1, 2).T
        return cls(join_words(words), original, starts, ends)

    def without(self, mask: np.ndarray) -> "AlignedText":
        """Return the same text, with the characters of the original that `mask` marks treated as added ones."""
        is_masked = mask[self.starts] & (self.starts >= 0)
        return replace(self, starts=np.where(is_masked, -1, self.starts), ends=np.where(is_masked, -1, self.ends))

    def anchors(self, spans: Sequence[Span]) -> list[int]:
        """Return the shifted position of each original span's first surviving character, or -1 if none survives."""
        positions = self._shifted_positions()
        return [next((i for i in positions[start:end] if i >= 0), -1) for start, end in spans]

    def has_lost_letters(self) -> bool:
        """Return whether some letter or digit of the original has no counterpart in the shifted text."""
        return any(i < 0 and char.isalnum() for char, i in zip(self.original, self._shifted_positions(), strict=True))

    def fragments(self, span: Span) -> list[Span]:
        """Map a span of the original to spans of the shifted text.

        There are several if other words of the original now separate the span's words, and none if the shift deleted
        them. What a shift added, such as a suffix, separates nothing.
        """
        spans: list[Span] = []
        for i in np.flatnonzero((self.starts < span[1]) & (self.ends > span[0])).tolist():
            if spans and not any(self.starts[j] >= 0 and self.text[j].isalnum() for j in range(spans[-1][1], i)):
                spans[-1] = (spans[-1][0], i + 1)
            else:
                spans.append((i, i + 1))
        return spans

    def original_text(self, start: int, end: int) -> str:
        """Map a span of the shifted text back to the original words, in their original order."""
        runs: list[Span] = []
        for first, last in sorted(zip(self.starts[start:end].tolist(), self.ends[start:end].tolist(), strict=True)):
            if first >= 0 and runs and not self.original[runs[-1][1] : first].strip():
                runs[-1] = (runs[-1][0], max(last, runs[-1][1]))
            elif first >= 0:
                runs.append((first, last))
        return " ".join(self.original[first:last] for first, last in runs).strip()

    def _shifted_positions(self) -> list[int]:
        """Return, for each original character, the first position in `text` that came from it, or -1."""
        positions = [-1] * len(self.original)
        for i, (start, end) in enumerate(zip(self.starts.tolist(), self.ends.tolist(), strict=True)):
            for source in range(start, end):
                if positions[source] < 0:
                    positions[source] = i
        return positions
