"""Commands for ordering models."""

from pathlib import Path
from typing import Annotated

import typer

import oolong
from oolong.cli.app import AsJson, app, print_json
from oolong.cli.texts import Columns, ConditionText, OrderModels, ParserName, Plugins, parse_columns, parse_condition
from oolong.common.table import text_table

order = typer.Typer(no_args_is_help=True, help="Fit ordering models, and compare word orders.")
app.add_typer(order, name="order")


@order.command()
def train(
    treebank: Annotated[Path, typer.Argument(help="A UD treebank in CoNLL-U.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="For --order-models.")] = Path("order-models"),
    name: Annotated[str | None, typer.Option(help="As in galactic:NAME@N; by default the file's language.")] = None,
    held_out: Annotated[Path | None, typer.Option(help="Another treebank, on which to report likelihood.")] = None,
    credit: Annotated[str, typer.Option(help="The treebank's authors and licence, kept in the model.")] = "",
    as_json: AsJson = False,
) -> None:
    """Fit an ordering model to a treebank."""
    found = oolong.train_order_model(treebank, out, name=name, held_out=held_out, credit=credit)
    if as_json:
        return print_json(found)
    rows = []
    for node_class, about in found["classes"].items():
        tested = [f"{about['held_out'][key]:.3f}" for key in ("log_likelihood", "uniform") if "held_out" in about]
        rows.append([node_class, f"{about['families']:,}", f"{about['features']:,}", about["penalty"], *tested])
    header = ["class", "families", "features", "penalty", *(["held-out log-likelihood", "uniform"] if held_out else [])]
    print(f"{text_table(header, rows)}\n\nModel: {found['path']}")


@order.command()
def compare(
    condition: ConditionText,
    source: Annotated[str, typer.Argument(metavar="INPUT", help="CoNLL-U, or text to parse.")],
    targets: Annotated[
        list[Path] | None, typer.Option("--target", help="A treebank; by default those of the ordering models.")
    ] = None,
    plot: Annotated[Path | None, typer.Option("--plot", "--out", "-o", help="A .png, .svg or .pdf.")] = None,
    seed: int = 42,
    columns: Columns = None,
    parser: ParserName = "stanza",
    order_models: OrderModels = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Compare head direction by relation: the original text, the shifted text and the target's treebank."""
    found = oolong.compare_orders(
        parse_condition(condition),
        source,
        targets=targets or (),
        plot=plot,
        seed=seed,
        columns=parse_columns(columns),
        parser=parser,
        order_models=order_models,
        plugins=plugins or (),
    )
    if as_json:
        return print_json(found.shares)
    print(f"{found}\n\nPlot: {plot}" if plot else found)
