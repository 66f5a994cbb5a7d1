"""Tokenise prompts and answers for text-to-text tasks, for causal models and encoder-decoders."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from oolong.common.errors import InputError
from oolong.common.iteration import batched
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenization.tokenizer import Tokenizer, special_token_ids
from oolong.models.tokenization.tokens import Encoded, Tokens

Ids = list[int]
T = TypeVar("T")

PROMPTS_CUT = "prompts cut to fit the model"  # the description of a count


def encode_mid_text(tokenizer: Tokenizer, texts: Sequence[str], spaced: bool = True) -> list[Ids]:
    """Tokenise each text as it would be inside a longer one: with no special tokens, and after a space if `spaced`."""
    with quiet_transformers():
        apart, joined = (tokenizer(probe, add_special_tokens=False)["input_ids"] for probe in (["a", "a"], ["a a"]))
        # Some tokenizers add the leading space themselves.
        space = " " if spaced and apart[0] + apart[1] != joined[0] else ""
        inputs = [space + text if text else "" for text in texts]
        return list(tokenizer(inputs, add_special_tokens=False)["input_ids"]) if inputs else []


def truncate_longest(parts: Sequence[list[T]], budget: int) -> list[list[T]]:
    """Truncate the longest parts first, until all of them together have at most `budget` tokens."""
    for done, length in enumerate(sorted(map(len, parts))):
        if length > (cap := budget // (len(parts) - done)):
            return [part[:cap] for part in parts]
        budget -= length
    return list(parts)


def tokenize_prompt_texts(tokenizer: Tokenizer, examples: Iterable[Sequence[str]], max_length: int) -> Tokens:
    """Tokenise the texts to put into prompts. A pair is joined by a newline, or if there is none, by the end token."""
    separator = encode_mid_text(tokenizer, ["\n"], spaced=False)[0] or [special_token_ids(tokenizer)["eos"]]
    rows = [np.zeros(0, np.int32)]
    full_lengths = []
    for batch in batched(examples, 1000):
        for fields in zip(*(encode_mid_text(tokenizer, column) for column in zip(*batch, strict=True)), strict=True):
            gaps = len(separator) * (len(fields) - 1)
            full_lengths.append(sum(map(len, fields)) + gaps)
            joined = [id for part in truncate_longest(fields, max_length - gaps) for id in separator + part]
            rows.append(np.array(joined[len(separator) :], np.int32))
    ids = np.concatenate(rows)
    offsets = np.cumsum([*map(len, rows)], dtype=np.int64)
    return Tokens(ids, np.zeros(len(ids), np.uint8), offsets, np.array(full_lengths, np.int32))


def tokenize_scored_texts(tokenizer: Tokenizer, examples: Iterable[Sequence[str]]) -> Tokens:
    """Tokenise texts, or pairs of a context and its continuation, whole and with no special tokens.

    The tokens to score have the type id 1, and those of a context 0.
    """
    rows = [np.zeros(0, np.int32)]
    scored = [np.zeros(0, np.uint8)]
    for batch in batched(examples, 1000):
        columns = [encode_mid_text(tokenizer, texts, spaced=i > 0) for i, texts in enumerate(zip(*batch, strict=True))]
        for parts in zip(*columns, strict=True):
            rows.append(np.array([id for part in parts for id in part], np.int32))
            scored.append((np.arange(len(rows[-1])) >= len(rows[-1]) - len(parts[-1])).astype(np.uint8))
    lengths = np.array([*map(len, rows)], np.int32)
    return Tokens(np.concatenate(rows), np.concatenate(scored), lengths.cumsum(dtype=np.int64), lengths[1:])


def with_answer(prompt: Ids, answer: Ids, decoder_start: int | None) -> tuple[Encoded, np.ndarray]:
    """Return the teacher-forced input for an answer, and the positions that predict the answer's tokens.

    `decoder_start` is None for a causal model. For an encoder-decoder, the decoder's input gets token type id 1.
    """
    answer_input = answer[:-1] if decoder_start is None else [decoder_start, *answer[:-1]]
    ids = np.array(prompt + answer_input, np.int64)
    segments = np.zeros(len(prompt) + len(answer_input), np.int64)
    segments[len(prompt) :] = decoder_start is not None
    return Encoded(ids, segments), np.arange(len(ids) - len(answer), len(ids))


class PromptBuilder:
    """Builds prompts of the form `prefix text cue`, after any in-context examples.

    Each of the `examples` is a tokenised text and its answer, and is written as `prefix text cue answer` and a blank
    line. `limit` is the model's maximum length, and `decoder_start` is None for a causal model.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        decoder_start: int | None,
        limit: int | None,
        prefix: str,
        cue: str,
        examples: Sequence[tuple[Ids, str]] = (),
    ) -> None:
        self.tokenizer = tokenizer
        self.decoder_start = decoder_start
        self.limit = limit
        special_ids = special_token_ids(tokenizer)
        self.end = special_ids["eos"]
        template = [prefix.rstrip(" "), cue.rstrip(" "), "\n"]
        self.prefix, self.cue, self.line = encode_mid_text(tokenizer, template, spaced=False)
        self.opening = [special_ids.get("bos", self.end)] if decoder_start is None else []
        self.closing = [] if decoder_start is None else [self.end]
        self.texts = [text for text, _ in examples]
        answers = encode_mid_text(tokenizer, [answer for _, answer in examples])
        # If the tokenizer has no newline, a causal model gets the end token. For an encoder, that would end its input.
        gap = 2 * self.line or ([self.end] if decoder_start is None else [])
        self.answers = [answer + gap for answer in answers]

    def room(self, answer_length: int) -> int:
        """Return how many tokens the model's limit leaves for all the texts of a prompt."""
        assert self.limit is not None
        texts = len(self.texts) + 1
        fixed = len(self.opening + self.closing) + texts * len(self.prefix + self.cue)
        room = self.limit - fixed - sum(map(len, self.answers))
        if self.decoder_start is None:  # a causal model's answer follows its prompt
            room -= answer_length
        if room < texts:
            raise InputError(
                f"the model takes {self.limit} tokens, which leaves no room for the text; "
                "use fewer examples in the prompt, or a lower `max_answer_length`"
            )
        return room

    def prompt(self, text: Ids, answer_length: int) -> tuple[Ids, bool]:
        """Return the prompt for a text, and whether any text was truncated to leave room for the answer."""
        untruncated = texts = [*self.texts, text]
        if self.limit is not None:
            texts = truncate_longest(texts, self.room(answer_length))
        ids = list(self.opening)
        for part, answer in zip(texts, [*self.answers, []], strict=True):
            ids += self.prefix + part + self.cue + answer
        return ids + self.closing, texts != untruncated

    def newline_ids(self) -> Ids:
        """Return the ids of the tokens that contain a newline."""
        ids = sorted(self.tokenizer.get_vocab().values())
        texts = self.tokenizer.batch_decode([[id] for id in ids])
        return [id for id, text in zip(ids, texts, strict=True) if "\n" in text]

    def decode(self, ids: Ids) -> str:
        # The embedding table may have more rows than the tokenizer has tokens.
        known = [id for id in ids if id < len(self.tokenizer) and id != self.end]
        return str(self.tokenizer.decode(known, skip_special_tokens=True, clean_up_tokenization_spaces=False))
