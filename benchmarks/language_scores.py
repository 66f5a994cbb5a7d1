"""Scores of a model's folder on tasks in other languages, by plain transformers. `languages.py` uses them."""

import csv
import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
import numpy as np
import torch
import transformers
from sklearn.linear_model import LogisticRegression

from oolong.training.hardware import cpu_has_bf16

ENGLISH = "eng_Latn"
FOLDS = 5
FINETUNING = {"epochs": 6, "batch": 16, "rate": 1e-4}
DTYPE = torch.bfloat16 if cpu_has_bf16() else torch.float32


@functools.lru_cache(maxsize=2)
def load(model: str) -> tuple:
    network = transformers.AutoModel.from_pretrained(model, dtype=DTYPE)
    return transformers.AutoTokenizer.from_pretrained(model), network


def batches(tokenizer, texts: Sequence[str]) -> Iterator[tuple[np.ndarray, dict]]:
    """Yield rows of similar length, with their inputs. Few distinct shapes keep bf16 fast."""
    order = np.argsort([len(ids) for ids in tokenizer(texts, truncation=True, max_length=256)["input_ids"]])
    for start in range(0, len(order), 12):
        rows = order[start : start + 12]
        options = {"truncation": True, "max_length": 256, "padding": True, "pad_to_multiple_of": 8}
        yield rows, tokenizer([texts[row] for row in rows], return_tensors="pt", **options)


def read_rows(path: Path, label: str) -> tuple[list[str], np.ndarray]:
    with path.open(encoding="utf-8", newline="") as file:
        table = list(csv.DictReader(file, delimiter="," if path.suffix == ".csv" else "\t"))
    table = [row for row in table if row[label] != "neutral"]
    return [row["text"] for row in table], np.array([row[label] for row in table])


class Topics:
    """SIB-200, with classifiers that learn from the unadapted `encoder` on English rows.

    The rows for "tuning" are the train and dev rows, each scored by a classifier that didn't see its English original.
    """

    def __init__(self, data: Path, work: Path, encoder: str, rows: str) -> None:
        self.data = data
        self.work = work
        self.encoder = encoder
        self.is_test = rows == "test"

    def read(self, language: str, *splits: str) -> tuple[list[str], np.ndarray]:
        parts = [read_rows(self.data / f"sib200/{language}/{split}.tsv", "category") for split in splits]
        return [text for texts, _ in parts for text in texts], np.concatenate([labels for _, labels in parts])

    def scores(self, model: str, language: str) -> dict[str, float]:
        fine_tuned = {"fine_tuned": self.fine_tuned(model, language)} if self.is_test else {}
        return {"frozen": self.frozen(model, language)} | fine_tuned

    def frozen(self, model: str, language: str) -> float:
        """Return the accuracy of a logistic regression on the normalised mean states."""
        classifiers = self._classifiers
        texts, labels = self.read(language, *(["test"] if self.is_test else ["train", "dev"]))
        vectors = sentence_vectors(model, texts)
        step = len(classifiers)
        right = sum((each.predict(vectors[i::step]) == labels[i::step]).sum() for i, each in enumerate(classifiers))
        return float(right / len(labels))

    @torch.no_grad()
    def fine_tuned(self, model: str, language: str) -> float:
        """Return the accuracy of the fine-tuned encoder, when it reads through this model's embeddings."""
        tokenizer, adapted = load(model)
        network = self._network
        network.set_input_embeddings(adapted.get_input_embeddings())
        texts, labels = self.read(language, "test")
        classes = np.unique(labels)
        right = (
            classes[network(**inputs).logits.argmax(1)] == labels[rows] for rows, inputs in batches(tokenizer, texts)
        )
        return float(np.concatenate(list(right)).mean())

    @functools.cached_property
    def _classifiers(self) -> list[LogisticRegression]:
        texts, labels = self.read(ENGLISH, *(["train"] if self.is_test else ["train", "dev"]))
        vectors = sentence_vectors(self.encoder, texts)
        folds = np.arange(len(texts)) % FOLDS
        parts = [slice(None)] if self.is_test else [folds != fold for fold in range(FOLDS)]
        return [LogisticRegression(C=10, max_iter=1000).fit(vectors[part], labels[part]) for part in parts]

    @functools.cached_property
    def _network(self) -> torch.nn.Module:
        folder = self.work / "fine-tuned"
        with filelock.FileLock(self.work / "fine-tuned.lock"):
            if not folder.exists():
                with torch.enable_grad():
                    self._fine_tune().save_pretrained(folder)
        return transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype=DTYPE)

    def _fine_tune(self) -> torch.nn.Module:
        """Train on the English rows, with the word embeddings frozen, as a study with `adapt: true` does."""
        transformers.set_seed(1)
        texts, labels = self.read(ENGLISH, "train")
        classes, targets = np.unique(labels, return_inverse=True)
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.encoder)
        network = transformers.AutoModelForSequenceClassification.from_pretrained(self.encoder, num_labels=len(classes))
        network.train().get_input_embeddings().requires_grad_(False)
        orders = (torch.randperm(len(texts)).split(FINETUNING["batch"]) for _ in range(FINETUNING["epochs"]))
        steps = list(itertools.chain(*orders))
        optimizer = torch.optim.AdamW(network.parameters(), FINETUNING["rate"], weight_decay=0, fused=True)
        schedule = transformers.get_linear_schedule_with_warmup(optimizer, len(steps) // 10, len(steps))
        for rows in steps:
            inputs = tokenizer([texts[row] for row in rows], padding=True, pad_to_multiple_of=8, return_tensors="pt")
            with torch.autocast("cpu", DTYPE, enabled=cpu_has_bf16()):
                loss = network(**inputs, labels=torch.tensor(targets[rows.numpy()])).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        return network


@torch.no_grad()
def sentence_vectors(model: str, texts: list[str]) -> np.ndarray:
    tokenizer, network = load(model)
    sums = torch.zeros(len(texts), network.config.hidden_size)
    for rows, inputs in batches(tokenizer, texts):
        sums[rows] = (network(**inputs)[0].float() * inputs["attention_mask"][..., None]).sum(1)
    return torch.nn.functional.normalize(sums).numpy()


@torch.no_grad()
def sentiment_accuracy(data: Path, model: str, languages: Sequence[str], split: str = "test") -> dict[str, float]:
    """Score a classifier's own head on NusaX, without the neutral rows."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(model, dtype=DTYPE)
    names = np.array([name.lower() for _, name in sorted(network.config.id2label.items())])
    scores = {}
    for language in languages:
        texts, labels = read_rows(data / f"nusax/sentiment/{language}/{split}.csv", "label")
        right = (
            names[network(**inputs).logits.argmax(1)] == labels[rows] for rows, inputs in batches(tokenizer, texts)
        )
        scores[language] = float(np.concatenate(list(right)).mean())
    return scores
