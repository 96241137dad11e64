"""CSV files that a spreadsheet opens rightly, and that read back as they were written."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import charset_normalizer

from ..errors import UserError

MISSING = ("#N/A", "N/A", "n/a", "NA", "NaN", "nan", "NULL")
_FORMULA = re.compile(r"'*(?!-\d+$)(\s*[=+\-@]|[\t\r\n])")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write rows whose first cell is an image's name, so that no text is taken for a formula.

    Such a name gains "./", which leaves it a valid path. Other such text gains the apostrophe that marks text.
    """
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(columns)
    for name, *cells in rows:
        writer.writerow([f"./{name}" if _FORMULA.match(name) else name, *map(_guarded, cells)])
    text = table.getvalue()
    # Excel needs the byte-order mark to see UTF-8, and other programs trip over it.
    path.write_text(text, "ascii" if text.isascii() else "utf-8-sig", newline="")


def unguarded(cell: str) -> str:
    """Undo what `write_table` does to a cell that is not a name."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell[1:]) else cell


def read_text(path: Path) -> str:
    """Return the text of a table in UTF-8, UTF-16 or Windows-1252."""
    content = path.read_bytes()
    # Valid UTF-8 is never a coincidence, unless its zeros show it to be UTF-16.
    is_utf_8 = b"\0" not in content and content.decode(errors="replace").encode() == content
    encodings = ["utf_8"] if is_utf_8 else ["utf_16", "utf_16_le", "utf_16_be"] if b"\0" in content else ["cp1252"]
    match = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=10).best()
    if match is None or path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise UserError(f"{path} is not a text file; save it from the spreadsheet as CSV UTF-8")
    return str(match).removeprefix("\ufeff")


def _guarded(cell: Any) -> Any:
    if isinstance(cell, float):
        return f"{cell:.7g}"
    return f"'{cell}" if isinstance(cell, str) and _needs_guard(cell) else cell


def _needs_guard(text: str) -> bool:
    return text in MISSING or bool(_FORMULA.match(text))
