"""Result versions for fixes that affect only some texts, so that jobs on all other texts keep their keys.

Each test below recognises the texts that a fix may treat differently from the first release. Text in ASCII never is.
"""

import unicodedata
from collections.abc import Callable, Iterable, Sequence

import regex

from oolong.common.cache import disk_cached
from oolong.common.versions import RESULT_VERSIONS
from oolong.data.text.words import (
    GLUED,
    GLUED_CHARACTER,
    JOINER,
    TERMINALS,
    UNSPACED_ALPHABETS,
    in_unspaced_script,
    is_latin,
    lacks_spaces,
)
from oolong.jobs.dataset import Dataset
from oolong.jobs.providers import TokenizerProvider
from oolong.models.tokenization.windows import SPACE_TOKENS
from oolong.shifts.base import TextShift
from oolong.shifts.order import Reordering
from oolong.shifts.script import Script, decompose_latin
from oolong.shifts.spacing import SplitCharacters, SplitPunctuation, differs_from_bert
from oolong.shifts.word_swap import WordSwap
from oolong.tasks.metrics.generation import BEYOND_ZH
from oolong.tasks.metrics.question_answering import ANSWER_F1

_CHARACTERS = regex.compile(
    rf"[{UNSPACED_ALPHABETS}\p{{Yi}}\uff61-\uff65]|\d\uff0e\d"
    rf"|[{GLUED}]\p{{M}}*[[\p{{Cf}}\p{{Grapheme_Cluster_Break=Extend}}]--\p{{M}}]",
    regex.V1,
)
_SENTENCE_ENDS = regex.compile(
    rf"[[{TERMINALS}]--[.!?…。！？]]|\u1361\u1361"
    r"|[.!?…。！？][\s\"'”’)\]」』]*[[\p{Pe}\p{Pf}]--[”’)\]}」』]]"
    r"|[.!?…。！？][\"'”’)\]」』]*[\p{Pi}\p{Cf}](?![\p{L}\p{N}])",
    regex.V1,
)
_JOINER = regex.compile(JOINER)
_WORD_TOKENS = regex.compile(
    rf"{JOINER}|[\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}]|[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}]\p{{M}}"
)
_PUNCTUATION = regex.compile(r"[\p{P}--\p{ASCII}]|\u200b", regex.V1)
_MARK_OR_UNSPACED = regex.compile(rf"[\p{{M}}{GLUED}]|{JOINER}|İ")


def _unspaced_text(text: str) -> bool:
    return bool(_CHARACTERS.search(text)) and in_unspaced_script(text)


def _answers(text: str) -> bool:
    if lacks_spaces(text):  # such answers have always been compared without any punctuation
        return bool(_CHARACTERS.search(text) or regex.search(r"[\p{Cf}\p{Emoji_Modifier}\u1361]", text))
    return _unspaced_text(text) or bool(_PUNCTUATION.search(text) and not is_latin(text))


def _generated_text(text: str) -> bool:
    return bool(
        _JOINER.search(text) or _CHARACTERS.search(text) or (BEYOND_ZH.search(text) and in_unspaced_script(text))
    )


_TESTS: dict[str, Callable[[str], object]] = {
    "characters": _CHARACTERS.search,
    "unspaced text": _unspaced_text,
    "sentence ends": _SENTENCE_ENDS.search,
    "cased spelling": lambda text: differs_from_bert(text, False),
    "uncased spelling": lambda text: differs_from_bert(text, True),
    "decomposition": lambda text: decompose_latin(text) != unicodedata.normalize("NFD", text),
    "answers": _answers,
    "generated text": _generated_text,
    "word tokens": _WORD_TOKENS.search,
    "unspaced script": GLUED_CHARACTER.search,
    "overlap": _MARK_OR_UNSPACED.search,
}


def _version(part: str, data: Dataset, *tests: str) -> dict[str, int]:
    """Return the part's version if the data has a text that passes one of the tests, and otherwise nothing."""
    return {part: RESULT_VERSIONS[part]} if any(data.contains(name, _TESTS[name]) for name in tests) else {}


def shift_fixes(shifts: Sequence[TextShift], data: Dataset) -> dict[str, int]:
    versions: dict[str, int] = {}
    for i, shift in enumerate(shifts):
        if isinstance(shift, Reordering):
            versions |= _version("characters", data, "unspaced text")
            versions |= _version("sentences", data, "sentence ends") if shift.unit == "sentence" else {}
        elif isinstance(shift, SplitCharacters):
            versions |= _version("characters", data, "characters")
        elif isinstance(shift, Script):
            versions |= _version("spelling", data, "decomposition")
        elif isinstance(shift, WordSwap | SplitPunctuation):
            if shift.lowercase and any(isinstance(earlier, Script) for earlier in shifts[:i]):
                versions["spelling"] = RESULT_VERSIONS["spelling"]  # by now even English is in another script
            versions |= _version("spelling", data, "uncased spelling" if shift.lowercase else "cased spelling")
    return versions


def word_list_fixes(data: Dataset) -> dict[str, int]:
    """For a word swap's list, in which one respelled word changes the whole permutation."""
    return _version("spelling", data, "uncased spelling", "cased spelling")


def metric_fixes(data: Dataset) -> dict[str, int]:
    metrics = data.task.kind.metrics if data.task else {}
    if "bleu" in metrics:
        return _version("text-metrics", data, "generated text", "sentence ends")
    return _version("text-metrics", data, "answers", "sentence ends") if ANSWER_F1 in metrics.values() else {}


def word_token_fixes(data: Dataset) -> dict[str, int]:
    return _version("word-tokens", data, "word tokens")


def tagged_word_fixes(data: Dataset, tokenizer: TokenizerProvider) -> dict[str, int]:
    """For tagging with a subword tokenizer. One that has no token for a space, such as BERT's, is not affected."""
    fixes = _version("tagged-words", data, "unspaced script")
    if not (fixes and (source := tokenizer.source)):
        return fixes
    key = ["space token", tokenizer.fingerprint]
    return fixes if disk_cached(key, lambda: not source.load().get_vocab().keys().isdisjoint(SPACE_TOKENS)) else {}


def repair_fixes(datasets: Iterable[Dataset]) -> dict[str, int]:
    """For a repair, which counts the words of its texts, and looks for the passages that they share."""
    fixes = (_version("spelling", data, "overlap", "uncased spelling") for data in datasets)
    return next(filter(None, fixes), {})


def word_model_fixes(texts: Iterable[str], by_sentence: bool) -> dict[str, int]:
    """For pretraining a word-level model on `texts`."""
    tests = {"word-tokens": "word tokens", "characters": "unspaced text"}
    tests |= {"sentences": "sentence ends"} if by_sentence else {}
    parts = {part for text in texts if not text.isascii() for part, name in tests.items() if _TESTS[name](text)}
    return {part: RESULT_VERSIONS[part] for part in sorted(parts)}
