"""The `gloss` shift, which translates word by word and keeps the order."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from oolong.common.errors import InputError
from oolong.data.formats.lexicons import headword, read_dictionary
from oolong.data.formats.pairs.base import PairFile, PairLayout
from oolong.data.formats.text_files import text_digest
from oolong.data.text.morphemes import by_morpheme
from oolong.data.text.words import NO_OFFSETS, WORD_WITH_LETTERS, Span, Word, longest_words
from oolong.shifts.base import Rewrite, SearchPaths, ShiftContext, TextShift

# Events that the shift counts. The descriptions are stored in its job's record, and the report gives the coverage.
GLOSSED = "words glossed"
KEPT = "words kept, which the lexicon lacks"


class Gloss(TextShift, PairLayout):
    """Replace each word with its translation, from a dictionary file or learnt from one of `languages`."""

    name = "gloss"
    factor = "word identity"
    argument = "lexicon"
    changes_length = True
    lexicon: str
    _path: Path | None = None  # once located, if the lexicon is a file
    _learnt_by: str | None = None  # and otherwise the key of the job that learns it

    @property
    def needs(self) -> set[str]:
        return {"lexicon"} if self._learnt_by else set()

    def located(self, paths: SearchPaths) -> Self:
        located = self.model_copy()
        path = paths.base / Path(self.lexicon).expanduser()
        if key := paths.learnt_lexicon(self.lexicon):
            if self.stated:
                raise InputError(f"gloss: `{min(self.stated)}` is for a file; set it in languages.{self.lexicon}")
            located._learnt_by = key
        elif path.is_file():
            located._path = path.resolve()
            read_dictionary(PairFile(path, self))
        else:
            raise InputError(f"gloss: {self.lexicon} is not one of a study's `languages`, and there is no file {path}")
        return located

    def identity(self) -> dict[str, Any]:
        if not self._path:
            return {"shift": self.name, "lexicon": self._learnt_by}
        lexicon = {"file": text_digest(self._path, self.encoding)} | PairFile(self._path, self).options
        return {"shift": self.name, "lexicon": lexicon}

    def prepare(self, context: ShiftContext) -> Rewrite:
        if self._path:
            entries = read_dictionary(PairFile(self._path, self))
            lexicon: Mapping[str, str] = dict(reversed(entries))  # a word's first entry counts
        else:
            lexicon = context.lexicons[self._learnt_by or ""]

        def translate(form: str) -> str:
            translation = lexicon.get(headword(form))
            context.counts[GLOSSED if translation else KEPT] += 1
            if translation and form[0].isupper():
                return translation[0].title() + translation[1:]
            return translation or form

        def gloss(word: Word) -> Word:
            """Respell each part separately, so that a label's offsets stay with their own word."""
            parts = list[Word]()
            done = 0
            for start, end in _word_spans(word, lexicon):
                part = word.part(start, end).respell(translate(word[start:end]))
                # A translation needs a space between it and the word that its original was joined to.
                is_joined = done > 0 and done == start
                if is_joined and (part != word[start:end] or not word[:done].endswith(parts[-1])):
                    parts += [Word(" "), part]
                else:
                    parts += [word.part(done, start), part]
                done = end
            parts.append(word.part(done, len(word)))
            glossed = word.respell("".join(parts))
            glossed.origins = word.origins and [o for part in parts for o in part.origins or [NO_OFFSETS] * len(part)]
            return glossed

        return lambda words, _: [by_morpheme(gloss, word) for word in words]


def _word_spans(word: Word, lexicon: Mapping[str, str]) -> Iterator[Span]:
    """Yield the words between its punctuation.

    In unsegmented text, each is the longest that the lexicon has, or else the stretch up to the next such word.
    """

    def is_known(form: str) -> bool:
        return headword(form) in lexicon

    for match in WORD_WITH_LETTERS.finditer(word):
        if word.given or not match["unspaced"]:
            yield match.span()
            continue
        start = match.start()
        for known, forms in itertools.groupby(longest_words(match[0], is_known), is_known):
            for form in forms if known else ["".join(forms)]:
                yield start, start + len(form)
                start += len(form)
