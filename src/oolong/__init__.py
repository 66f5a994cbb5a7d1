"""Oolong: controlled transfer studies. Change one property of a language, fine-tune a model, and measure the drop.

The names in `__all__` are the public API; submodules may change between releases. Start with `run`, which runs a study
and writes its report. The functions are defined in `oolong.api`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oolong.api.alignment import adapt, align_ids
    from oolong.api.evaluating import evaluate
    from oolong.api.lexicons import lexicon, select
    from oolong.api.predicting import predict
    from oolong.api.pretraining import pretrain
    from oolong.api.projecting import project
    from oolong.api.stores import disk_usage, prune, status, write_report
    from oolong.api.studies import catalogue, demo, init, plan, prepare, run
    from oolong.api.texts import (
        compare_orders,
        compare_tokenizers,
        describe_file,
        train_order_model,
        transform,
        transform_file,
    )
    from oolong.common.errors import AdaptationFailed, InputError
    from oolong.report.folder import Report
    from oolong.shifts.plugins import shift

__all__ = [
    "AdaptationFailed",
    "InputError",
    "Report",
    "adapt",
    "align_ids",
    "catalogue",
    "compare_orders",
    "compare_tokenizers",
    "demo",
    "describe_file",
    "disk_usage",
    "evaluate",
    "init",
    "lexicon",
    "plan",
    "predict",
    "prepare",
    "pretrain",
    "project",
    "prune",
    "run",
    "select",
    "shift",
    "status",
    "train_order_model",
    "transform",
    "transform_file",
    "write_report",
]
# The modules that define those names. Those that are quickest to import come first.
_MODULES = """
    common.errors shifts.plugins api.texts api.stores api.studies api.alignment api.predicting api.pretraining
    api.evaluating api.lexicons api.projecting
"""


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `import oolong` and `oolong --help` are quick."""
    if name == "__version__":
        return import_module("oolong.common.versions").VERSION
    if name not in __all__:
        raise AttributeError(f"module 'oolong' has no attribute '{name}'")
    modules = (import_module(f"oolong.{module}") for module in _MODULES.split())
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
