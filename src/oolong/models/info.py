"""The sizes and abilities of a model that planning needs. This module imports no torch."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ModelInfo:
    """A summary of a transformer, which `ModelSource` caches on disk."""

    body_parameters: int  # the weights that each token is multiplied by, which decide the compute cost
    parameters: int
    layers: int
    width: int
    vocabulary: int
    max_length: int | None
    packs: bool  # it can run without padding; see `packed`
    family: str  # encoder, causal or seq2seq
    auto_classes: list[str]  # those of transformers that can build this architecture
    has_lm_class: bool  # transformers has a language-model head for this architecture
    missing_lm_head: list[str]  # the names of that head's tensors that the checkpoint lacks
    hidden_size: int  # of the layers, which may be wider than the embeddings
    can_checkpoint: bool  # transformers has gradient checkpointing for this architecture
    is_bf16: bool = False  # the checkpoint's dtype
    multimodal: bool = False  # this is the text model of a checkpoint that also reads images or sound
    head_class: str | None = None  # if it is fine-tuned: the auto class of its task
    head_labels: list[str] = field(default_factory=list)  # of that head's outputs; empty if it can't be used
    limits: dict[str, str] = field(default_factory=dict)  # as in `support`: the reason for each use that doesn't work

    @property
    def has_lm_head(self) -> bool:
        return self.has_lm_class and not self.missing_lm_head
