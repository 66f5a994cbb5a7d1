"""Read the task head of a checkpoint that was fine-tuned before."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import transformers
from torch import Tensor, nn

from oolong.models.architecture import Config, auto_classes, stored_tensors
from oolong.models.loading import file_tensors
from oolong.models.location import Location
from oolong.models.pretrained import Pretrained
from oolong.models.quiet import quiet_transformers

TASK_CLASSES = ("ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering", "ForMultipleChoice")


def head_class(config: Config) -> str | None:
    """Return the name of the auto class of the task that the checkpoint was saved for, or None."""
    saved_as = config.architectures or ()
    return next((f"AutoModel{task}" for task in TASK_CLASSES if any(task in name for name in saved_as)), None)


@dataclass(frozen=True)
class TrainedHead:
    """All that a fine-tuned network has outside its base model."""

    tensors: dict[str, Tensor]
    output_layer: str  # the name of the module that has a row for each label
    labels: list[str]

    @classmethod
    def read(cls, location: Location, config: Config, device: str) -> "TrainedHead | None":
        """Return None if the checkpoint has no whole head of a class that Oolong trains. "meta" reads no values."""
        auto_class = head_class(config)
        if auto_class is None or auto_class not in auto_classes(config):
            return None
        with torch.device("meta"), quiet_transformers():
            network = getattr(transformers, auto_class).from_config(copy.deepcopy(config))
        base = f"{network.base_model_prefix}."
        shapes = {name: value.shape for name, value in stored_tensors(network).items() if not name.startswith(base)}
        tensors = {name: value for name, value in file_tensors(location, device).items() if name in shapes}
        outputs = [
            name
            for name, module in network.named_modules()
            if isinstance(module, nn.Linear) and module.out_features == config.num_labels and not name.startswith(base)
        ]
        if not outputs or {name: value.shape for name, value in tensors.items()} != shapes:
            return None
        return cls(tensors, outputs[-1], [str(label) for _, label in sorted(config.id2label.items())])

    def put_on(self, model: Pretrained, rows: Sequence[int | None]) -> Pretrained:
        """Return the model with this head, whose output i is then this head's output `rows[i]`.

        An output without a row starts as the mean of the others, so it changes no prediction until it is trained.
        """
        tensors = dict(self.tensors)
        for name, value in self.tensors.items():
            if name.startswith(f"{self.output_layer}."):
                kept = value[[row for row in rows if row is not None]]
                tensors[name] = torch.stack([kept.mean(0) if row is None else value[row] for row in rows])
        return replace(model.changed(tensors), task_head=frozenset(tensors))
