"""Measure what `oolong select` and a filled-in table of `oolong lexicon` gain, on SIB-200's topics.

    python benchmarks/lexicon.py DATA WORK select:bem_Latn table:bem_Latn

Both start from all-MiniLM-L6-v2, adapted with the donor and the language's side of its Seed or NTREX sentences.

- `select` has SENTENCES of those translated, and adapts from them too. So do two random choices of as many words.
- `table` has the ROWS most frequent poorly known words of that text corrected. The speaker is the GATITOS dictionary,
  which no adaptation is given, and which leaves the words that it lacks blank.

A score is the accuracy on all 1,004 rows, each by a classifier that didn't see its English original. `gain` is paired
by row, with a 95% interval that leaves out the variation between draws. docs/results/index.md describes DATA.
"""

import argparse
import csv
import json
import shutil
from pathlib import Path

import numpy as np
import transformers
from language_scores import FOLDS, Topics, sentence_vectors
from languages import DONOR, ENCODER, ENGLISH
from sklearn.linear_model import LogisticRegression

import oolong
from oolong.data.corpus import count_words, read_raw_text
from oolong.data.formats.lexicons import read_dictionary
from oolong.data.formats.pairs.base import PairFile
from oolong.data.text.selection import take_budget

SENTENCES = 300
DRAWS = 2
ROWS = (200, 1000)
SPLITS = ("train", "dev", "test")


class Benchmark:
    def __init__(self, data: Path, work: Path) -> None:
        self.atlas = data / "atlas"
        self.work = work
        self.topics = Topics(data, work, ENCODER, "test")
        texts, labels = self.topics.read(ENGLISH, *SPLITS)
        vectors = sentence_vectors(ENCODER, texts)
        parts = (np.arange(len(texts)) % FOLDS != fold for fold in range(FOLDS))
        self.classifiers = [LogisticRegression(C=10, max_iter=1000).fit(vectors[part], labels[part]) for part in parts]

    def is_right(self, model: Path, language: str) -> np.ndarray:
        texts, labels = self.topics.read(language, *SPLITS)
        vectors = sentence_vectors(str(model), texts)
        right = np.zeros(len(texts))
        for fold, classifier in enumerate(self.classifiers):
            right[fold::FOLDS] = classifier.predict(vectors[fold::FOLDS]) == labels[fold::FOLDS]
        return right

    def pool(self, language: str) -> Path:
        return max(self.atlas.glob(f"{language}/*.txt.gz"))  # Seed, if the language has both

    def adapt(self, model: str | Path, name: str, **inputs: object) -> Path:
        folder = self.work / "models" / name
        if not folder.exists():
            oolong.adapt(model, out=folder, **inputs)
        return folder

    def start(self, language: str) -> Path:
        return self.adapt(ENCODER, language, donor=DONOR, text=self.pool(language))

    def select(self, language: str) -> dict[str, object]:
        pool = self.pool(language)
        english = dict(zip(read_raw_text(pool), read_raw_text(self.atlas / ENGLISH / pool.name), strict=True))
        selection = oolong.select(self.start(language), pool, SENTENCES)
        choices = {"selected": selection.sentences}
        for draw in range(DRAWS):
            shuffled = np.random.default_rng(draw).permutation(list(filter(None, english))).tolist()
            choices[f"random-{draw}"] = list(take_budget(shuffled, selection.words, count_words))
        right = {}
        for name, sentences in choices.items():
            pairs = self.work / f"{language}-{name}.jsonl"
            pairs.write_text("".join(json.dumps({"source": english[s], "target": s}) + "\n" for s in sentences))
            folder = self.adapt(ENCODER, pairs.stem, donor=DONOR, parallel=pairs, text=pool)
            right[name] = self.is_right(folder, language)
            shutil.rmtree(folder)
        random = np.mean([right[f"random-{draw}"] for draw in range(DRAWS)], 0)
        result = {name: {"pairs": len(choices[name]), "accuracy": right[name].mean().round(3)} for name in choices}
        return {"words": selection.words, **result, "gain": gain(right["selected"], random)}

    def table(self, language: str) -> dict[str, object]:
        start = self.start(language)
        speaker: dict[str, list[str]] = {}
        for meaning, word in read_dictionary(PairFile(self.atlas / language / "gatitos.tsv.gz")):
            speaker.setdefault(word, []).append(meaning)
        found = oolong.lexicon(start, text=self.pool(language), count=max(ROWS))
        before = self.is_right(start, language)
        result: dict[str, object] = {"coverage": round(found.coverage, 3), "accuracy": before.mean().round(3)}
        for rows in ROWS:
            filled = [(row["word"], "; ".join(speaker.get(row["word"].lower(), []))) for row in found.rows[:rows]]
            table = self.work / f"{language}-{rows}.csv"
            with table.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([("word", "correction"), *filled])
            folder = self.adapt(start, table.stem, corrections=table)
            after = self.is_right(folder, language)
            shutil.rmtree(folder)
            answered = sum(bool(correction) for _, correction in filled)
            result[f"{rows} rows"] = {
                "filled": answered,
                "accuracy": after.mean().round(3),
                "gain": gain(after, before),
            }
        return result


def gain(after: np.ndarray, before: np.ndarray) -> str:
    differences = after - before
    return f"{differences.mean():+.3f} ±{1.96 * differences.std(ddof=1) / np.sqrt(len(differences)):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="+", help="select:LANGUAGE or table:LANGUAGE")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    arguments.work.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(arguments.data, arguments.work)
    for case in arguments.cases:
        kind, language = case.split(":")
        measure = {"select": benchmark.select, "table": benchmark.table}[kind]
        print(case, json.dumps(measure(language), ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
