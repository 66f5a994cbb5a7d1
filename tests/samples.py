"""A small file for each reader, with what reading it must give."""

import csv
import io
import json

from oolong.config.entries import TaskEntry
from oolong.config.file import load_study
from oolong.data.corpus import read_passages
from oolong.data.formats.lexicons import read_dictionary
from oolong.data.formats.pairs.base import PairFile, PairLayout
from oolong.data.formats.vectors import read_vectors
from oolong.planning.tasks import find_task

ROWS = [("NA", "pos"), ('a "café", at last; yes', "neg"), ("null", "pos"), ("it’s so", "neg")]
TAGGED = [(["Zoë", "said", '"', ","], ["B-per", "O", "O", "O"]), (["NA", "is", "null"], ["B-org", "I-org", "O"])]


def delimited(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def find(path, **entry):
    task = find_task(TaskEntry.parse({"name": "t", "train": str(path), "eval": str(path)} | entry), path.parent, None)
    return task, task.stats()


def rows_of(path, **entry):
    return [(*example.fields, example.label) for example in find(path, **entry)[0].examples("train")]


def tags_of(path):
    return [(list(label.words), label.tags) for _, label in rows_of(path, kind="tagging")]


def entries_of(path, **layout):
    return read_dictionary(PairFile(path, PairLayout(**layout)))


def _conllu(words, tags):
    rows = [f"{i}\t{word}\t_\t{tag}\t_\t_\t{i - 1}\tdep\t_\t_\n" for i, (word, tag) in enumerate(zip(words, tags), 1)]  # noqa: B905
    return f"# text = {' '.join(words)}\n{''.join(rows)}\n"


_OBJECTS = [{"text": text, "label": label} for text, label in ROWS]
_ASKED = {"id": "1", "question": "Où?", "answers": [{"text": "café", "answer_start": 9}]}
_SQUAD = {"version": "1.1", "data": [{"title": "{a}", "paragraphs": [{"context": "It’s the café", "qas": [_ASKED]}]}]}
# File name: its text, how to read it, and the result.
SAMPLES = {
    "a.csv": (delimited([("text", "label"), *ROWS]), rows_of, ROWS),
    "a.tsv": (delimited([("text", "label"), *ROWS], "\t"), rows_of, ROWS),
    "sst2.tsv": (
        "sentence\tlabel\n" + '" café\t0\nNA " x\t1\n',
        lambda path: rows_of(path, name="glue/sst2"),
        [('" café', "0"), ('NA " x', "1")],
    ),
    "a.jsonl": ("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in _OBJECTS), rows_of, ROWS),
    "list.json": (json.dumps(_OBJECTS, ensure_ascii=False, indent=1) + "\n", rows_of, ROWS),
    "squad.json": (
        json.dumps(_SQUAD, ensure_ascii=False) + "\n",
        lambda path: rows_of(path, kind="qa"),
        [("Où?", "It’s the café", (["café"], (9, 13)))],
    ),
    "a.conllu": ("".join(_conllu(*each) for each in TAGGED), tags_of, TAGGED),
    "a.conll": ("\n".join("".join(map("{}\t{}\n".format, *each)) for each in TAGGED), tags_of, TAGGED),
    "a.txt": (
        "".join(f"{text}\n" for text, _ in ROWS),
        lambda path: [text for text, _ in read_passages([path]) if text],
        [text for text, _ in ROWS],
    ),
    "a.vec": (
        '3 2\ncafé 0.5 -1\nnan 0.25 2\n" 1e0 4\n',
        lambda path: [(word, row.tolist()) for word, row in zip(*read_vectors(path), strict=True)],
        [("café", [0.5, -1]), ("nan", [0.25, 2]), ('"', [1, 4])],
    ),
    "words.txt": ("coffee café\nnull nul\n", entries_of, [("coffee", "café"), ("null", "nul")]),
    "words.csv": ("coffee,café\nnull,nul\n", entries_of, [("coffee", "café"), ("null", "nul")]),
    "study.yaml": (
        "title: Café\nmodels: [m]\ntasks:\n  - glue/rte\nconditions: [original]\nfinetune: {learning_rates: [2e-5]}\n",
        lambda path: load_study(path).study.model_dump(include={"title": True, "finetune": {"learning_rates"}}),
        {"title": "Café", "finetune": {"learning_rates": (2e-5,)}},
    ),
}
