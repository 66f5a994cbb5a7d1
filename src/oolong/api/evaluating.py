"""The public function that scores trained models on a labelled file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.api.paths import PathLike, Paths
from oolong.api.predicting import find_saved_model
from oolong.api.results.evaluation import Evaluation
from oolong.common.errors import InputError
from oolong.config.entries import TaskEntry
from oolong.data.formats.describe import rereadable_path
from oolong.data.formats.tables import Column
from oolong.jobs.export import DESCRIPTION, LANGUAGES
from oolong.store.folder import MANIFEST, Store
from oolong.training.hardware import choose_hardware

if TYPE_CHECKING:
    from oolong.inference.trained_model import TrainedModel

# The keys of a task that concern its training, its shifts or its place in a study.
_STUDY_KEYS = {"name", "train", "eval", "finetune", "spans", "shift_target", "prefix", "cue", "in_mean", "language"}
_SPLIT_KEYS = ("first", "last", "targets")


def evaluate(
    models: Paths,
    file: PathLike,
    *,
    columns: Sequence[Column] = (),
    label: Column | None = None,
    metric: str | None = None,
    rename: Mapping[Any, Any] | None = None,
    missing_labels: Sequence[Any] = (),
    errors: int = 5,
    where: Mapping[str, object] | None = None,
    language: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    device: str = "auto",
) -> Evaluation:
    """Score classifiers, regressors, taggers, readers or sentence encoders with their own heads. Nothing is trained.

    The kind of task comes from the model, and labels match by name, in any case. Entities match by type, whatever the
    scheme of their tags, and a type that the file or any of the models lacks is left out. A study whose task has no
    `train` gives the same scores, and can apply shifts.

    Args:
        models: One model or several: a name on the hub, a folder, or a store that has kept models. Each model after the
            first is compared with the first, paired by example.
        file: Labelled examples, in any format that a study's task reads, or "-" for standard input.
        columns: The text columns, by name or by index from 0. The default depends on the kind of task.
        label: The column of labels. The default depends on the kind of task.
        metric: The main metric. The default is the kind's first, or for entities `entity_f1`.
        rename: The model's names for the file's classes, tags or entity types, as in `{0: "negative"}`.
        missing_labels: Classes whose rows are left out, such as one that the model lacks.
        errors: How many of each model's worst errors to return.
        where: For a store: values of columns of results.csv that select one run, as in `{"seed": 42}`. `size` is
            an entry of `train_sizes`.
        language: For a kept model with `adapt: true`: which of its study's `languages` the file is in.
        overrides: Any other keys of a study's task, such as `skip_bad_rows`, `sheet`, `corpus` or `kind`; or a
            split's `first`, `last` or `targets`.
        encoding: The encoding of `file`, such as "cp1250". The default is UTF-8.
        device: "cpu", "cuda" or "mps". The default is the best that this machine has.

    Returns:
        An `Evaluation`, which prints as tables. It has the `metric`, and the first model's `score`, `low` and `high`.

    Raises:
        InputError: If a model has no trained head, the models are of different kinds, the file can't be read, or it has
            a label that a model doesn't know.

    Examples:
        >>> print(oolong.evaluate(["dslim/bert-base-NER", "ner-swahili"], "test.conll"))
        >>> oolong.evaluate("my-classifier", "reviews.csv", missing_labels=["neutral"]).score
    """
    from oolong.api.scoring import score_models

    names = [os.fspath(name) for name in ([models] if isinstance(models, str | os.PathLike) else models)]
    if not names:
        raise InputError("give at least one model")
    if files := [name for name in names if Path(name).expanduser().is_file()]:
        remedy = "give model folders, and then one file to score; to pair it with a second, add --set targets=FILE"
        raise InputError(f"{files[0]} is a file, not a model; {remedy}")
    if errors < 0:
        raise InputError(f"--errors must be 0 or more, not {errors}")
    hardware = choose_hardware(device)
    keys = dict(overrides or {})
    if unused := sorted(keys.keys() & _STUDY_KEYS):
        raise InputError(f"`{unused[0]}` is for a study, and has no effect here; leave it out")
    if where and not any((Path(name).expanduser() / MANIFEST).is_file() for name in names):
        raise InputError("no model is a store, so --where has nothing to pick from")
    opened = [open_model(name, where or {}, language) for name in names]
    if language is not None and not any(getattr(model, "language", None) for model in opened):
        raise InputError("--language is for a model that a study trained with `adapt: true`; leave it out")
    kind = keys.pop("kind", None) or _common_kind(opened)
    given = {"text": columns, "label": label, "metric": metric, "rename": rename, "encoding": encoding}
    keys |= {key: value for key, value in given.items() if value or value == 0}
    if missing_labels or kind == "classification":  # a label such as `none` is a class if the model has it
        keys.setdefault("missing_labels", missing_labels)
    split = {key: keys.pop(key) for key in _SPLIT_KEYS if key in keys}
    with rereadable_path(file) as path:
        entry = TaskEntry.parse(
            keys | {"name": "the task", "kind": kind, "eval": {"the file": split | {"file": str(path)}}}
        )
        return Evaluation(**score_models(opened, entry, errors, hardware))


def open_model(name: str, where: Mapping[str, object], language: str | None) -> "TrainedModel":
    from oolong.inference.predictor import Predictor
    from oolong.inference.trained_model import Checkpoint, KeptModel

    folder = Path(name).expanduser()
    evaluation_text = None
    if (folder / MANIFEST).is_file():
        folder, evaluation_text = find_saved_model(Store(folder), where)
    if not (folder / DESCRIPTION).is_file():
        return Checkpoint.find(name)
    return KeptModel(
        name, Predictor.open(folder, {}, evaluation_text), language if (folder / LANGUAGES).is_dir() else None
    )


def _common_kind(models: Sequence["TrainedModel"]) -> str:
    first = models[0]
    for model in models:
        if model.kind is None:
            raise InputError(
                f"{model.name} has no trained head, and is no sentence encoder; train it in a study or, to search with "
                "the mean of its states, add --set kind=retrieval"
            )
        if model.kind != first.kind:
            raise InputError(f"{first.name} is for {first.kind} and {model.name} for {model.kind}; score them apart")
    return str(first.kind)
