"""Word vectors as a task network's input: random, frozen or fine-tuned."""

from collections import Counter
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from oolong.models.wordlevel.model import WordModel
from oolong.models.wordlevel.vocabulary import SPECIAL_TOKENS, UNKNOWN

# In training, a word with no pretrained vector that occurs n times is replaced by the unknown token with probability
# WORD_DROPOUT / (WORD_DROPOUT + n), so that the unknown token's row is trained too.
WORD_DROPOUT = 0.25


class WordEmbeddings(nn.Module):
    """Looks each word up in a trainable table (`own`), or else among the fixed pretrained vectors.

    Its parameters depend only on the training words, so a trained one can be rebuilt for the vocabulary of other text.
    """

    fixed: Tensor  # (words, width): the pretrained vectors
    rows: Tensor  # (words,): each word's row in `own`, or -1 to use its fixed vector
    forgetting: Tensor  # (words,): the probability of word dropout

    def __init__(self, model: WordModel, words: list[str], tuned: Mapping[str, int]) -> None:
        """Id i stands for `words[i]`. `tuned` maps the words that get trainable rows to their training counts."""
        super().__init__()
        counts: Counter[str] = Counter()
        for word, count in tuned.items():
            counts[model.lookup_form(word)] += count
        trainable = [*SPECIAL_TOKENS, *sorted(counts.keys() - set(SPECIAL_TOKENS))]
        initial, known = model.vectors(trainable)
        self.own = nn.Parameter(torch.where(known[:, None], initial, 0.1 * torch.randn_like(initial)))

        fixed, known = model.vectors(words)
        row_of = {word: row for row, word in enumerate(trainable)}
        forms = [*map(model.lookup_form, words)]
        self.unknown = row_of[UNKNOWN]
        fallbacks = torch.where(known, -1, self.unknown).tolist()
        rows = [row_of.get(word, fallback) for word, fallback in zip(forms, fallbacks, strict=True)]
        seen = torch.tensor([float("inf") if word in SPECIAL_TOKENS else counts[word] for word in forms])
        self.register_buffer("fixed", fixed, persistent=False)
        self.register_buffer("rows", torch.tensor(rows), persistent=False)
        self.register_buffer("forgetting", WORD_DROPOUT / (WORD_DROPOUT + seen) * ~known, persistent=False)
        self.width = fixed.shape[1]

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        """Map ids (batch, length) to vectors (batch, length, width)."""
        rows = self.rows[ids]
        if self.training:
            rows = rows.masked_fill(torch.rand(ids.shape, device=ids.device) < self.forgetting[ids], self.unknown)
        trainable = nn.functional.embedding(rows.clamp(min=0), self.own)
        return torch.where(rows[..., None] < 0, self.fixed[ids], trainable)
