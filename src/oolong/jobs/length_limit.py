"""`LengthLimit`: the length at which a data set's text is cut, the same under every condition."""

import functools
from dataclasses import dataclass, replace
from typing import Any

from oolong.jobs.adapt import AdaptedSets
from oolong.jobs.base import Job
from oolong.jobs.dataset import Dataset
from oolong.jobs.providers import TokenizerProvider
from oolong.models.heads.base import Head
from oolong.models.tokenization.prompts import PromptBuilder, encode_mid_text, tokenize_prompt_texts, truncate_longest
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.wordlevel.vocabulary import SPECIAL_TOKENS, word_tokenizer
from oolong.store.folder import Store
from oolong.tasks.cutting import Cutter
from oolong.tasks.kinds.base import TaskFormat, TaskKind
from oolong.tasks.kinds.prompting import answer_texts, demonstration_rows


@dataclass(frozen=True)
class Prompt:
    """What shares the model's input with a text: a template, the answer, and any in-context examples."""

    task_format: TaskFormat
    model_limit: int
    is_causal: bool
    data: Dataset | None  # from which the examples are drawn, if there are any
    seed: int | None

    def key_fields(self) -> dict[str, Any]:
        data = self.data.key_fields() if self.data else None
        return vars(self) | {"task_format": self.task_format.key_fields(), "data": data}

    def text_length(self, tokenizer: Tokenizer, max_length: int) -> int:
        """Return the most tokens that each unshifted text may have, for every prompt to fit the model."""
        form = self.task_format
        answer_length = max(map(len, encode_mid_text(tokenizer, form.label_words)), default=form.max_answer_length)
        examples = self._examples(tokenizer, max_length)
        decoder_start = None if self.is_causal else 0
        builder = PromptBuilder(tokenizer, decoder_start, self.model_limit, form.prefix, form.cue, examples)
        room = builder.room(answer_length + 1)
        if self.data is None:
            return min(room, max_length)
        scored = (each.fields for split in list(self.data.sizes)[1:] for each in self.data.examples(split, "measuring"))
        inputs = (fields[:1] for fields in scored) if _has_references(self.data) else scored
        longest = max(tokenize_prompt_texts(tokenizer, inputs, max_length).passages(), key=len)
        texts = [*builder.texts, longest.tolist()]
        kept = truncate_longest(texts, room)
        return max_length if kept == texts else max(map(len, kept))

    def _examples(self, tokenizer: Tokenizer, max_length: int) -> list[tuple[list[int], str]]:
        if self.data is None:
            return []
        pool = list(self.data.examples("train", "measuring"))
        if _has_references(self.data):
            pool = [each._replace(fields=each.fields[:1], label=each.fields[1:]) for each in pool]
        answers = answer_texts(self.task_format, (each.label for each in pool))
        rows = demonstration_rows(self.task_format, answers, self.seed or 0)
        texts = tokenize_prompt_texts(tokenizer, (pool[row].fields for row in rows), max_length).passages()
        return [(ids.tolist(), " ".join(answers[row].split())) for ids, row in zip(texts, rows, strict=True)]


@dataclass(frozen=True)
class LengthLimit:
    """Lengths are counted by the unshifted model's tokenizer, whatever tokenizer a condition gives the model."""

    tokenizer: TokenizerProvider
    head: Head
    max_length: int
    prompt: Prompt | None = None  # it may leave less room than `max_length`
    answer_length: int | None = None  # of a reference that is shifted and trained on
    adapted: AdaptedSets | None = None  # text in one of its languages is counted by that language's tokenizer

    @property
    def jobs(self) -> list[Job]:
        """The jobs that make its tokenizers."""
        own = [self.tokenizer.job] if self.tokenizer.job else []
        return [*own, *(self.adapted.read_jobs if self.adapted else ())]

    def key_fields(self) -> dict[str, Any]:
        return vars(self) | {
            "tokenizer": self.tokenizer.fingerprint,
            "head": self.head.key,
            "prompt": self.prompt.key_fields() if self.prompt else None,
            "adapted": self.adapted.key_fields() if self.adapted else None,
        }

    def cutter(self, store: Store, data: Dataset, split: str) -> Cutter:
        source = self.tokenizer.resolve(store)
        tokenizer = source.load() if source else word_tokenizer(list(SPECIAL_TOKENS))
        length = self.prompt.text_length(tokenizer, self.max_length) if self.prompt else self.max_length
        kind = data.task.kind if data.task else TaskKind()
        answer_length = self.answer_length if split == "train" else None
        cutter = Cutter(kind, self.head, tokenizer, length, _has_references(data), answer_length)
        if (adapted := self.adapted) is None:
            return cutter
        tokenizer_of = functools.cache(lambda language: adapted.tokenizer(store, language) if language else tokenizer)
        if split == "train":
            return replace(cutter, tokenizer_of_row=lambda row: tokenizer_of(adapted.of_row(data, row)))
        return replace(cutter, tokenizer=tokenizer_of(adapted.of_set(data, split)))


def _has_references(data: Dataset) -> bool:
    return bool(data.task and data.task.shift_target)
