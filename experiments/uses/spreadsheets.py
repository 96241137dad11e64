"""CSV files that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .. import outputs

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write rows whose first cell is an image's name, so that no text is taken for a formula.

    Such a name gains "./", which leaves it a valid path. Other such text gains the apostrophe that marks text.
    """
    with outputs.atomic(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_guard(name, "./"), *(_guard(cell, "'") for cell in cells)] for name, *cells in rows)


def _guard(cell: Any, prefix: str) -> Any:
    if isinstance(cell, float):
        return f"{cell:.7g}"
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not re.fullmatch(r"-\d+", cell)
    return prefix + cell if is_formula else cell
