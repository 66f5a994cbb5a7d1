"""Commands that measure and free a store's disk space."""

from typing import Annotated

from typer import Argument, Option, confirm

import oolong
from oolong.cli.app import AsJson, app, print_json
from oolong.cli.studies import StorePath
from oolong.common.table import text_table


@app.command()
def disk(store: StorePath, as_json: AsJson = False) -> None:
    """Show how much disk space each kind of content takes in a store, and which can be pruned."""
    from oolong.common.progress import format_bytes

    usage = oolong.disk_usage(store)
    if as_json:
        return print_json(usage)
    rows = [
        [kind, format_bytes(row["bytes"]), "yes" if row["prunable"] else "", row["holds"]]
        for kind, row in usage.items()
    ]
    print(text_table(["kind", "size", "prunable", "holds"], rows))


@app.command()
def prune(
    store: StorePath,
    kinds: Annotated[list[str], Argument(metavar="KIND...", help="Any of: intermediate, models, earlier, leftovers.")],
    yes: Annotated[bool, Option("--yes", help="Delete without asking for confirmation.")] = False,
) -> None:
    """Delete some kinds of content from a store. `oolong disk` describes each kind."""
    from oolong.common.progress import format_bytes
    from oolong.store.disk import check_prunable

    check_prunable(kinds)
    if not yes:
        usage = oolong.disk_usage(store)
        lines = "".join(f"{kind}, {format_bytes(usage[kind]['bytes'])}: {usage[kind]['holds']}\n" for kind in kinds)
        confirm(f"{lines}Delete these from {store}?", abort=True, err=True)
    print(f"Freed {format_bytes(oolong.prune(store, *kinds))}.")
