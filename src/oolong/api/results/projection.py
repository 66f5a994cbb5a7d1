"""What `oolong.project` returns."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Projection:
    """The file of tags that `oolong.project` wrote. It prints as a summary.

    Attributes:
        path: The file.
        sentences: How many sentences it has.
        words: How many words they have in all.
        linked: How many of those took the tag of a word that they are linked to.
        notes: What was corrected or left out of the translations.

    Examples:
        >>> print(oolong.project("runs/english", "en-swa.tsv", "swa.conll"))
    """

    path: Path
    sentences: int
    words: int
    linked: int
    notes: list[str]

    def __str__(self) -> str:
        tagged = f"Tagged {self.sentences:,} sentences, with {self.words:,} words"
        summary = f"{tagged}; {self.linked / self.words:.0%} of them are linked to a word of the original."
        return "\n".join([*(f"Note: {note}" for note in self.notes), summary, f"Tags: {self.path}"])
