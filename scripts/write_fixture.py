"""Write one of each thing that users store, for tests/test_released.py: python scripts/write_fixture.py NEW_FOLDER

Run it on a release whose formats are about to change, and add the folder to tests/fixtures.
Those that are there never change.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import oolong

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import tiny
from trees import order_task, to_conllu

STUDY = """format: 1
models: [model, vectors]
tasks: [{name: toy, train: train.conllu, eval: dev.conllu}]
conditions: [original, galactic:toy@N+toy@V]
order_models: orders
seeds: [1]
finetune: {learning_rates: [2e-2], epochs: 40, batch_size: 24}
"""
KEEPING = """format: 1
models: [model]
tasks: [{name: toy, train: train.conllu, eval: dev.conllu}]
conditions: [token-swap]
repairs: [oracle]
regimes: [continued]
seeds: [1]
continued: {corpus: text.txt, words: 200, batch_size: 16}
finetune: {learning_rates: [2e-2], epochs: 40, batch_size: 24, keep_models: true}
"""
LANGUAGES = """format: 1
models: [{name: model, label: plain}, {name: model, label: adapted, adapt: true}]
tasks: [{name: tags, kind: tagging, train: train.conllu, eval: {eng: dev.conllu, kat: kat.conllu}}]
languages: {kat: {parallel: pairs.tsv, steps: 0}}
conditions: [original]
diagnose: kat
seeds: [1]
finetune: {learning_rates: [2e-2], epochs: 20, batch_size: 24, keep_models: true}
"""
SHIFTED = """format: 1
models: [model, {name: model, method: probe, finetune: {keep_models: false}}]
tasks: [{name: toy, train: train.conllu, eval: dev.conllu, metric: f1}]
languages: {kat: {parallel: pairs.tsv}}
conditions:
  - original
  - {shift: reverse, apply: eval, label: backwards}
  - {shift: word-swap, vocabulary: words.txt, label: words}
  - gloss:kat
seeds: [1]
finetune: {learning_rates: [2e-2], epochs: 20, batch_size: 24, keep_models: true}
"""
STORES = {"scores": STUDY, "kept": KEEPING, "languages": LANGUAGES, "shifted": SHIFTED}
# For `predict`, in JSON: the store, and the other arguments.
PREDICTIONS = [
    ["kept", {"file": "dev.conllu"}],
    ["languages", {"file": "dev.conllu", "where": {"model": "plain"}}],
    ["languages", {"file": "kat.conllu", "where": {"model": "adapted"}, "language": "kat"}],
    ["shifted", {"file": "dev.conllu", "where": {"condition": "words"}}],
    ["shifted", {"file": "dev.conllu", "where": {"condition": "backwards"}}],
    ["shifted", {"file": "dev.conllu", "where": {"condition": "gloss:kat"}}],
]


def write() -> None:
    tiny.SIZE |= {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(tiny.Zoo(Path(scratch)).subword_folder("roberta"), "model")
    for name, rows in zip(("train", "dev"), order_task(24, 12), strict=True):
        Path(f"{name}.conllu").write_text("".join(to_conllu(*row) for row in rows))
    Path("text.txt").write_text("\n".join(tiny.SENTENCES[:200]))
    oolong.train_order_model("train.conllu", "orders", name="toy")
    oolong.pretrain("vectors", "text.txt", "vectors", width=8, epochs=1)
    oolong.adapt("model", "text.txt", "adapted", vocabulary_size=300, methods=["fvt"], steps=0)
    tiny.write_parallel(Path("pairs.tsv"))
    oolong.adapt("model", out="translated", parallel="pairs.tsv", steps=0)
    Path("words.txt").write_text("\n".join(sorted({word for line in tiny.SENTENCES for word in line.split()})))
    lines = (line.split("\t") for line in Path("dev.conllu").read_text().splitlines() if not line.startswith("#"))
    translated = ("\t".join([*cells[:1], *map(tiny.in_cipher, cells[1:2]), *cells[2:]]) for cells in lines)
    Path("kat.conllu").write_text("\n".join(translated) + "\n", "utf-8")
    for name, text in STORES.items():
        Path(f"{name}.yaml").write_text(text)
        assert not oolong.run(f"{name}.yaml", name).failures
        Path(name, "report/results.csv").rename(f"{name}.csv")
        for folder in ("report", "locks", "work"):
            shutil.rmtree(Path(name, folder))
    predicted = [[store, arguments, oolong.predict(store, **arguments).rows] for store, arguments in PREDICTIONS]
    Path("predicted.json").write_text(json.dumps(predicted))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    os.chdir(sys.argv[1])
    write()
