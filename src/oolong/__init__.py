"""Controlled transfer studies. The names here are the public API; all else may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oolong.api import (
        InputError,
        Report,
        catalogue,
        compare_orders,
        compare_tokenizers,
        demo,
        describe_file,
        init,
        plan,
        prepare,
        run,
        shift,
        status,
        train_order_model,
        transform,
        transform_file,
        write_report,
    )

__all__ = [
    "InputError",
    "Report",
    "catalogue",
    "compare_orders",
    "compare_tokenizers",
    "demo",
    "describe_file",
    "init",
    "plan",
    "prepare",
    "run",
    "shift",
    "status",
    "train_order_model",
    "transform",
    "transform_file",
    "write_report",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `oolong --help` is quick.
    if name == "__version__":
        return import_module("oolong.common.versions").VERSION
    if name in __all__:
        return getattr(import_module("oolong.api"), name)
    raise AttributeError(f"module 'oolong' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
