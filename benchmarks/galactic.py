"""Reordering speed on one core from a cold cache: python benchmarks/galactic.py FILE.conllu [ORDER_MODELS]

Times the whole `oolong transform` command, then gives its peak memory on the file repeated three times.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import oolong

CONDITION = "galactic:fr@N+ja@V"


def transform(source: Path, out: Path, options: list[str]) -> str:
    command = [sys.executable, "-m", "oolong", "transform", CONDITION, str(source), "-o", str(out), *options]
    began = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        counts = [line.strip() for line in process.stderr if "families" in line]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the command failed")
    seconds, sentences = time.perf_counter() - began, len(out.read_text(encoding="utf-8").splitlines())
    return (
        f"{sentences:,} sentences, {sentences / seconds:.0f} a second, {usage.ru_maxrss >> 10} MB; {'; '.join(counts)}"
    )


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    treebank, options = Path(sys.argv[1]), [f"--order-models={folder}" for folder in sys.argv[2:]]
    print(f"Oolong {oolong.__version__}, {CONDITION}")
    with tempfile.TemporaryDirectory() as folder:
        out, repeated = Path(folder, "out.txt"), Path(folder, "repeated.conllu")
        print(transform(treebank, out, options), flush=True)
        repeated.write_bytes(treebank.read_bytes() * 3)
        print(transform(repeated, out, options))
