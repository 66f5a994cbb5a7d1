"""Commands for a store's disk space."""

from typing import Annotated

import typer

import oolong
from oolong.cli.app import AsJson, app, print_json
from oolong.cli.studies import StorePath
from oolong.common.table import text_table


@app.command()
def disk(store: StorePath, as_json: AsJson = False) -> None:
    """Show what takes the space in a store, and what can be pruned."""
    from oolong.common.progress import format_bytes

    found = oolong.disk_usage(store)
    if as_json:
        return print_json(found)
    rows = [
        [kind, format_bytes(each["bytes"]), "yes" * each["prunable"], each["holds"]] for kind, each in found.items()
    ]
    print(text_table(["kind", "size", "prunable", "holds"], rows))


@app.command()
def prune(
    store: StorePath,
    kinds: Annotated[list[str], typer.Argument(metavar="KIND...", help="intermediate, models, earlier or leftovers.")],
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
) -> None:
    """Delete some kinds of content from a store, as `oolong disk` lists them."""
    from oolong.common.progress import format_bytes
    from oolong.store.disk import check_prunable

    check_prunable(kinds)
    if not yes:
        found = oolong.disk_usage(store)
        lines = "".join(f"{kind}, {format_bytes(found[kind]['bytes'])}: {found[kind]['holds']}\n" for kind in kinds)
        typer.confirm(f"{lines}Delete these from {store}?", abort=True, err=True)
    print(f"Freed {format_bytes(oolong.prune(store, *kinds))}.")
