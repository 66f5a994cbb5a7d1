"""The `oolong order` commands, which fit ordering models and compare word orders."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import oolong
from oolong.cli.app import AsJson, Commands, Encoding, Seed, app, print_json, without_none
from oolong.cli.texts import Columns, ConditionText, OrderModels, ParserName, Plugins, parse_columns, parse_condition
from oolong.common.table import text_table

order = Commands(no_args_is_help=True, help="Fit ordering models, and compare word orders.")
app.add_typer(order, name="order")

ModelFolder = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder to write to, for --order-models.")]
Targets = Annotated[list[Path] | None, Option("--target", help="A treebank to compare with. Repeatable.")]


@order.command()
def train(
    treebank: Annotated[Path, Argument(help="A Universal Dependencies treebank in CoNLL-U.")],
    out: ModelFolder = Path("order-models"),
    name: Annotated[str | None, Option(help="The NAME in galactic:NAME@N. Default: the file name's prefix.")] = None,
    held_out: Annotated[Path | None, Option(help="Another treebank, on which to measure log-likelihood.")] = None,
    credit: Annotated[str, Option(help="The treebank's authors and licence, to store in the model.")] = "",
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Fit an ordering model to a treebank, so that galactic shifts can imitate its word order."""
    model = oolong.train_order_model(treebank, out, name=name, held_out=held_out, credit=credit, encoding=encoding)
    if as_json:
        return print_json(model)
    rows = []
    for node_class, fit in model["classes"].items():
        scores = [f"{fit['held_out'][key]:.3f}" for key in ("log_likelihood", "uniform") if "held_out" in fit]
        rows.append([node_class, f"{fit['families']:,}", f"{fit['features']:,}", fit["penalty"], *scores])
    header = ["class", "families", "features", "penalty", *(["held-out log-likelihood", "uniform"] if held_out else [])]
    print(f"{text_table(header, rows)}\n\nModel: {model['path']}")


@order.command()
def compare(
    condition: ConditionText,
    source: Annotated[str, Argument(metavar="INPUT", help="A CoNLL-U file, or text to parse; - is standard input.")],
    targets: Targets = None,
    plot: Annotated[Path | None, Option("--plot", "--out", "-o", help="Plot to this .png, .svg or .pdf file.")] = None,
    seed: Seed = 42,
    columns: Columns = None,
    parser: ParserName = "stanza",
    order_models: OrderModels = None,
    plugins: Plugins = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Compare head direction, by relation, in the original text, the shifted text and target treebanks.

    Without --target, the targets are the treebanks that the condition's ordering models were fitted to.
    """
    options = without_none(seed=seed, parser=parser, order_models=order_models, plugins=plugins)
    options |= without_none(targets=targets, plot=plot, columns=parse_columns(columns), encoding=encoding)
    result = oolong.compare_orders(parse_condition(condition), source, **options)
    if as_json:
        return print_json(result.shares)
    print(f"{result}\n\nPlot: {plot}" if plot else result)
