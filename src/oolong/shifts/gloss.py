"""The `gloss` shift, which translates word by word and keeps the order."""

import random
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import regex

from oolong.common.cache import file_digest
from oolong.common.errors import InputError
from oolong.data.formats.lexicons import headword, read_dictionary
from oolong.data.formats.text_files import Encoding, encoding_key, encoding_note
from oolong.data.text.words import NO_OFFSETS, UNSPACED_RUN, WORD, Span, Word
from oolong.shifts.base import Rewrite, SearchPaths, ShiftContext, TextShift

# Events that the shift counts. The descriptions are stored in its job's record, and the report gives the coverage.
GLOSSED, KEPT = "words glossed", "words kept, which the lexicon lacks"
_WORDS = regex.compile(rf"(?P<unspaced>{UNSPACED_RUN})|(?=\p{{L}}){WORD}", regex.V1)
_CHARACTER = regex.compile(r"\X")
MAX_UNSPACED_WORD = 20  # characters


class Gloss(TextShift):
    """Replace each word with its translation, from a dictionary file or learnt from one of `languages`."""

    name = "gloss"
    factor = "word identity"
    argument = "lexicon"
    changes_length = True
    lexicon: str
    encoding: Encoding | None = None  # of the file
    _path: Path | None = None  # once located, if the lexicon is a file
    _learnt_by: str | None = None  # and otherwise the key of the job that learns it

    @property
    def needs(self) -> set[str]:
        return {"lexicon"} if self._learnt_by else set()

    def located(self, paths: SearchPaths) -> Self:
        located = self.model_copy()
        if key := paths.learnt_lexicon(self.lexicon):
            located._learnt_by = key
        elif (path := paths.base / Path(self.lexicon).expanduser()).is_file():
            located._path = path.resolve()
            read_dictionary(path, self.encoding)
        else:
            raise InputError(f"gloss: {self.lexicon} is not one of a study's `languages`, and there is no file {path}")
        return located

    def identity(self) -> dict[str, Any]:
        file = self._path and {"file": file_digest(self._path)} | encoding_key(self._path, self.encoding)
        return {"shift": self.name, "lexicon": file or self._learnt_by}

    def prepare(self, context: ShiftContext) -> Rewrite:
        if self._path:
            lexicon: Mapping[str, str] = dict(reversed(read_dictionary(self._path, self.encoding)))  # the first counts
        else:
            lexicon = context.lexicons[self._learnt_by or ""]
        reading = self._path and encoding_note(self._path, self.encoding)

        def translate(form: str) -> str:
            translation = lexicon.get(headword(form))
            context.counts[GLOSSED if translation else KEPT] += 1
            if translation and form[0].isupper():
                return translation[0].title() + translation[1:]
            return translation or form

        def gloss(word: Word) -> Word:
            """Respell each part separately, so that a label's offsets stay with their own word."""
            parts, done = list[Word](), 0
            for start, end in _word_spans(word, lexicon):
                part = word.part(start, end).respell(translate(word[start:end]))
                # A translation needs a space between it and the word that its original was joined to.
                is_new = part != word[start:end] or (parts and not word[:done].endswith(parts[-1]))
                parts += [Word(" ") if 0 < done == start and is_new else word.part(done, start), part]
                done = end
            parts.append(word.part(done, len(word)))
            glossed = word.respell("".join(parts))
            glossed.origins = word.origins and [o for part in parts for o in part.origins or [NO_OFFSETS] * len(part)]
            return glossed

        def rewrite(words: list[Word], rng: random.Random) -> list[Word]:
            if reading:
                context.counts[f"texts glossed by a lexicon that {reading}"] += 1
            return [*map(gloss, words)]

        return rewrite


def _word_spans(word: Word, lexicon: Mapping[str, str]) -> Iterator[Span]:
    """Yield the words between its punctuation.

    In unsegmented text, each is the longest that the lexicon has, or else the stretch up to the next such word.
    """
    for match in _WORDS.finditer(word):
        done, stop = match.span()
        cuts = [each.start() for each in _CHARACTER.finditer(word, done, stop)] + [stop]
        for i, start in enumerate(cuts if match["unspaced"] and not word.given else ()):
            ends = reversed(cuts[i + 1 : i + 1 + MAX_UNSPACED_WORD]) if start >= done else ()
            if end := next((end for end in ends if headword(word[start:end]) in lexicon), None):
                yield from [(done, start)] * (done < start) + [(start, end)]
                done = end
        if done < stop:
            yield done, stop
