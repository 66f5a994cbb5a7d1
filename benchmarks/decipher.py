"""Score blind decipherment against the true map: python benchmarks/decipher.py DATA_DIR [CASE...]

Each case tokenises a target text, permutes its ids, and times the whole `oolong align` command on them.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from oolong.common.table import text_table


@dataclass(frozen=True)
class Case:
    model: str = "distilbert/distilroberta-base"
    target: tuple[str, ...] = ("wikitext/wiki.valid.raw", "wikitext/wiki.test.raw")
    source: tuple[str, ...] = ("wikitext/wiki.train.tokens", "wikipedia_extra/wiki.utf8")
    flags: tuple[str, ...] = ()
    share: float = 1  # how much of both texts to use; above 1, they are repeated with each line's words rotated
    scrambled: bool = False  # shuffle the tokens of each line, so that alignment should fail


COUNTS_ONLY = Case(flags=("--effort", "0"))
CASES = {
    "main": Case(),
    "counts-only": COUNTS_ONLY,
    "vecmap": Case(flags=("--method", "vecmap")),
    "frequency": Case(flags=("--method", "frequency")),
    "tenth": Case(share=0.1),
    "tenfold": Case(share=10),
    "bert-news": Case("google-bert/bert-base-cased", ("ntrex/newstest2019-src.eng.txt",), flags=("--effort", "0.5")),
    "gpt2": Case("distilbert/distilgpt2", flags=("--effort", "0.5")),
    "scrambled": replace(COUNTS_ONLY, scrambled=True),
    "french": replace(COUNTS_ONLY, target=("ntrex/newstest2019-ref.fra.txt",)),
}


def read(data: Path, names: tuple[str, ...], share: float) -> list[str]:
    files = [[line.split() for line in (data / name).read_text("utf-8").splitlines() if line.strip()] for name in names]
    lines = [words for file in files for words in file[: int(len(file) * share)]]
    # Without the rotation, the copies would be dropped as repeats.
    rotations = (i / share for i in range(max(int(share), 1)))
    return [" ".join(np.roll(words, int(rotation * len(words)))) for rotation in rotations for words in lines]


def measure(data: Path, case: Case, folder: Path) -> list[str]:
    """Run a case in `folder`, and return its row of the table."""
    tokenizer, rng = Tokenizer.from_file(hf_hub_download(case.model, "tokenizer.json")), np.random.default_rng(0)
    secret = rng.permutation(tokenizer.get_vocab_size())
    counts = np.zeros(len(secret), int)
    with (folder / "ids").open("w") as file:
        for line in read(data, case.target, case.share):
            ids = tokenizer.encode(line, add_special_tokens=False).ids
            np.add.at(counts, ids, 1)
            print(*secret[rng.permutation(ids) if case.scrambled else ids], file=file)
    (folder / "source.txt").write_text("\n".join(read(data, case.source, case.share)), "utf-8")

    command = [sys.executable, "-m", "oolong", "align", "--model", case.model, *case.flags]
    command += ["--source", folder / "source.txt", "--target-ids", folder / "ids", "--map", folder / "map.tsv"]
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - started
    if status:
        sys.exit("oolong align failed")

    new, old, confidence = np.loadtxt(folder / "map.tsv", skiprows=1).T
    truth = np.argsort(secret)[new.astype(int)]
    tokens, correct, confident = counts[truth], old == truth, confidence > 0.9
    return [
        f"{counts.sum():,}",
        f"{tokens[correct].sum() / counts.sum():.1%}",
        f"{correct.sum() / (counts > 0).sum():.1%}",
        f"{tokens @ confidence / counts.sum():.1%}",
        f"{correct[confident].mean():.1%} of {confident.sum():,}" if confident.any() else "none",
        process.stdout.read().partition("fit ")[2].partition(";")[0],
        f"{seconds:.0f}",
        f"{usage.ru_maxrss * (1 if sys.platform == 'darwin' else 1024) / 1e9:.1f}",
    ]


def main() -> None:
    rows = []
    for name in sys.argv[2:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            rows.append([name, *measure(Path(sys.argv[1]), CASES[name], Path(folder))])
        print(*rows[-1], sep=" | ", file=sys.stderr)
    header = ["case", "tokens", "by token", "by type", "mean confidence", "right above 0.9", "fit", "seconds", "GB"]
    print(text_table(header, rows))


if __name__ == "__main__":
    main()
