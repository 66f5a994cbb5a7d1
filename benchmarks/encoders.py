"""The speed, size and score of several encoders on one file of translations.

python benchmarks/encoders.py DATA/tatoeba/swh.tsv.gz ADAPTED_FOLDER \
    FacebookAI/xlm-roberta-base sentence-transformers/LaBSE

The file has English, a tab, and the translation, which is the query. The speed is that of tokenising and embedding
both sides in float32: the median of `--repeats` passes, after one that is not timed. Each model has its own process.
"""

import argparse
import multiprocessing
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from oolong.common.table import text_table
from oolong.data.formats.text_files import read_lines


def measure(name: str, pairs: list[list[str]], repeats: int) -> list[str]:
    import numpy as np
    import torch

    from oolong.models.execution.forward import ForwardPass
    from oolong.models.location import locate
    from oolong.models.source import ModelSource
    from oolong.tasks.kinds.registry import get_kind
    from oolong.training.hardware import Hardware
    from oolong.training.objectives.retrieval import InBatchNegatives
    from oolong.training.runner import MicroBatchRunner

    kind = get_kind("retrieval")
    source = ModelSource(locate(name, Path.cwd()))
    model = source.load()
    head = kind.head.for_model(source.location)
    network = head.build(model, (), 0, frozen=torch.float32)
    forward = ForwardPass(network, segments=model.uses_segments, pad_id=model.pad_id)
    runner = MicroBatchRunner(forward, Hardware("cpu", "fp32"))
    pooling = network.sentence_pooling
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        tokens = kind.tokenize(head, model.tokenizer, pairs, head.max_length or source.info.max_length)
        objective = InBatchNegatives(tokens, pooling, pooling.settings.prompt_lengths(model.tokenizer))
        queries, query_rows = objective.embed(runner, np.arange(0, len(tokens), 2))
        documents, document_rows = objective.embed(runner, np.arange(1, len(tokens), 2))
        seconds.append(time.perf_counter() - start)
    found = pooling.similarities(queries, documents).argmax(1).numpy()[query_rows]
    weights = sum(each.numel() for each in network.parameters())
    return [
        name,
        f"{(len(queries) + len(documents)) / statistics.median(seconds[1:]):,.0f}",
        f"{4 * weights / 1e6:,.0f}",
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6:,.0f}",
        f"{np.mean(found == document_rows):.3f}",
        str(torch.get_num_threads()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--pairs", type=int, help="read only the first so many")
    arguments = parser.parse_args()
    pairs = [line.strip().split("\t")[::-1] for line in read_lines(arguments.file, None)][: arguments.pairs]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as worker:
        rows = [worker.submit(measure, name, pairs, arguments.repeats).result() for name in arguments.models]
    header = ["model", "sentences a second", "MB of weights", "peak MB", "pairs matched", "threads"]
    print(text_table(header, rows))


if __name__ == "__main__":
    main()
