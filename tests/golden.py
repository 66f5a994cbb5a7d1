"""Toy-size runs of every kind of job, task, method and regime, through the public API alone.

tests/fixtures/golden holds their inputs, and what the first release computed from them.
"""

import json
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from unittest import mock

import pyarrow.parquet as pq
from safetensors.numpy import load_file

import oolong

FOLDER = Path(__file__).parent / "fixtures" / "golden"


def _task(name, kind, file, **keys):
    return {"name": name, "kind": kind, "train": f"train-{file}", "eval": f"dev-{file}", **keys}


LABEL_WORDS = {"animal": "dog", "person": "the king"}
CLASSES = _task("classes", "classification", "rows.jsonl", label_words=LABEL_WORDS, positive="person")
NUMBERS = _task("numbers", "regression", "rows.jsonl", text=["text", "target"], label="length")
TAGS = _task("tags", "tagging", "trees.conllu")
ENTITIES = _task("entities", "tagging", "chunks.conll")
QUESTIONS = _task("questions", "qa", "rows.jsonl", text=["question", "text"])
SUMMARIES = _task("summaries", "generation", "rows.jsonl", text="text", prefix="sum: ")
FINETUNE = {"learning_rates": 1e-2, "epochs": 2, "batch_size": 8, "max_answer_length": 4}
KEEP = FINETUNE | {"keep_models": True}
TWO_RATES = FINETUNE | {"learning_rates": [1e-2, 1e-4], "held_out": 0.25, "epochs": 4}
SMALL = {"text": "text.txt", "words": 400, "width": 8, "epochs": 1}
BASE = {
    "models": ["roberta"],
    "tasks": [CLASSES],
    "conditions": ["original"],
    "seeds": [1],
    "finetune": FINETUNE,
    "continued": {"corpus": "text.txt", "words": 200, "batch_size": 16},
    "cut": "after-shift",
    "device": "cpu",
}
STUDIES = {
    name: BASE | changes
    for name, changes in {
        "encoder": {
            "tasks": [CLASSES, NUMBERS, TAGS, ENTITIES, QUESTIONS],
            "conditions": ["random"],
            "finetune": KEEP,
        },
        "spans": {
            "tasks": [ENTITIES | {"spans": "words"}, QUESTIONS | {"spans": "whole"}],
            "conditions": ["reverse"],
        },
        "writers": {
            "models": ["gpt2", "t5"],
            "tasks": [CLASSES, SUMMARIES, SUMMARIES | {"name": "shifted", "shift_target": True}],
            "conditions": ["reverse"],
            "regimes": ["direct", "in-context"],
            "in_context": {"examples": 2},
        },
        "kept-writer": {"models": ["t5"], "tasks": [SUMMARIES], "finetune": KEEP},
        "continued": {"models": ["roberta", "t5"], "conditions": [["word-swap", "token-swap"]], "regimes": "continued"},
        "continued-causal": {"models": ["gpt2"], "regimes": "continued"},
        "methods": {
            "models": [
                *({"name": "roberta", "method": method} for method in ("random", "frozen", "lora")),
                {"name": "roberta", "label": "rows", "finetune": {"train": "embeddings"}},
            ],
            "conditions": ["reinit"],
            "regimes": ["direct", "continued"],
        },
        "word-level": {
            "models": [
                {"name": "vectors.txt", "method": "vectors-tuned", "finetune": {"keep_models": False}},
                {"label": "w2v", "method": "vectors-frozen", "pretrain": SMALL},
                {"method": "cove", "pretrain": SMALL | {"target": "text.txt", "vectors": "w2v"}},
                {"method": "elmo", "pretrain": SMALL, "layers": [0, 2]},
            ],
            "conditions": ["token-swap"],
        },
        "text-shifts": {
            "conditions": [
                *("window-shuffle", "ngram-shuffle", "fixed-permutation", "script", "tokenizer:gpt2"),
                *("galactic:ja@N+fr@V", "head-final", "head-initial", "tokenize", "split-punctuation"),
                *("split-characters", "rotate", {"shift": "word-swap", "match": "pieces"}),
            ],
            "parser": "spacy:parser",
            "plugins": "plugin.py",
        },
        "repairs": {
            "conditions": ["token-swap", "word-swap"],
            "repairs": ["oracle", "frequency"],
            "repair": {"target": "text.txt", "source": "source.txt", "words": 600},
        },
        "repairs-trained": {
            "conditions": ["tokenizer:gpt2"],
            "repairs": [{"method": "fvt", "train": {"embeddings": 2, "outer": 1, "all": 2}}],
        },
        "repairs-continued": {
            "conditions": ["reinit"],
            "repairs": ["random", "random-matched", "overlap"],
            "regimes": "continued",
        },
        "repairs-causal": {
            "models": ["gpt2"],
            "conditions": ["token-swap"],
            "repairs": [{"method": "oracle", "train": {"embeddings": 2, "all": 2}}],
        },
        "searches": {
            "conditions": ["token-swap"],
            "repairs": [
                *("focus", {"method": "wechsel", "dictionary": "dictionary.txt"}),
                *({"method": "vecmap", "types": 20, "restarts": 1}, {"method": "decipher", "effort": 0.01}),
            ],
            "repair": {"target": "text.txt", "source": "source.txt", "task_text": False},
        },
        "pruned-rates": {"finetune": TWO_RATES | {"drop_rates_after": 0.3}, "regimes": ["direct", "continued"]},
        "held-out": {"finetune": TWO_RATES | {"select": "held-out", "stop_early": 1}, "tasks": [CLASSES, QUESTIONS]},
        "sizes": {"train_sizes": [8, "all"], "seeds": [1, 2], "finetune": FINETUNE | {"max_eval": 6}},
    }.items()
}
PRETRAINING = {"bert": {}, "gpt": {}, "elmo": {}, "vectors": {}, "cove": {"target": "text.txt"}}
_NOT_RESULTS = {"title", "libraries", "started", "seconds", "files", "threads", "model", "parser", "source"}


@contextmanager
def stand_in_parser():
    """spaCy loads a pipeline that makes the middle word of each text the head of all the others."""
    from spacy.tokens import Doc
    from spacy.vocab import Vocab

    def parse(text):
        words = text.split()
        head = len(words) // 2
        pos = ["VERB" if i == head else "NOUN" for i in range(len(words))]
        deps = ["nsubj"] * head + ["ROOT"] + ["obj"] * (len(words) - head - 1)
        return Doc(Vocab(), words, pos=pos, heads=[head] * len(words), deps=deps)

    pipeline, version = mock.Mock(pipe=lambda texts, **_: map(parse, texts)), metadata.version
    pipeline.get_pipe.return_value.labels = ()
    with (
        mock.patch("spacy.load", return_value=pipeline),
        mock.patch.object(metadata, "version", lambda name: "0" if name == "spacy" else version(name)),
    ):
        yield


def plan_keys(name, store):
    with stand_in_parser():
        return [f"{job['kind']} {job['key']}" for job in oolong.plan(STUDIES[name], store)["jobs"]]


def run_study(name, store):
    """By job key: its record, with its predictions and its loss curve."""
    with stand_in_parser():
        assert not oolong.run(STUDIES[name], store).failures
    jobs = {}
    for path in sorted(Path(store).glob("jobs/*/record.json")):
        record = {key: value for key, value in json.loads(path.read_text()).items() if key not in _NOT_RESULTS}
        tables = (path.with_name(f"{table}.parquet") for table in ("predictions", "curve"))
        jobs[record["key"]] = record | {each.stem: pq.read_table(each).to_pydict() for each in tables if each.exists()}
    return jobs


def pretrain(kind, out):
    record = oolong.pretrain(kind, out=out, vocabulary_size=300, **SMALL, **PRETRAINING[kind])
    (weights,) = Path(out).glob("*.safetensors")
    sizes = {name: float(abs(tensor).mean()) for name, tensor in load_file(weights).items() if "key.bias" not in name}
    return {key: value for key, value in record.items() if key != "libraries"} | {"tensors": sizes}


def adapt(model, out):
    record = oolong.adapt(model, "source.txt", out, vocabulary_size=300, methods=["overlap", "fvt"], steps=4).record
    for scores in record["methods"].values():
        del scores["seconds"]
    record["model"] = Path(record["model"]).name
    return record.pop("inputs") | {key: value for key, value in record.items() if key != "libraries"}


def predict(folder):
    return oolong.predict(
        folder, file="dev-chunks.conll" if folder.name in ("tags", "entities") else "dev-rows.jsonl"
    ).rows
