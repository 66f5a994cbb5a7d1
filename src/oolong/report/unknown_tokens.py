"""Find the conditions that add tokens which are unknown to the tokenizer."""

from collections import Counter
from collections.abc import Iterable, Iterator

from oolong.config.labels import NO_REPAIR
from oolong.report.results import Results
from oolong.store.folder import is_outdated
from oolong.store.records import TokenizeRecord

# Truncation alone changes the count a little. Where a text is truncated, ignore a rise below this many per example.
TRUNCATION_SLACK = 0.01


def counts_unknown_tokens(record: TokenizeRecord) -> bool:
    """A word-level vocabulary is made from the text, so its count says nothing. An outdated one may be wrong."""
    return record["settings"]["tokenizer"] != "words" and not is_outdated(record)


def unknown_token_notes(results: Results) -> Iterator[str]:
    """Yield a note for each model and condition that has more unknown tokens than the unshifted text."""
    by_run: dict[tuple[object, ...], dict[str, Counter[str]]] = {}  # each condition's counts
    for row in results.rows:
        if row["repair"] == NO_REPAIR and row["set_number"] == 0 and "suffix" not in row:
            for text, record in zip((row["task"], "the corpus"), results.tokenized(row), strict=False):
                if counts_unknown_tokens(record):
                    run = (row["title"], text, row["task"], row["regime"], row["size"], row["seed"])
                    by_run.setdefault(run, {})[row["condition"]] = summed(record["splits"].values())
    largest_rises: dict[str, int] = {}
    notes = {}
    for (model, source, *_), conditions in by_run.items():
        if not (before := conditions.get(results.control)):
            continue
        for condition, after in conditions.items():
            subject = f"{model}, {condition}"
            rise = after["unknown_tokens"] - before["unknown_tokens"]
            slack = TRUNCATION_SLACK * after["examples"] if before["truncated_tokens"] else 0
            if rise > max(slack, largest_rises.get(subject, 0)):
                largest_rises[subject] = rise
                notes[subject] = (
                    f"{subject}: {after['unknown_tokens']:,} tokens of {source} "
                    f"({after['unknown_tokens'] / after['tokens']:.1%}, over all splits) are unknown to the tokenizer, "
                    f"against {before['unknown_tokens']:,} with no shift. The model reads them all as one token, such "
                    "as [UNK], so the drop may measure that loss. If the shift adds markers or letters, choose ones "
                    "that the tokenizer has."
                )
    yield from notes.values()


def summed(counts: Iterable[dict[str, int]]) -> Counter[str]:
    total = Counter[str]()
    for each in counts:
        total.update(each)
    return total
