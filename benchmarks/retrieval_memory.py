"""A retrieval study's peak memory: python benchmarks/retrieval_memory.py MODEL [DOCUMENTS [WORDS]]

It searches 100,000 random documents of 60 words, in BEIR's layout, for 1,000 queries, in a process of its own.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from report_memory import WORDS, oolong

QUERIES = 1000


def write_collection(folder: Path, documents: int, words: int) -> None:
    """Query i is the first half of document i."""
    rng = random.Random(0)
    (folder / "qrels").mkdir(parents=True)
    with (folder / "corpus.jsonl").open("w") as corpus, (folder / "queries.jsonl").open("w") as queries:
        for i in range(documents):
            text = rng.choices(WORDS, k=words)
            print(json.dumps({"_id": f"d{i}", "text": " ".join(text)}), file=corpus)
            if i < QUERIES:
                print(json.dumps({"_id": f"q{i}", "text": " ".join(text[: words // 2])}), file=queries)
    rows = (f"q{i}\td{i}\t1\n" for i in range(min(QUERIES, documents)))
    (folder / "qrels" / "test.tsv").write_text("query-id\tcorpus-id\tscore\n" + "".join(rows))


def main(model: str, documents: int = 100_000, words: int = 60) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_collection(folder / "collection", documents, words)
        study = {"models": str(Path(model).resolve()) if Path(model).is_dir() else model, "seeds": 1}
        study |= {"tasks": [{"name": "search", "kind": "retrieval", "eval": "collection"}], "conditions": ["original"]}
        (folder / "study.yaml").write_text(json.dumps(study))
        peak = oolong("run", folder / "study.yaml", "--out", folder / "store")
    print(f"{model}, {documents:,} documents of {words} words: {peak:,} MB")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
