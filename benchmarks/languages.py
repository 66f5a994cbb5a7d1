"""Measure `oolong adapt` on real languages, with English labels only.

    python benchmarks/languages.py DATA WORK swh_Latn:all tuning:all atlas:donor swh_Latn:all:no-gates entities:swa

A case is a language, `atlas` or `tuning`; what it adapts from (see INPUTS); and any variant of the method. The other
cases are in CHECKS. docs/results/index.md describes DATA. Each result is kept in WORK, so a second call goes on
where the first stopped, and two calls can share the work. Topics and sentiment are scored by plain transformers, and
the other tasks by `oolong evaluate`. `atlas.py` makes a table and a figure of the topics' results.
"""

import argparse
import contextlib
import csv
import functools
import json
import resource
import shutil
import time
from pathlib import Path
from unittest import mock

import filelock
import torch
import transformers
from language_scores import Topics, sentiment_accuracy

import oolong
from oolong.adaptation.extension import contexts, links, mixture
from oolong.training.hardware import cpu_has_bf16

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TAGGER = "dslim/bert-base-NER"
READER = "distilbert/distilbert-base-cased-distilled-squad"
DONOR = "sentence-transformers/LaBSE"
PEERS = {"labse": DONOR, "xlmr": "FacebookAI/xlm-roberta-base"}
ENGLISH = "eng_Latn"
TUNING = "arb_Arab ewe_Latn fin_Latn fur_Latn kor_Hang lin_Latn pag_Latn ssw_Latn swh_Latn zho_Hans".split()  # noqa: SIM905
# "text" is the language's side of its sentence pairs, without the English.
INPUTS = {
    "unadapted": (),
    "donor": ("donor",),
    "text": ("donor", "text"),
    "dictionary": ("donor", "dictionary"),
    "dictionary-text": ("donor", "dictionary", "text"),
    "pairs": ("donor", "parallel"),
    "files": ("parallel", "dictionary"),
    "all": ("donor", "parallel", "dictionary"),
}
VARIANTS = {
    "": contextlib.nullcontext(),
    "untrained": contextlib.nullcontext(),
    "no-gates": mock.patch.object(mixture, "GATE_RATE", 0),
    "no-neutral": mock.patch.object(mixture, "SHARED_RATE", 0),
    "no-hiding": mock.patch.object(links, "RARE", 0),
    "no-contexts": mock.patch.object(contexts, "WEIGHT", 0),
}


class Benchmark:
    def __init__(self, data: Path, work: Path, rows: str) -> None:
        self.data = data
        self.work = work
        self.topics = Topics(data, work, ENCODER, rows)
        with (data / "atlas/languages.tsv").open(encoding="utf-8") as file:
            self.codes = [row["language"] for row in csv.DictReader(file, delimiter="\t")]

    def languages(self, name: str) -> list[str]:
        return {"atlas": [ENGLISH, *self.codes], "tuning": TUNING}.get(name, [name])

    def inputs(self, language: str, kind: str) -> dict[str, object]:
        atlas = self.data / "atlas"
        texts = sorted(atlas.glob(f"{language}/*.txt.gz"))
        parallel = [path for text in texts for path in (atlas / ENGLISH / text.name, text)]
        dictionaries = sorted(atlas.glob(f"{language}/*.tsv.gz"))
        available = {"donor": DONOR, "text": texts, "parallel": parallel, "dictionary": dictionaries}
        return {name: available[name] for name in INPUTS[kind]}

    def adapt(self, model: str, name: str, **inputs: object) -> Path:
        folder = self.work / "models" / name
        with filelock.FileLock(self.work / f"{name}.model.lock"):
            if not (folder / "oolong.json").exists():
                oolong.adapt(model, out=folder, **inputs)
        return folder

    def language_case(self, language: str, kind: str, variant: str = "") -> dict[str, object]:
        if kind == "unadapted":
            return self.topics.scores(ENCODER, language)
        name = "-".join(filter(None, [kind if kind == "donor" else f"{language}-{kind}", variant]))
        with VARIANTS[variant]:
            folder = self.adapt(
                ENCODER, name, steps=0 if variant == "untrained" else None, **self.inputs(language, kind)
            )
        record = json.loads((folder / "oolong.json").read_bytes())
        scores = record["training"] if record["chosen"] == "distilled" else record["methods"][record["chosen"]]
        result = self.topics.scores(str(folder), language)
        result |= {key: record[key] for key in ("vocabulary", "steps")}
        if kind != "donor":
            result |= {key: scores.get(key) for key in ("similarity", "retrieval")}
            result["english"] = self.topics.frozen(str(folder), ENGLISH)
            shutil.rmtree(folder)
        return result

    def sentiment(self) -> dict[str, object]:
        """An English sentiment classifier on NusaX."""
        languages = ("english", "indonesian", "javanese")
        models = {"all": self.adapt(CLASSIFIER, "sentiment-all", **self.inputs("ind_Latn", "all"))}
        models |= {"donor": self.adapt(CLASSIFIER, "sentiment-donor", donor=DONOR), "unadapted": CLASSIFIER}
        return {name: sentiment_accuracy(self.data, str(model), languages) for name, model in models.items()}

    def entities(self, language: str, kind: str = "all") -> dict[str, object]:
        """An English tagger on MasakhaNER."""
        return self.evaluate(TAGGER, language, kind, f"masakhaner/{language}/test.txt.gz")

    def questions(self, language: str, kind: str = "all") -> dict[str, object]:
        """An English reader on AfriQA: questions in the language, about English passages."""
        columns = {"columns": ["question_lang", "context"], "label": "answer_pivot"}
        return self.evaluate(READER, language, kind, f"afriqa/{language}/test.jsonl.gz", **columns)

    def search(self, language: str, kind: str = "all") -> dict[str, object]:
        """Finding each sentence's English translation in Tatoeba. The kind may also be one of PEERS."""
        options = {"columns": [1, 0], "metric": "recall_at_1", "overrides": {"kind": "retrieval"}}
        model, kind = (PEERS[kind], "unadapted") if kind in PEERS else (ENCODER, kind)
        return self.evaluate(model, language, kind, f"tatoeba/{language}.tsv.gz", **options)

    def evaluate(self, model: str, language: str, kind: str, file: str, **options: object) -> dict[str, object]:
        if kind != "unadapted":
            code = next(code for code in self.codes if code.startswith(language.replace("swa", "swh")))
            model = str(self.adapt(model, f"{Path(model).name}-{code}-{kind}", **self.inputs(code, kind)))
        precision = "bf16" if cpu_has_bf16() else "fp32"
        result = oolong.evaluate(model, self.data / file, precision=precision, **options)
        return {name: getattr(result, name) for name in ("metric", "score", "low", "high", "examples")}

    def second_language(self) -> dict[str, object]:
        """Swahili, before and after a second language with the same script and many of the same subwords is added."""
        first = self.adapt(ENCODER, "first", **self.inputs("swh_Latn", "all"))
        second = self.adapt(str(first), "second", **self.inputs("ssw_Latn", "all"))
        languages = (ENGLISH, "swh_Latn", "ssw_Latn")
        return {
            folder.name: {each: self.topics.frozen(str(folder), each) for each in languages}
            for folder in (first, second)
        }

    def multilingual(self) -> dict[str, object]:
        """What a multilingual model keeps when it learns Swahili."""
        topics = Topics(self.data, self.work, MULTILINGUAL, "test")
        models = {
            "unadapted": MULTILINGUAL,
            "files": self.adapt(MULTILINGUAL, "multilingual", **self.inputs("swh_Latn", "files")),
        }
        languages = (ENGLISH, "swh_Latn", "ind_Latn", "fin_Latn", "hin_Deva")
        return {name: {each: topics.frozen(str(model), each) for each in languages} for name, model in models.items()}

    def speed(self, case: str) -> dict[str, object]:
        """Time one adaptation. Run each in a process of its own, on idle cores. Importing torch is not counted."""
        model = MULTILINGUAL if case == "multilingual" else ENCODER
        inputs = {"donor": {"donor": DONOR}, "all": self.inputs("swh_Latn", "all")}.get(
            case, self.inputs("swh_Latn", "files")
        )
        if case == "dictionary":  # three large ones, as if they were one language's
            inputs = {
                "dictionary": [
                    self.data / f"atlas/{name}/wiktionary.tsv.gz" for name in ("fin_Latn", "deu_Latn", "kor_Hang")
                ]
            }
        began = time.monotonic()
        folder = self.adapt(
            model, {"donor": "donor", "multilingual": "multilingual"}.get(case, f"speed-{case}"), **inputs
        )
        seconds = time.monotonic() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        pairs = json.loads((folder / "oolong.json").read_bytes())["pairs"]
        return {
            "seconds": round(seconds),
            "peak_gb": round(peak, 1),
            "threads": torch.get_num_threads(),
            "pairs": pairs,
        }


CHECKS = ("sentiment", "entities", "questions", "search", "second_language", "multilingual", "speed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--rows", choices=("test", "tuning"), default="test", help="tuning: the train and dev rows")
    arguments = parser.parse_intermixed_args()
    transformers.logging.disable_progress_bar()
    results = arguments.work / arguments.rows
    results.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(arguments.data, arguments.work, arguments.rows)

    for case in arguments.cases:
        first, *rest = case.split(":")
        for name in benchmark.languages(first):
            measure = getattr(benchmark, name) if name in CHECKS else functools.partial(benchmark.language_case, name)
            path = results / f"{'.'.join([name, *rest])}.json"
            with contextlib.suppress(filelock.Timeout), filelock.FileLock(path.with_suffix(".lock"), timeout=0):
                if not path.exists():
                    path.write_text(json.dumps(measure(*rest)))
                print(path.stem, path.read_text(), flush=True)


if __name__ == "__main__":
    main()
