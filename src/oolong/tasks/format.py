"""How a task is put to a model."""

from dataclasses import dataclass
from typing import Any

HEADS = {"classification": "sequence", "regression": "sequence", "tagging": "word", "qa": "span", "generation": "text"}


@dataclass(frozen=True)
class TaskFormat:
    kind: str
    labels: tuple[str, ...] = ()
    max_answer_length: int = 0  # in tokens, of a span or of a generated text
    unanswerable: bool = False
    # For text to text:
    label_words: tuple[str, ...] = ()
    prefix: str = ""  # before the text
    cue: str = ""  # between the text and its answer
    beams: int = 1
    shots: int | None = None  # examples in the prompt; None for a model that is trained instead

    def key_fields(self) -> dict[str, Any]:
        answers = {"labels": self.labels, "max_answer_length": self.max_answer_length, "beams": self.beams}
        prompt = {"label_words": self.label_words, "prefix": self.prefix, "cue": self.cue, "shots": self.shots}
        return {"kind": self.kind, "unanswerable": self.unanswerable} | answers | prompt

    @property
    def head(self) -> str:
        """What the model gives: a label for the `sequence`, one for each `word`, a `span` or a `text`."""
        return "text" if self.label_words else HEADS[self.kind]
