"""Measure `oolong adapt --parallel` on real languages, with English labels only.

    python benchmarks/languages.py DATA WORK swa:all hin:ntrex swa:1000 swa:ntrex:aligned sentiment

A case is a language, its pairs (`ntrex`, `all`, or a random number of them), and any variant of the method. DATA holds
the files that docs/examples/languages.yaml names. Each adapted model and its scores are kept in WORK, so a second call
goes on where the first stopped. The adapted folders are scored by plain transformers.
"""

import argparse
import contextlib
import csv
import functools
import json
import random
import resource
import time
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import transformers
from scipy import sparse
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

import oolong
from oolong.adaptation import bilingual_tokenizer, rows
from oolong.adaptation.sources import translations
from oolong.data.formats.pairs.base import PairFile
from oolong.parallel import links
from oolong.parallel.translations import open_parallel

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
GATITOS = {"fra": "fr", "spa": "es", "hin": "hi"}
SEED = 42  # as in a study


class ThotAligner:
    """The links on which sil-thot's hidden Markov models agree in both directions. It needs `pip install sil-thot`."""

    def __init__(self, new: list, old: list, same_spelling: sparse.csr_array) -> None:
        self.new, self.old, self.shape = new, old, same_spelling.shape

    def link_counts(self) -> sparse.csr_array:
        new, old = ([[*map(str, ids)] for ids in side] for side in (self.new, self.old))
        agreed = (np.nonzero(a & b.T) for a, b in zip(self._align(new, old), self._align(old, new), strict=True))
        ids = np.hstack([(n[j], o[i]) for n, o, (j, i) in zip(self.new, self.old, agreed, strict=True)])
        return sparse.csr_array((np.ones(ids.shape[1]), tuple(ids)), self.shape)

    def link_matrices(self, first_pairs: int) -> list:
        return []  # only distillation reads them

    @staticmethod
    def _align(sources: list, targets: list) -> list[np.ndarray]:
        from thot.alignment import HmmAlignmentModel, Ibm1AlignmentModel

        first = Ibm1AlignmentModel()
        for source, target in zip(sources, targets, strict=True):
            first.add_sentence_pair(source, target)
        for model in (first, HmmAlignmentModel(first)):
            model.start_training()
            for _ in range(5):
                model.train()
            model.end_training()
        return [matrix.to_numpy() for _, matrix in model.get_best_alignments(sources, targets)]


# Each variant leaves out distillation, and makes this further change.
VARIANTS = {
    "aligned": contextlib.nullcontext(),
    "text": contextlib.nullcontext(),
    "no-dictionary": contextlib.nullcontext(),
    "no-substrings": mock.patch.object(rows, "MIN_SUBSTRING", 2),
    "no-stems": mock.patch.object(bilingual_tokenizer, "MIN_STEM_LETTERS", 1000),
    "no-hmm": mock.patch.multiple(links, IBM_ITERATIONS=6, HMM_ITERATIONS=0),
    "thot": mock.patch.object(translations, "WordAligner", ThotAligner),
}


def resources(data: Path, work: Path, language: str, amount: str, variant: str) -> dict[str, list[Path]]:
    names = ("src.eng", f"ref.{language.replace('zho', 'zho-CN')}")
    parallel = [data / f"ntrex/newstest2019-{name}.txt" for name in names]
    parallel += [] if amount == "ntrex" else sorted(data.glob(f"parallel/{language}/*"))
    if amount.isdigit():
        pairs = [pair for _, file in open_parallel([*map(PairFile, parallel)]) for _, *pair in file.rows()]
        random.Random(0).shuffle(pairs)
        lines = ("\t".join(" ".join(text.split()) for text in pair) + "\n" for pair in pairs[: int(amount)])
        (path := work / f"{language}-{amount}.tsv").write_text("".join(lines), "utf-8")
        parallel = [path] if int(amount) else []
    lexicons = (data / f"lexicons/wiktionary/{language}.txt", data / f"lexicons/gatitos/en_{GATITOS.get(language)}.tsv")
    return {
        "parallel": parallel,
        "dictionary": [path for path in lexicons if path.exists() and variant != "no-dictionary"],
        "text": sorted(data.glob(f"monolingual/{language}/*")) if variant == "text" else [],
    }


def read_rows(path: Path, label: str) -> tuple[list[str], np.ndarray]:
    with path.open(encoding="utf-8", newline="") as file:
        table = list(csv.DictReader(file, delimiter="," if path.suffix == ".csv" else "\t"))
    table = [row for row in table if row[label] != "neutral"]
    return [row["text"] for row in table], np.array([row[label] for row in table])


def topics(data: Path, language: str, split: str) -> tuple[list[str], np.ndarray]:
    return read_rows(next(data.glob(f"sib200/{language.replace('swa', 'swh')}_*")) / f"{split}.tsv", "category")


@torch.no_grad()
def sentence_vectors(model: str, texts: list[str]) -> np.ndarray:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network, means = transformers.AutoModel.from_pretrained(model), {}
    for batch in np.array_split(np.argsort([*map(len, texts)]), len(texts) // 12):
        inputs = tokenizer(
            [texts[i] for i in batch], truncation=True, max_length=256, padding=True, return_tensors="pt"
        )
        means |= zip(batch, (network(**inputs)[0] * inputs["attention_mask"][..., None]).sum(1), strict=True)
    return torch.nn.functional.normalize(torch.stack([means[i] for i in range(len(texts))])).numpy()


@functools.cache
def topic_classifier(data: Path) -> LogisticRegression:
    texts, labels = topics(data, "eng", "train")
    return LogisticRegression(C=10, max_iter=1000).fit(sentence_vectors(ENCODER, texts), labels)


def accuracy(correct: np.ndarray) -> list[float]:
    """Return the accuracy and its 95% Wilson interval."""
    return [correct.mean(), *binomtest(int(correct.sum()), len(correct)).proportion_ci(method="wilson")]


def score(data: Path, model: str, language: str, is_sentiment: bool) -> list[float]:
    if is_sentiment:
        texts, labels = read_rows(data / "nusax/sentiment/indonesian/test.csv", "label")
        answers = transformers.pipeline("text-classification", model)(texts, truncation=True)
        return accuracy(np.array([answer["label"].lower() for answer in answers]) == labels)
    texts, labels = topics(data, language, "test")
    return accuracy(topic_classifier(data).predict(sentence_vectors(model, texts)) == labels)


def adapted_in(store: Path) -> dict[str, Path]:
    """Return the folders that docs/examples/languages.yaml has adapted in this store, by case."""
    records = {path.parent: json.loads(path.read_bytes()) for path in store.glob("jobs/*/record.json")}
    names = {job["title"].split()[-1]: folder / "model" for folder, job in records.items() if job["kind"] == "adapt"}
    return {name.replace("-", ":") if "-" in name else f"{name}:ntrex": folder for name, folder in names.items()}


def measure(data: Path, folder: Path, case: str) -> dict[str, object]:
    is_sentiment, result = case == "sentiment", {}
    language, amount, variant, *_ = ("ind", "ntrex", "") if is_sentiment else (*case.split(":"), "")
    model = CLASSIFIER if is_sentiment else ENCODER
    if language != "eng":
        if not folder.exists():
            files, began = resources(data, folder.parent, language, amount, variant), time.monotonic()
            with VARIANTS[variant or "aligned"]:
                oolong.adapt(model, out=folder, seed=SEED, steps=0 if variant else None, **files)
            result |= {"seconds": time.monotonic() - began, "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}
        record = json.loads((folder / "oolong.json").read_bytes())
        result |= {key: record[key] for key in ("pairs", "vocabulary", "steps", "retrieval", "chosen")}
        result["adapted"] = score(data, str(folder), language, is_sentiment)
    if not variant and not amount.isdigit():
        result["unadapted"] = score(data, model, language, is_sentiment)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", help=f"the variants are {', '.join(VARIANTS)}")
    parser.add_argument("--store", type=Path, help="also score the models that the study has adapted there")
    arguments = parser.parse_intermixed_args()
    transformers.logging.disable_progress_bar()
    arguments.work.mkdir(exist_ok=True)
    folders = {case: arguments.work / case.replace(":", "-") for case in arguments.cases}
    for case, folder in (folders | (adapted_in(arguments.store) if arguments.store else {})).items():
        if not (path := arguments.work / f"{case.replace(':', '-')}.json").exists():
            path.write_text(json.dumps(measure(arguments.data, folder, case)))
        print(case, path.read_text(), flush=True)


if __name__ == "__main__":
    main()
