"""Measure the peak memory of planning and of jobs, on a random Llama of 0.5B parameters in bf16.

python benchmarks/large_model.py FOLDER
"""

import json
import subprocess
import sys
from pathlib import Path

import oolong
from oolong.common.table import text_table
from oolong.data.text import grammar
from oolong.jobs.cost import Workload, peak_bytes
from oolong.models.heads.labels import SequenceHead
from oolong.models.heads.language_model import TextHead
from oolong.models.info import ModelInfo
from oolong.models.transfer.tuning import Lora

SIZES = {"hidden_size": 1280, "intermediate_size": 5120, "num_hidden_layers": 20, "num_attention_heads": 20}
SIZES |= {"num_key_value_heads": 4, "vocab_size": 50257, "tie_word_embeddings": True}
CASES = {
    "LoRA": ("lora", {}),
    "LoRA, gradient checkpointing": ("lora", {"gradient_checkpointing": True}),
    "frozen": ("frozen", {}),
    "fine-tuning": ("finetune", {}),
}


def prepare(folder: Path) -> None:
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_config(transformers.LlamaConfig(**SIZES), dtype=torch.bfloat16)
    model.save_pretrained(folder / "model")
    transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2").save_pretrained(folder / "model")
    lines = iter(grammar.text(400))
    for name, count in (("train", 32), ("dev", 4)):
        rows = (f"{' '.join(next(lines) for _ in range(8))}\t{i % 2}\n" for i in range(count))
        (folder / f"{name}.tsv").write_text("text\tlabel\n" + "".join(rows))
    print(model.num_parameters())


def act(folder: Path, action: str, case: str) -> None:
    method, settings = CASES[case]
    study = {
        "models": [{"name": str(folder / "model"), "method": method}],
        "tasks": [{"name": "toy", "train": str(folder / "train.tsv"), "eval": str(folder / "dev.tsv")}],
        "conditions": ["token-swap"],
        "seeds": [1],
        "precision": "bf16",
        "finetune": {"learning_rates": [3e-4], "epochs": 1, "batch_size": 16} | settings,
    }
    estimate = oolong.plan(study, folder / "store" / case)["memory"]
    if action == "run" and (failures := oolong.run(study, folder / "store" / case).failures):
        sys.exit(str(failures))
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    print(json.dumps([estimate, 1024 * int(peak.split()[1])]))


def llama_8b_on_paper() -> str:
    """Apply the estimate to the sizes of Llama 3 8B, with LoRA in bf16 and micro-batches of 1,024 tokens."""
    layer, table = 2 * 4096 * (4096 + 1024) + 3 * 4096 * 14336, 128256 * 4096
    sizes = (32 * layer, 32 * layer + 2 * table, 32, 4096, 128256, 8192)
    info = ModelInfo(*sizes, True, "causal", [], False, True, [], hidden_size=4096, can_checkpoint=True)
    rows = []
    for task, head in (("classification", SequenceHead()), ("generation", TextHead())):
        work = Workload(Lora(rank=8, bf16_base=True), head, steps=1)
        peaks = (peak_bytes(info, work, 0, 1024, recomputes, "bf16") for recomputes in (True, False))
        rows.append([task, *(f"{peak / 1e9:.1f}" for peak in peaks)])
    return text_table(["8B with LoRA, estimated GB", "gradient checkpointing", "without"], rows)


def main(folder: Path) -> None:
    def child(*arguments: str) -> object:
        done = subprocess.run([sys.executable, __file__, folder, *arguments], stdout=subprocess.PIPE, check=True)
        return json.loads(done.stdout.splitlines()[-1])

    parameters, rows = child("prepare"), []
    for action, case in [("plan", "LoRA"), *(("run", case) for case in CASES)]:
        estimate, peak = child(action, case)
        name, estimated = (case, f"{estimate / 1e9:.1f}") if action == "run" else ("the first plan", "")
        rows.append([name, f"{peak / 1e9:.2f}", f"{peak / parameters:.1f}", estimated])
    print(f"{parameters:,} parameters\n{text_table(['case', 'peak GB', 'bytes a parameter', 'estimated GB'], rows)}")
    print(llama_8b_on_paper())


if __name__ == "__main__":
    path, *rest = sys.argv[1:]
    {0: main, 1: lambda folder, _: prepare(folder), 2: act}[len(rest)](Path(path).absolute(), *rest)
