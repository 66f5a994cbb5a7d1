"""Where a job gets its model and its tokenizer: from existing files, or from an earlier job."""

from dataclasses import dataclass, field
from typing import Any

from oolong.common.hashing import derive_seed
from oolong.jobs.base import Job
from oolong.models.info import ModelInfo
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.tokenization.tokenizer import TokenizerSource
from oolong.models.wordlevel.source import WordModelSource
from oolong.shifts.base import ModelShift
from oolong.shifts.condition import shift_model, shift_word_model
from oolong.store.folder import Store

HeadRows = tuple[int | None, ...]  # for each of a task's outputs: its row in a trained head, or None for a new one


def checkpoint_name(step: int) -> str:
    return f"model-{step}"


class ModelJob(Job):
    """A job whose result is a model. By default that is a transformers folder named "model"."""

    trains = True

    def load_model(self, store: Store, seed: int) -> Any:
        return ModelSource(locate("model", store.folder(self.key))).load()


@dataclass(frozen=True)
class TokenizerProvider:
    """A tokenizer that exists, or one that a job will save. With neither, the text is split into whole words."""

    source: TokenizerSource | None = None
    job: ModelJob | None = None
    causal: bool = False  # of the model that `job` saves

    @property
    def fingerprint(self) -> str:
        """Identifies the tokenizer in job keys, even before it exists."""
        if self.source:
            return self.source.info.fingerprint
        return self.job.key if self.job else "words"

    def resolve(self, store: Store) -> TokenizerSource | None:
        if self.job:
            return TokenizerSource(locate("model", store.folder(self.job.key)), causal=self.causal)
        return self.source


@dataclass(frozen=True, eq=False)
class ModelProvider:
    """The model that a job starts from. Planning uses its key fields and `info`, and never needs the model itself.

    The model comes from `origin`, and `shifts` are applied to it. If a job such as a repair or continued pretraining
    has worked on the shifted model, `updated_by` names that job, and its result is loaded instead.
    """

    name: str
    origin: ModelSource | WordModelSource | ModelJob | None  # None for a word-level model without pretrained vectors
    info: ModelInfo | None = None  # None for a word-level model
    tokenizer: TokenizerProvider = field(default_factory=TokenizerProvider)
    random_weights: bool = False
    shifts: tuple[ModelShift, ...] = ()
    shift_identities: list[dict[str, Any]] = field(default_factory=list)
    updated_by: ModelJob | None = None
    checkpoint: int | None = None  # if set, the model as `updated_by` had it after this many steps
    head_rows: HeadRows | None = None  # if set, it gets these outputs of the task head that `origin` has

    @property
    def job(self) -> Job | None:
        """The job that makes the model, if one does."""
        source = self.updated_by or self.origin
        return source if isinstance(source, Job) else None

    @property
    def revision(self) -> str | None:
        """Identifies existing files. A model that a job makes is identified by that job's key."""
        return self.origin.revision if isinstance(self.origin, ModelSource | WordModelSource) else None

    def key_fields(self) -> dict[str, Any]:
        changes: dict[str, Any] = {"random_weights": self.random_weights, "model_shifts": self.shift_identities}
        if self.head_rows:
            changes["head_rows"] = self.head_rows
        return {"model_revision": self.revision, "checkpoint": self.checkpoint} | changes

    def load(self, store: Store, seed: int) -> Any:
        """Return a `Pretrained` or, for a word-level model, a `WordModel`."""
        model = self._load_without_head(store, seed)
        if self.head_rows and isinstance(self.origin, ModelSource):
            return self.origin.with_trained_head(model, self.head_rows)
        return model

    def _load_without_head(self, store: Store, seed: int) -> Any:
        if self.updated_by and self.checkpoint:
            return ModelSource(locate(checkpoint_name(self.checkpoint), store.folder(self.updated_by.key))).load()
        if self.updated_by:
            return self.updated_by.load_model(store, seed)
        if self.origin is None:
            from oolong.models.wordlevel.model import WordModel

            return WordModel.blank()
        model: Any = self.origin.load_model(store, seed) if isinstance(self.origin, Job) else self.origin.load()
        if self.info is None:
            return shift_word_model(model, self.shifts, seed)
        model = model.randomised(derive_seed(seed, "weights")) if self.random_weights else model
        return shift_model(model, self.shifts, seed)
