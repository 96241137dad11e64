"""Turns sections of text, tables and pictures into one self-contained HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ..storage.files import atomic
from .pictures import Picture
from .tables import Table, cell_text


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables and pictures. Narrow pictures in a row flow side by side."""

    title: str
    items: Sequence[str | Table | Picture]


def write(path: Path, title: str, finding: str, sections: Sequence[Section]) -> None:
    """Write the page: the finding in a sentence, then the sections. All text is escaped."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters["cell"] = cell_text
    page = templates.get_template("report.html").render(title=title, finding=finding, sections=sections)
    with atomic(path) as temporary:
        # File names can hold bytes that are not text in any encoding.
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")
