"""Commands that make a model from scratch, and apply one."""

from pathlib import Path
from typing import Annotated

import typer

import oolong
from oolong.cli.app import AsJson, app, given, print_json
from oolong.cli.texts import Columns, OrderModels, ParserName, Plugins, parse_columns, parse_condition
from oolong.common.errors import InputError

Shifted = Annotated[str, typer.Option(help="As in a study: reverse, or '[reverse, word-swap]'.")]


@app.command()
def pretrain(
    kind: Annotated[str, typer.Argument(metavar="vectors|elmo|cove|bert|gpt")],
    text: Annotated[list[Path], typer.Option(metavar="FILE", help="A passage a line. Repeatable.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, to name under a study's `models`.")],
    target: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="For CoVe: each text, translated.")] = None,
    vectors: Annotated[Path | None, typer.Option(help="For CoVe: its word vectors; trained by default.")] = None,
    condition: Shifted = "original",
    words: Annotated[int | None, typer.Option(help="Read only this many.")] = None,
    width: int | None = None,
    layers: int | None = None,
    vocabulary_size: int | None = None,
    epochs: float | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    seed: int = 42,
    parser: ParserName = "stanza",
    order_models: OrderModels = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Pretrain word vectors, ELMo, CoVe, or a small BERT or GPT, from scratch."""
    record = oolong.pretrain(
        kind,
        text,
        out,
        target=target or (),
        vectors=vectors,
        condition=parse_condition(condition),
        parser=parser,
        order_models=order_models,
        plugins=plugins or (),
        **given(words=words, width=width, layers=layers, vocabulary_size=vocabulary_size, seed=seed),
        **given(epochs=epochs, batch_size=batch_size, learning_rate=learning_rate),
    )
    if as_json:
        return print_json(record)
    print(f"Read {record['words']:,} words in {record['lines']:,} lines.")
    if kind == "vectors":
        print(f"{record['vocabulary']:,} words have a vector.")
    elif (loss := record["held_out_loss"])["after"] is not None:
        print(
            f"{record['parameters']:,} parameters, {record['steps']:,} steps. "
            f"Held-out loss: {loss['before']:.3f} before, {loss['after']:.3f} after."
        )
    print(f"Model: {out}")


@app.command()
def predict(
    model: Annotated[str, typer.Argument(help="A store with kept models, a kept model's folder, or a masked LM.")],
    source: Annotated[
        str | None, typer.Argument(metavar="[INPUT]", help="Lines or a table; - is standard input. A blank is [MASK].")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Picks a store's run, as in seed=42. Repeatable.")
    ] = None,
    columns: Columns = None,
    condition: Annotated[str | None, typer.Option(help="For a masked LM: also fill in after these shifts.")] = None,
    top: Annotated[int | None, typer.Option(help="For a masked LM: how many words a blank; 5 by default.")] = None,
    seed: Annotated[int | None, typer.Option(help="For a masked LM's shifts; 42 by default.")] = None,
    parser: Annotated[str | None, typer.Option(help="As in a study; a kept model remembers its own.")] = None,
    order_models: OrderModels = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Apply a kept model, with its shifts, to new text; or fill in blanks with a masked LM."""
    if wrong := [each for each in where or [] if "=" not in each]:
        raise InputError(f"--where {wrong[0]}: write it as COLUMN=VALUE")
    found = oolong.predict(
        model,
        file=source,
        where=dict(each.split("=", 1) for each in where or []),
        columns=parse_columns(columns),
        condition=condition and parse_condition(condition),
        **given(top=top, seed=seed, parser=parser, order_models=order_models, plugins=plugins or None),
    )
    if as_json:
        return print_json(found.rows)
    print(found)
