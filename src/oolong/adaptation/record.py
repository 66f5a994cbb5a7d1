"""`Record`: how a model was adapted, as its folder's oolong.json stores it."""

from dataclasses import dataclass, field
from typing import Any

from oolong.common.versions import library_versions

RECORD = "oolong.json"
FORMAT = 3
CORRECTED = "corrected"  # the `chosen` of an adaptation that only corrected words


@dataclass
class Record:
    """Every way to adapt gives all these entries. One that doesn't apply stays empty."""

    model: str
    revision: str
    seed: int
    hardware: dict[str, Any]
    inputs: dict[str, Any]  # the other arguments, such as the methods and their files
    parallel: list[list[str]] = field(default_factory=list)  # each file's name and hash, as in the next three
    dictionary: list[list[str]] = field(default_factory=list)
    text: list[list[str]] = field(default_factory=list)
    corrections: list[list[str]] = field(default_factory=list)
    languages: list[str] = field(default_factory=list)  # as the user named them
    format: int = FORMAT
    libraries: dict[str, str] = field(default_factory=library_versions)
    pairs: dict[str, int] = field(default_factory=dict)  # how many are in "train", "held_out" and "dictionary"
    words: dict[str, int] = field(default_factory=dict)  # of plain text, in "train", "selection" and "test"
    corrected: int = 0  # the number of words that have a correction, from these files or earlier ones
    vocabulary: int = 0
    tokenizers: dict[str, dict[str, float]] = field(default_factory=dict)  # "original" and "new", on held-out text
    unadapted: dict[str, float] = field(default_factory=dict)  # the original model's scores
    methods: dict[str, dict[str, Any]] = field(default_factory=dict)  # the scores and details of each start
    failed: dict[str, str] = field(default_factory=dict)  # why a start could not be made
    training: dict[str, Any] | None = None  # the last one's scores and losses, and whether it was "kept"
    steps: int = 0
    chosen: str = ""
    retrieval: dict[str, float] = field(default_factory=dict)  # that score alone, for each model that has it
    english: float | None = None  # the similarity of the saved model's states to the original's, on English text
    nearest_words: dict[str, list[str]] = field(default_factory=dict)
    warning: str | None = None
    notes: list[str] = field(default_factory=list)

    def scores(self) -> list[tuple[str, dict[str, Any]]]:
        """Return the name and the scores of each model that was checked, in order."""
        trained = [(self.training["name"], self.training)] if self.training else []
        return [("unadapted", self.unadapted), *self.methods.items(), *trained]

    def summary(self) -> str:
        """Return a sentence on each check of translations and of English that was made."""
        sentences = []
        if self.retrieval:
            scores = dict(self.scores())
            checked = f"{self.pairs['held_out']} held-out" if self.pairs["held_out"] else "built-in"
            after, before = (scores[name]["similarity"] for name in (self.chosen, "unadapted"))
            sentences.append(
                f"On {checked} translations, the similarity to the original is {after:.2f}, against {before:.2f} "
                f"before, and {self.retrieval[self.chosen]:.0%} find their original."
            )
        if self.corrected:
            sentences.append(f"Words with a corrected meaning: {self.corrected:,}.")
        if self.english is not None:
            sentences.append(f"On English text, the similarity to the unadapted model is {self.english:.2f}.")
        return " ".join(sentences)
