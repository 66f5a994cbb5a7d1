"""Check the training loop on this machine's GPU, then time it beside transformers' Trainer: make check-gpu

The models have random weights and read random tokens, so this needs no network, and no packages but those that
transformers' Trainer needs. It prints a Markdown table, and exits with 1 if a check fails.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
import transformers
from loops import oolong_seconds, trainer_seconds
from transformers.trainer_pt_utils import get_length_grouped_indices

from oolong.models.execution.forward import ForwardPass
from oolong.models.tokenization.tokens import Tokens
from oolong.training.config import TrainConfig
from oolong.training.hardware import PRECISIONS, Hardware, choose_hardware, deterministic_algorithms, release_memory
from oolong.training.objective import all_instances
from oolong.training.objectives.sequence_classification import SequenceClassification
from oolong.training.runner import MicroBatchRunner
from oolong.training.trainer import Trainer

SMALL = {"hidden_size": 256, "num_hidden_layers": 4, "num_attention_heads": 4, "intermediate_size": 1024}
ARCHITECTURES = {
    "roberta": {},
    "deberta": {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "pooler_hidden_size": None},
    "llama": {},
}
TOLERANCE = {"fp32": 1e-3, "bf16": 0.1, "fp16": 0.1}  # of the gradient's relative error
PAD_ID, BATCH_SIZE, WARM_UP = 1, 32, 10
MEDIAN_LENGTHS = {"short, like SST-2": 11, "long, like MNLI": 35}


def random_task(examples: int, median_length: int, vocabulary: int) -> SequenceClassification:
    """Return random tokens and labels, with log-normal lengths of at most 128."""
    rng = np.random.default_rng(0)
    lengths = (median_length * rng.lognormal(0, 0.55, examples)).clip(3, 128).astype(np.int64)
    ids = rng.integers(5, vocabulary, lengths.sum())
    tokens = Tokens(ids, np.zeros(len(ids), np.uint8), np.r_[0, lengths.cumsum()], lengths)
    return SequenceClassification(tokens, rng.integers(2, size=examples))


def random_model(kind: str, size: dict, dropout: bool = True):
    settings = ARCHITECTURES[kind] | size
    if "pooler_hidden_size" in settings:
        settings["pooler_hidden_size"] = size["hidden_size"]
    config = transformers.AutoConfig.for_model(kind, pad_token_id=PAD_ID, **settings)
    if not dropout:
        config.update({name: 0.0 for name, value in config.to_dict().items() if "dropout" in name and value})
    torch.manual_seed(0)
    return transformers.AutoModelForSequenceClassification.from_config(config)


def runner_for(model, hardware: Hardware, pack: bool = True) -> MicroBatchRunner:
    return MicroBatchRunner(ForwardPass(model, segments=False, pad_id=PAD_ID, pack=pack), hardware)


@dataclass(frozen=True)
class Checks:
    """Each check returns None, or else what went wrong."""

    hardware: Hardware
    size: dict
    folder: Path

    def matches_the_cpu(self) -> str | None:
        for kind in ARCHITECTURES:
            expected = self._gradient(kind, Hardware("cpu", "fp32"))
            for hardware in (replace(self.hardware, precision="fp32"), self.hardware):
                if fault := self._difference(expected, self._gradient(kind, hardware), hardware.precision):
                    return f"{kind}: {fault}"
        return None

    def packed_matches_padded(self) -> str | None:
        packed, padded = (self._gradient("roberta", self.hardware, pack) for pack in (True, False))
        return self._difference(padded, packed, self.hardware.precision)

    def resumes_exactly(self) -> str | None:
        def trainer(checkpoint: Path | None) -> Trainer:
            runner = runner_for(random_model("roberta", self.size), self.hardware)
            return Trainer(runner, self._task(BATCH_SIZE), TrainConfig(6, 8, 1e-3, 0, 0), checkpoint)

        with deterministic_algorithms(True):
            whole, first = trainer(None), trainer(self.folder / "checkpoint")
            whole.run()
            first.run(3)
            first.save()
            (resumed := trainer(first.checkpoint)).run()
        is_equal = resumed.resumed_at == 3 and all(map(torch.equal, whole.parameters, resumed.parameters))
        return None if is_equal else f"the losses are {resumed.losses} in place of {whole.losses}"

    def survives_running_out_of_memory(self) -> str | None:
        """Take the same gradient twice, the second time with room for only half of its activations."""
        task, runner = self._task(800), runner_for(random_model("roberta", self.size, False), self.hardware)
        release_memory()
        torch.cuda.reset_peak_memory_stats()
        expected = gradient_of(runner, task)
        peak = torch.cuda.max_memory_allocated()
        release_memory()
        limit = (torch.cuda.memory_reserved() + peak) / 2
        torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.get_device_properties(0).total_memory)
        try:
            actual = gradient_of(runner, task)
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)
        if runner.max_tokens == self.hardware.micro_batch_tokens:
            return "memory never ran out, so nothing was checked"
        return self._difference(expected, actual, self.hardware.precision)

    def _task(self, examples: int) -> SequenceClassification:
        return random_task(examples, 20, self.size["vocab_size"])

    def _gradient(self, kind: str, hardware: Hardware, pack: bool = True) -> torch.Tensor:
        return gradient_of(runner_for(random_model(kind, self.size, False), hardware, pack), self._task(BATCH_SIZE))

    @staticmethod
    def _difference(expected: torch.Tensor, actual: torch.Tensor, precision: str) -> str | None:
        error = float((expected - actual).norm() / expected.norm())
        return None if error < TOLERANCE[precision] else f"the gradient differs by {error:.2%} in {precision}"


def gradient_of(runner: MicroBatchRunner, task: SequenceClassification) -> torch.Tensor:
    runner.gradient(task, all_instances(task), len(task))
    parts = (torch.zeros(each.shape) if each.grad is None else each.grad.cpu() for each in runner.model.parameters())
    return torch.cat([part.flatten() for part in parts]) / runner.scaler.get_scale()


def pad(examples: list[dict]) -> dict[str, torch.Tensor]:
    ids = torch.nn.utils.rnn.pad_sequence([each["ids"] for each in examples], batch_first=True, padding_value=PAD_ID)
    labels = torch.tensor([each["label"] for each in examples])
    return {"input_ids": ids, "attention_mask": (ids != PAD_ID).long(), "labels": labels}


def tokens_per_second(hardware: Hardware, median_length: int, steps: int) -> list[float]:
    """Return the speeds of Oolong, of Trainer's default and of its length grouping, at roberta-base's size."""
    size = {"vocab_size": 50265}
    task = random_task((WARM_UP + steps) * BATCH_SIZE, median_length, size["vocab_size"])
    lengths = task.tokens.full_lengths
    in_order = np.arange(len(task)).reshape(-1, BATCH_SIZE)
    by_length = get_length_grouped_indices(lengths.tolist(), BATCH_SIZE, generator=torch.Generator().manual_seed(0))
    seconds = oolong_seconds(runner_for(random_model("roberta", size), hardware), task, list(in_order), WARM_UP)
    speeds = [lengths[in_order[WARM_UP:]].sum() / seconds]
    examples = [{"ids": torch.from_numpy(task.tokens[i].ids), "label": task.targets[i]} for i in range(len(task))]
    for batches in (in_order, np.reshape(by_length, (-1, BATCH_SIZE))):
        batched = [[examples[i] for i in rows] for rows in batches]
        seconds = trainer_seconds(random_model("roberta", size), pad, batched, hardware, WARM_UP)
        speeds.append(lengths[batches[WARM_UP:]].sum() / seconds)
    return speeds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "mps", "cpu"])
    parser.add_argument("--precision", default="auto", choices=PRECISIONS)
    parser.add_argument("--steps", type=int, default=200, help="that are timed")
    options = parser.parse_args()
    hardware, failures = choose_hardware(options.device, options.precision), 0
    name = torch.cuda.get_device_name() if hardware.device == "cuda" else hardware.device
    print(f"{name}, {hardware.precision}, torch {torch.__version__}, transformers {transformers.__version__}\n")
    with tempfile.TemporaryDirectory() as folder:
        checks = Checks(hardware, SMALL | {"vocab_size": 1000}, Path(folder))
        cuda_only = [checks.survives_running_out_of_memory] if hardware.device == "cuda" else []
        for check in (checks.resumes_exactly, checks.matches_the_cpu, checks.packed_matches_padded, *cuda_only):
            fault = check()
            failures += fault is not None
            print(f"{check.__name__.replace('_', ' ')}: {f'FAILED, {fault}' if fault else 'ok'}", flush=True)
    speeds = {case: tokens_per_second(hardware, length, options.steps) for case, length in MEDIAN_LENGTHS.items()}
    print("\n| tokens a second | Oolong | `Trainer` | `Trainer`, grouped by length |\n|---|---|---|---|")
    for case, row in speeds.items():
        print(f"| {case} | {' | '.join(f'{speed:,.0f}' for speed in row)} |")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
