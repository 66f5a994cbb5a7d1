"""Commands that plan, run and report on studies."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, echo

import oolong
from oolong.cli.app import AsJson, app, print_json
from oolong.cli.texts import OrderModels
from oolong.common.errors import InputError
from oolong.common.table import text_table

StudyPath = Annotated[Path, Argument(metavar="STUDY", help="A study file in YAML. `oolong init` writes one.")]
StorePath = Annotated[Path, Argument(metavar="DIR", help="A store: a folder of results that `oolong run` wrote.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The folder of results. Default: runs/NAME beside the study.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key, as in finetune.epochs=1. Repeatable.")
]
Executor = Annotated[str, Option(metavar="local|slurm", help="Where training runs: on this machine, or through Slurm.")]
Workers = Annotated[int | None, Option(help="How many jobs to run at once here. Default: one per GPU, or one.")]
DemoFolder = Annotated[Path, Option(metavar="DIR", help="The folder for the demo's inputs, results and report.")]
LISTED_JOBS = 40  # the most training jobs that `plan` prints


@app.command()
def demo(out: DemoFolder = Path("oolong-demo")) -> None:
    """Run a small built-in study on generated text, and write its report."""
    _print_report(oolong.demo(out))


@app.command()
def init(
    name: Annotated[
        str,
        Argument(
            help="starter, paper, cpu, three-models, xnli, ladder, languages, diagnose, impossible or morphology."
        ),
    ] = "starter",
    out: Annotated[Path | None, Option("--out", "-o", metavar="FILE", help="The file to write.")] = None,
) -> None:
    """Write a commented study file to start from.

    The default file is study.yaml for the starter, and NAME.yaml for the others. An existing file is never replaced.
    """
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
    """Check a study, list its jobs and which are cached, and estimate the time and disk space needed."""
    from oolong.common.progress import format_bytes, format_duration
    from oolong.store.folder import stale_message

    result = oolong.plan(study, out, overrides=_overrides(settings, order_models), executor=executor)
    if as_json:
        return print_json(result)
    jobs = [job for job in result["jobs"] if job["trains"]]
    rows = [[job["title"], job["state"], format_duration(job["seconds"]) if job["seconds"] else ""] for job in jobs]
    print(text_table(["training job", "state", "time"], rows[:LISTED_JOBS]))
    if len(rows) > LISTED_JOBS:
        print(f"... and {len(rows) - LISTED_JOBS:,} more; --json lists them all")
    print(f"\n{_count_table(result['jobs'], ('cached', 'to run', 'unreachable'))}\n")
    for name, sizes in result["rows"].items():
        rows_read = ", ".join(f"{size:,} {split} rows" for split, size in sizes.items())
        classes = result["classes"].get(name)
        print(f"{name}: {rows_read}" + (f"; {len(classes)} classes: {', '.join(classes):.200}" if classes else ""))
    if result["stale"]:
        print(stale_message(result["stale"]))
    for note in result["notes"]:
        print(f"Note: {note}")
    for reason in result["unreachable"].values():
        print(f"Unreachable: {reason}")
    time = f"about {format_duration(result['seconds'])} on {result['device']} ({result['precision']})"
    space = f"{format_bytes(result['bytes'])} in {result['store']}"
    caveat = ", not counting what can't be reached" if result["unreachable"] else ""
    if result["memory"]:
        print(f"The largest job needs about {format_bytes(result['memory'])} of memory.")
    print(f"{result['runs']:,} fine-tuning runs. Left to do: {time}, and {space}{caveat}")


@app.command()
def prepare(
    study: StudyPath,
    out: Out = None,
    settings: Settings = None,
    order_models: OrderModels = None,
    executor: Executor = "local",
    workers: Workers = None,
) -> None:
    """Download models and data and preprocess all text, so that training needs no network."""
    if oolong.prepare(study, out, overrides=_overrides(settings, order_models), executor=executor, workers=workers):
        raise Exit(1)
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
    """Run the jobs that have no stored result yet, then write the report."""
    overrides = _overrides(settings, order_models)
    _print_report(oolong.run(study, out, overrides=overrides, executor=executor, workers=workers))


@app.command()
def status(store: StorePath, as_json: AsJson = False) -> None:
    """Show the progress of the study in a store, and the cause of each failure."""
    from oolong.store.folder import stale_message

    result = oolong.status(store)
    if as_json:
        return print_json(result)
    print(_count_table(result["jobs"], tuple(result["counts"])))
    if stale := sum(job["stale"] for job in result["jobs"]):
        print(stale_message(stale, result["edited"]))
    for job in result["jobs"]:
        if job["state"] == "running":
            print(f"running: {job['title']}")
        elif job["state"] == "failed":
            print(f"failed: {job['title']}: {job['cause']}" + (f"\n  log: {job['log']}" if job["log"] else ""))


@app.command()
def report(
    stores: Annotated[list[Path], Argument(metavar="DIR...", help="One or more stores that `oolong run` wrote.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder to write the report to.")] = None,
) -> None:
    """Write the report from the jobs that have finished, in one store or several.

    The report of one store goes to its report/ folder by default. That of several stores needs --out.
    """
    _print_report(oolong.write_report(*stores, out=out))


def _print_report(report: "oolong.Report") -> None:
    """Print the report, or the number of jobs submitted to Slurm. Exit with status 1 if any job failed."""
    store = report.path.parents[1]
    if report.submitted:
        print(f"Submitted {report.submitted:,} jobs. Follow them with `oolong status {store}`; then `oolong report`.")
    else:
        print(f"{report}\n\nMain table: {report.main_table}\nMain figure: {report.main_figure}\nReport: {report.path}")
    if report.failures:
        echo(f"{len(report.failures):,} jobs failed; `oolong status {store}` gives the causes.", err=True)
        raise Exit(1)


def _count_table(jobs: list[dict[str, Any]], states: tuple[str, ...]) -> str:
    """Return a table of the number of jobs by kind and state."""
    counts = Counter((job["kind"], job["state"]) for job in jobs)
    kinds = Counter(job["kind"] for job in jobs)
    rows = [[kind, f"{total:,}", *(f"{counts[kind, state]:,}" for state in states)] for kind, total in kinds.items()]
    return text_table(["jobs", "all", *states], rows)


def _overrides(settings: list[str] | None, order_models: Path | None) -> dict[str, Any]:
    """Convert --set and --order-models to the `overrides` of a study. Each value is parsed as YAML."""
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
