"""GLUE and XNLI, from their official files or from the hub."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.cache import disk_cached, file_digest
from oolong.data.header import Layout
from oolong.data.hub import hub_files
from oolong.data.tables import Column, format_of, open_table
from oolong.data.text import COMPRESSED
from oolong.tasks.split import Split

BINARY = ("0", "1")
ENTAILMENT = ("entailment", "not_entailment")
NLI = ("entailment", "neutral", "contradiction")
NLI_WORDS = ("yes", "maybe", "no")
GRAMMAR = ("unacceptable", "acceptable")
PAIR = ("sentence1", "sentence2")
XNLI_LANGUAGES = ("ar", "bg", "de", "el", "en", "es", "fr", "hi", "ru", "sw", "th", "tr", "ur", "vi", "zh")


@dataclass(frozen=True)
class BuiltinTask:
    summary: str
    files: str  # under `data_dir`, with {split} left open
    text: tuple[Column, ...]  # in those files
    label: Column
    hub: tuple[str, str]  # repository and config
    hub_text: tuple[str, ...]
    labels: tuple[str, ...] = BINARY  # in the hub's order; none for regression
    words: tuple[str, ...] = ("no", "yes")  # the labels, as a model writes them
    metric: str = "accuracy"
    epochs: int = 3
    header: bool = True
    keeps_quotes: bool = False  # the official file is quoted, and the hub and published scores take that as text
    evals: tuple[str, ...] = ("dev",)
    other_splits: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return "classification" if self.labels else "regression"

    @property
    def splits(self) -> tuple[str, ...]:
        return ("train", *self.evals, *self.other_splits)

    def find(self, split: str, data_dir: Path | None) -> Split:
        if data_dir:
            path = data_dir / self.files.format(split=split)
            for candidate in (path.with_name(path.name + ending) for ending in ("", *COMPRESSED)):
                if candidate.is_file():
                    return self.read_as(candidate)
            if self.hub[0] == "facebook/xnli" and (official := _official_xnli(data_dir, self.hub[1], split)):
                return official
        return self.read_as(*hub_files(*self.hub, split.replace("dev", "validation")))

    def read_as(self, *paths: Path) -> Split:
        """Files in this task's official layout or, if Parquet, in the hub's."""
        if format_of(paths[0]) == "parquet":
            return Split(paths, self.hub_text, "label", aliases={str(i): n for i, n in enumerate(self.labels)})
        return Split(paths, self.text, self.label, self._layout(paths[0]), _XNLI_SPELLING if self.labels == NLI else {})

    def _layout(self, path: Path) -> Layout:
        """The official files have tabs and no quoting, but one may have been saved again. Some take long to check."""

        def work_out() -> dict[str, Any]:
            details = open_table(path, Layout(header=self.header), [*self.text, self.label]).details
            if self.keeps_quotes and details.get("delimiter") == "\t":
                details["quoting"] = False
            return {key: details[key] for key in ("delimiter", "quoting") if key in details}

        return Layout(header=self.header, **disk_cached(["layout", vars(self), file_digest(path), path.name], work_out))


_XNLI_SPELLING = {"contradictory": "contradiction"}


def _official_xnli(data_dir: Path, language: str, split: str) -> Split | None:
    layout = Layout(delimiter="\t", quoting=False)
    for folder in (data_dir / "xnli", data_dir):
        if split == "train":
            if (path := folder / f"XNLI-MT-1.0/multinli/multinli.train.{language}.tsv").is_file():
                return Split((path,), ("premise", "hypo"), "label", layout, _XNLI_SPELLING)
        elif (path := folder / f"XNLI-1.0/xnli.{split}.tsv").is_file():
            return Split((path,), PAIR, "gold_label", layout, only=("language", language))
    return None


def _glue(
    folder: str,
    summary: str,
    text: tuple[Column, ...],
    label: Column,
    hub_text: tuple[str, ...] = (),
    **more: Any,
) -> tuple[str, BuiltinTask]:
    name = folder.lower().replace("-", "")
    hub = ("nyu-mll/glue", name)
    files = f"glue/{folder}/{{split}}.tsv"
    return f"glue/{name}", BuiltinTask(summary, files, text, label, hub, hub_text or tuple(map(str, text)), **more)


GLUE = dict(
    [
        _glue("CoLA", "acceptability", (3,), 1, ("sentence",), metric="matthews", header=False, words=GRAMMAR),
        _glue("SST-2", "sentiment", ("sentence",), "label", words=("negative", "positive")),
        _glue("MRPC", "paraphrase", ("#1 String", "#2 String"), "Quality", PAIR, epochs=5),
        _glue("STS-B", "similarity", PAIR, "score", labels=(), words=(), metric="pearson"),
        _glue("QQP", "duplicate questions", ("question1", "question2"), "is_duplicate", keeps_quotes=True),
        _glue(
            "MNLI", "inference", PAIR, "gold_label", ("premise", "hypothesis"),
            labels=NLI, words=NLI_WORDS, evals=("dev_matched", "dev_mismatched"),
        ),
        _glue("QNLI", "answerability", ("question", "sentence"), "label", labels=ENTAILMENT, words=("yes", "no")),
        _glue("RTE", "entailment", PAIR, "label", labels=ENTAILMENT, words=("yes", "no")),
        _glue("WNLI", "coreference as entailment", PAIR, "label", epochs=5),
    ]
)  # fmt: skip

BUILTIN_TASKS = GLUE | {
    f"xnli/{language}": BuiltinTask(
        f"inference in {language}",
        f"xnli/{{split}}-{language}.tsv",
        text=(0, 1),
        label=2,
        hub=("facebook/xnli", language),
        hub_text=("premise", "hypothesis"),
        labels=NLI,
        words=NLI_WORDS,
        header=False,
        other_splits=("test",),
    )
    for language in XNLI_LANGUAGES
}
