"""Measure the peak memory of jobs on a random Llama in bf16, beside the plan's estimate.

python benchmarks/large_model.py FOLDER [--size 8b]

On a GPU it is the memory that torch reserves there, which leaves out the CUDA context. On a CPU it is the process's.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import oolong
from oolong.common.table import text_table
from oolong.data.text import grammar
from oolong.training.hardware import choose_hardware

SIZES = {
    "0.5b": {
        "hidden_size": 1280,
        "intermediate_size": 5120,
        "num_hidden_layers": 20,
        "num_attention_heads": 20,
        "num_key_value_heads": 4,
        "vocab_size": 50257,
        "tie_word_embeddings": True,
    },
    "8b": {
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "vocab_size": 128256,
        "tie_word_embeddings": False,
    },
}
CASES = {
    "LoRA": ("lora", {}),
    "LoRA, gradient checkpointing": ("lora", {"gradient_checkpointing": True}),
    "frozen": ("frozen", {}),
    "fine-tuning": ("finetune", {}),
}


def prepare(folder: Path, size: str) -> int:
    """Write the model and a task, and return the number of parameters."""
    import torch
    import transformers

    config = transformers.LlamaConfig(**SIZES[size])
    with torch.device(choose_hardware().device):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder / "model")
    transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2").save_pretrained(folder / "model")
    lines = iter(grammar.text(400))
    for name, count in (("train", 32), ("dev", 4)):
        rows = (f"{' '.join(next(lines) for _ in range(8))}\t{i % 2}\n" for i in range(count))
        (folder / f"{name}.tsv").write_text("text\tlabel\n" + "".join(rows))
    return model.num_parameters()


def measure(folder: Path, case: str) -> list[float]:
    """Run a study, and return its peak bytes and their estimate."""
    import torch

    method, settings = CASES[case]
    study = {
        "models": [{"name": str(folder / "model"), "method": method}],
        "tasks": [{"name": "toy", "train": str(folder / "train.tsv"), "eval": str(folder / "dev.tsv")}],
        "conditions": ["token-swap"],
        "seeds": [1],
        "precision": "bf16",
        "finetune": {"learning_rates": [3e-4], "epochs": 1, "batch_size": 16} | settings,
    }
    plan = oolong.plan(study, folder / "store" / case)
    if failures := oolong.run(study, folder / "store" / case, workers=1).failures:
        sys.exit(str(failures))
    if plan["device"] == "cuda":
        return [torch.cuda.max_memory_reserved(), plan["memory"]]
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return [1024 * int(peak.split()[1]), plan["memory"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", default="0.5b", choices=SIZES)
    parser.add_argument("--step", help=argparse.SUPPRESS)
    options = parser.parse_args()
    folder = options.folder.absolute()
    if options.step:
        print(json.dumps(prepare(folder, options.size) if options.step == "prepare" else measure(folder, options.step)))
        return

    def in_new_process(step: str):
        done = subprocess.run([sys.executable, *sys.argv, "--step", step], stdout=subprocess.PIPE, check=True)
        result = json.loads(done.stdout.splitlines()[-1])
        print(f"{step}: {result}", file=sys.stderr)
        return result

    parameters = in_new_process("prepare")
    # Fine-tuning 8B parameters takes about 130 GB.
    cases = [case for case in CASES if (options.size, case) != ("8b", "fine-tuning")]
    rows = [[case, *(f"{size / 1e9:.1f}" for size in in_new_process(case))] for case in cases]
    print(f"{parameters:,} parameters\n{text_table(['case', 'peak GB', 'estimated GB'], rows)}")


if __name__ == "__main__":
    main()
