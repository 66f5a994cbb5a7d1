"""Measure `oolong adapt --parallel` on real languages, with English labels only.

    python benchmarks/languages.py DATA WORK swa:all yor:all hin:ntrex sentiment --steps 60

DATA holds the files that docs/languages.md lists. Each adapted model and its scores are kept in WORK, so a second call
goes on where the first stopped. The adapted folders are scored by plain transformers.
"""

import argparse
import csv
import functools
import json
from pathlib import Path

import numpy as np
import torch
import transformers
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

import oolong

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
GATITOS = {"fra": "fr", "spa": "es", "hin": "hi"}


def resources(data: Path, language: str, amount: str) -> dict[str, list[Path]]:
    ntrex = [
        data / f"ntrex/newstest2019-{name}.txt" for name in ("src.eng", f"ref.{language.replace('zho', 'zho-CN')}")
    ]
    more = sorted(data.glob(f"parallel/{language}/*")) if amount == "all" else []
    lexicons = (f"lexicons/wiktionary/{language}.txt", f"lexicons/gatitos/en_{GATITOS.get(language)}.tsv")
    return {"parallel": ntrex + more, "dictionary": [data / name for name in lexicons if (data / name).exists()]}


def read_rows(path: Path, label: str) -> tuple[list[str], np.ndarray]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="," if path.suffix == ".csv" else "\t"))
    rows = [row for row in rows if row[label] != "neutral"]
    return [row["text"] for row in rows], np.array([row[label] for row in rows])


def topics(data: Path, language: str, split: str) -> tuple[list[str], np.ndarray]:
    return read_rows(next(data.glob(f"sib200/{language.replace('swa', 'swh')}_*")) / f"{split}.tsv", "category")


@torch.no_grad()
def sentence_vectors(model: str, texts: list[str]) -> np.ndarray:
    tokenizer, network = (
        transformers.AutoTokenizer.from_pretrained(model),
        transformers.AutoModel.from_pretrained(model),
    )
    inputs = (tokenizer(text, truncation=True, max_length=256, return_tensors="pt") for text in texts)
    return torch.nn.functional.normalize(torch.cat([network(**each)[0].mean(1) for each in inputs])).numpy()


@functools.cache
def topic_classifier(data: Path) -> LogisticRegression:
    texts, labels = topics(data, "eng", "train")
    return LogisticRegression(C=10, max_iter=1000).fit(sentence_vectors(ENCODER, texts), labels)


def accuracy(correct: np.ndarray) -> list[float]:
    """Return the accuracy and its 95% Wilson interval."""
    return [correct.mean(), *binomtest(int(correct.sum()), len(correct)).proportion_ci(method="wilson")]


def score(data: Path, model: str, language: str, is_sentiment: bool) -> list[float]:
    if is_sentiment:
        texts, labels = read_rows(data / f"nusax/sentiment/{language}/test.csv", "label")
        answers = transformers.pipeline("text-classification", model)(texts, truncation=True)
        return accuracy(np.array([answer["label"].lower() for answer in answers]) == labels)
    texts, labels = topics(data, language, "test")
    return accuracy(topic_classifier(data).predict(sentence_vectors(model, texts)) == labels)


def measure(data: Path, work: Path, case: str, steps: int | None) -> dict[str, object]:
    is_sentiment = case == "sentiment"
    language, amount = ("ind", "ntrex") if is_sentiment else case.split(":")
    model, evaluated = (CLASSIFIER, "indonesian") if is_sentiment else (ENCODER, language)
    result: dict[str, object] = {"unadapted": score(data, model, evaluated, is_sentiment)}
    if language != "eng":
        if not (folder := work / f"{case.replace(':', '-')}-{steps}").exists():
            oolong.adapt(model, out=folder, steps=steps, **resources(data, language, amount))
        record = json.loads((folder / "oolong.json").read_bytes())
        result |= {key: record[key] for key in ("pairs", "steps", "retrieval", "chosen")}
        result["adapted"] = score(data, str(folder), evaluated, is_sentiment)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="+", help="LANGUAGE:ntrex, LANGUAGE:all or sentiment")
    parser.add_argument("--steps", type=int)
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    arguments.work.mkdir(exist_ok=True)
    for case in arguments.cases:
        if not (path := arguments.work / f"{case.replace(':', '-')}-{arguments.steps}.json").exists():
            path.write_text(json.dumps(measure(arguments.data, arguments.work, case, arguments.steps)))
        print(case, path.read_text(), flush=True)


if __name__ == "__main__":
    main()
