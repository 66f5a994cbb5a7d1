"""`Adapted`: the result of `oolong.adapt`, which prints as tables."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oolong.common.table import text_table

_LOSSY_SHARES = ("unknown_share", "altered_share")  # the two ways in which a tokenizer can lose part of the text


@dataclass(frozen=True)
class Adapted:
    """A model that `oolong.adapt` moved to a new language and saved.

    Printing it gives two tables. After adapting from translations, they give the retrieval accuracy of each step, and
    the nearest words to some common ones. After adapting from text alone, the first compares the tokenizers. The second
    gives the bits per byte (lower is better) of the unadapted model, of each alignment method, and of the chosen method
    after training.

    Attributes:
        path: The folder that holds the adapted model and its tokenizer.
        record: The contents of `oolong.json` in that folder. Among its keys are `tokenizers`, `unadapted`, `methods`
            (the scores of each method), `chosen` (the name of the best), `failed` (why any could not run), `notes`
            and `training`. After adapting from translations they are `pairs`, `retrieval`, `chosen`, `steps`,
            `nearest_words`, `warning` and `notes`.

    Examples:
        >>> adapted = oolong.adapt("distilbert/distilgpt2", "french.txt", "gpt2-french")
        >>> print(adapted)
        >>> method = adapted.record["chosen"]
    """

    path: Path
    record: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        return "\n\n".join(self._from_translations() if "retrieval" in self.record else self._from_text())

    def _from_translations(self) -> list[str]:
        record, held_out = self.record, self.record["pairs"]["held_out"]
        rows = [
            [name, f"{share:.1%}", "saved" if name == record["chosen"] else ""]
            for name, share in record["retrieval"].items()
        ]
        retrieval = text_table(["embeddings", f"originals found, of {held_out}", ""], rows)
        words = [[word, ", ".join(nearest)] for word, nearest in record["nearest_words"].items()]
        return [
            retrieval if rows else "There are too few sentence pairs to hold any out, so the result is not measured.",
            text_table(["common word", "nearest words"], words),
            *record["notes"],
            *([f"Warning: {record['warning']}."] if record["warning"] else []),
        ]

    def _from_text(self) -> list[str]:
        record, chosen, tokenizers = self.record, self.record["chosen"], []
        for name, stats in record["tokenizers"].items():
            shares = (f"{stats[key]:.2%}" for key in _LOSSY_SHARES)
            tokenizers.append([name, f"{stats['vocabulary']:,}", f"{stats['pieces_per_word']:.2f}", *shares])
        rows = [("unadapted", record["unadapted"], "")]
        for name, scores in record["methods"].items():
            warning = (scores["warning"] or "").partition(":")[0]
            remarks = ["chosen" if name == chosen else "", "blind" if scores["blind"] else "", warning]
            rows.append((name, scores, "; ".join(filter(None, remarks))))
        if training := record["training"]:
            steps = sum(map(len, training["losses"].values()))
            outcome = "saved" if training["kept"] else "not saved: training did not help"
            rows.append((f"{chosen}, then {steps:,} steps", training, outcome))
        bits = [[name, f"{scores['selection']:.3f}", f"{scores['test']:.3f}", remark] for name, scores, remark in rows]
        blocks = [
            text_table(["tokenizer", "vocabulary", "subwords per word", "unknown tokens", "words altered"], tokenizers),
            text_table(["bits per byte", "selection text", "test text", ""], bits),
        ]
        blocks += [f"{name} could not run: {cause}." for name, cause in record["failed"].items()]
        blocks += record.get("notes", [])
        if any(stats[key] > 0.001 for stats in record["tokenizers"].values() for key in _LOSSY_SHARES):
            blocks.append("A tokenizer that drops characters, case or accents has less to predict, so fewer bits.")
        if min(scores["selection"] for _, scores, _ in rows) == record["unadapted"]["selection"]:
            blocks.append("The unadapted model is still the best. Try more text or more training steps.")
        return blocks
