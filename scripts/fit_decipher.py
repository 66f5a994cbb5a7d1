"""Refit decipher's weights on the development texts: python scripts/fit_decipher.py DATA_DIR [CASE...]

Each case is deciphered with the current weights, while the features of each type's candidates are recorded. A
conditional logit model, fitted to the true map, then proposes new weights for align/decipher/weights.py. No case reads
WikiText's validation or test articles, on which results are reported.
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
from oolong.align.problem import AlignmentProblem, BlindProblem
from oolong.align.repeats import without_repeats
from oolong.data.corpus import read_passages
from oolong.data.excerpt import find_split_line
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.tokenization.tokens import Tokens
from oolong.training.hardware import choose_hardware

# Each case is a model, a target text and an effort. distilroberta uses GPT-2's tokens.
CASES = {
    "albert": ("albert/albert-base-v2", "web", 0),
    "gpt2": ("distilbert/distilgpt2", "wiki", 0.5),
    "roberta": ("distilbert/distilroberta-base", "wiki", 1.0),
}
L2 = 2e-5
RARE_SHARE = 0.3  # the share of the rare types that are sampled, to save memory


def read_texts(data: Path, kind: str) -> tuple[list[str], list[str]]:
    """Return the target text and the source text."""
    wiki = (data / "wikitext/wiki.train.tokens",)
    lines, split = [text for text, _ in read_passages(wiki)], find_split_line(wiki, 10**9)
    extra = [text for text, _ in read_passages([data / "wikipedia_extra/wiki.utf8"])]
    if kind == "wiki":
        return lines[:split], lines[split:] + extra
    treebank = (data / "ud/UD_English-EWT/en_ewt-ud-train.conllu").read_text("utf-8").splitlines()
    return [line.removeprefix("# text = ") for line in treebank if line.startswith("# text = ")], lines + extra


def collect_examples(data: Path, name: str, examples: dict[str, list]) -> None:
    """Run a case, print its accuracy, and add its training examples to `examples`, by table of weights."""
    model_name, kind, effort = CASES[name]
    model, (target_text, source_text) = ModelSource(locate(model_name, Path.cwd())).load(), read_texts(data, kind)
    target = Tokens.encode(model.tokenizer, target_text)
    problem = AlignmentProblem(model, len(model.embeddings), target, source_text, choose_hardware())
    ranked, truth = without_repeats(target).ranked()
    counts, rng = torch.from_numpy(ranked.counts()), np.random.default_rng(0)

    def observe(table, types, features, covariates, candidates):
        correct = candidates == torch.from_numpy(truth[types, None])
        share = 1 if types.start < 1024 else RARE_SHARE
        kept = correct.any(1) & torch.from_numpy(rng.random(len(correct)) < share)
        zero = torch.zeros(problem.shape[1])
        values = [features.get(key, zero).expand(len(correct), -1).gather(1, candidates) for key in WEIGHTS[table]]
        # (types, candidates, features, covariates)
        design = torch.stack(values, 2)[kept][..., None] * covariates[kept][:, None, None]
        examples[table].append((design.flatten(2), correct[kept], counts[types][kept].clamp(max=300) ** 0.6 / share))

    started = time.monotonic()
    mapping = decipher(BlindProblem(model, problem.shape, target, problem.source, problem.hardware, 0), effort, observe)
    id_counts = target.counts(problem.size)
    scores = accuracy(mapping.best() == np.arange(problem.size), id_counts)
    scores |= {"expected": np.average(mapping.confidences(), weights=id_counts), "seconds": time.monotonic() - started}
    scores["fit"] = measure_fit(target, problem.source, mapping.best())
    print(name, *(f"{key} {value:.3f}" for key, value in scores.items()), file=sys.stderr)


def fit(examples: list, start: torch.Tensor) -> torch.Tensor:
    """Fit an L2-penalised conditional logit by Newton's method, halving each step until the loss falls."""
    design, correct, importance = map(torch.cat, zip(*examples, strict=True))
    design, importance, weights = design - design[correct][:, None], importance / importance.sum(), start.ravel()

    def loss(weights):
        return importance @ (design @ weights).logsumexp(1) + L2 * weights @ weights / 2

    for _ in range(12):
        probs = (design @ weights).softmax(1)[..., None]
        mean = (probs * design).sum(1)
        centred = ((design - mean[:, None]) * (probs * importance[:, None, None]).sqrt()).flatten(0, 1)
        hessian = (centred.T @ centred).double() + L2 * torch.eye(len(weights))
        step = torch.linalg.solve(hessian, (importance @ mean + L2 * weights).double()).float()
        while loss(weights - step) > loss(weights):
            step /= 2
        weights = weights - step
    return weights.view_as(start)


def main() -> None:
    examples = defaultdict(list)
    for name in sys.argv[2:] or CASES:
        collect_examples(Path(sys.argv[1]), name, examples)
    for table, table_examples in examples.items():
        fitted = fit(table_examples, torch.tensor(list(WEIGHTS[table].values()))).double().round(decimals=2) + 0
        print(f"{table!r}: {dict(zip(WEIGHTS[table], map(tuple, fitted.tolist()), strict=True))},")


if __name__ == "__main__":
    main()
