"""`Mixture`: the embeddings of an extended vocabulary, from estimates that are weighed by their evidence."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import Tensor, nn
from torch.nn import functional

from oolong.adaptation.extension.estimates import Estimate
from oolong.common.progress import track
from oolong.models.execution.device import to_device

NEUTRAL_WEIGHT = 0.2
WEIGHT_POWER = 0.7  # evidence has diminishing returns
GATE_RATE = 0.2  # the gates' learning rate, relative to that of the corrections in standard deviations
SHARED_RATE = 0.7  # the same, for the neutral row and the offset
LENGTH_RATE = 1 / 3  # relative to the other gates
CHUNK = 8192  # tokens


class Evidence(NamedTuple):
    """What the estimates say about some tokens. The first two dimensions are (tokens, estimates)."""

    directions: Tensor  # of unit length
    lengths: Tensor  # the mean length of each mixture's parts
    agreement: Tensor  # the length of the mixture itself, as a share of that
    weights: Tensor


class Mixture(nn.Module):
    """A token's row is a weighted mean of its estimates and of a neutral row, plus an offset and a correction.

    Gates set each estimate's weight from its evidence and from the token's form. The neutral row is for tokens about
    which little is known, which would otherwise all push a sentence one way. Tokens share corrections through their
    character n-grams, so a rare form learns from its relatives. An old token moves only by its `plasticity`.
    """

    def __init__(
        self,
        old: Tensor,
        pieces: Sequence[str],
        estimates: Sequence[Estimate],
        plasticity: np.ndarray,
        counts: np.ndarray,
        corrected: np.ndarray,
    ) -> None:
        """`counts` are the tokens' occurrences in the language. Only the `corrected` ids have corrections."""
        super().__init__()
        self.old = old.numpy()
        self.centre = self.old.mean(0)
        self.centred = self.old - self.centre
        self.spread = float(self.old.std())
        self.old_lengths = np.linalg.norm(self.centred, axis=1)
        self.estimates = estimates
        self.plasticity = plasticity.astype(np.float32)
        self.forms = _forms(pieces, counts)
        self.features = _correction_features(pieces, corrected)
        width = self.old.shape[1]
        inputs = self.forms.shape[1]
        self.gates = nn.ParameterDict({each.name: nn.Parameter(torch.zeros(inputs + 2)) for each in estimates})
        self.neutral_gate = nn.Parameter(torch.zeros(inputs))
        self.length_gate = nn.Parameter(torch.zeros(inputs))
        self.neutral = nn.Parameter(torch.zeros(width))
        self.offset = nn.Parameter(torch.zeros(width))
        self.corrections = nn.Parameter(torch.zeros(self.features.shape[1], width))

    def start_from(self, other: "Mixture") -> None:
        """Take over the weights that all tokens share."""
        shared = {name: value for name, value in other.state_dict().items() if name != "corrections"}
        self.load_state_dict(shared, strict=False)

    def evidence(self, ids: np.ndarray) -> Evidence:
        parts = [self.evidence_of(each, ids) for each in self.estimates]
        return Evidence(*(torch.stack(field, 1) for field in zip(*parts, strict=True)))

    def evidence_of(self, estimate: Estimate, ids: np.ndarray) -> Evidence:
        """Return what one estimate says, without the dimension of the estimates."""
        vectors = estimate.vectors(ids, self.centred)
        if estimate.table is None:
            lengths = estimate.mixture[ids] @ self.old_lengths[: estimate.mixture.shape[1]]
        else:
            lengths = np.full(len(ids), np.median(self.old_lengths))
        norms = np.linalg.norm(vectors, axis=1).clip(1e-9)
        fields = (vectors / norms[:, None], lengths, norms / lengths.clip(1e-9), estimate.weight[ids])
        return Evidence(*(torch.from_numpy(field.astype(np.float32)) for field in fields))

    def forward(self, ids: np.ndarray, evidence: Evidence) -> Tensor:
        """Return the rows of a list of ids."""
        device = self.offset.device
        on_device = functools.partial(to_device, device=device)
        with torch.autocast(device.type, enabled=False):
            rows = self._mixed(on_device(self.forms[ids]), Evidence(*(on_device(field.numpy()) for field in evidence)))
            rows = rows + on_device(self.centre) + SHARED_RATE * self.offset + self._corrections(ids)
            own = on_device(self.old[ids.clip(max=len(self.old) - 1)])
            return torch.lerp(own, rows, on_device(self.plasticity[ids, None]))

    @torch.no_grad()
    def table(self) -> tuple[Tensor, np.ndarray]:
        """Return all the rows, on the CPU, and the share that each estimate has in each."""
        table = torch.empty(len(self.plasticity), self.old.shape[1])
        shares = torch.empty(len(table), len(self.estimates))
        device = self.offset.device
        starts = range(0, len(table), CHUNK)
        for start in track(starts, "mixing embeddings", len(starts)):
            ids = np.arange(start, min(start + CHUNK, len(table)))
            evidence = self.evidence(ids)
            table[ids] = self(ids, evidence).cpu()
            forms = to_device(self.forms[ids], device)
            shares[ids] = self._shares(forms, evidence.weights.to(device), evidence.agreement.to(device))[:, :-1].cpu()
        return table, shares.numpy()

    def _shares(self, forms: Tensor, weights: Tensor, agreement: Tensor) -> Tensor:
        """Return each token's shares of the estimates, and last of the neutral row."""
        rate = GATE_RATE / self.spread
        gates = rate * torch.stack([self.gates[each.name] for each in self.estimates], 1)
        weight_power = WEIGHT_POWER + gates[0] / 2
        agreement_power = 1 + gates[1]
        logits = forms @ gates[2:] + weight_power * weights.clamp(min=1e-3).log()
        logits = logits + agreement_power * agreement.clamp(min=1e-2).log()
        logits = logits.masked_fill(weights <= 0, -torch.inf)
        neutral_logit = rate * forms @ self.neutral_gate + np.log(NEUTRAL_WEIGHT)
        return torch.cat([logits, neutral_logit[:, None]], 1).softmax(1)

    def _mixed(self, forms: Tensor, evidence: Evidence) -> Tensor:
        rate = GATE_RATE / self.spread
        shares = self._shares(forms, evidence.weights, evidence.agreement)
        direction = functional.normalize((shares[:, :-1, None] * evidence.directions).sum(1), eps=1e-6)
        # A mean is shorter than its parts, which the model would read as a token with little meaning.
        stretch = (LENGTH_RATE * rate * forms @ self.length_gate).exp()
        length = stretch * (shares[:, :-1] * evidence.lengths).sum(1)
        return direction * length[:, None] + shares[:, -1:] * SHARED_RATE * self.neutral

    def _corrections(self, ids: np.ndarray) -> Tensor:
        on_device = functools.partial(to_device, device=self.offset.device)
        features = self.features[ids]
        return functional.embedding_bag(
            on_device(features.indices.astype(np.int64)),
            self.corrections,
            offsets=on_device(features.indptr[:-1].astype(np.int64)),
            per_sample_weights=on_device(features.data),
            mode="sum",
            sparse=self.corrections.is_cpu,  # a CPU is too slow to update every row in every step
        )


def _forms(pieces: Sequence[str], counts: np.ndarray) -> np.ndarray:
    """Return what the gates know of each token, apart from its evidence."""
    is_inside_word = np.array([not piece.startswith(" ") for piece in pieces])
    is_capitalised = np.array([piece.lstrip()[:1].isupper() for piece in pieces])
    sizes = np.array([len(piece.strip().encode()) for piece in pieces]).clip(1)
    frequencies = counts / max(counts.sum(), 1)
    columns = (np.ones(len(pieces)), is_inside_word, is_capitalised, np.log(sizes / 6), np.log1p(3000 * frequencies))
    return np.stack(columns, 1).astype(np.float32)


def _correction_features(pieces: Sequence[str], corrected: np.ndarray) -> sparse.csr_array:
    """Give each token a feature of its own if it is corrected, and the n-grams that several such tokens have."""
    if not len(corrected):
        return sparse.csr_array((len(pieces), 1), dtype=np.float32)
    own = sparse.eye_array(len(pieces), format="csc")[:, corrected]
    ngrams = TfidfVectorizer(analyzer="char", ngram_range=(3, 5), strip_accents="unicode", use_idf=False)
    shared = sparse.csr_array(ngrams.fit_transform(pieces))
    shared = shared[:, (shared[corrected] > 0).sum(0) > 1]
    return sparse.hstack([own, shared], "csr", np.float32)
