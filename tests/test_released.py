"""What was released keeps working: stored formats open, and the public surface only grows."""

import csv
import inspect
import json
import shutil
from pathlib import Path

import pytest
import transformers
import typer
from pydantic import BaseModel
from test_golden import assert_matches

import oolong
from oolong.align.methods import METHODS
from oolong.align.stages import Stages
from oolong.cli import app
from oolong.config import entries, settings, study
from oolong.shifts.registry import BUILTIN

FIXTURES = Path(__file__).parent / "fixtures"


STORES = [f"{path.parts[-3]}/{path.parts[-2]}" for path in sorted(FIXTURES.glob("release-*/*/store.json"))]


@pytest.fixture
def open_release(tmp_path, monkeypatch):
    return lambda release: monkeypatch.chdir(shutil.copytree(FIXTURES / release, tmp_path / "moved"))


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("store", STORES)
def test_an_old_store_opens_whole_and_is_marked_stale(open_release, store):
    release, name = store.split("/")
    open_release(release)
    before = files_in(name)
    report = oolong.write_report(name)
    found, released = rows(f"{name}/report/results.csv"), rows(f"{name}.csv")
    assert released and [{column: row[column] for column in released[0]} for row in found] == released
    assert all(row["stale"] for row in (*report.rows, *report.summary))
    assert all("stale" in rows(path)[0] for path in Path(name, "report").glob("*.csv"))
    assert not any("e" in row["marks"] for row in report.summary)  # the predictions were found
    assert {(job["state"], job["stale"]) for job in oolong.status(name)["jobs"]} == {("done", True)}
    assert before.items() <= files_in(name).items()


@pytest.mark.parametrize("store", ["release-0.1.0/kept", "release-0.2.0/shifted"])
def test_run_counts_the_stale_jobs_and_redoes_them_beside_the_old_ones(open_release, store, cli, capsys):
    release, name = store.split("/")
    open_release(release)
    before, count = files_in(f"{name}/jobs"), len(list(Path(name).glob("jobs/*")))
    message = f"{count} finished jobs are stale"
    # A study must now say which class f1 scores.
    study = Path(f"{name}.yaml")
    study.write_text(study.read_text().replace("metric: f1", "metric: f1, positive: person"))
    assert message in cli("status", name) and message in cli("plan", f"{name}.yaml", "--out", name)
    report = oolong.run(f"{name}.yaml", name)
    assert message in capsys.readouterr().err and not report.failures
    assert len(report.rows) == len(rows(f"{name}.csv")) and not any(row["stale"] for row in report.rows)
    assert before.items() <= files_in(f"{name}/jobs").items()
    plan = oolong.plan(f"{name}.yaml", name)
    assert plan["stale"] == 0 and plan["cached"] == len(plan["jobs"])


def test_a_model_kept_by_the_first_release_predicts_the_same(open_release):
    open_release("release-0.1.0")
    expected = [line.split("\t") for line in Path("predicted.txt").read_text().splitlines()]
    found = oolong.predict("kept", file="dev.conllu").rows
    assert [row["probabilities"][label] for row, (label, _) in zip(found, expected, strict=True)] == pytest.approx(
        [float(chance) for _, chance in expected], abs=1e-3
    )


def test_models_kept_by_the_second_release_predict_the_same(open_release):
    open_release("release-0.2.0")
    for store, arguments, expected in json.loads(Path("predicted.json").read_bytes()):
        assert_matches(oolong.predict(store, **arguments).rows, expected, f"{store} {arguments}")


@pytest.mark.parametrize(
    ("release", "adapted"),
    [("release-0.1.0", "adapted"), ("release-0.2.0", "adapted"), ("release-0.2.0", "translated")],
)
def test_adapted_and_pretrained_models_open(open_release, release, adapted):
    open_release(release)
    assert len(transformers.pipeline("fill-mask", adapted)("the <mask> sees")) == 5
    overrides = {"models": [adapted, "vectors"], "finetune.epochs": 1}
    assert not oolong.run("scores.yaml", "new", overrides=overrides).failures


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
