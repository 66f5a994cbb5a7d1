"""`Adapted`: the result of `oolong.adapt`, which prints as tables."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oolong.adaptation.record import CORRECTED, Record
from oolong.common.table import text_table

_LOSSY_SHARES = ("unknown_share", "altered_share")  # the two ways in which a tokenizer can lose part of the text
# The heading and the format of each score.
_SCORES = {
    "similarity": ("similarity to the original", ".3f"),
    "retrieval": ("originals found", ".1%"),
    "selection": ("bits per byte, selection text", ".3f"),
    "test": ("test text", ".3f"),
}


@dataclass(frozen=True)
class Adapted:
    """A model that `oolong.adapt` moved to a new language and saved.

    Printing it gives three tables. The first compares the tokenizers. The second scores the unadapted model, each
    method and the trained model: by how similar held-out translations are to their originals, or else by bits per byte
    (lower is better) on held-out text. The third gives the nearest words to some common ones.

    Attributes:
        path: The folder that holds the adapted model and its tokenizer.
        record: The contents of `oolong.json` in that folder. Among its keys are `parallel`, `dictionary` and `text`
            (each file's name and hash), `inputs` (the other arguments), `pairs`, `tokenizers`, `unadapted`, `methods`
            (the scores of each method), `failed` (why any could not run), `training`, `steps`, `chosen` (the name of
            the best), `retrieval`, `english`, `nearest_words`, `warning` and `notes`.

    Examples:
        >>> adapted = oolong.adapt("distilbert/distilgpt2", "french.txt", "gpt2-french")
        >>> print(adapted)
        >>> method = adapted.record["chosen"]
    """

    path: Path
    record: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        record = Record(**self.record)
        if record.chosen == CORRECTED:
            return "\n\n".join([record.summary(), *record.notes])
        if record.unadapted:
            blocks = [_tokenizer_table(record) if record.tokenizers else "", _score_table(record)]
        else:
            cause = "too few sentence pairs to hold any out" if record.parallel else "no sentence pairs to check it on"
            blocks = [f"There are {cause}, so the result is not measured."]
        blocks.append(record.summary())
        words = [[word, ", ".join(nearest)] for word, nearest in record.nearest_words.items()]
        blocks.append(text_table(["common word", "nearest words"], words))
        blocks += [f"{name} could not run: {cause}." for name, cause in record.failed.items()]
        blocks += record.notes
        is_lossy = any(stats[key] > 0.001 for stats in record.tokenizers.values() for key in _LOSSY_SHARES)
        if is_lossy and "selection" in record.unadapted:
            blocks.append("A tokenizer that drops characters, case or accents has less to predict, so fewer bits.")
        if record.warning:
            blocks.append(f"Warning: {record.warning}.")
        return "\n\n".join(filter(None, blocks))


def _tokenizer_table(record: Record) -> str:
    rows = []
    for name, stats in record.tokenizers.items():
        shares = (f"{stats[key]:.2%}" for key in _LOSSY_SHARES)
        rows.append([name, f"{stats['vocabulary']:,}", f"{stats['pieces_per_word']:.2f}", *shares])
    return text_table(["tokenizer", "vocabulary", "subwords per word", "unknown tokens", "words altered"], rows)


def _score_table(record: Record) -> str:
    rows = []
    for name, entry in record.scores():
        if entry is record.training:
            remarks = [f"after {entry['steps']:,} steps", "saved" if entry["kept"] else "not saved: it did not help"]
        else:
            warning = (entry.get("warning") or "").partition(":")[0]
            remarks = ["chosen" if name == record.chosen else "", "blind" if entry.get("blind") else "", warning]
        scores = [format(entry[key], _SCORES[key][1]) for key in record.unadapted]
        rows.append([name, *scores, "; ".join(filter(None, remarks))])
    headings = [_SCORES[key][0] for key in record.unadapted]
    return text_table(["embeddings", *headings, ""], rows)
