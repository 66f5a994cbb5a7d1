"""Experiment trackers, as mocks."""

import posixpath
import re
from unittest import mock

import pytest

from oolong.training import tracking


@pytest.mark.parametrize("failing", ["start", "store_init_configuration", "log", "finish"])
def test_a_trackers_error_stops_neither_the_job_nor_the_other_trackers(tmp_path, monkeypatch, capsys, failing):
    trackers = {"wandb": mock.Mock(), "tensorboard": mock.Mock()}
    getattr(trackers["wandb"], failing).side_effect = ConnectionError("no route")

    def start(name, *_):
        trackers[name].start()
        return trackers[name]

    monkeypatch.setattr(tracking, "_start", start)
    with tracking.tracking(list(trackers), "project", "title", tmp_path, {}):
        for step in (1, 2):
            tracking.log_values({"loss": 0.5, "undefined": None}, step)
    assert trackers["tensorboard"].log.call_args_list == [mock.call({"loss": 0.5}, step=step) for step in (1, 2)]
    assert trackers["tensorboard"].finish.called and capsys.readouterr().err.count("wandb failed (no route)") == 1


def test_any_sets_name_becomes_one_that_mlflow_takes():
    sets = ["dev (1)", "dev [1]", "हिन्दी", "a//b", "../up", ".", "dev", "开发"]
    names = [tracking.mlflow_name(f"{name}/f1") for name in sets]
    assert len(set(names)) == len(sets) and names[-2:] == ["dev/f1", "开发/f1"]
    for name in names:  # MLflow's rules
        assert re.fullmatch(r"[/\w.\- ]*", name) and posixpath.normpath(name) == name and not name.startswith("..")
