"""A study's pretraining stage, which continues a pretrained model or trains a new one."""

from typing import NamedTuple

from oolong.config.study import Continued
from oolong.jobs.dataset import Dataset
from oolong.training.config import count_steps


class PretrainingStage(NamedTuple):
    corpus: Dataset
    settings: Continued

    @property
    def steps(self) -> int:
        # Without `epochs`, count steps as the published study did: from all lines, including blank ones.
        lines = self.corpus.sizes["train"] if self.settings.epochs else self.corpus.stats.lines
        return count_steps(lines, self.settings.batch_size, self.settings.epochs or 1)

    @property
    def checkpoints(self) -> tuple[int, ...]:
        """The steps before the last after which the model is scored."""
        count = self.settings.checkpoints
        return tuple(sorted({self.steps * i // count for i in range(count)} - {0}))
