"""Write the inputs of tests/golden.py, and what this Oolong computes: python scripts/write_golden.py NEW_FOLDER

tests/fixtures/golden was written by the first release, f8daf4d, and never changes.
"""

import gzip
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import torch
import transformers

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import golden
import tiny
from trees import order_task, to_conllu

from oolong.data.text import grammar

SIZES = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
PLUGIN = "import oolong\n\n\n@oolong.shift\ndef rotate(words):\n    return words[1:] + words[:1]\n"


def write_models() -> None:
    for name, prefix in (("roberta", "Roberta"), ("gpt2", "GPT2"), ("t5", "T5")):
        empty = getattr(transformers, f"{prefix}Tokenizer")(**({"extra_ids": 10} if name == "t5" else {}))
        tokenizer = empty.train_new_from_iterator([tiny.SENTENCES], 120 if name == "t5" else 320)
        ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("pad", "bos", "eos")}
        torch.manual_seed(0)
        if name == "t5":
            sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
            config = transformers.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
            model = transformers.T5ForConditionalGeneration(config)
        else:
            config = transformers.AutoConfig.for_model(
                name, vocab_size=len(tokenizer), max_position_embeddings=160, **ids, **SIZES
            )
            auto = transformers.AutoModelForCausalLM if name == "gpt2" else transformers.AutoModelForMaskedLM
            model = auto.from_config(config)
        for parameter in model.parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)
        model.save_pretrained(name)
        tokenizer.save_pretrained(name)


def write_data() -> None:
    chunk_tags = {"DET": "B-NP", "ADJ": "I-NP", "NOUN": "I-NP"}
    for split, examples in zip(("train", "dev"), order_task(16, 8), strict=True):
        rows, chunks = [], []
        for tree, label in examples:
            words = [node for node, _ in tree.in_order()]
            answer = " ".join(word.form for word in words[:2])
            asked = {"question": "who", "answers": answer, "target": f"the {tree.form}"}
            rows.append(json.dumps({"text": tree.text, "label": label, "length": len(words) / 10} | asked))
            chunks.append("".join(f"{word.form} {chunk_tags.get(word.upos, 'O')}\n" for word in words))
        Path(f"{split}-rows.jsonl").write_text("\n".join(rows))
        Path(f"{split}-chunks.conll").write_text("\n".join(chunks))
        Path(f"{split}-trees.conllu").write_text("".join(to_conllu(*example) for example in examples))
    Path("text.txt").write_text("\n".join(tiny.SENTENCES[:150]))
    Path("source.txt").write_text("\n".join(grammar.text(200, seed=1)))
    Path("dictionary.txt").write_text("".join(f"{word} {word}\n" for word in tiny.WORDS))
    Path("vectors.txt").write_text("".join(f"{word} {i % 7} {i % 5} {i % 3}\n" for i, word in enumerate(tiny.WORDS)))
    Path("plugin.py").write_text(PLUGIN)
    Path("parser").mkdir()
    Path("parser/config.cfg").write_text("# The tests stand in for this parser.\n")


def compute(scratch: Path) -> dict:
    expected = {
        "keys": {name: golden.plan_keys(name, scratch / name) for name in golden.STUDIES},
        "studies": {name: golden.run_study(name, scratch / name) for name in golden.STUDIES},
        "pretrained": {kind: golden.pretrain(kind, scratch / kind) for kind in golden.PRETRAINING},
        "adapted": {model: golden.adapt(model, scratch / f"adapted-{model}") for model in ("roberta", "gpt2")},
    }
    for name in ("encoder", "kept-writer"):
        for run in json.loads((scratch / name / "store.json").read_text())["runs"]:
            shutil.copytree(scratch / name / "jobs" / run["key"] / "model", f"kept/{run['task']}")
    for description in Path("kept").glob("*/task.json"):
        description.write_text(json.dumps(json.loads(description.read_text()) | {"base": "."}))
    return expected | {"predicted": {folder.name: golden.predict(folder) for folder in sorted(Path("kept").iterdir())}}


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    os.chdir(sys.argv[1])
    write_models()
    write_data()
    with tempfile.TemporaryDirectory() as folder:
        Path("expected.json.gz").write_bytes(gzip.compress(json.dumps(compute(Path(folder))).encode(), mtime=0))
