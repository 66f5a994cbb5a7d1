"""The record of an adapted model, as tables."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oolong.common.table import text_table


@dataclass(frozen=True)
class Adapted:
    """A written model. `record` is its oolong.json; printing it gives the tables."""

    path: Path
    record: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        record, chosen = self.record, self.record["chosen"]
        tokenizers = [
            [name, f"{found['vocabulary']:,}", f"{found['pieces_per_word']:.2f}", f"{found['unknown_share']:.2%}"]
            for name, found in record["tokenizers"].items()
        ]
        rows = [("unadapted", record["unadapted"], "")]
        for name, found in record["methods"].items():
            remarks = ["chosen"] * (name == chosen) + [(found["warning"] or "").partition(":")[0]]
            rows.append((name, found, "; ".join(filter(None, remarks))))
        if training := record["training"]:
            steps = sum(map(len, training["losses"].values()))
            rows.append(
                (f"{chosen}, then {steps:,} steps", training, "saved" if training["kept"] else "no gain: dropped")
            )
        bits = [[name, f"{found['selection']:.3f}", f"{found['test']:.3f}", remark] for name, found, remark in rows]
        blocks = [
            text_table(["tokenizer", "vocabulary", "pieces a word", "unknown"], tokenizers),
            text_table(["bits per byte", "selection text", "test text", ""], bits),
        ]
        if any(found["unknown_share"] > 0.001 for found in record["tokenizers"].values()):
            blocks.append("An unknown token hides its bytes, which flatters that tokenizer's bits per byte.")
        if min(found["selection"] for _, found, _ in rows) == record["unadapted"]["selection"]:
            blocks.append("The unadapted model is still the best. Give more text or more steps.")
        return "\n\n".join(blocks)
