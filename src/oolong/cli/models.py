"""Commands that pretrain a model from scratch, and that apply a model to new text."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import oolong
from oolong.cli.app import AsJson, Encoding, Seed, app, parse_pairs, print_json, without_none
from oolong.cli.texts import Columns, OrderModels, ParserName, Plugins, parse_columns, parse_condition

Input = Annotated[str | None, Argument(metavar="[INPUT]", help="Text or a table; - is stdin. Write blanks as [MASK].")]
Where = Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Selects a run, as in seed=42. Repeatable.")]


@app.command()
def pretrain(
    kind: Annotated[str, Argument(metavar="vectors|elmo|cove|bert|gpt", help="The kind of model to pretrain.")],
    text: Annotated[list[Path], Option(metavar="FILE", help="Training text, one passage per line. Repeatable.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the model. A study can name it under `models`.")],
    target: Annotated[list[Path] | None, Option(metavar="FILE", help="For CoVe: each --text's translation.")] = None,
    vectors: Annotated[Path | None, Option(help="For CoVe: word vectors. By default they are trained first.")] = None,
    condition: Annotated[str, Option(help="Shifts to apply to the text first, written as in a study.")] = "original",
    words: Annotated[int | None, Option(help="Train on about this many words. The default is all.")] = None,
    width: Annotated[int | None, Option(help="The hidden size. Default: vectors 100, cove 128, others 256.")] = None,
    layers: Annotated[int | None, Option(help="The number of layers. Default: elmo, cove 2; bert, gpt 4.")] = None,
    vocabulary_size: Annotated[int | None, Option(help="The vocabulary size. The default depends on the kind.")] = None,
    epochs: Annotated[float | None, Option(help="Passes over the text. The default depends on the kind.")] = None,
    batch_size: Annotated[int | None, Option(help="The batch size; not for vectors. The default is 32.")] = None,
    learning_rate: Annotated[float | None, Option(help="The learning rate. The default depends on the kind.")] = None,
    seed: Seed = 42,
    parser: ParserName = "stanza",
    order_models: OrderModels = None,
    plugins: Plugins = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Pretrain word vectors, ELMo, CoVe, or a small BERT or GPT, from scratch."""
    options = without_none(target=target, vectors=vectors, parser=parser, order_models=order_models, plugins=plugins)
    options |= without_none(words=words, width=width, layers=layers, vocabulary_size=vocabulary_size)
    options |= without_none(epochs=epochs, batch_size=batch_size, learning_rate=learning_rate, encoding=encoding)
    record = oolong.pretrain(kind, text, out, condition=parse_condition(condition), seed=seed, **options)
    if as_json:
        return print_json(record)
    print(f"Read {record['words']:,} words in {record['lines']:,} lines.")
    if kind == "vectors":
        print(f"{record['vocabulary']:,} words have a vector.")
    elif (loss := record["held_out_loss"])["after"] is not None:
        size = f"{record['parameters']:,} parameters, {record['steps']:,} steps"
        print(f"{size}. Held-out loss: {loss['before']:.3f} before, {loss['after']:.3f} after.")
    print(f"Model: {out}")


@app.command()
def predict(
    model: Annotated[str, Argument(help="A store with saved models, a saved model's folder, or a masked LM.")],
    source: Input = None,
    where: Where = None,
    columns: Columns = None,
    language: Annotated[
        str | None, Option(help="For an adapted model: which of the study's languages to read.")
    ] = None,
    condition: Annotated[str | None, Option(help="For a masked LM: also fill in blanks after these shifts.")] = None,
    top: Annotated[int | None, Option(help="For a masked LM: tokens to show per blank. The default is 5.")] = None,
    seed: Annotated[int | None, Option(help="For a masked LM: the seed of the shifts. The default is 42.")] = None,
    parser: Annotated[str | None, Option(help="The dependency parser. Default: the saved model's, or stanza.")] = None,
    order_models: OrderModels = None,
    plugins: Plugins = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Apply a model that a study saved, with its shifts, to new text; or fill in blanks with a masked LM."""
    selected = parse_pairs("--where", where, "COLUMN=VALUE")
    options = without_none(top=top, seed=seed, parser=parser, order_models=order_models, plugins=plugins or None)
    options |= {"columns": parse_columns(columns), "condition": condition and parse_condition(condition)}
    options |= without_none(encoding=encoding, language=language)
    predictions = oolong.predict(model, file=source, where=selected, **options)
    if as_json:
        return print_json(predictions.rows)
    print(predictions)
