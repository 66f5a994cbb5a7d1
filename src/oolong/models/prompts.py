"""Text to text: prompts and answers as tokens, for causal models and encoder-decoders."""

from collections.abc import Iterable, Sequence

import numpy as np

from oolong.common.errors import InputError
from oolong.common.iteration import batched
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenizer import Tokenizer, special_token_ids
from oolong.models.tokens import Encoded, Tokens

Ids = list[int]


def encode_mid_text(tokenizer: Tokenizer, texts: Sequence[str], spaced: bool = True) -> list[Ids]:
    """Each text as it is cut in the middle of a longer one: after a space, and with no special tokens."""
    with quiet_transformers():
        apart, joined = (tokenizer(each, add_special_tokens=False)["input_ids"] for each in (["a", "a"], ["a a"]))
        space = " " if spaced and apart[0] + apart[1] != joined[0] else ""
        written = [space + text if text else "" for text in texts]
        return list(tokenizer(written, add_special_tokens=False)["input_ids"]) if written else []


def truncate_longest(parts: Sequence[Ids], room: int) -> list[Ids]:
    """Cut the longest parts first, until all fit."""
    for done, length in enumerate(sorted(map(len, parts))):
        if length > (cap := room // (len(parts) - done)):
            return [part[:cap] for part in parts]
        room -= length
    return list(parts)


def tokenize_prompt_texts(tokenizer: Tokenizer, examples: Iterable[Sequence[str]], max_length: int) -> Tokens:
    """The texts alone, for a prompt to frame. A pair's two are joined by a new line, or else by the end token."""
    between = encode_mid_text(tokenizer, ["\n"], spaced=False)[0] or [special_token_ids(tokenizer)["eos"]]
    rows, full_lengths = [np.zeros(0, np.int32)], []
    for batch in batched(examples, 1000):
        for fields in zip(*(encode_mid_text(tokenizer, column) for column in zip(*batch, strict=True)), strict=True):
            gaps = len(between) * (len(fields) - 1)
            full_lengths.append(sum(map(len, fields)) + gaps)
            joined = [id for part in truncate_longest(fields, max_length - gaps) for id in between + part]
            rows.append(np.array(joined[len(between) :], np.int32))
    ids, offsets = np.concatenate(rows), np.cumsum([*map(len, rows)], dtype=np.int64)
    return Tokens(ids, np.zeros(len(ids), np.uint8), offsets, np.array(full_lengths, np.int32))


def with_answer(prompt: Ids, answer: Ids, decoder_start: int | None) -> tuple[Encoded, np.ndarray]:
    """The input that predicts an answer, and the positions that do. A causal model has no `decoder_start`."""
    fed = answer[:-1] if decoder_start is None else [decoder_start, *answer[:-1]]
    ids, segments = np.array(prompt + fed, np.int64), np.zeros(len(prompt) + len(fed), np.int64)
    segments[len(prompt) :] = decoder_start is not None
    return Encoded(ids, segments), np.arange(len(ids) - len(answer), len(ids))


class PromptBuilder:
    """Puts `prefix text cue` after any worked examples, each of which is `prefix text cue answer` and a blank line."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        decoder_start: int | None,
        limit: int | None,
        prefix: str,
        cue: str,
        shown: Sequence[tuple[Ids, str]] = (),
    ) -> None:
        self.tokenizer, self.decoder_start, self.limit = tokenizer, decoder_start, limit
        ends = special_token_ids(tokenizer)
        self.end = ends["eos"]
        frame = [prefix.rstrip(" "), cue.rstrip(" "), "\n"]
        self.prefix, self.cue, self.line = encode_mid_text(tokenizer, frame, spaced=False)
        self.opening, self.closing = ([ends.get("bos", self.end)], []) if decoder_start is None else ([], [self.end])
        self.texts = [text for text, _ in shown]
        answers = encode_mid_text(tokenizer, [answer for _, answer in shown])
        # Not every tokenizer has new lines, and an encoder's end token would close its input.
        gap = 2 * self.line or ([self.end] if decoder_start is None else [])
        self.answers = [answer + gap for answer in answers]

    def prompt(self, text: Ids, answer_length: int) -> tuple[Ids, bool]:
        """With room left for the answer, and whether any text was cut to make it."""
        whole = texts = [*self.texts, text]
        if self.limit is not None:
            fixed = len(self.opening + self.closing) + len(texts) * len(self.prefix + self.cue)
            room = self.limit - fixed - sum(map(len, self.answers)) - answer_length * (self.decoder_start is None)
            if room < len(texts):
                raise InputError(
                    f"the model takes {self.limit} tokens, which leaves no room for the text; "
                    "use fewer examples in the prompt, or a lower `max_answer_length`"
                )
            texts = truncate_longest(texts, room)
        parts = (
            self.prefix + part + self.cue + answer for part, answer in zip(texts, [*self.answers, []], strict=True)
        )
        return [*self.opening, *(id for part in parts for id in part), *self.closing], texts != whole

    def line_ends(self) -> Ids:
        """The tokens that end a line."""
        ids = sorted(self.tokenizer.get_vocab().values())
        return [
            id for id, text in zip(ids, self.tokenizer.batch_decode([[id] for id in ids]), strict=True) if "\n" in text
        ]

    def decode(self, ids: Ids) -> str:
        known = [id for id in ids if id < len(self.tokenizer) and id != self.end]  # a table may have spare rows
        return str(self.tokenizer.decode(known, skip_special_tokens=True, clean_up_tokenization_spaces=False))
