"""Render the report as one self-contained HTML page, and as text for the terminal."""

import base64
import json
import re
import textwrap
from collections.abc import Mapping

import jinja2

from oolong.report.document import Document
from oolong.report.render import drawing, table_formats
from oolong.report.render.blocks import Figure, Number, Table, legend, marks_in
from oolong.report.results import Results
from oolong.report.sections.method import describe_rate_selection


def render_html(results: Results, document: Document, names: Mapping[int, str], files: Mapping[str, bytes]) -> str:
    """Return the page. `names` maps each block's `id()` to its file name, and `files` has the figures by path."""
    templates = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.loader = jinja2.PackageLoader("oolong.report")
    templates.tests["figure"] = lambda block: isinstance(block, Figure)
    templates.tests["numeric"] = lambda entry: isinstance(entry, Number)
    templates.filters |= {"shade": drawing.shade, "wrapping": table_formats.wrapping_columns}
    return templates.get_template("page.html").render(
        manifest=results.manifest,
        study=json.dumps(results.manifest["study"], indent=2, ensure_ascii=False),
        document=document,
        name_of=lambda block: names[id(block)],
        image_of=lambda block: base64.b64encode(files[f"figures/{names[id(block)]}.svg"]).decode(),
    )


def render_text(results: Results, document: Document, notes: list[str]) -> str:
    """Return the notes, the tables of scores and the finding, which comes last so that it stays on the screen."""
    tables = [block for block in document.blocks if isinstance(block, Table) and block.printed]
    paragraphs = dict.fromkeys(text for section in document.sections if section.printed for text in section.paragraphs)
    # The tables share one caption, in which each sentence appears once.
    sentences = dict.fromkeys(sentence for table in tables for sentence in re.split(r"(?<=\.) ", table.caption))
    marks = marks_in(row for table in tables for row in table.rows)
    caption = " ".join([*(sentence for sentence in sentences if sentence not in paragraphs), legend(marks)])
    closing = [caption, describe_rate_selection(results), *paragraphs]
    return "\n\n".join(filter(None, [*map(_wrap, notes), *map(table_formats.plain, tables), *map(_wrap, closing)]))


def _wrap(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False)
