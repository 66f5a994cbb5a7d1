"""Reading a split whose file and `targets` match line by line."""

from collections.abc import Iterator
from pathlib import Path

from oolong.common.errors import InputError
from oolong.data.formats.aligned_lines import parallel_lines
from oolong.data.formats.tables import Row
from oolong.tasks.split import Split


def parallel_rows(split: Split, path: Path) -> Iterator[Row]:
    """Yield a row for each line of `path`, with that line and the same line of each of the targets."""
    first_blank: dict[Path, int] = {}
    for line, (source, *references) in parallel_lines((path, *split.targets), split.layout.encoding):
        if source and any(references):
            yield Row(line, [source, *references])
        else:
            blank = split.targets[0] if source else path
            first_blank.setdefault(blank, line)
            if len(first_blank) > 1:
                places = " and ".join(f"{file}, line {number}" for file, number in first_blank.items())
                cause = "each is blank in only one file, so the lines between them may be out of step"
                raise InputError(f"{places}: {cause}; match the files, and fill in or delete such lines in both")
            yield Row(line, [], error=f"blank in only one file; fill it in {blank}, or check that the files match")
