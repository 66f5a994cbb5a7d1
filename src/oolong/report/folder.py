"""Writing the report's folder: the page, each figure and table in every format, and the numbers as CSV."""

import contextlib
import functools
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
from oolong.report import drawing, formats
from oolong.report.blocks import Figure, Table
from oolong.report.document import SUMMARY_COLUMNS, Document
from oolong.report.page import page, terminal
from oolong.report.results import COLUMNS, Results
from oolong.report.sections.repairs import repairs_csv

if TYPE_CHECKING:
    import pandas

INDEX = "report.json"  # what was written, and from what
NAME_LENGTH = 80


@dataclass(frozen=True)
class Report:
    """A written report. `rows` are those of results.csv, and `summary` those of summary.csv. It prints as tables."""

    path: Path
    rows: list[dict[str, Any]] = field(repr=False)
    summary: list[dict[str, Any]] = field(repr=False)
    notes: list[str] = field(repr=False)
    text: str = field(repr=False)
    failures: dict[str, str] = field(default_factory=dict)
    submitted: int = 0  # jobs sent to Slurm

    def __str__(self) -> str:
        return self.text

    def to_frame(self, summary: bool = False) -> "pandas.DataFrame":
        """A row for each run and evaluation set; or with `summary`, for each mean over seeds."""
        require_package("pandas", "a data frame")
        import pandas

        return pandas.DataFrame(self.summary if summary else self.rows, columns=SUMMARY_COLUMNS if summary else COLUMNS)


def check_report_folder(folder: Path) -> None:
    if folder.exists() and not _read_index(folder)["files"] and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} has files that are not a report's; choose another --out")


def write_report(results: Results, folder: Path) -> Report:
    """A report that is up to date is left as it is. Of its old files, only those that it wrote are removed."""
    stamp = digest(
        results.manifest,
        [[record["key"], record.get("started")] for record in results.records.values()],
        [_size(results.folders[row["key"]] / "predictions.parquet") for row in results.rows],
        sorted(results.diverged),
        [row["stale"] for row in results.rows],
        _code(),
    )
    index, rows = _read_index(folder), [{column: row[column] for column in COLUMNS} for row in results.rows]
    if index.get("stamp") != stamp or not all((folder / name).is_file() for name in index["files"]):
        document = Document.of(results)
        summary, description = document.summary(), results.manifest["study"].get("description")
        files = _exports(results, document) | {
            "results.csv": formats.csv_text(COLUMNS, (list(row.values()) for row in rows)).encode(),
            "summary.csv": formats.csv_text(SUMMARY_COLUMNS, (list(row.values()) for row in summary)).encode(),
        }
        files |= {"repairs.csv": text.encode()} if (text := repairs_csv(results, document.panels)) else {}
        write_json(folder / INDEX, {"files": sorted({*index["files"], *files})})  # until it is whole
        for name, content in files.items():
            with atomic_write(folder / name, durable=False) as scratch:
                scratch.write_bytes(content)
        for name in set(index["files"]) - files.keys():
            (folder / name).unlink(missing_ok=True)
        notes = ([description] if description else []) + document.notes
        shown = {"summary": summary, "notes": notes, "text": terminal(results, document, notes)}
        write_json(folder / INDEX, index := {"stamp": stamp, "files": list(files), **shown}, indent=None)
    return Report(folder / "index.html", rows, index["summary"], index["notes"], index["text"])


def _exports(results: Results, document: Document) -> dict[str, bytes]:
    blocks = [block for section in document.sections for block in section.blocks]
    names, files, images = _file_names(blocks), {}, {}
    for table in (block for block in blocks if isinstance(block, Table)):
        for suffix, write in (("tex", formats.latex), ("md", formats.markdown), ("csv", formats.table_csv)):
            files[f"tables/{names[id(table)]}.{suffix}"] = write(table).encode()
    figures = [block for block in blocks if isinstance(block, Figure)]
    for figure in track(figures, "drawing the report", len(figures)):
        drawn = drawing.render(figure)
        files |= {f"figures/{names[id(figure)]}.{suffix}": image for suffix, image in drawn.items()}
        images[names[id(figure)]] = drawn["svg"]
    return files | {"index.html": page(results, document, names, images).encode()}


def _file_names(blocks: list[Table | Figure]) -> dict[int, str]:
    names, seen = {}, Counter[tuple[type, str]]()
    for block in blocks:
        name = re.sub(r"[^a-z0-9]+", "-", block.name.lower()).strip("-")
        name = name if len(name) <= NAME_LENGTH else f"{name[: NAME_LENGTH // 4]}-{name[-NAME_LENGTH * 3 // 4 :]}"
        seen[type(block), name] += 1
        names[id(block)] = name if seen[type(block), name] == 1 else f"{name}_{seen[type(block), name]}"
    return names


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.exists() else None


def _read_index(folder: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        index = dict(json.loads((folder / INDEX).read_bytes()))
        if all(re.fullmatch(r"((figures|tables)/)?[\w-]+\.\w+", name) for name in index["files"]):
            return index
    return {"files": []}


@functools.cache
def _code() -> str:
    """So that a report is written again once the code that writes it has changed."""
    package = Path(__file__).parents[1]
    sources = sorted([*package.rglob("*.py"), *package.rglob("*.html")])
    return digest([path.read_text("utf-8") for path in sources])
