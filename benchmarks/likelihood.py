"""Check the likelihood tasks against other programs, on the same rows: python benchmarks/likelihood.py DATA WORK

DATA holds wikitext/, blimp/, copa/, xcopa/ and piqa/. It needs `pip install lm-eval minicons`.
"""

import argparse
import gzip
import json
import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import torch
import transformers
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks.super_glue.copa import utils as copa
from lm_eval.tasks.xcopa import utils as xcopa
from minicons.scorer import MaskedLMScorer

import oolong
from oolong.common.table import text_table

CAUSAL, MASKED, ROWS = "distilbert/distilgpt2", "distilbert/distilroberta-base", 200
TOLERANCE = 0.001  # nats


def run(model: str, kind: str, path: Path, work: Path) -> tuple[float, np.ndarray]:
    """Return Oolong's score on the file's first rows, and each text's log-likelihood."""
    task = {"name": kind, "kind": kind, "eval": {"file": path, "first": ROWS}}
    store = work / f"{Path(model).name}-{path.name}"
    report = oolong.run({"models": [model], "tasks": [task], "conditions": ["original"], "seeds": [42]}, store)
    table = pq.read_table(next(store.glob("jobs/*/predictions.parquet"))).to_pydict()
    return report.rows[0]["score"], np.array(table.get("logits") or -math.log(2) * np.array(table["prediction"]))


@torch.no_grad()
def plain_log_likelihoods(lines: list[str]) -> np.ndarray:
    tokenizer = transformers.AutoTokenizer.from_pretrained(CAUSAL)
    model = transformers.AutoModelForCausalLM.from_pretrained(CAUSAL)
    inputs = (torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(line)]]) for line in lines)
    return np.array([-model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) for ids in inputs])


def json_lines(path: Path) -> list[dict]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file][:ROWS]


def harness_questions(data: Path) -> dict[str, list[tuple[str, list[str], int]]]:
    """Return each file's contexts, continuations and answers, as lm-evaluation-harness words them."""
    items = ElementTree.parse(data / "copa/copa-test.xml").findall("item")[:ROWS]
    names = {"premise": "p", "choice1": "a1", "choice2": "a2"}
    docs = [
        {key: item.findtext(tag) for key, tag in names.items()} | {"question": item.get("asks-for")} for item in items
    ]
    answers = [int(item.get("most-plausible-alternative")) - 1 for item in items]
    labels = map(int, (data / "piqa/valid-labels.lst").read_text().split())
    return {
        "copa/copa-test.xml": [
            (copa.doc_to_text(doc), copa.doc_to_choice(doc), answer) for doc, answer in zip(docs, answers, strict=True)
        ],
        "xcopa/id/test.id.jsonl": [
            (xcopa.doc_to_text_id(doc), [f" {text}" for text in xcopa.doc_to_choice(doc)], doc["label"])
            for doc in json_lines(data / "xcopa/id/test.id.jsonl")
        ],
        "piqa/valid.jsonl": [
            (f"Question: {doc['goal']}\nAnswer:", [f" {doc['sol1']}", f" {doc['sol2']}"], label)
            for doc, label in zip(json_lines(data / "piqa/valid.jsonl"), labels, strict=False)
        ],
        "blimp/blimp_200.jsonl.gz": [
            ("", [doc["sentence_good"], doc["sentence_bad"]], 0)
            for doc in json_lines(data / "blimp/blimp_200.jsonl.gz")
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    options, rows = parser.parse_args(), []

    def compare(model: str, kind: str, file: str, reference: str, expected: np.ndarray, expected_score: float) -> None:
        score, values = run(model, kind, options.data.absolute() / file, options.work)
        differences = np.abs(values - expected)
        scores = (f"{each:.5f}" for each in (score, expected_score))
        rows_that_differ = (differences.reshape(ROWS, -1) > TOLERANCE).any(1).sum()
        largest_other = differences[differences <= TOLERANCE].max(initial=0)
        largest = (f"{each:.5f}" for each in (differences.max(), largest_other))
        rows.append([Path(model).name, file, reference, *scores, str(rows_that_differ), *largest])

    file = "wikitext/wiki.valid.raw"
    lines = [line.strip() for line in (options.data / file).read_text("utf-8").splitlines() if line.strip()][:ROWS]
    values = plain_log_likelihoods(lines)
    compare(CAUSAL, "lm", file, "transformers", values, -values.sum() / math.log(2) / len("".join(lines).encode()))
    harness = HFLM(CAUSAL, device="cpu", batch_size=16)
    for file, questions in harness_questions(options.data).items():
        # Oolong puts the start token before every context, and the harness only before an empty one.
        starts = {"lm-eval": ""} | ({} if "blimp" in file else {"lm-eval, start token": harness.tokenizer.bos_token})
        kind = "minimal-pairs" if "blimp" in file else "multiple-choice"
        for reference, start in starts.items():
            pairs = [(start + text, choice) for text, choices, _ in questions for choice in choices]
            requests = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
            values = np.array([value for value, _ in harness.loglikelihood(requests, disable_tqdm=True)]).reshape(-1, 2)
            accuracy = np.mean(values.argmax(1) == [answer for *_, answer in questions])
            compare(CAUSAL, kind, file, reference, values, accuracy)
    scorer = MaskedLMScorer(MASKED, "cpu")
    scorer.tokenizer.batch_encode_plus = scorer.tokenizer.__call__  # minicons uses the name that transformers 4 had
    values = np.array(
        [scorer.sequence_score(pair, reduction=lambda each: each.sum().item()) for _, pair, _ in questions]
    )
    compare(MASKED, "minimal-pairs", file, "minicons", values, np.mean(values[:, 0] > values[:, 1]))
    header = [
        "model",
        "file",
        "reference",
        "Oolong",
        "its score",
        f"rows over {TOLERANCE} nats apart",
        "largest difference",
        f"largest under {TOLERANCE}",
    ]
    print(text_table(header, rows))


if __name__ == "__main__":
    main()
