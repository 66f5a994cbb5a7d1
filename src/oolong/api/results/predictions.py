"""`Predictions`: the result of `oolong.predict`, which prints as plain lines."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Predictions:
    """A model's predictions on new text, as `oolong.predict` returns them.

    A fine-tuned model's predictions print as one line for each text. A masked language model's print as each text,
    followed by the likeliest tokens for each of its blanks under each condition.

    Attributes:
        rows: A dict for each input, with the keys `text` (the input), `read` (what the model read, after any shift) and
            `prediction`. A classifier adds `probabilities`, by class, and a tagger adds `words`. A masked language
            model gives a row for each text and `condition`, whose `prediction` lists the likeliest tokens of each blank
            with their probabilities. For Oolong's built-in sentences, `takes` says what is needed to fill the blank.

    Examples:
        >>> predictions = oolong.predict("runs/study", ["A fine film."], where={"condition": "original"})
        >>> print(predictions)
        >>> label = predictions.rows[0]["prediction"]
    """

    rows: list[dict[str, Any]]

    def __str__(self) -> str:
        if self.rows and "condition" in self.rows[0]:
            return "\n".join(_format_fill_mask(row, is_first=i == 0) for i, row in enumerate(self.rows))
        return "\n".join(map(_format_prediction, self.rows))


def _format_prediction(row: dict[str, Any]) -> str:
    """Return one line: the tagged words, a class with its probability, or any other prediction as text."""
    value = row["prediction"]
    if "words" in row:
        return " ".join(f"{word}/{tag}" for word, tag in zip(row["words"], value, strict=True))
    return f"{value}\t{row['probabilities'][value]:.3f}" if "probabilities" in row else " ".join(str(value).split())


def _format_fill_mask(row: dict[str, Any], is_first: bool) -> str:
    """Return the lines of one text under one condition. The unshifted condition starts a paragraph with the text."""
    lines = []
    if row["condition"] == "original":
        lines = ([] if is_first else [""]) + [row["text"] + (f"  ({row['takes']})" if "takes" in row else "")]
    elif row["read"] != row["text"]:
        lines = [f"  {row['condition']} reads: {row['read']}"]
    for blank in row["prediction"]:
        lines.append(f"  {row['condition']}: " + ", ".join(f"{token} {prob:.2f}" for token, prob in blank))
    return "\n".join(lines)
