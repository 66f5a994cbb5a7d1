"""The `galactic` shift, which samples a new order for each noun's and verb's family from an ordering model."""

import functools
import random
import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, PrivateAttr, field_validator

from oolong.common.cache import file_digest
from oolong.common.errors import InputError
from oolong.data.text.words import ROOT, Word
from oolong.shifts.base import SearchPaths, ShiftContext
from oolong.shifts.galactic.features import CLASSES, HEAD, Member
from oolong.shifts.galactic.labels import back_off, known_relations, raise_conjunctions, v1_labels
from oolong.shifts.galactic.model import ModelFile, find_model, mix
from oolong.shifts.galactic.sampler import Metropolis, Sampler
from oolong.shifts.syntax import Arrange, TreeShift

# Events that the shift counts. The descriptions are stored in its job's record and shown in the report.
FAMILIES = "families reordered"
FALL_BACKS = "families too large for an exact draw, drawn by a Metropolis chain"


class Blend(NamedTuple):
    """The two models that are interpolated for one class of head. `share` is the substrate's weight."""

    superstrate: ModelFile
    substrate: ModelFile | None
    share: float


class Galactic(TreeShift):
    """Order each noun's and verb's dependents as another language does: galactic:fr@N+ja@V."""

    name = "galactic"
    argument = "orders"
    orders: str
    substrate: str = "en"
    substrate_weight: Annotated[float, Field(ge=0, le=1)] = 0.05
    backoff: bool = True
    trees: Literal["parsed", "chain"] = "parsed"
    _blends: dict[str, Blend] = PrivateAttr(default_factory=dict)  # by class of head; `located` fills it

    @field_validator("orders")
    @classmethod
    def _check_orders(cls, orders: str) -> str:
        parts = [re.fullmatch(r"[\w.-]+@([NV])", part.strip()) for part in orders.split("+")]
        classes = [part[1] for part in parts if part]
        if len(set(classes)) != len(parts):
            raise ValueError(f"write a language for N, for V or for each, as in fr@N+ja@V, not '{orders}'")
        return orders

    @property
    def needs(self) -> set[str]:
        return {"seed", "trees" if self.trees == "parsed" else "tags"}

    @property
    def models(self) -> list[ModelFile]:
        """The superstrate models."""
        return [blend.superstrate for blend in self._blends.values()]

    def located(self, paths: SearchPaths) -> Self:
        located = self.model_copy()
        located._blends = {}
        for language, node_class in (part.strip().split("@") for part in self.orders.split("+")):
            model = find_model(language, node_class, paths.order_models)
            substrate = None
            if self.substrate_weight:
                substrate = find_model(self.substrate, node_class, paths.order_models, model.is_released)
            located._blends[node_class] = Blend(model, substrate, self.substrate_weight)
            if model.is_released:
                model.weights()  # read it now, so that a damaged file fails during planning
        return located

    def identity(self) -> dict[str, Any]:
        models = {}
        for node_class, (superstrate, substrate, _) in self._blends.items():
            models[node_class] = [[file.language, file_digest(file.path)] for file in (superstrate, substrate) if file]
        return super().identity() | {"orders": models}

    def arranger(self, sentence: list[Word], rng: random.Random, context: ShiftContext) -> tuple[list[Word], Arrange]:
        blends = self._blends  # pydantic is slow to look up a private attribute

        def blend_of(head: Word) -> Blend | None:
            return blends.get(CLASSES.get(head.upos, ""))

        def arrange(head: Word, family: list[Word]) -> list[Word]:
            blend = blend_of(head)
            if blend is None:
                return family
            sampler, known = _load(blend)
            model = blend.superstrate
            head_member = Member.of(head.upos, HEAD)
            members = [head_member if word is head else self._member(word, model, known) for word in family]
            distribution = sampler.distribution(members)
            context.counts[FAMILIES] += 1
            context.counts[FALL_BACKS] += isinstance(distribution, Metropolis)
            return [family[i] for i in distribution.draw(members, rng)]

        def uses_v1(*heads: Word) -> bool:
            """Whether no head is ordered by a model that expects UD v2 trees."""
            return all(blend.superstrate.is_released for blend in map(blend_of, heads) if blend)

        if self.trees == "chain":
            return _chain(sentence), arrange
        if any(blend.superstrate.is_released for blend in blends.values()):
            return raise_conjunctions(sentence, uses_v1), arrange
        return sentence, arrange

    def _member(self, word: Word, model: ModelFile, known: frozenset[str]) -> Member:
        """Describe a dependent in the labels that the model knows."""
        upos, deprel = v1_labels(word, model.language) if model.is_released else (word.upos, word.deprel)
        return Member.of(upos, back_off(deprel, known) if self.backoff else deprel)


@functools.lru_cache(maxsize=4)
def _load(blend: Blend) -> tuple[Sampler, frozenset[str]]:
    """Return a sampler for the interpolated weights, and the relations that the superstrate knows."""
    weights = blend.superstrate.weights()
    if not weights:
        raise InputError(f"{blend.superstrate.path}: it has no weights for class {blend.superstrate.node_class}")
    mixed = mix(weights, blend.substrate.weights(), blend.share) if blend.substrate else weights
    return Sampler(mixed), known_relations(weights)


def _chain(sentence: list[Word]) -> list[Word]:
    """Build the trees that the published study used: each word depends on the one before it, with no relation."""
    chain = [word.respell(word) for word in sentence]
    for i, word in enumerate(chain):
        word.head = chain[i - 1].position if i else ROOT
        word.deprel = "_"
    return chain
