"""The built-in tasks, GLUE, XNLI and SIB-200, which are read from their official files or from the hub."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.data.formats.header import Layout
from oolong.data.formats.tables import Column, format_of, open_table
from oolong.data.formats.text_files import COMPRESSION_SUFFIXES
from oolong.data.hub import hub_file, hub_files
from oolong.tasks.split import Split

BINARY = ("0", "1")
ENTAILMENT = ("entailment", "not_entailment")
NLI = ("entailment", "neutral", "contradiction")
NLI_WORDS = ("yes", "maybe", "no")
COLA_WORDS = ("unacceptable", "acceptable")
PAIR = ("sentence1", "sentence2")
XNLI_LANGUAGES = ("ar", "bg", "de", "el", "en", "es", "fr", "hi", "ru", "sw", "th", "tr", "ur", "vi", "zh")
SIB200 = "Davlan/sib200"
SIB200_LANGUAGES = """amh_Ethi arb_Arab eng_Latn eus_Latn fin_Latn fra_Latn gle_Latn hin_Deva ind_Latn jpn_Jpan kor_Hang
    nld_Latn spa_Latn swh_Latn tam_Taml tur_Latn vie_Latn yor_Latn zho_Hans"""
TOPICS = ("science/technology", "travel", "politics", "sports", "health", "entertainment", "geography")
_NLI_ALIASES = {"contradictory": "contradiction"}


@dataclass(frozen=True)
class BuiltinTask:
    """Where a built-in task's files are, how to read them, and the task's default settings."""

    summary: str
    files: str  # the path under `data_dir`, with a {split} placeholder
    text: tuple[Column, ...]  # the text columns of those files
    label: Column
    hub: tuple[str, str]  # repository and config
    hub_text: tuple[str, ...]
    labels: tuple[str, ...] = BINARY  # in the hub's order; empty for regression
    words: tuple[str, ...] = ("no", "yes")  # the label words, for a model that answers in text
    metric: str = "accuracy"
    epochs: int = 3
    header: bool = True
    keeps_quotes: bool = False  # the official file has quote marks that the hub and published scores treat as text
    evals: tuple[str, ...] = ("dev",)  # the splits that are evaluated by default
    other_splits: tuple[str, ...] = ()
    language: str = "en"

    @property
    def kind(self) -> str:
        return "classification" if self.labels else "regression"

    @property
    def splits(self) -> tuple[str, ...]:
        return ("train", *self.evals, *self.other_splits)

    def find(self, split: str, data_dir: Path | None, encoding: str | None = None) -> Split:
        """Return a split from the files under `data_dir` if they exist, or else from the hub."""
        if data_dir:
            path = data_dir / self.files.format(split=split)
            for candidate in (path.with_name(path.name + ending) for ending in ("", *COMPRESSION_SUFFIXES)):
                if candidate.is_file():
                    return self.read_as(candidate, encoding=encoding)
            if self.hub[0] == "facebook/xnli" and (official := _official_xnli(data_dir, self.hub[1], split, encoding)):
                return official
        if self.hub[0] == SIB200:
            return self.read_as(hub_file(SIB200, f"data/{self.hub[1]}/{split}.tsv"))
        return self.read_as(*hub_files(*self.hub, split.replace("dev", "validation")))

    def read_as(self, *paths: Path, encoding: str | None = None) -> Split:
        """Describe files that have this task's official layout or, if they are Parquet, the hub's."""
        if format_of(paths[0]) == "parquet":
            return Split(paths, self.hub_text, "label", aliases={str(i): n for i, n in enumerate(self.labels)})
        # The official files have tabs and no quoting, but a user may have saved one again in another dialect.
        layout = Layout(header=self.header, encoding=encoding)
        if self.keeps_quotes and open_table(paths[0], layout, [*self.text, self.label]).format == "tsv":
            layout = layout.model_copy(update={"quoting": False})
        return Split(paths, self.text, self.label, layout, _NLI_ALIASES if self.labels == NLI else {})


def _official_xnli(data_dir: Path, language: str, split: str, encoding: str | None) -> Split | None:
    """Find a split in the unpacked XNLI-1.0 and XNLI-MT-1.0 archives."""
    layout = Layout(delimiter="\t", quoting=False, encoding=encoding)
    for folder in (data_dir / "xnli", data_dir):
        if split == "train":
            if (path := folder / f"XNLI-MT-1.0/multinli/multinli.train.{language}.tsv").is_file():
                return Split((path,), ("premise", "hypo"), "label", layout, _NLI_ALIASES)
        elif (path := folder / f"XNLI-1.0/xnli.{split}.tsv").is_file():
            return Split((path,), PAIR, "gold_label", layout, only=("language", language))
    return None


def _glue(
    folder: str, summary: str, text: tuple[Column, ...], label: Column, hub_text: tuple[str, ...] = (), **rest: Any
) -> tuple[str, BuiltinTask]:
    """Return the name and the description of a GLUE task. By default, the hub has the same text columns."""
    name = folder.lower().replace("-", "")
    hub = ("nyu-mll/glue", name)
    files = f"glue/{folder}/{{split}}.tsv"
    return f"glue/{name}", BuiltinTask(summary, files, text, label, hub, hub_text or tuple(map(str, text)), **rest)


GLUE = dict(
    [
        _glue("CoLA", "acceptability", (3,), 1, ("sentence",), metric="matthews", header=False, words=COLA_WORDS),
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


def _xnli(language: str) -> BuiltinTask:
    return BuiltinTask(
        summary=f"inference in {language}",
        files=f"xnli/{{split}}-{language}.tsv",
        text=(0, 1),
        label=2,
        hub=("facebook/xnli", language),
        hub_text=("premise", "hypothesis"),
        labels=NLI,
        words=NLI_WORDS,
        header=False,
        other_splits=("test",),
        language=language,
    )


def _sib200(code: str) -> BuiltinTask:
    return BuiltinTask(
        summary=f"topics in {code}",
        files=f"sib200/{code}/{{split}}.tsv",
        text=("text",),
        label="category",
        hub=(SIB200, code),
        hub_text=("text",),
        labels=TOPICS,
        words=TOPICS,
        other_splits=("test",),
        language="en" if code == "eng_Latn" else code,
    )


BUILTIN_TASKS = GLUE | {f"xnli/{language}": _xnli(language) for language in XNLI_LANGUAGES}
BUILTIN_TASKS |= {f"sib200/{code}": _sib200(code) for code in SIB200_LANGUAGES.split()}
