"""The `oolong` command. Each subcommand parses its arguments, calls one function of `oolong.api`, and prints.

Read `app` first, then `studies`. Importing a module registers its commands, and their docstrings are their help texts.
Slow imports stay inside functions, so that `oolong --help` is quick.
"""

import sys

from oolong.cli import alignment, disk, models, order, studies, texts
from oolong.cli.app import app
from oolong.common.errors import InputError

__all__ = ["alignment", "disk", "main", "models", "order", "studies", "texts"]


def main() -> None:
    """Run the command line. Bad input or a file error prints one line, and exits with status 2."""
    try:
        app(prog_name="oolong")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"error: {error.filename or 'a file'}: {error.strerror or error}", file=sys.stderr)
        sys.exit(2)
