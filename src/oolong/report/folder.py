"""Write the report's folder: the HTML page, each figure and table in every format, and the numbers as CSV."""

import contextlib
import functools
import hashlib
import html
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.common.errors import InputError, require_package
from oolong.common.files import atomic_write, write_json
from oolong.common.hashing import digest
from oolong.common.progress import track
from oolong.report.document import SUMMARY_COLUMNS, Document
from oolong.report.notes import undrawable_labels
from oolong.report.page import render_html, render_text
from oolong.report.render import drawing, paper_latex, table_formats
from oolong.report.render.blocks import MAIN, Figure, Table
from oolong.report.results import COLUMNS, Results

if TYPE_CHECKING:
    import pandas

INDEX = "report.json"  # lists the files that were written, with a hash of their inputs and one of their contents
MAX_NAME_LENGTH = 80
_ALWAYS_WRITTEN = ("index.html", "results.csv", "summary.csv")


@dataclass(frozen=True)
class Report:
    """A study's report, as `oolong.run`, `oolong.demo` and `oolong.write_report` return it.

    Printing it gives the notes, the tables of scores and the finding.

    Attributes:
        path: The report's `index.html`. The CSV files, `figures/` and `tables/` are in the same folder.
        main_table: The study's main table, `tables/main.tex`. Its Markdown and CSV are beside it.
        main_figure: The LaTeX of its main figure, `figures/main.tex`. The PDF, SVG and PNG are beside it.
        rows: The rows of `results.csv`, as dicts: one for each finished run and evaluation set, at every learning rate.
            Here and in `summary`, `stale` is True for a number whose code or input files have since changed.
        summary: The rows of `summary.csv`, as dicts: one for each mean over seeds, with its drop from the reference
            condition and the margins of their 95% intervals. A value that could not be computed is None.
        notes: The study's description, if it has one, and then caveats about the numbers, the most serious first.
        text: The text that printing the report shows.
        failures: The cause of each job that failed during the call, by the job's title.
        submitted: How many jobs were submitted to Slurm. The report doesn't include their results yet.

    Examples:
        >>> report = oolong.write_report("runs/study")
        >>> print(report)
        >>> drops = {row["condition"]: row["drop"] for row in report.summary}
    """

    path: Path
    rows: list[dict[str, Any]] = field(repr=False)
    summary: list[dict[str, Any]] = field(repr=False)
    notes: list[str] = field(repr=False)
    text: str = field(repr=False)
    failures: dict[str, str] = field(default_factory=dict)
    submitted: int = 0

    @property
    def main_table(self) -> Path:
        return self.path.parent / f"tables/{MAIN}.tex"

    @property
    def main_figure(self) -> Path:
        return self.path.parent / f"figures/{MAIN}.tex"

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        """Show the page in a notebook. A frame keeps its styles apart from the notebook's."""
        failures = "".join(
            f"<p>{html.escape(f'Failed: {title}: {cause}')}</p>" for title, cause in self.failures.items()
        )
        page = html.escape(self.path.read_text("utf-8"))
        style = "width: 100%; height: 50em; border: 0"
        return f'{failures}<div><iframe sandbox srcdoc="{page}" style="{style}"></iframe></div>'

    def to_frame(self, summary: bool = False) -> "pandas.DataFrame":
        """Return the results as a pandas data frame.

        Args:
            summary: If True, return the means over seeds instead of the single runs.

        Returns:
            A frame with the columns of `results.csv` and a row for each finished run and evaluation set. With
            `summary`, a frame with the columns of `summary.csv` and a row for each mean over seeds.

        Raises:
            InputError: If pandas is not installed.

        Example:
            >>> report = oolong.write_report("runs/study")
            >>> scores = report.to_frame().groupby("condition").score.mean()
            >>> drops = report.to_frame(summary=True)[["condition", "drop", "drop_margin"]]
        """
        require_package("pandas", "a data frame")
        import pandas

        return pandas.DataFrame(self.summary if summary else self.rows, columns=SUMMARY_COLUMNS if summary else COLUMNS)


def check_report_folder(folder: Path) -> None:
    """Raise an InputError unless the folder is new, is empty, or already holds a report."""
    # An index that was truncated can't be read, but it still shows that the folder is a report's.
    is_report = _read_index(folder)["files"] or all((folder / name).is_file() for name in (INDEX, *_ALWAYS_WRITTEN))
    if folder.exists() and not is_report and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} has files that are not a report's; choose another --out")


def write_report(results: Results, folder: Path) -> Report:
    """Write the report into `folder`, unless the one there is up to date.

    A report whose files were truncated or edited is written again. Outdated files of an earlier report are removed.
    Any other files in the folder are left alone.
    """
    stamp = digest(
        results.manifest,
        [[record["key"], record["started"]] for record in results.records.values()],
        [_prediction_sizes(results.folders[key]) for key in dict.fromkeys(row["key"] for row in results.rows)],
        sorted(results.diverged),
        results.stale,
        undrawable_labels(results),  # installing a font changes the figures
        _source_digest(),
    )
    index = _read_index(folder)
    rows = [{column: row.get(column) for column in COLUMNS} for row in results.rows]
    if index.get("stamp") != stamp or index.get("contents") != _contents_digest(folder, index):
        document = Document.of(results)
        summary = document.summary()
        files = _render_files(results, document) | {
            "results.csv": table_formats.csv_text(COLUMNS, (list(row.values()) for row in rows)).encode(),
            "summary.csv": table_formats.csv_text(SUMMARY_COLUMNS, (list(row.values()) for row in summary)).encode(),
        }
        files |= {name: text.encode() for name, text in document.data_files.items()}
        # This index has no stamp, so an interrupted report is written again, and its files can still be cleaned up.
        write_json(folder / INDEX, {"files": sorted({*index["files"], *files})})
        for name, content in files.items():
            with atomic_write(folder / name, durable=False) as temporary:
                temporary.write_bytes(content)
        for name in set(index["files"]) - files.keys():
            (folder / name).unlink(missing_ok=True)
        description = results.manifest["study"].get("description")
        notes = [*filter(None, [description]), *document.notes, *document.remarks]
        cached = {"summary": summary, "notes": notes, "text": render_text(results, document, notes)}
        index = {"stamp": stamp, "files": list(files), **cached}
        write_json(folder / INDEX, index | {"contents": _contents_digest(folder, index)}, indent=None)
    return Report(folder / "index.html", rows, index["summary"], index["notes"], index["text"])


def _render_files(results: Results, document: Document) -> dict[str, bytes]:
    """Return the contents of the page, the tables and the figures, by their paths within the report's folder."""
    names = _file_names(document.blocks)
    files = {}
    for table in (block for block in document.blocks if isinstance(block, Table)):
        latex = paper_latex.table_float if table.is_main else table_formats.latex
        files[f"tables/{names[id(table)]}.tex"] = latex(table).encode()
        files[f"tables/{names[id(table)]}.md"] = table_formats.markdown(table).encode()
        files[f"tables/{names[id(table)]}.csv"] = table_formats.table_csv(table).encode()
    figures = [block for block in document.blocks if isinstance(block, Figure)]
    for figure in track(figures, "drawing the report", len(figures)):
        files |= {f"figures/{names[id(figure)]}.{suffix}": image for suffix, image in drawing.render(figure).items()}
        if figure.name == MAIN:
            files[f"figures/{MAIN}.tex"] = paper_latex.figure_float(figure, f"figures/{MAIN}.pdf").encode()
    return files | {"index.html": render_html(results, document, names, files).encode()}


def _file_names(blocks: list[Table | Figure]) -> dict[int, str]:
    """Return a short, safe and unique file name for each block, keyed by the block's `id()`."""
    names = {}
    seen = Counter[tuple[type, str]]()
    for block in blocks:
        name = re.sub(r"[^a-z0-9]+", "-", block.name.lower()).strip("-")
        if len(name) > MAX_NAME_LENGTH:
            name = f"{name[: MAX_NAME_LENGTH // 4]}-{name[-MAX_NAME_LENGTH * 3 // 4 :]}"
        seen[type(block), name] += 1
        names[id(block)] = name if seen[type(block), name] == 1 else f"{name}_{seen[type(block), name]}"
    return names


def _contents_digest(folder: Path, index: dict[str, Any]) -> str:
    """Hash the report's files as they are now, and the results that its index holds."""
    paths = (folder / name for name in index["files"])
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file()]
    return digest(hashes, [index.get(part) for part in ("summary", "notes", "text")])


def _prediction_sizes(folder: Path) -> list[int]:
    return [path.stat().st_size for path in sorted(folder.rglob("predictions*.parquet"))]


def _read_index(folder: Path) -> dict[str, Any]:
    """Return the index of an earlier report. It counts as empty if it is damaged or names files that no report has."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        index = dict(json.loads((folder / INDEX).read_bytes()))
        if all(re.fullmatch(r"((figures|tables)/)?[\w-]+\.\w+", name) for name in index["files"]):
            return index
    return {"files": []}


@functools.cache
def _source_digest() -> str:
    """Hash Oolong's source, so that a report is written again after the code has changed."""
    package = Path(__file__).parents[1]
    sources = sorted([*package.rglob("*.py"), *package.rglob("*.html")])
    return digest([path.read_text("utf-8") for path in sources])
