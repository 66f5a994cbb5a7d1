"""Edit a tokenizer's normaliser and pre-tokenizer, as tokenizer.json stores them, so that they suit any script."""

from collections.abc import Iterator, Sequence
from typing import Any

import regex

Step = dict[str, Any]  # a normaliser, pre-tokenizer or post-processor

_LETTER = r"[\p{L}\p{M}\x{200C}\x{200D}]"  # in the syntax of `tokenizers`; with combining marks and joiners
_MARKED_LETTER = regex.compile(r"\p{L}[\p{M}\u200c\u200d]")
_GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_NFC = {"type": "NFC"}


def steps_of(step: Step | None) -> Iterator[Step]:
    """Yield the steps of a pipeline stage in order, with any sequences flattened."""
    if step and step["type"] == "Sequence":
        for inner in step.get("normalizers") or step.get("pretokenizers") or step.get("processors") or []:
            yield from steps_of(inner)
    elif step:
        yield step


def split_step(pattern: str, behavior: str = "Isolated") -> Step:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": False}


def fit_pipeline(spec: dict[str, Any], texts: Sequence[str]) -> dict[str, Any]:
    """Return the tokenizer `spec` with a pipeline that drops no character of `texts`, and cuts no word at a mark.

    An uncased tokenizer stays uncased, unless the text has Turkish's dotless ı, whose capital it would turn into i.
    """
    dotless, dotted = (sum(text.count(letter) for text in texts) for letter in "ıi")
    lowercase = dotless <= dotted / 10
    normalizers = [new for step in steps_of(spec["normalizer"]) for new in _lossless(step, lowercase)]
    splitters = list(steps_of(spec["pre_tokenizer"]))
    if any(map(_MARKED_LETTER.search, texts)):
        splitters = [new for step in splitters for new in keeping_marks(step)]
    if longest := spec["model"].get("max_input_chars_per_word"):  # WordPiece makes a longer run one unknown token
        splitters.append(split_step(f".{{1,{longest}}}"))
    stages = {"normalizer": ("normalizers", normalizers), "pre_tokenizer": ("pretokenizers", splitters)}
    changed = {stage: entry for stage, entry in stages.items() if entry[1] != list(steps_of(spec[stage]))}
    return spec | {stage: {"type": "Sequence", key: steps} for stage, (key, steps) in changed.items()}


def _lossless(step: Step, lowercase: bool) -> list[Step]:
    """Return the normalisers that replace `step`. They merge only canonically equivalent text, spaces and case."""
    match step["type"]:
        case "StripAccents":  # it also strips the vowels of Indic scripts and Thai
            return []
        case "Replace" if step["content"] == '"':  # ALBERT's rule for English quotation marks
            return []
        case "Lowercase":
            return [step] if lowercase else []
        case "NFD" | "NFKD" | "NFKC":
            return [_NFC]
        case "Precompiled" | "Nmt":  # SentencePiece's rules, which turn joiners into spaces
            return [_NFC, {"type": "Replace", "pattern": {"Regex": r"\s"}, "content": " "}]
        case "BertNormalizer":  # `clean_text` deletes joiners
            lossless = {"clean_text": False, "strip_accents": False, "lowercase": step["lowercase"] and lowercase}
            return [_NFC, step | lossless]
    return [step]


def keeping_marks(step: Step) -> list[Step]:
    """Return the pre-tokenizers that replace `step`. They count combining marks and joiners as letters."""
    if step["type"] == "Split" and "Regex" in step["pattern"]:
        return [step | {"pattern": {"Regex": step["pattern"]["Regex"].replace(r"\p{L}", _LETTER)}}]
    if step["type"] == "ByteLevel" and step["use_regex"]:
        # After a split, ByteLevel would put its prefix space before every piece, so an earlier step adds it.
        space = {"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": False}
        rest = [*keeping_marks(split_step(_GPT2_PATTERN)), step | {"use_regex": False, "add_prefix_space": False}]
        return [space, *rest] if step["add_prefix_space"] else rest
    return [step]
