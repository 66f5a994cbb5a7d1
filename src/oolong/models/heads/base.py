"""`Head`, which holds all that differs between the output layers that tasks use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from oolong.models.info import ModelInfo
from oolong.models.location import Location, locate
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Tokens, tokenize

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained

Examples = Iterable[Sequence[str]]


@dataclass(frozen=True)
class Head:
    """How a task's examples are tokenised, and how the network that reads them is built, saved and loaded.

    The defaults give the bare transformer, with no layer on top.
    """

    name: ClassVar[str]  # in job keys
    auto_class: ClassVar[str] = "AutoModel"  # the class of transformers that builds the network
    has_windows: ClassVar[bool] = False  # its tokens are `Windows`, and its outputs refer to places in the text
    adds_special_tokens: ClassVar[bool] = True
    cuts_inside_words: ClassVar[bool] = False  # a long text is cut after its last token that fits, not its last word
    has_new_weights: ClassVar[bool] = True  # which must be trained, unless the checkpoint has such a head
    pooled: ClassVar[bool] = False  # it has one output for each text, so its loss is not a mean over tokens

    # What it works with.
    fits_task_network: ClassVar[bool] = False  # a `TaskNetwork` with `output_names` can take its place
    can_probe: ClassVar[bool] = False
    uses_lm_head: ClassVar[bool] = False
    generates: ClassVar[bool] = False
    scores_texts: ClassVar[bool] = False

    # What it costs.
    reads_few_tokens: ClassVar[bool] = False  # so a packed pass skips most of the last layer
    predicted_share: ClassVar[float] = 0  # of the tokens, for which it holds logits over the vocabulary

    def for_model(self, location: Location) -> "Head":
        """Return the head with any settings that this checkpoint has for it."""
        return self

    @property
    def key(self) -> str:
        """Identifies it in job keys, with any settings from `for_model`."""
        return self.name

    @property
    def options(self) -> dict[str, Any]:
        """The fields that are saved with a kept model."""
        return vars(self)

    @property
    def max_length(self) -> int | None:
        """The default `max_length`, if the head has one."""
        return None

    @property
    def has_prompts(self) -> bool:
        return False

    def prompted(self, position: int, text: str) -> str:
        """Return what is tokenised for the text at this position of an example."""
        return text

    def tokenize(self, tokenizer: Tokenizer, examples: Examples, max_length: int) -> Tokens:
        return tokenize(tokenizer, examples, max_length)

    def incompatibility(self, family: str) -> str | None:
        """Return why no model of this family can have this head, or None."""
        return None

    def works_untrained(self, info: ModelInfo) -> bool:
        """Whether this checkpoint can be scored as it is, since it has a trained head of this kind."""
        return bool(info.head_labels) and info.head_class == self.auto_class

    def output_names(self, labels: Sequence[str]) -> Sequence[str]:
        return labels or ["score"]

    def settings(self, labels: Sequence[str]) -> dict[str, Any]:
        """The entries that it needs in the network's config."""
        names = dict(enumerate(self.output_names(labels)))
        return {"id2label": names, "label2id": {name: i for i, name in names.items()}}

    def network_class(self, config: Any) -> Any:
        import transformers

        return getattr(transformers, self.auto_class)

    def build(
        self,
        model: "Pretrained",
        labels: Sequence[str],
        seed: int,
        used_ids: np.ndarray | None = None,
        frozen: Any = None,
    ) -> Any:
        """Build the network, with new weights drawn from `seed`. `Pretrained.build` explains the other arguments."""
        settings = self.settings(labels)
        if model.causal:  # its classifier reads the last token that is not padding
            settings["pad_token_id"] = model.pad_id
        return model.changed({}, **settings).build(self.network_class(model.config), seed, used_ids, frozen)

    def save(self, model: "Pretrained", network: Any, folder: Path) -> None:
        model.save(network, folder)

    def load(self, folder: Path) -> Any:
        """Load a network that `build` made and `save` wrote."""
        from oolong.models.loading import load_complete, read_config

        location = locate(str(folder), folder)
        return load_complete(self.network_class(read_config(location)), location, {})
