"""The report's peak memory: python benchmarks/report_memory.py [ROWS]

It runs a small study of three conditions and two seeds, and repeats the stored evaluation texts and predictions up to
ROWS. Shifted runs get a quarter wrong, so that there are broken examples to look for. Then it writes
the report in a process of its own.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import yaml

EXAMPLES = 200
WORDS = ["the", "film", "was", "not", "very", "long", "and", "its", "plot", "seemed", "rather", "thin", "to", "most"]


def oolong(*arguments: object) -> int:
    """Run a command, and return its peak resident memory in MB."""
    with subprocess.Popen([sys.executable, "-m", "oolong", *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"oolong {arguments[0]} failed")
    return usage.ru_maxrss >> 10


def run_small_study(folder: Path) -> None:
    rng = random.Random(0)
    for name in ("train", "dev"):
        texts = {f"{label} {' '.join(rng.choices(WORDS, k=20))}": label for label in ("good", "bad") * (EXAMPLES // 2)}
        (folder / f"{name}.csv").write_text("text,label\n" + "".join(f"{text},{texts[text]}\n" for text in texts))
    study = {"models": "scratch", "tasks": [{"name": "t", "train": "train.csv", "eval": "dev.csv"}]}
    study |= {"conditions": ["original", "random", "reverse"], "seeds": 2}
    (folder / "study.yaml").write_text(yaml.safe_dump(study | {"finetune": {"learning_rates": 3e-3, "epochs": 1}}))
    oolong("run", folder / "study.yaml", "--out", folder / "store")


def enlarge(store: Path, rows: int) -> None:
    import numpy as np
    import pyarrow.parquet as pq

    for path in store.glob("jobs/*/record.json"):
        record = json.loads(path.read_bytes())
        if name := {"finetune": "predictions.parquet", "shift": "1.parquet"}.get(record["kind"]):
            table = pq.read_table(path.with_name(name)).take(np.arange(rows) % EXAMPLES)
            for evaluation in record.get("evaluations", {}).values():
                wrong = (np.arange(rows) % 4 == 0) & ("original" not in record["title"])
                predictions = [table["gold"].to_numpy() ^ wrong]
                table = table.drop_columns("prediction").append_column("prediction", predictions)
                evaluation |= {"examples": rows, "scores": {"accuracy": 1 - wrong.mean()}}
            pq.write_table(table, path.with_name(name))
            path.write_text(json.dumps(record | {"files": {}}))


if __name__ == "__main__":
    rows = int(sys.argv[1]) if sys.argv[1:] else 400_000
    with tempfile.TemporaryDirectory() as scratch:
        run_small_study(Path(scratch))
        with ProcessPoolExecutor(1) as worker:  # a child's peak counts its parent's, so this process must stay small
            worker.submit(enlarge, Path(scratch, "store"), rows).result()
        print(f"report of {rows:,} rows: {oolong('report', Path(scratch, 'store'), '--out', Path(scratch, 'new'))} MB")
