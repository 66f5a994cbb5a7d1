"""The record of an adapted model, as tables."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oolong.common.table import text_table

_LOSSES = ("unknown_share", "altered_share")


@dataclass(frozen=True)
class Adapted:
    """A written model. `record` is its oolong.json; printing it gives the tables."""

    path: Path
    record: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        record, chosen = self.record, self.record["chosen"]
        tokenizers = [
            [
                name,
                f"{found['vocabulary']:,}",
                f"{found['pieces_per_word']:.2f}",
                *(f"{found[key]:.2%}" for key in _LOSSES),
            ]
            for name, found in record["tokenizers"].items()
        ]
        rows = [("unadapted", record["unadapted"], "")]
        for name, found in record["methods"].items():
            remarks = (
                ["chosen"] * (name == chosen)
                + ["blind"] * found["blind"]
                + [(found["warning"] or "").partition(":")[0]]
            )
            rows.append((name, found, "; ".join(filter(None, remarks))))
        if training := record["training"]:
            steps = sum(map(len, training["losses"].values()))
            rows.append(
                (f"{chosen}, then {steps:,} steps", training, "saved" if training["kept"] else "no gain: dropped")
            )
        bits = [[name, f"{found['selection']:.3f}", f"{found['test']:.3f}", remark] for name, found, remark in rows]
        blocks = [
            text_table(["tokenizer", "vocabulary", "pieces a word", "unknown", "words altered"], tokenizers),
            text_table(["bits per byte", "selection text", "test text", ""], bits),
        ]
        blocks += [f"{name} could not run: {cause}." for name, cause in record["failed"].items()]
        if any(found[key] > 0.001 for found in record["tokenizers"].values() for key in _LOSSES):
            blocks.append("A tokenizer that loses characters, capitals or accents has less to predict, and fewer bits.")
        if min(found["selection"] for _, found, _ in rows) == record["unadapted"]["selection"]:
            blocks.append("The unadapted model is still the best. Give more text or more steps.")
        return "\n\n".join(blocks)
