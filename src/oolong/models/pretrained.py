"""`Pretrained`: a pretrained model as plain data, from which trainable networks are built."""

import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from oolong.common.errors import InputError
from oolong.common.files import write_json
from oolong.models import architecture
from oolong.models.architecture import Config, Network, stored_tensors
from oolong.models.execution.compact import CompactEmbedding
from oolong.models.execution.memory import release_pages
from oolong.models.execution.packed import PACKED_TYPES
from oolong.models.info import ModelInfo
from oolong.models.loading import (
    LOAD_OPTIONS,
    load_as_saved,
    read_config,
    read_generation_settings,
    read_saved_config,
    read_tensors,
)
from oolong.models.location import Location
from oolong.models.quiet import quiet_transformers
from oolong.models.saving import save_network, save_tokenizer
from oolong.models.tokenization.tokenizer import (
    Tokenizer,
    TokenizerSource,
    segment_count,
    special_token_ids,
    vocabulary_size,
)

T5_OUTPUT = "lm_head.weight"
CHANGES_OWN_WEIGHTS = ("rwkv", "gemma3n_text")  # in place, in the forward pass, so even a frozen one needs a copy


@dataclass(frozen=True)
class Pretrained:
    """A checkpoint's config, tokenizer and tensors.

    It is never changed in place: the functions in `surgery` return a new one, and networks train copies of the tensors.
    The tensors keep the checkpoint's dtype.
    """

    config: Config
    tokenizer: Tokenizer
    tensors: dict[str, Tensor]  # the base model, pooler, LM head and any task head; a tied tensor appears once
    missing_lm_head: tuple[str, ...] = ()  # the names of the LM head's tensors that the checkpoint lacks
    task_head: frozenset[str] = frozenset()  # the names of the tensors that `TrainedHead.put_on` added
    generation: dict[str, Any] = field(default_factory=dict)  # its generation_config.json, such as a chat's stop tokens

    @classmethod
    def load(cls, location: Location, shapes_only: bool = False) -> "Pretrained":
        config = read_config(location)
        tensors, missing_head = read_tensors(location, config, shapes_only)
        pretrained = cls(config, TokenizerSource(location).load(), tensors, tuple(missing_head))
        pretrained = replace(pretrained, generation=read_generation_settings(location))
        if (size := vocabulary_size(pretrained.tokenizer)) > pretrained.token_count:
            raise InputError(
                f"{location.name}: the tokenizer has {size:,} ids and the model {pretrained.token_count:,} "
                "embeddings; save the model with its own tokenizer"
            )
        return pretrained

    @property
    def embedding_name(self) -> str:
        model = architecture.empty_model(self.config)
        return architecture.name_of(model, model.get_input_embeddings().weight)

    @property
    def embeddings(self) -> Tensor:
        """The word embeddings, in float32."""
        return self.tensors[self.embedding_name].float()

    @property
    def token_count(self) -> int:
        """The number of word embeddings, which may exceed the tokenizer's size."""
        return len(self.tensors[self.embedding_name])

    @property
    def token_names(self) -> list[str]:
        """The names of the tensors that have one entry for each token."""
        # Flan-T5's config ties the output layer to the embeddings, but its checkpoint stores a separate one.
        untied = [T5_OUTPUT] if self.family == "seq2seq" and T5_OUTPUT in self.tensors else []
        return architecture.tensors_sized_by(self.config, *architecture.vocabulary_settings(self.config)) + untied

    @property
    def family(self) -> str:
        return architecture.family_of(self.config)

    @property
    def causal(self) -> bool:
        return self.family == "causal"

    @property
    def pad_id(self) -> int | None:
        return self.tokenizer.eos_token_id if self.tokenizer.pad_token_id is None else self.tokenizer.pad_token_id

    @property
    def has_lm_head(self) -> bool:
        return architecture.lm_class(self.config) is not None and not self.missing_lm_head

    @property
    def boundary_ids(self) -> tuple[list[int], list[int]]:
        """The special token ids before and after a text. A causal model needs one before, to predict the first word."""
        tokenizer = self.tokenizer
        if self.causal:
            special = special_token_ids(tokenizer)
            return [special[role] for role in ("bos", "eos") if role in special][:1], []
        encoded = tokenizer("a", return_special_tokens_mask=True)
        ids = encoded["input_ids"]
        is_special = encoded["special_tokens_mask"]
        return ids[: is_special.index(0)], ids[len(ids) - is_special[::-1].index(0) :]

    @property
    def uses_segments(self) -> bool:
        """Whether to pass token type ids: the tokenizer must use several, and the model must have a row for each."""
        return 1 < segment_count(self.tokenizer) <= getattr(self.config, "type_vocab_size", 0)

    def info(self) -> ModelInfo:
        """Return the sizes and abilities that planning needs."""
        config = self.config
        model = architecture.empty_model(config)
        positions = getattr(config, "max_position_embeddings", None)
        if table := architecture.offset_position_table(model):
            positions = table.num_embeddings - (table.padding_idx or 0) - 1
        output = model.get_output_embeddings()
        layers = [m for m in model.base_model.modules() if not isinstance(m, nn.Embedding) and m is not output]
        matrix_parameters = sum(p.numel() for layer in layers for p in layer.parameters(recurse=False) if p.ndim > 1)
        repeats = config.num_hidden_layers // getattr(config, "num_hidden_groups", config.num_hidden_layers)
        vocabulary, width = self.tensors[self.embedding_name].shape
        return ModelInfo(
            body_parameters=matrix_parameters * repeats,  # ALBERT runs each layer several times
            parameters=sum(tensor.numel() for tensor in self.tensors.values()),
            layers=config.num_hidden_layers,
            width=width,
            hidden_size=getattr(config, "hidden_size", width),
            vocabulary=vocabulary,
            max_length=positions if positions and positions > 0 else None,
            packs=config.model_type in PACKED_TYPES,
            family=self.family,
            auto_classes=architecture.auto_classes(config),
            has_lm_class=architecture.lm_class(config) is not None,
            can_checkpoint=model.supports_gradient_checkpointing,
            missing_lm_head=list(self.missing_lm_head),
        )

    def language_model(self, seed: int) -> Network:
        """Build a network with the language-model head that it was pretrained with."""
        return self.build(architecture.lm_class(self.config), seed)

    def body(self, dtype: torch.dtype = torch.float32) -> Network:
        """Build the base model, with no head. It is frozen."""
        return self.build(transformers.AutoModel, 0, frozen=dtype).requires_grad_(False)

    def with_heads_of(self, source: Location) -> Network:
        """Build a network of the class that `source` was saved as, with its heads, such as a trained classifier."""
        if read_saved_config(source).model_type != self.config.model_type:  # only a multimodal model's text is kept
            return self.language_model(0)
        saved = load_as_saved(source)
        heads = {}
        if saved.base_model is not saved:
            base = (f"{saved.base_model_prefix}.", *self.token_names)
            heads = {name: value for name, value in stored_tensors(saved).items() if not name.startswith(base)}
        torch.manual_seed(0)  # for a pooler that the checkpoint lacks
        with quiet_transformers():
            options = LOAD_OPTIONS | {"config": copy.deepcopy(self.config), "state_dict": heads | self.tensors}
            return type(saved).from_pretrained(None, **options)

    def randomised(self, seed: int) -> "Pretrained":
        """Return a copy with randomly initialised weights, as before pretraining."""
        torch.manual_seed(seed)
        auto_class = architecture.lm_class(self.config)
        with quiet_transformers():
            network = (auto_class or transformers.AutoModel).from_config(copy.deepcopy(self.config))
        prefix = "" if auto_class else f"{architecture.empty_model(self.config).base_model_prefix}."
        tensors = {prefix + name: value.float() for name, value in stored_tensors(network).items()}
        if self.family == "seq2seq" and T5_OUTPUT in self.tensors:
            std = architecture.initializer_std(self.config, of_output=True)
            tensors[T5_OUTPUT] = std * torch.randn(self.tensors[T5_OUTPUT].shape)
        return replace(self, tensors=tensors, missing_lm_head=())

    def build(
        self, auto_class: Any, seed: int, used_ids: np.ndarray | None = None, frozen: torch.dtype | None = None
    ) -> Network:
        """Build a network with one of transformers' auto classes. Tensors that this model lacks come from `seed`.

        Given `used_ids`, the network holds only those tokens' embeddings (see `CompactEmbedding`). Given `frozen`, it
        has that dtype and shares memory with this model, so the caller must not change the pretrained weights.
        """
        config = copy.deepcopy(self.config)
        options = LOAD_OPTIONS | ({"dtype": frozen} if frozen else {})
        torch.manual_seed(seed)  # only missing tensors are initialised, so every vocabulary gets the same head
        with quiet_transformers():
            model_class = auto_class._model_mapping[type(config)]
            model = model_class.from_pretrained(None, config=config, state_dict=dict(self.tensors), **options)
        table = model.get_input_embeddings()
        if used_ids is not None and type(table) is nn.Embedding:
            model.set_input_embeddings(CompactEmbedding(table, np.union1d(used_ids, [self.pad_id or 0])))
        shared = {tensor.untyped_storage().data_ptr() for tensor in self.tensors.values()}
        if not frozen or config.model_type in CHANGES_OWN_WEIGHTS:
            for parameter in model.parameters():
                if parameter.untyped_storage().data_ptr() in shared:
                    parameter.data = parameter.data.clone()
        release_pages(self.tensors.values())
        return model

    def parameters_of(self, model: Network) -> dict[str, Tensor]:
        """Return a network's parameters, named as in `tensors`. A bare base model's own names lack their prefix."""
        named = {}
        for name, parameter in architecture.named_parameters(model).items():
            prefixed = f"{model.base_model_prefix}.{name}"
            named[prefixed if prefixed in self.tensors else name] = parameter
        return named

    def train_embeddings_only(self, model: Network, outer_layers: int = 0) -> None:
        """Freeze all but the per-token tensors, any newly initialised head, and `outer_layers` layers at each end."""
        token_names = self.token_names
        for name, parameter in self.parameters_of(model).items():
            parameter.requires_grad_(name in token_names or name not in self.tensors)
        if outer_layers:
            layers = list(next(module for module in model.base_model.modules() if isinstance(module, nn.ModuleList)))
            for layer in layers[:outer_layers] + layers[-outer_layers:]:
                layer.requires_grad_(True)

    def with_weights_of(self, model: Network) -> "Pretrained":
        """Return a copy with the weights of a network that was built from this model."""
        tensors = {name: value.cpu() for name, value in stored_tensors(model).items()}
        return replace(self.changed(tensors), missing_lm_head=())

    def save(self, model: Network, folder: Path) -> None:
        """Write a trained network as a folder that plain transformers loads."""
        if isinstance(table := model.get_input_embeddings(), CompactEmbedding):
            model.set_input_embeddings(table.expanded())
        state = model.state_dict()
        # A masked LM has no pooler, but a classifier made from it should start from the pretrained one.
        if model.base_model is not model:
            pooler = f"{model.base_model_prefix}.pooler"
            state = {name: value for name, value in self.tensors.items() if name.startswith(pooler)} | state
        save_network(model, folder, state)
        inputs = ["input_ids", *(["token_type_ids"] if self.uses_segments else []), "attention_mask"]
        save_tokenizer(self.tokenizer, folder, inputs)
        if self.generation and model.can_generate():
            stops = listed_ids(self.generation.get("eos_token_id"))
            taught = listed_ids(model.generation_config.eos_token_id)  # by a task, or else those of the config
            settings = self.generation | {"eos_token_id": one_or_list(stops + taught)}
            settings.pop("_from_model_config", None)
            write_json(folder / "generation_config.json", settings)

    def changed(self, tensors: dict[str, Tensor], **settings: object) -> "Pretrained":
        """Return a copy in which the given tensors and config settings are replaced."""
        config = copy.deepcopy(self.config)
        for name, value in settings.items():
            setattr(config, name, value)
        return replace(self, config=config, tensors=self.tensors | tensors)


def listed_ids(setting: int | list[int] | None) -> list[int]:
    """Return the ids of a setting such as `eos_token_id`, which may have none, one or several."""
    if setting is None:
        return []
    return setting if isinstance(setting, list) else [setting]


def one_or_list(ids: list[int]) -> int | list[int] | None:
    """The inverse of `listed_ids`. Repeats are dropped."""
    distinct = list(dict.fromkeys(ids))
    return distinct if len(distinct) > 1 else next(iter(distinct), None)
