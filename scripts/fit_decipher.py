"""Try decipher on the development texts: python scripts/fit_decipher.py DATA_DIR [CASE...]

Each case is deciphered with the present weights and the true map in view. A conditional logit over each type's
candidates then proposes new ones for align/decipher/weights.py. No case reads WikiText's validation or test
articles, on which figures are reported.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from oolong.align.decipher.search import decipher
from oolong.align.decipher.weights import WEIGHTS
from oolong.align.fit_score import measure_fit
from oolong.align.mapping import accuracy
from oolong.align.passages import Passages
from oolong.align.problem import AlignmentProblem, BlindProblem
from oolong.data.corpus import read_passages
from oolong.data.excerpt import find_split_line
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.training.hardware import choose_hardware

# A model, a target text and an effort. distilroberta has GPT-2's tokens.
CASES = {
    "albert": ("albert/albert-base-v2", "web", 0),
    "gpt2": ("distilbert/distilgpt2", "wiki", 0.5),
    "roberta": ("distilbert/distilroberta-base", "wiki", 1.0),
}
PENALTY = 2e-5
KEPT_TYPES = 0.3  # of the rare ones, to save memory


def texts(data: Path, kind: str) -> tuple[list[str], list[str]]:
    """The target and the source."""
    wiki = (data / "wikitext/wiki.train.tokens",)
    lines, cut = [text for text, _ in read_passages(wiki)], find_split_line(wiki, 10**9)
    extra = [text for text, _ in read_passages([data / "wikipedia_extra/wiki.utf8"])]
    if kind == "wiki":
        return lines[:cut], lines[cut:] + extra
    treebank = (data / "ud/UD_English-EWT/en_ewt-ud-train.conllu").read_text("utf-8").splitlines()
    return [line.removeprefix("# text = ") for line in treebank if line.startswith("# text = ")], lines + extra


def gather(data: Path, name: str, examples: dict[str, list]) -> None:
    model_name, kind, effort = CASES[name]
    model, (target_text, source_text) = ModelSource(locate(model_name, Path.cwd())).load(), texts(data, kind)
    target = Passages.encode(model.tokenizer, target_text)
    problem = AlignmentProblem(model, len(model.embeddings), target, source_text, choose_hardware())
    ranked, truth = target.without_repeats().ranked()
    counts, rng = torch.from_numpy(ranked.counts()), np.random.default_rng(0)

    def observe(table, rows, features, amounts, candidates):
        right = candidates == torch.from_numpy(truth[rows, None])
        share = 1 if rows.start < 1024 else KEPT_TYPES
        kept = right.any(1) & torch.from_numpy(rng.random(len(right)) < share)
        zero = torch.zeros(problem.shape[1])
        values = [features.get(key, zero).expand(len(right), -1).gather(1, candidates) for key in WEIGHTS[table]]
        design = torch.stack(values, 2)[kept][..., None] * amounts[kept][:, None, None]
        examples[table].append((design.flatten(2), right[kept], counts[rows][kept].clamp(max=300) ** 0.6 / share))

    began = time.monotonic()
    found = decipher(BlindProblem(model, problem.shape, target, problem.source, problem.hardware, 0), effort, observe)
    every = target.counts(problem.size)
    scores = accuracy(found.best() == np.arange(problem.size), every)
    scores |= {"expected": np.average(found.certainty(), weights=every), "seconds": time.monotonic() - began}
    scores["fit"] = measure_fit(target, problem.source, found.best())
    print(name, *(f"{key} {value:.3f}" for key, value in scores.items()), file=sys.stderr)


def fit(examples: list, start: torch.Tensor) -> torch.Tensor:
    """Newton's method, with the step halved until the loss falls."""
    design, right, importance = map(torch.cat, zip(*examples, strict=True))
    design, importance, weights = design - design[right][:, None], importance / importance.sum(), start.ravel()

    def loss(weights):
        return importance @ (design @ weights).logsumexp(1) + PENALTY * weights @ weights / 2

    for _ in range(12):
        shares = (design @ weights).softmax(1)[..., None]
        mean = (shares * design).sum(1)
        spread = ((design - mean[:, None]) * (shares * importance[:, None, None]).sqrt()).flatten(0, 1)
        curvature = (spread.T @ spread).double() + PENALTY * torch.eye(len(weights))
        step = torch.linalg.solve(curvature, (importance @ mean + PENALTY * weights).double()).float()
        while loss(weights - step) > loss(weights):
            step /= 2
        weights = weights - step
    return weights.view_as(start)


def main() -> None:
    examples = defaultdict(list)
    for name in sys.argv[2:] or CASES:
        gather(Path(sys.argv[1]), name, examples)
    for table, found in examples.items():
        fitted = fit(found, torch.tensor(list(WEIGHTS[table].values()))).double().round(decimals=2) + 0
        print(f"{table!r}: {dict(zip(WEIGHTS[table], map(tuple, fitted.tolist()), strict=True))},")


if __name__ == "__main__":
    main()
