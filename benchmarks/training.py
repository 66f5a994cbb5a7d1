"""Oolong's loop beside transformers' Trainer: python benchmarks/training.py [--data-dir DIR] [CASE...]

Contestants take turns, each in a fresh process, on batches from one pool of training examples, with fused AdamW,
clipping and dropout. A step on two examples comes first and is not timed.
"""

import argparse
import itertools
import json
import resource
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers
from loops import oolong_seconds, trainer_seconds
from transformers.trainer_pt_utils import get_length_grouped_indices

from oolong.common.table import text_table
from oolong.config.entries import TaskEntry
from oolong.data.corpus import find_corpus
from oolong.models.execution.forward import ForwardPass
from oolong.models.heads.labels import SequenceHead
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.tokenization.tokens import Tokens, tokenize
from oolong.planning.tasks import find_task
from oolong.training.hardware import Hardware, choose_hardware, cpu_has_bf16
from oolong.training.objectives.language_modeling import MaskedLM
from oolong.training.objectives.sequence_classification import SequenceClassification
from oolong.training.runner import MicroBatchRunner
from oolong.training.speed import measure_matmul_rate

POOL_BATCHES = 50  # Trainer sorts by length within this many batches
CPU_STEPS = 20  # timed over all rounds; a GPU takes the whole pool
CONTESTANTS = ("oolong", "padded to 128", "padded per batch", "grouped by length")
# On a CPU that has bf16 instructions:
BF16_CONTESTANTS = ("oolong, bf16", "padded per batch, bf16", "grouped by length, bf16")


@dataclass(frozen=True)
class Case:
    model: str
    task: str | None  # None for the masked LM
    batch_size: int


CASES = {
    "sst2": Case("FacebookAI/roberta-base", "glue/sst2", 32),
    "mnli": Case("FacebookAI/roberta-base", "glue/mnli", 32),
    "sst2-xlmr": Case("FacebookAI/xlm-roberta-base", "glue/sst2", 32),
    "mlm": Case("FacebookAI/roberta-base", None, 12),  # 48 padded lines would not fit in 24 GB
}


def prepare(case: Case, data_dir: Path | None, folder: Path) -> None:
    if case.task:
        source = find_task(TaskEntry(name=case.task), Path.cwd(), data_dir)
    else:
        source = find_corpus("wikitext-103", 500_000, Path.cwd(), data_dir)
    examples, labels = list(source.examples("train")), source.stats().labels
    tokenizer = ModelSource(locate(case.model, Path.cwd())).tokenizer.load()
    tokenize(tokenizer, (example.fields for example in examples), 128 if case.task else 512).save(folder / "tokens")
    np.save(folder / "targets.npy", [labels.index(example.label) if labels else 0 for example in examples])


def choose_batches(tokens: Tokens, case: Case, grouped: bool, steps: int, number: int, rounds: int) -> np.ndarray:
    """Random batches, the same for all; or batches spread evenly over those that Trainer's grouping makes."""
    size, total = case.batch_size, steps * rounds
    pool = np.random.default_rng(0).permutation(len(tokens))[: size * POOL_BATCHES]
    picks = np.arange(total) % POOL_BATCHES
    if grouped:
        lengths = np.diff(tokens.offsets)[pool].tolist()
        pool = pool[get_length_grouped_indices(lengths, size, POOL_BATCHES, torch.Generator().manual_seed(0))]
        picks = ((np.arange(total) + 0.5) * POOL_BATCHES / total).astype(int)
    return pool.reshape(-1, size)[picks[number::rounds]]


def time_oolong(case: Case, tokens: Tokens, targets: np.ndarray, batches: list, hardware: Hardware) -> float:
    start = ModelSource(locate(case.model, Path.cwd())).load()
    if case.task:
        network = SequenceHead().build(start, [str(i) for i in range(targets.max() + 1)], 0, np.unique(tokens.ids))
        objective = SequenceClassification(tokens, targets)
    else:
        network, objective = start.language_model(0), MaskedLM(tokens, start.tokenizer)
    runner = MicroBatchRunner(ForwardPass(network, segments=False, pad_id=start.tokenizer.pad_token_id), hardware)
    return oolong_seconds(runner, objective, batches)


def time_trainer(
    case: Case, tokens: Tokens, targets: np.ndarray, batches: list, hardware: Hardware, fixed: bool
) -> float:
    tokenizer = transformers.AutoTokenizer.from_pretrained(case.model)
    if case.task:
        classes = int(targets.max()) + 1
        model = transformers.AutoModelForSequenceClassification.from_pretrained(case.model, num_labels=classes)
        collate = transformers.DataCollatorWithPadding(
            tokenizer, "max_length" if fixed else True, 128 if fixed else None
        )
    else:
        model = transformers.AutoModelForMaskedLM.from_pretrained(case.model)
        collate = transformers.DataCollatorForLanguageModeling(tokenizer)

    def example(row: int) -> dict:
        return {"input_ids": tokens[row].ids.tolist()} | ({"label": int(targets[row])} if case.task else {})

    return trainer_seconds(model, collate, [[example(row) for row in rows] for rows in batches], hardware)


def needed_operations(case: Case, lengths: np.ndarray) -> float:
    """Those of the matrix products that the result needs: none on padding, none on states that nothing reads."""
    config = transformers.AutoConfig.from_pretrained(case.model)
    width, layers, tokens = config.hidden_size, config.num_hidden_layers, int(lengths.sum())
    read = len(lengths) if case.task else 0.15 * (tokens - 2 * len(lengths))
    layer, keys_and_values = 4 * width**2 + 2 * width * config.intermediate_size, 2 * width**2
    products = tokens * ((layers - 1) * layer + keys_and_values) + read * (layer - keys_and_values + width**2)
    products += 2 * width * (layers - 1) * int((lengths**2).sum()) + (
        0 if case.task else read * width * config.vocab_size
    )
    return 6 * products


def take_turn(name: str, contestant: str, folder: Path, number: int, rounds: int, steps: int) -> dict[str, float]:
    contestant, _, precision = contestant.partition(", ")
    case, hardware = CASES[name], choose_hardware(precision=precision or "auto")
    tokens, targets = Tokens.open(folder / "tokens"), np.load(folder / "targets.npy")
    steps = steps or (CPU_STEPS if hardware.device == "cpu" else POOL_BATCHES) // rounds
    batches = choose_batches(tokens, case, contestant == "grouped by length", steps, number, rounds)
    # With fixed padding every step costs the same, so one stands for all.
    timed = batches[:1] if contestant == "padded to 128" and hardware.device == "cpu" else batches
    run = (case, tokens, targets, [batches[0][:2], *timed], hardware)
    seconds = time_oolong(*run) if contestant == "oolong" else time_trainer(*run, contestant == "padded to 128")
    lengths = np.diff(tokens.offsets)[batches.ravel()]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "seconds": seconds * len(batches) / len(timed),
        "tokens": int(lengths.sum()),
        "operations": needed_operations(case, lengths),
        "peak": torch.cuda.max_memory_allocated() if hardware.device == "cuda" else peak,
    }


def compare(name: str, data_dir: Path | None, rounds: int, steps: int, contestants: list[str]) -> list[list[str]]:
    turns, rates = defaultdict(list), []
    with tempfile.TemporaryDirectory() as folder:
        # In a child, since a process inherits its parent's peak memory.
        child = [sys.executable, __file__, name, "--folder", folder, "--rounds", str(rounds), "--steps", str(steps)]
        subprocess.run([*child, *(["--data-dir", str(data_dir)] if data_dir else [])], check=True)
        for number, contestant in itertools.product(range(rounds), contestants):
            if CASES[name].task or contestant != "padded to 128":  # the published masked LM was padded per batch
                done = subprocess.run([*child, "--turn", contestant, str(number)], capture_output=True, text=True)
                if done.returncode:
                    sys.exit(done.stderr)
                turns[contestant].append(json.loads(done.stdout.splitlines()[-1]))
                rates.append(measure_matmul_rate(choose_hardware()))
                print(f"{name}, round {number + 1}, {contestant}: {turns[contestant][-1]}", file=sys.stderr)

    def per_second(contestant: str, count: str) -> float:
        return sum(turn[count] for turn in turns[contestant]) / sum(turn["seconds"] for turn in turns[contestant])

    def speed_up(contestant: str) -> float:
        """Of Oolong's loop over the contestant, in the same precision if that was run."""
        oolong = "oolong, bf16" if contestant.endswith("bf16") and "oolong, bf16" in turns else "oolong"
        return per_second(oolong, "tokens") / per_second(contestant, "tokens")

    rate = float(np.median(rates))
    return [
        [
            *(name, contestant, f"{per_second(contestant, 'tokens'):.0f}"),
            f"{speed_up(contestant):.2f}",
            f"{max(turn['peak'] for turn in turns[contestant]) / 1e9:.1f}",
            f"{per_second(contestant, 'operations') / rate:.0%} of {rate / 1e9:.0f} GFLOP/s",
        ]
        for contestant in turns
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--steps", type=int, default=0, help="in each round; the default depends on the device")
    parser.add_argument("--loops", nargs="+", choices=CONTESTANTS[1:] + BF16_CONTESTANTS, help="to run beside Oolong's")
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--turn", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.turn:
        contestant, number = options.turn
        turn = take_turn(options.cases[0], contestant, options.folder, int(number), options.rounds, options.steps)
        print(f"\n{json.dumps(turn)}")
    elif options.folder:
        prepare(CASES[options.cases[0]], options.data_dir, options.folder)
    else:
        bf16 = BF16_CONTESTANTS if choose_hardware().device == "cpu" and cpu_has_bf16() else ()
        settings = (
            options.data_dir,
            options.rounds,
            options.steps,
            ["oolong", *(options.loops or CONTESTANTS[1:] + bf16)],
        )
        rows = [row for name in options.cases for row in compare(name, *settings)]
        print(text_table(["case", "loop", "tokens/s", "Oolong's speed-up", "peak GB", "matrix-product rate"], rows))


if __name__ == "__main__":
    main()
