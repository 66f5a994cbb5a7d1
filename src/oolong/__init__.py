"""Controlled transfer studies. The names here are the public API; all else may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oolong.api.alignment import adapt, align_ids
    from oolong.api.predicting import predict
    from oolong.api.pretraining import pretrain
    from oolong.api.studies import catalogue, demo, disk_usage, init, plan, prepare, prune, run, status, write_report
    from oolong.api.texts import (
        compare_orders,
        compare_tokenizers,
        describe_file,
        train_order_model,
        transform,
        transform_file,
    )
    from oolong.common.errors import InputError
    from oolong.report.folder import Report
    from oolong.shifts.plugins import shift

__all__ = [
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
    "init",
    "plan",
    "predict",
    "prepare",
    "pretrain",
    "prune",
    "run",
    "shift",
    "status",
    "train_order_model",
    "transform",
    "transform_file",
    "write_report",
]
_HOMES = {
    "api.alignment": "adapt align_ids",
    "api.predicting": "predict",
    "api.pretraining": "pretrain",
    "api.studies": "catalogue demo disk_usage init plan prepare prune run status write_report",
    "api.texts": "compare_orders compare_tokenizers describe_file train_order_model transform transform_file",
    "common.errors": "InputError",
    "report.folder": "Report",
    "shifts.plugins": "shift",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `oolong --help` is quick.
    if name == "__version__":
        return import_module("oolong.common.versions").VERSION
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"oolong.{home}"), name)
    raise AttributeError(f"module 'oolong' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
