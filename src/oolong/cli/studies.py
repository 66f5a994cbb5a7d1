"""Commands that work on studies and stores."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

import oolong
from oolong.cli.app import AsJson, app, print_json
from oolong.cli.texts import OrderModels
from oolong.common.errors import InputError
from oolong.common.table import text_table

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file.")]
StorePath = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `oolong run` wrote to.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The store; runs/NAME beside the study by default.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in finetune.epochs=1."),
]
Executor = Annotated[str, typer.Option(metavar="local|slurm", help="Where training runs.")]
Workers = Annotated[int | None, typer.Option(help="Jobs at once on this machine; by default one for each GPU.")]
LISTED_JOBS = 40


@app.command()
def demo(out: Annotated[Path, typer.Option(metavar="DIR")] = Path("oolong-demo")) -> None:
    """Run the built-in study on generated text, and write its report."""
    _finish(oolong.demo(out))


@app.command()
def init(
    name: Annotated[str, typer.Argument(help="starter, paper, cpu, three-models, xnli or ladder.")] = "starter",
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE")] = None,
) -> None:
    """Write a commented study file."""
    print(oolong.init(name, out))


@app.command()
def plan(
    study: StudyPath,
    out: Out = None,
    settings: Settings = None,
    order_models: OrderModels = None,
    executor: Executor = "local",
    as_json: AsJson = False,
) -> None:
    """Check a study, then list its jobs, what is cached, and the time and disk needed."""
    from oolong.common.progress import format_bytes, format_duration

    found = oolong.plan(study, out, overrides=_overrides(settings, order_models), executor=executor)
    if as_json:
        return print_json(found)
    jobs = [job for job in found["jobs"] if job["trains"]]
    rows = [[job["title"], job["state"], format_duration(job["seconds"]) if job["seconds"] else ""] for job in jobs]
    print(text_table(["training job", "state", "time"], rows[:LISTED_JOBS]))
    if len(rows) > LISTED_JOBS:
        print(f"... and {len(rows) - LISTED_JOBS:,} more; --json lists them all")
    print(f"\n{_counts(found['jobs'], ('cached', 'to run', 'unreachable'))}\n")
    for name, sizes in found["rows"].items():
        rows_read = ", ".join(f"{size:,} {split} rows" for split, size in sizes.items())
        classes = found["classes"].get(name)
        print(f"{name}: {rows_read}" + (f"; {len(classes)} classes: {', '.join(classes):.200}" if classes else ""))
    for note in found["notes"]:
        print(f"Note: {note}")
    for reason in found["unreachable"].values():
        print(f"Unreachable: {reason}")
    print(
        f"{found['runs']:,} fine-tuning runs. Left to do: about {format_duration(found['seconds'])} "
        f"on {found['device']} ({found['precision']}), and {format_bytes(found['bytes'])} in {found['store']}"
        + (", not counting what can't be reached" if found["unreachable"] else "")
    )


@app.command()
def prepare(
    study: StudyPath,
    out: Out = None,
    settings: Settings = None,
    order_models: OrderModels = None,
    executor: Executor = "local",
    workers: Workers = None,
) -> None:
    """Fetch models and data and prepare all text, so that training needs no network."""
    if oolong.prepare(study, out, overrides=_overrides(settings, order_models), executor=executor, workers=workers):
        raise typer.Exit(1)
    print("Prepared: training now needs no network.")


@app.command()
def run(
    study: StudyPath,
    out: Out = None,
    settings: Settings = None,
    order_models: OrderModels = None,
    executor: Executor = "local",
    workers: Workers = None,
) -> None:
    """Run what is missing, then report."""
    _finish(oolong.run(study, out, overrides=_overrides(settings, order_models), executor=executor, workers=workers))


@app.command()
def status(store: StorePath, as_json: AsJson = False) -> None:
    """Show progress and failures."""
    found = oolong.status(store)
    if as_json:
        return print_json(found)
    print(_counts(found["jobs"], tuple(found["counts"])))
    for job in found["jobs"]:
        if job["state"] == "running":
            print(f"running: {job['title']}")
        elif job["state"] == "failed":
            print(f"failed: {job['title']}: {job['cause']}" + (f"\n  log: {job['log']}" if job["log"] else ""))


@app.command()
def report(
    stores: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders that `oolong run` wrote to.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Needed for several; DIR/report by default.")] = None,
) -> None:
    """Write the report from whatever has finished, in one store or several."""
    _finish(oolong.write_report(*stores, out=out))


def _finish(report: "oolong.Report") -> None:
    store = report.path.parents[1]
    if report.submitted:
        print(f"Submitted {report.submitted:,} jobs. Follow them with `oolong status {store}`; then `oolong report`.")
    else:
        print(f"{report}\n\nReport: {report.path}")
    if report.failures:
        typer.echo(f"{len(report.failures):,} jobs failed; `oolong status {store}` gives the causes.", err=True)
        raise typer.Exit(1)


def _counts(jobs: list[dict[str, Any]], states: tuple[str, ...]) -> str:
    counts, kinds = Counter((job["kind"], job["state"]) for job in jobs), Counter(job["kind"] for job in jobs)
    rows = [[kind, f"{total:,}", *(f"{counts[kind, state]:,}" for state in states)] for kind, total in kinds.items()]
    return text_table(["jobs", "all", *states], rows)


def _overrides(settings: list[str] | None, order_models: Path | None) -> dict[str, Any]:
    from oolong.common.options import error_prefix
    from oolong.common.yaml_text import parse_yaml

    overrides: dict[str, Any] = {"order_models": order_models.absolute()} if order_models else {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        with error_prefix(f"--set {setting}"):
            if not equals:
                raise InputError("write it as KEY=VALUE")
            overrides[key.strip()] = parse_yaml(value)
    return overrides
