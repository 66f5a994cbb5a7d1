"""A model's predictions on new text, as plain lines."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Predictions:
    """`rows` has each `text`, what the model `read` after any shift, and its `prediction`."""

    rows: list[dict[str, Any]]

    def __str__(self) -> str:
        if self.rows and "condition" in self.rows[0]:
            return "\n".join(map(_filled, self.rows, [None, *self.rows]))
        return "\n".join(map(_line, self.rows))


def _line(row: dict[str, Any]) -> str:
    found = row["prediction"]
    if "words" in row:
        return " ".join(f"{word}/{tag}" for word, tag in zip(row["words"], found, strict=True))
    return f"{found}\t{row['probabilities'][found]:.3f}" if "probabilities" in row else " ".join(str(found).split())


def _filled(row: dict[str, Any], previous: dict[str, Any] | None) -> str:
    lines = []
    if row["condition"] == "original":
        lines = [""] * bool(previous) + [row["text"] + (f"  ({row['takes']})" if "takes" in row else "")]
    elif row["read"] != row["text"]:
        lines = [f"  {row['condition']} reads: {row['read']}"]
    for blank in row["prediction"]:
        lines.append(f"  {row['condition']}: " + ", ".join(f"{token} {chance:.2f}" for token, chance in blank))
    return "\n".join(lines)
