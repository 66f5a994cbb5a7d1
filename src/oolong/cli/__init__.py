"""The `oolong` command. Each subcommand parses its arguments, calls one function of `oolong.api`, and prints.

Read `app` first, then `studies`. Importing a module registers its commands, and their docstrings are their help texts.
Slow imports stay inside functions, so that `oolong --help` is quick.
"""

import sys

from oolong.cli import alignment, disk, evaluating, lexicons, models, order, projecting, studies, texts
from oolong.cli.app import app
from oolong.common.errors import AdaptationFailed, Diverged, InputError, as_os_error, is_full_disk

__all__ = ["alignment", "disk", "evaluating", "lexicons", "main", "models", "order", "projecting", "studies", "texts"]


def main() -> None:
    """Run the command line. Bad input or a file error prints one line, and exits with status 2.

    Work that fails on valid input exits with status 1.
    """
    try:
        app(prog_name="oolong")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except (AdaptationFailed, Diverged) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    except Exception as error:
        if (failure := error if isinstance(error, OSError) else as_os_error(error)) is None:
            raise
        remedy = "; free some space, and run the command again" if is_full_disk(failure) else ""
        print(f"error: {failure.filename or 'a file'}: {failure.strerror or failure}{remedy}", file=sys.stderr)
        sys.exit(2)
