"""The job that fits and scores a linear probe on each layer of a frozen model."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import save_file

from oolong.common.progress import track
from oolong.data.examples import sample_rows
from oolong.jobs.finetune import FinetuneJob, Sets
from oolong.models.heads.labels import SequenceHead
from oolong.store.folder import Store
from oolong.tasks.evaluation import Scored

if TYPE_CHECKING:
    from oolong.tasks.finetuning import FineTuner
    from oolong.training.trainer import Trainer

STATE_EXAMPLES = 500  # of the first evaluation set; the report compares their states between conditions


@dataclass(frozen=True, eq=False)
class ProbeJob(FinetuneJob):
    """Each layer has a folder of predictions, and an entry in the record's `layers`."""

    @property
    def train_size(self) -> int:
        return self.tokens.text.data.sizes["train"]

    def epochs(self, steps: int) -> float:
        return 1

    def score(self, store: Store, tuner: "FineTuner", trainer: "Trainer", sets: Sets, out: Path) -> Scored:
        from oolong.tasks.probing import Prober

        layers = self.transfer.layers or ()
        prober = Prober(trainer.runner, trainer.objective, len(self.task_format.labels))
        prober.cache(split.tokens for split in tuner.splits)
        records = {}
        for position, layer in enumerate(track(layers, "probing", len(layers))):
            prober.fit(position)
            folder = out / f"layer-{layer}"
            folder.mkdir()
            records[str(layer)] = super().score(store, tuner, trainer, sets, folder)
        for text, named in sets.items():
            name, split = next(iter(named.items()))
            size = text.data.sizes[name]
            texts = self.tokens.texts(store, text, name)
            chosen = np.isin(np.arange(size), sample_rows(size, STATE_EXAMPLES, 0))
            tokens = self.tokens.tokenize(text, split.tokenizer, itertools.compress(texts, chosen), SequenceHead())
            states = prober.mean_states(tokens).astype(np.float16)
            save_file({"states": states}, out / f"states{self.tokens.file_suffix(text)}.safetensors")
        return {**records[str(layers[-1])], "layers": records}
