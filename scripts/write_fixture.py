"""Write one of each thing that users store, for tests/test_released.py: python scripts/write_fixture.py NEW_FOLDER

Run it when a format's version rises, and add the folder to tests/fixtures. Those that are there never change.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import oolong
from oolong.data.text import grammar

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import tiny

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


def write() -> None:
    tiny.SIZE |= {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(tiny.Zoo(Path(scratch)).subword_folder("roberta"), "model")
    for name, rows in zip(("train", "dev"), grammar.order_task(24, 12), strict=True):
        Path(f"{name}.conllu").write_text("".join(grammar.to_conllu(*row) for row in rows))
    Path("text.txt").write_text("\n".join(tiny.SENTENCES[:200]))
    oolong.train_order_model("train.conllu", "orders", name="toy")
    oolong.pretrain("vectors", "text.txt", "vectors", width=8, epochs=1)
    oolong.adapt("model", "text.txt", "adapted", vocabulary_size=300, methods=["fvt"], steps=0)
    for name, text in (("scores", STUDY), ("kept", KEEPING)):
        Path(f"{name}.yaml").write_text(text)
        assert not oolong.run(f"{name}.yaml", name).failures
        Path(name, "report/results.csv").rename(f"{name}.csv")
        for folder in ("report", "locks", "work"):
            shutil.rmtree(Path(name, folder))
    Path("predicted.txt").write_text(str(oolong.predict("kept", file="dev.conllu")))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    os.chdir(sys.argv[1])
    write()
