"""The main loop: each round computes features under the current posteriors, and new posteriors from the features."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from oolong.align.decipher.features import PairFeatures
from oolong.align.decipher.weights import WEIGHTS
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import BlindProblem
from oolong.common.progress import progress_bar

COUNT_ROUNDS = (2500, 5000)  # how many types each of the rounds before LM scoring matches
LM_ROUNDS = 3  # this and the next two hold at an effort of 1
FINAL_TYPES = 14_000  # that the last round matches
LM_FLOPS = 1.2e13  # that the model takes in all
CANDIDATES = 32  # the tokens that keep a nonzero posterior, for each type
FIRST_BAND = 64  # the types in the first frequency band
CHUNK = 128  # the types that are scored at once
MIN_WEIGHT = 0.005  # smaller weights are dropped from a mixture

Observer = Callable[[str, slice, dict[str, Tensor], Tensor, Tensor], None]


def decipher(problem: BlindProblem, effort: float, observe: Observer | None = None) -> VocabularyMap:
    """Map the target's ids to the model's tokens. The package's docstring explains the algorithm.

    `effort` scales the budget for LM scoring, and 0 turns it off. Above 1, it also adds rounds and types.
    `observe` is for fitting WEIGHTS. For each chunk of types, it receives the name of the table of weights, the
    types, their features, their covariates and their candidate tokens.
    """
    growth = min(max(effort, 1) ** 0.5, 4)
    steps = np.linspace(0, 1, round(LM_ROUNDS * growth)) ** 2
    rounds = (COUNT_ROUNDS[-1] + steps * (FINAL_TYPES * growth - COUNT_ROUNDS[-1])).astype(int).tolist()
    with progress_bar("deciphering", 1 + len(rounds)) as advance:
        pairs = PairFeatures(problem, use_lm=effort > 0)
        posteriors = pairs.bootstrap
        for count in COUNT_ROUNDS:
            posteriors = _run_round(pairs, posteriors, count, observe)
        advance(1)
        affordable_tokens = LM_FLOPS / (2 * problem.model.info().body_parameters)
        token_budget = int(effort * min(affordable_tokens, 4 * len(pairs.text.ids)) / len(rounds))
        for count in rounds:
            if pairs.scorer:
                pairs.scorer.query(_mixtures(posteriors), posteriors.max(axis=1).toarray(), token_budget)
            if pairs.scorer or count == rounds[-1]:
                posteriors = _run_round(pairs, posteriors, count, observe)
            advance(1)

    # Go back from frequency ranks to ids. The ids that the text lacks share one extra, empty row.
    rows = np.full(problem.shape[0], pairs.shape[0])
    rows[pairs.target_ids] = np.arange(pairs.shape[0])
    padded = sparse.csr_array(sparse.vstack([posteriors, sparse.csr_array((1, problem.shape[1]), dtype=np.float32)]))
    return VocabularyMap(_mixtures(padded), padded.max(axis=1).toarray()).reindexed(rows)


def _run_round(pairs: PairFeatures, prior: sparse.csr_array, count: int, observe: Observer | None) -> sparse.csr_array:
    """Return new posteriors for the first `count` types, given those of the previous round in `prior`.

    Types are handled in frequency bands that double in size. A band is steered away from the tokens that the earlier
    bands have claimed.
    """
    count = min(count, pairs.shape[0])
    pairs.update(prior, count)
    table = ("causal" if pairs.model.causal else "masked") if pairs.has_lm_scores else "counts"
    covariates = pairs.covariates()
    claimed = torch.zeros(pairs.shape[1])
    entries = []
    bias = torch.zeros(pairs.shape[1])  # rules out the special tokens that the source text lacks
    bias[[id for id in pairs.model.tokenizer.all_special_ids if pairs.absent[id]]] = -1e4

    def shortlist(types: slice, log_unclaimed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the best tokens and their scores (types, CANDIDATES), and the log-sum-exp of the rest (types,)."""
        features = pairs.compute(types) | {"log unclaimed": log_unclaimed}
        weights = {name: covariates[types] @ torch.tensor(WEIGHTS[table][name]) for name in features}
        # The features that depend on the token alone take one matrix product.
        by_token = {name: values for name, values in features.items() if values.ndim == 1}
        token_weights = torch.stack([weights[name] for name in by_token], 1)
        scores = torch.addmm(bias, token_weights, torch.stack([*by_token.values()]))
        for name in (name for name in features if name not in by_token):
            scores.addcmul_(features[name], weights[name][:, None])
        best, candidates = scores.topk(min(CANDIDATES, scores.shape[1]))
        if observe:
            observe(table, types, features, covariates[types], candidates)
        # The clamp keeps the sum out of subnormal numbers, which are slow.
        rest = scores.scatter_(1, candidates, -1e4).sub_(best[:, -1:]).clamp_(min=-30).exp_().sum(1)
        return candidates, best, best[:, -1] + rest.log()

    start = 0
    while start < count:
        end = min(max(2 * start, FIRST_BAND), count)
        log_unclaimed = (1.003 - claimed.clamp(max=1)).log()
        chunks = [shortlist(slice(i, min(i + CHUNK, end)), log_unclaimed) for i in range(start, end, CHUNK)]
        candidates, scores, rest = map(torch.cat, zip(*chunks, strict=True))
        probabilities = _capped_softmax(candidates, scores, rest, len(claimed))
        claimed.index_add_(0, candidates.ravel(), probabilities.ravel())
        entries.append((candidates.numpy(), probabilities.numpy() + 1e-20))
        start = end
    tokens, values = map(np.concatenate, zip(*entries, strict=True))
    return VocabularyMap.of(pairs.shape, np.arange(count)[:, None], tokens, values).weights


def _capped_softmax(candidates: Tensor, scores: Tensor, rest: Tensor, vocabulary_size: int) -> Tensor:
    """Turn scores (types, CANDIDATES) into probabilities under which no token's total is much more than one.

    This is Sinkhorn scaling with an upper bound on the columns: a token is penalised only while it is over-claimed.
    `rest` (types,) is the combined score of each type's other tokens.
    """
    penalties = torch.zeros(vocabulary_size)
    for _ in range(15):
        probabilities = torch.cat([scores - penalties[candidates], rest[:, None]], 1).softmax(1)[:, :-1]
        totals = torch.zeros(vocabulary_size).index_add_(0, candidates.ravel(), probabilities.ravel())
        penalties = (penalties + totals.clamp(min=1e-9).log()).clamp(min=0)
    return probabilities


def _mixtures(posteriors: sparse.csr_array) -> sparse.csr_array:
    """Return rows that sum to one. A type with no posterior gets a uniform mixture of some rare types' matches."""
    mapping = VocabularyMap(posteriors)
    rare = mapping.best()[mapping.covered][mapping.covered.sum() // 2 :]
    unmatched = np.flatnonzero(~mapping.covered)
    sample = rare[:: max(len(rare) // CANDIDATES, 1)]
    weights = mapping.filled_from(VocabularyMap.of(posteriors.shape, unmatched[:, None], sample)).weights
    weights = weights * (weights * (1 / weights.sum(1))[:, None] >= MIN_WEIGHT)
    return sparse.csr_array(weights * (1 / weights.sum(1))[:, None], dtype=np.float32)
