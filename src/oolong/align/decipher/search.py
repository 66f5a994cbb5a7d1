"""Rounds of weighing the evidence: each sharpens the reading of the text that the next one builds on."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from oolong.align.decipher.evidence import Evidence
from oolong.align.decipher.weights import WEIGHTS
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import BlindProblem
from oolong.common.progress import progress_bar

COUNTING_ROUNDS = (2500, 5000)  # how many types each round matches
# At an effort of 1: the rounds with the model, the types that the last matches, and what the model spends in all.
LISTENING_ROUNDS, LAST_ROUND, OPERATIONS = 3, 14_000, 1.2e13
CANDIDATES = 32
FIRST_BAND, CHUNK = 64, 128  # types
LIGHTEST = 0.005  # weight in a mixture

Observer = Callable[[str, slice, dict[str, Tensor], Tensor, Tensor], None]


def decipher(cipher: BlindProblem, effort: float, observe: Observer | None = None) -> VocabularyMap:
    """`observe` is for fitting the weights: it gets their table's name, types, features, amounts and candidates."""
    growth = min(max(effort, 1) ** 0.5, 4)
    steps = np.linspace(0, 1, round(LISTENING_ROUNDS * growth)) ** 2
    rounds = (COUNTING_ROUNDS[-1] + steps * (LAST_ROUND * growth - COUNTING_ROUNDS[-1])).astype(int).tolist()
    with progress_bar("deciphering", 1 + len(rounds)) as advance:
        evidence = Evidence(cipher, listens=effort > 0)
        beliefs = evidence.grown
        for count in COUNTING_ROUNDS:
            beliefs = _weigh(cipher, evidence, beliefs, count, observe)
        advance(1)
        affordable = OPERATIONS / (2 * cipher.model.info().body_parameters)
        tokens = int(effort * min(affordable, 4 * len(evidence.text.ids)) / len(rounds))
        for count in rounds:
            if evidence.listener:
                evidence.listener.listen(_mixtures(beliefs), beliefs.max(axis=1).toarray(), tokens)
            if evidence.listener or count == rounds[-1]:
                beliefs = _weigh(cipher, evidence, beliefs, count, observe)
            advance(1)

    # The row after the last serves the ids that the text lacks.
    rows = np.full(cipher.shape[0], evidence.shape[0])
    rows[evidence.target_ids] = np.arange(evidence.shape[0])
    beliefs = sparse.csr_array(sparse.vstack([beliefs, sparse.csr_array((1, cipher.shape[1]), dtype=np.float32)]))
    return VocabularyMap(_mixtures(beliefs), beliefs.max(axis=1).toarray()).rows(rows)


def _weigh(
    cipher: BlindProblem, evidence: Evidence, beliefs: sparse.csr_array, count: int, observe: Observer | None
) -> sparse.csr_array:
    """New probabilities for the first `count` types. Frequent ones choose first, in bands that double."""
    count, tokenizer = min(count, evidence.shape[0]), cipher.model.tokenizer
    evidence.update(beliefs, count)
    table = ("causal" if cipher.model.causal else "masked") if evidence.has_listened else "counts"
    amounts, claimed, entries = evidence.amounts(), torch.zeros(evidence.shape[1]), []
    allowed = torch.zeros(evidence.shape[1])
    allowed[[id for id in tokenizer.all_special_ids if evidence.absent[id]]] = -1e4

    def shortlist(rows: slice, free: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The best candidates, their scores, and the score of all others together."""
        features = evidence.features(rows) | {"free": free}
        weights = {name: amounts[rows] @ torch.tensor(WEIGHTS[table][name]) for name in features}
        shared = [name for name, values in features.items() if values.ndim == 1]
        by_token = torch.stack([features[name] for name in shared])
        scores = torch.addmm(allowed, torch.stack([weights[name] for name in shared], 1), by_token)
        for name in (name for name in features if name not in shared):
            scores.addcmul_(features[name], weights[name][:, None])
        best, candidates = scores.topk(min(CANDIDATES, scores.shape[1]))
        if observe:
            observe(table, rows, features, amounts[rows], candidates)
        # The floor keeps the sum out of subnormal numbers, which are slow.
        rest = scores.scatter_(1, candidates, -1e4).sub_(best[:, -1:]).clamp_(min=-30).exp_().sum(1)
        return candidates, best, best[:, -1] + rest.log()

    start = 0
    while start < count:
        end, free = min(max(2 * start, FIRST_BAND), count), (1.003 - claimed.clamp(max=1)).log()
        chunks = [shortlist(slice(i, min(i + CHUNK, end)), free) for i in range(start, end, CHUNK)]
        candidates, scores, others = map(torch.cat, zip(*chunks, strict=True))
        shares = _share_out(candidates, scores, others, len(claimed))
        claimed.index_add_(0, candidates.ravel(), shares.ravel())
        entries.append((candidates.numpy(), shares.numpy() + 1e-20))
        start = end
    tokens, probabilities = map(np.concatenate, zip(*entries, strict=True))
    return VocabularyMap.of(evidence.shape, np.arange(count)[:, None], tokens, probabilities).weights


def _share_out(candidates: Tensor, scores: Tensor, others: Tensor, size: int) -> Tensor:
    """Probabilities under which no token is claimed much more than once: Sinkhorn's scaling, on one side only."""
    prices = torch.zeros(size)
    for _ in range(15):
        shares = torch.cat([scores - prices[candidates], others[:, None]], 1).softmax(1)[:, :-1]
        claims = torch.zeros(size).index_add_(0, candidates.ravel(), shares.ravel())
        prices = (prices + claims.clamp(min=1e-9).log()).clamp(min=0)
    return shares


def _mixtures(beliefs: sparse.csr_array) -> sparse.csr_array:
    """Rows that sum to one. A type with no beliefs gets a bland blend of rare types' matches."""
    found = VocabularyMap(beliefs)
    rare = found.best()[found.covered][found.covered.sum() // 2 :]
    blend = rare[:: max(len(rare) // CANDIDATES, 1)]
    weights = found.over(VocabularyMap.of(beliefs.shape, np.flatnonzero(~found.covered)[:, None], blend)).weights
    weights = weights * (weights * (1 / weights.sum(1))[:, None] >= LIGHTEST)
    return sparse.csr_array(weights * (1 / weights.sum(1))[:, None], dtype=np.float32)
