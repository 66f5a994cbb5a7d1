"""Input past the limits, and at ten times the usual size: python benchmarks/limits.py DATA_DIR [refusals | tenfold]

Each case is a command in a process of its own, with an empty cache. Refusals run under a cap on memory and CPU time.
"""

import gzip
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

import openpyxl

MEMORY_CAP = 1 << 30
SECONDS_CAP = 20
STUDY = "models: [m]\ntasks: [glue]\nconditions: [original]\n"
COMMAND = "from oolong.cli import main; main()"
# The kernel's own count of a child's peak would include this process's.
PEAK = "import atexit, sys; atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr))\n"


def measure(folder: Path, code: str, *arguments: str, capped: bool = False) -> tuple[int, str, str]:
    """The exit code, the time and memory, and the last line of errors."""

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS_CAP, SECONDS_CAP))

    began = time.perf_counter()
    command = [sys.executable, "-c", PEAK + code, *arguments]
    with tempfile.TemporaryDirectory() as cache:
        options = {"env": os.environ | {"OOLONG_CACHE": cache}, "preexec_fn": cap if capped else None, "cwd": folder}
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)
    errors, _, status = done.stderr.partition("Name:\t")
    peak = int(status.partition("VmHWM:")[2].split()[0]) >> 10 if status else "?"
    return done.returncode, f"{time.perf_counter() - began:.1f} s, {peak} MB", errors.strip().rpartition("\n")[2]


def oversized() -> Iterator[tuple[str, str, bytes | str]]:
    """A description, a file name and its content."""
    yield "a line of 5 GB, gzipped", "a.txt.gz", gzip.compress(b"a " * (5 << 19)) * 1000
    yield "a quote that never closes", "a.csv.gz", gzip.compress(b'a,b\n"') + gzip.compress(b"a\n" * (1 << 20)) * 20
    yield "a million columns", "a.csv", "a," * 1_000_000 + "b\n"
    yield "new keys in each row", "a.jsonl", "".join(f'{{"k{i}": 1}}\n' for i in range(200_000))
    yield "JSON nested a million deep", "a.json", "[" * 1_000_000
    yield "YAML nested 100,000 deep", "s.yaml", "a: " + "[" * 100_000
    aliases = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 10}]\n" for i in range(15))
    yield "aliases for 10^15 values", "s.yaml", "a0: &a0 [1]\n" + aliases
    merges = "".join(f"a{i + 1}: &a{i + 1} {{<<: [{f'*a{i},' * 10}]}}\n" for i in range(9))
    yield "merges for 10^9 values", "s.yaml", "a0: &a0 {k: 1}\n" + merges
    yield "140,000 YAML values", "s.yaml", "a: [" + "1," * 140_000 + "]"
    yield "a study file of 20 MB", "s.yaml", "- a\n" * 5_000_000
    axes = f"seeds: {[*range(3000)]}\nfinetune: {{learning_rates: {[i / 1e6 for i in range(1, 3000)]}}}"
    yield "a grid of 80 million runs", "s.yaml", STUDY + axes
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book, book.open("a.xml", "w") as part:
        part.writelines([b" " * (1 << 20)] * 1000)
    yield "a workbook of 1 GB unpacked", "a.xlsx", packed.getvalue()


def refusals(data: Path, folder: Path) -> None:
    for title, name, content in oversized():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        code, figures, error = measure(folder, COMMAND, "plan" if "yaml" in name else "data", name, capped=True)
        print(f"{title}: {'refused' if code == 2 else f'FAILED with {code}'}, {figures}\n    {error:.150}", flush=True)


def tenfold(data: Path, folder: Path) -> None:
    _, *lines = (data / "glue/SST-2/train.tsv").read_text("utf-8").splitlines()
    rows = [line.split("\t") for line in lines]
    squad = json.loads((data / "xquad/xquad.en.json").read_bytes())
    stats = (
        "import sys; from pathlib import Path; from oolong.config.entries import TaskEntry\n"
        "from oolong.planning.tasks import find_task\n"
        "entry = dict(name='t', kind=sys.argv[2], train=sys.argv[1], eval=sys.argv[1])\n"
        "find_task(TaskEntry(**entry), Path(), None).stats()"
    )
    call = (
        "import sys; from pathlib import Path; from oolong.data.formats.pairs.base import PairFile\n"
        "from oolong.data.formats.{} as read; path = Path(sys.argv[1]); read({})"
    )
    shift = [COMMAND, "transform", "[word-swap, random]"]

    def text(name: str) -> str:
        return (data / name).read_text("utf-8")

    def book(times: int) -> None:
        sheet = (whole := openpyxl.Workbook(write_only=True)).create_sheet()
        for row in [["text", "label"], *rows[:10_000] * times]:
            sheet.append(row)
        whole.save(folder / "a.xlsx")

    objects = "".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in rows)
    vectors = text("glove/glove.6B.50d.head.txt").splitlines(keepends=True)
    cases = {
        "a.tsv": (lambda n: "text\tlabel\n" + "".join(f"{line}\n" for line in lines) * n, "classification"),
        "a.jsonl": (lambda n: objects * n, "classification"),
        "a.xlsx": (book, "classification"),
        "a.conllu": (lambda n: text("ud/UD_English-EWT/en_ewt-ud-dev.conllu") * n, "tagging"),
        "a.conll": (lambda n: (text("wnut17/wnut17train.conll") + "\n") * n, "tagging"),
        "a.json": (lambda n: json.dumps({"data": squad["data"] * n}), "qa"),
        "a.vec": (
            lambda n: "".join(f"{i}{line}" for i in range(10 * n) for line in vectors),
            [call.format("vectors import read_vectors", "path")],
        ),
        "words.txt": (
            lambda n: text("muse/en-fr.txt") * n,
            [call.format("lexicons import read_dictionary", "PairFile(path)")],
        ),
        "text.txt": (lambda n: text("wikitext/wiki.valid.raw") * n, shift),
        "line.txt": (lambda n: " ".join(text("wikitext/wiki.valid.raw").split()[:50_000] * n), shift),
    }
    for name, (make, how) in cases.items():
        found = []
        for times in (1, 10):
            if content := make(times):
                (folder / name).write_text(content, "utf-8")
            code, figures, error = measure(folder, *([stats, name, how] if isinstance(how, str) else [*how, name]))
            found.append(f"{(folder / name).stat().st_size / 1e6:.1f} MB: {error if code else figures}")
        print(name, *found, sep=" | ", flush=True)


if __name__ == "__main__":
    for part in sys.argv[2:] or ["refusals", "tenfold"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"refusals": refusals, "tenfold": tenfold}[part](Path(sys.argv[1]).resolve(), Path(scratch))
