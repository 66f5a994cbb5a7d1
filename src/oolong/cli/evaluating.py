"""The command that scores trained models on a labelled file."""

from typing import Annotated

from typer import Argument, Option

import oolong
from oolong.cli.app import AsJson, Device, Encoding, app, parse_pairs, print_json
from oolong.cli.models import Where
from oolong.cli.texts import Columns, parse_columns

Models = Annotated[list[str], Argument(metavar="MODEL...", help="A name on the hub, a folder, or a study's store.")]
Rename = Annotated[
    list[str] | None,
    Option(metavar="OLD=NEW", help="The model's name for one of the file's labels or entity types. Repeatable."),
]
MissingLabels = Annotated[
    list[str] | None, Option("--missing-label", metavar="CLASS", help="Leave out the rows of this class. Repeatable.")
]
TaskKeys = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Another key of a study's task or split, as in first=200. Repeatable."),
]


@app.command()
def evaluate(
    models: Models,
    file: Annotated[str, Argument(metavar="FILE", help="Labelled examples, in any of a task's formats; - is stdin.")],
    columns: Columns = None,
    label: Annotated[str | None, Option(help="The column of labels, by name or index from 0.")] = None,
    metric: Annotated[str | None, Option(help="The metric. The default depends on the kind of task.")] = None,
    rename: Rename = None,
    missing_labels: MissingLabels = None,
    errors: Annotated[int, Option(help="How many of the worst errors to show.")] = 5,
    where: Where = None,
    language: Annotated[str | None, Option(help="For a kept model: which of its study's languages to read.")] = None,
    settings: TaskKeys = None,
    encoding: Encoding = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Score classifiers, taggers, readers or sentence encoders as they are, and compare them. Nothing is trained."""
    from oolong.common.yaml_text import parse_yaml

    evaluation = oolong.evaluate(
        models,
        file,
        columns=parse_columns(columns),
        label=None if label is None else parse_columns([label])[0],
        metric=metric,
        rename=parse_pairs("--rename", rename, "OLD=NEW"),
        missing_labels=missing_labels or (),
        errors=errors,
        where=parse_pairs("--where", where, "COLUMN=VALUE"),
        language=language,
        overrides={key.strip(): parse_yaml(text) for key, text in parse_pairs("--set", settings, "KEY=VALUE").items()},
        encoding=encoding,
        device=device,
    )
    if as_json:
        return print_json(evaluation.to_dict())
    print(evaluation)
