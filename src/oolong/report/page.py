"""The report as one page that needs no other file, and as text for the terminal."""

import base64
import json
import re
import textwrap
from collections.abc import Mapping

import jinja2

from oolong.report import drawing, formats
from oolong.report.blocks import Figure, Number, Table, legend
from oolong.report.document import Document
from oolong.report.results import Results
from oolong.report.sections.method import selection

SHOWN_NOTES = 4


def page(results: Results, document: Document, names: Mapping[int, str], images: Mapping[str, bytes]) -> str:
    """`names` are the blocks' file names, by their id; `images` are the figures' SVG, by that name."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("oolong.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests |= {
        "figure": lambda block: isinstance(block, Figure),
        "numeric": lambda each: isinstance(each, Number),
    }
    templates.filters |= {"shade": drawing.shade, "styled": format, "wrapping": formats.wrapping_columns}
    return templates.get_template("page.html").render(
        manifest=results.manifest,
        study=json.dumps(results.manifest["study"], indent=2, ensure_ascii=False),
        document=document,
        shown_notes=SHOWN_NOTES,
        name_of=lambda block: names[id(block)],
        images={name: base64.b64encode(image).decode() for name, image in images.items()},
    )


def terminal(results: Results, document: Document, notes: list[str]) -> str:
    """The finding comes last, where the eye is."""
    tables = [
        block for each in document.sections for block in each.blocks if isinstance(block, Table) and block.printed
    ]
    marks = legend(row for table in tables for row in table.rows)
    explained = _filled(
        " ".join([*dict.fromkeys(part for table in tables for part in re.split(r"(?<=\.) ", table.caption)), marks])
    )
    closing = [selection(results), *document.sections[0].paragraphs]
    blocks = [*map(_filled, notes), *map(formats.plain, tables), explained, *map(_filled, closing)]
    return "\n\n".join(filter(None, blocks))


def _filled(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False)
