"""Oolong's own overhead: python benchmarks/scale.py DATA_DIR [grid | corpus]

`grid` times `plan` and a rerun on the published grid, and on ten times as many seeds. The finished store is made of
copies of real records, with no predictions. `corpus` prepares 15M words: WikiText's, repeated.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from oolong.config.presets import preset_text

# Stand-ins that keep the grid's size where FlauBERT's and DutchBERT's tokenizers can't be had.
STAND_INS = {"tokenizer:flaubert": "tokenizer:roberta", "tokenizer:dutchbert": "tokenizer:distilbert/distilgpt2"}


def oolong(command: str, study: dict, folder: Path, *flags: str) -> tuple[str, str]:
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    began = time.perf_counter()
    arguments = [sys.executable, "-m", "oolong", command, folder / "study.yaml", "--out", folder / "store", *flags]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"oolong {command} failed: {(folder / 'log').read_text()[-2000:]}")
    return f"{time.perf_counter() - began:.1f} s, {usage.ru_maxrss >> 10} MB", output


def finish(study: dict, folder: Path, records: dict[str, dict]) -> None:
    for job in json.loads(oolong("plan", study, folder, "--json")[1])["jobs"]:
        (folder / "store/jobs" / job["key"]).mkdir(parents=True, exist_ok=True)
        record = records[job["kind"]] | {name: job[name] for name in ("key", "needs", "title")} | {"files": {}}
        (folder / "store/jobs" / job["key"] / "record.json").write_text(json.dumps(record, indent=1))


def real_records(base: dict, folder: Path) -> dict[str, dict]:
    small = {"models": ["distilbert/distilroberta-base"], "tasks": ["glue/sst2"], "seeds": 1, "regimes": "continued"}
    small |= {"finetune": {"learning_rates": 2e-5, "epochs": 1, "max_train": 4, "max_eval": 4}}
    oolong("run", base | small | {"conditions": [["head-final", "word-swap"]], "continued": {"words": 200}}, folder)
    records = {record["kind"]: record for record in map(json.loads, map(Path.read_text, folder.rglob("record.json")))}
    evaluations = records["finetune"]["evaluations"]
    for figures in evaluations["dev"].values():
        if isinstance(figures, dict):
            figures["pearson"] = figures["accuracy"]
    evaluations["second"] = evaluations["dev"]  # MNLI has two sets
    return records


def grid(data: Path, scratch: Path) -> None:
    text = preset_text("paper")
    for name, stand_in in STAND_INS.items():
        text = text.replace(name, stand_in)
    study = yaml.safe_load(text) | {"data_dir": str(data), "parser": "spacy"}
    os.environ["OOLONG_CACHE"] = str(scratch / "cache")
    print("first plan, with an empty cache:", oolong("plan", study, scratch)[0], flush=True)
    records = real_records(study, scratch)
    for seeds in (3, 30):
        (folder := scratch / str(seeds)).mkdir()
        sized = study | {"seeds": list(range(seeds))}
        figures, output = oolong("plan", sized, folder)
        print(f"plan, {output.splitlines()[-1].partition('.')[0]}: {figures}", flush=True)
        finish(sized, folder, records)
        print(f"first report: {oolong('run', sized, folder)[0]}", flush=True)
        print(f"rerun when finished: {oolong('run', sized, folder)[0]}", flush=True)


def corpus(data: Path, scratch: Path) -> None:
    text = (data / "wikitext/wiki.train.tokens").read_text(encoding="utf-8")
    with (scratch / "corpus.txt").open("w", encoding="utf-8") as file:
        file.writelines([text] * (15_100_000 // len(text.split()) + 1))
    study = {"models": ["FacebookAI/roberta-base"], "tasks": ["glue/wnli"], "data_dir": str(data), "seeds": 1}
    study |= {"conditions": [["word-swap", "random"]], "regimes": "continued", "continued": {"corpus": "corpus.txt"}}
    print("counting, shifting and tokenising 15M words:", oolong("prepare", study, scratch)[0])


if __name__ == "__main__":
    for part in sys.argv[2:] or ["grid", "corpus"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"grid": grid, "corpus": corpus}[part](Path(sys.argv[1]).resolve(), Path(scratch))
