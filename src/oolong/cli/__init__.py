"""The `oolong` command: parse arguments, call the library, show results and errors."""

import sys

from oolong.cli import alignment, disk, models, order, studies, texts
from oolong.cli.app import app
from oolong.common.errors import InputError

__all__ = ["alignment", "disk", "main", "models", "order", "studies", "texts"]


def main() -> None:
    try:
        app(prog_name="oolong")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"error: {error.filename or 'a file'}: {error.strerror or error}", file=sys.stderr)
        sys.exit(2)
