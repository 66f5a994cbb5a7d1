"""What was released keeps working: stored formats open, and the public surface only grows."""

import csv
import inspect
import shutil
from pathlib import Path

import pytest
import tiny
import transformers
import typer
from pydantic import BaseModel

import oolong
from oolong.align.methods import METHODS
from oolong.align.stages import Stages
from oolong.cli import app
from oolong.config import entries, settings, study
from oolong.shifts.registry import BUILTIN

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=sorted(FIXTURES.glob("format-*")), ids=lambda folder: folder.name)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "moved"))


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize("name", ["scores", "kept"])
def test_a_store_opens_whole_and_its_study_finds_it_done(stored, name):
    report = oolong.write_report(name)
    assert rows(f"{name}/report/results.csv") == rows(f"{name}.csv") and len(report.rows) > 0
    assert not any("e" in row["marks"] for row in report.summary)
    assert {job["state"] for job in oolong.status(name)["jobs"]} == {"done"}
    assert not any("s" in row["marks"] for row in report.summary)
    assert {job["state"] for job in oolong.plan(f"{name}.yaml", name)["jobs"]} == {"cached"}


def test_a_stored_pretraining_serves_a_new_run(stored):
    stored = {
        record["key"]: record for kind in ("repair", "pretrain", "finetune") for record in tiny.records("kept", kind)
    }
    assert not oolong.run("kept.yaml", "kept", overrides={"finetune.epochs": 1}).failures
    (pretraining,) = tiny.records("kept", "pretrain")
    (new,) = (record for record in tiny.records("kept", "finetune") if record["key"] not in stored)
    assert pretraining == stored[pretraining["key"]] and pretraining["key"] in new["needs"] and new["steps"] == 1


def test_stored_models_open(stored):
    expected = [line.split("\t") for line in Path("predicted.txt").read_text().splitlines()]
    found = oolong.predict("kept", file="dev.conllu").rows
    assert [row["probabilities"][label] for row, (label, _) in zip(found, expected, strict=True)] == pytest.approx(
        [float(chance) for _, chance in expected], abs=1e-3
    )
    assert len(transformers.pipeline("fill-mask", "adapted")("the <mask> sees")) == 5
    assert not oolong.run("scores.yaml", "new", overrides={"models": ["adapted", "vectors"]}).failures


def surface():
    for name in oolong.__all__:
        if inspect.isfunction(function := getattr(oolong, name)):
            for i, each in enumerate(inspect.signature(function).parameters.values()):
                default = "" if each.default is each.empty else f"={each.default!r}"
                yield f"{name}({i if each.kind < each.KEYWORD_ONLY else '*'}: {each.name}{default})"
    commands = list(typer.main.get_command(app).commands.items())
    for name, command in commands:
        commands += [(f"{name} {part}", each) for part, each in getattr(command, "commands", {}).items()]
        yield from (f"oolong {name} {flag}" for each in command.params for flag in (*each.opts, *each.secondary_opts))
    models = [each for module in (study, entries, settings) for each in vars(module).values() if inspect.isclass(each)]
    named = {each.__name__: each for each in (*models, Stages) if issubclass(each, BaseModel)}
    named |= {f"shift {name}": each for name, each in BUILTIN.items()}
    named |= {f"repair {name}": each for name, each in METHODS.items()}
    for name, model in named.items():
        yield from (name, *(f"{name}: {key}" for key in model.model_fields))


def test_the_public_surface_is_the_listed_one():
    """Add a new line to surface.txt on purpose. Never remove one; a required argument may gain a default."""
    assert set(surface()) == set((FIXTURES / "surface.txt").read_text().splitlines())
