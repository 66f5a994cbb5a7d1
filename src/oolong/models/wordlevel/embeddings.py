"""Word vectors as a task network's input: from scratch, frozen or tuned."""

from collections import Counter
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from oolong.models.wordlevel.model import WordModel
from oolong.models.wordlevel.vocabulary import SPECIAL_TOKENS, UNKNOWN

FORGETTING = 0.25  # a word seen n times is read as unknown with the chance a / (a + n), so that row is trained too


class WordEmbeddings(nn.Module):
    """Its parameters depend on the training words alone, so a trained one can be made again for other text."""

    fixed: Tensor
    rows: Tensor
    forgetting: Tensor

    def __init__(self, model: WordModel, words: list[str], tuned: Mapping[str, int]) -> None:
        """Ids name `words`. The words in `tuned`, with their training counts, get rows of their own to train."""
        super().__init__()
        counts: Counter[str] = Counter()
        for word, count in tuned.items():
            counts[model.entry(word)] += count
        own = [*SPECIAL_TOKENS, *sorted(counts.keys() - set(SPECIAL_TOKENS))]
        start, known = model.vectors(own)
        self.own = nn.Parameter(torch.where(known[:, None], start, 0.1 * torch.randn_like(start)))

        fixed, known = model.vectors(words)
        place, entries = {word: row for row, word in enumerate(own)}, [*map(model.entry, words)]
        self.unknown = place[UNKNOWN]
        rows = [place.get(word, -1 if has else self.unknown) for word, has in zip(entries, known.tolist(), strict=True)]
        seen = torch.tensor([float("inf") if word in SPECIAL_TOKENS else counts[word] for word in entries])
        self.register_buffer("fixed", fixed, persistent=False)
        self.register_buffer("rows", torch.tensor(rows), persistent=False)
        self.register_buffer("forgetting", FORGETTING / (FORGETTING + seen) * ~known, persistent=False)
        self.width = fixed.shape[1]

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        rows = self.rows[ids]
        if self.training:
            rows = rows.masked_fill(torch.rand(ids.shape, device=ids.device) < self.forgetting[ids], self.unknown)
        own = nn.functional.embedding(rows.clamp(min=0), self.own)
        return torch.where(rows[..., None] < 0, self.fixed[ids], own)
