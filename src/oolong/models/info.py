"""The sizes and abilities of a model that planning needs. This module imports no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelInfo:
    body_parameters: int  # those that each token passes through
    parameters: int
    layers: int
    width: int
    vocabulary: int
    max_length: int | None
    packs: bool
    family: str  # encoder, causal or seq2seq
    heads: list[str]  # those that transformers has for it
    answers_questions: bool  # the checkpoint has a trained head for spans
    has_lm_class: bool
    missing_lm_head: list[str]
