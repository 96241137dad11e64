"""Reads a table of names and labels as spreadsheets save it."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from ..errors import UserError
from ..storage.tables import MISSING, read_text, unguarded
from .names import NameIndex

DELIMITERS = ",;\t|"
LABEL_HEADINGS = ("label", "labels", "class", "classes", "category", "classname", "target", "outlier")
NAME_HEADINGS = ("name", "filename", "file", "image", "imagename", "path", "filepath")
# What pandas and R call their row numbers, also after a second trip through a file.
ROW_NUMBER_HEADINGS = ("", "unnamed0", "index", "x", "1")
_FILE_NAME = re.compile(r".+\.[a-z]\w{1,3}(#\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_labels(path: Path, index: NameIndex) -> list[str]:
    """Return each image's label, or "" where the table gives none. A row that means no image, or two, is an error."""
    rows, name_column = _read_rows(path, index)
    start = _first_data_row(rows, name_column, index)
    header, rows = rows[start - 1].cells if start else [], rows[start:]
    _refuse_row_numbers(path, header, rows, name_column, index)
    label_column = _label_column(path, header, rows, name_column)
    width = max(len(header), name_column + 1, label_column + 1)
    labelled = [row for row in rows if _label(row[label_column]) and row.cells != header]
    images = [_only_match(row[name_column], index, f"{path}, line {row.line}") for row in labelled]
    folders = [index.folder_above(row[name_column], image) for row, image in zip(labelled, images, strict=True)]
    has_one_folder = len(set(folders) - {""}) == 1
    labels = [""] * len(index.names)
    for row, image, folder in zip(labelled, images, folders, strict=True):
        name, label, place = row[name_column], _label(row[label_column]), f"{path}, line {row.line}"
        if any(row.cells[width:]):
            raise UserError(f"{place}, has more cells than there are columns; put the label in quotes")
        if not index.is_home(folder, may_have_moved=has_one_folder and not os.path.lexists(name)):
            raise UserError(
                f"{place}: {name!r} is in another folder than --data; remove the row, or, if it does mean "
                f"{index.names[image]!r}, write it so"
            )
        if labels[image] not in ("", label):
            raise UserError(f"{place}: {name!r} is labelled both {labels[image]!r} and {label!r}")
        labels[image] = label
    return labels


def _only_match(name: str, index: NameIndex, place: str) -> int:
    found = index.find(name)
    if not found:
        raise UserError(f"{place}: no image is called {name!r}; names look like {index.names[0]!r}")
    if len(found) > 1:
        raise UserError(f"{place}: {name!r} could be {index.names[found[0]]!r} or {index.names[found[1]]!r}")
    return found[0]


def _read_rows(path: Path, index: NameIndex) -> tuple[list[Row], int]:
    """The rows that hold anything, and the column of names: the delimiter and column that match the images best."""
    text = unicodedata.normalize("NFC", read_text(path))
    candidates = []
    # Only the names of the images tell a delimiter from a comma in a title, which defeats csv.Sniffer.
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [Row(reader.line_num, list(map(str.strip, cells))) for cells in reader if "".join(cells).strip()]
        except csv.Error as error:
            raise UserError(f"{path}, line {reader.line_num}: {error}") from None
        rows = _without_row_numbers(rows)
        cells = [(column, cell) for row in rows if len(row.cells) > 1 for column, cell in enumerate(row.cells)]
        matches = {(column, image) for column, cell in cells for image in index.find(cell)[:1]}
        for column, count in Counter(column for column, _ in matches).items():
            is_headed = any(_heading(row[column]) in NAME_HEADINGS for row in rows[:20])
            has_files = any(_FILE_NAME.fullmatch(row[column]) for row in rows)
            candidates.append(((is_headed, has_files, count, -column), rows, column))
    if not candidates:
        raise UserError(f"no row of {path} has the name of an image and a label, such as: {index.names[0]},cat")
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _without_row_numbers(rows: list[Row]) -> list[Row]:
    """Drop a first column of whole numbers that stands before two others, and is not headed as names are."""
    start = next((position for position, row in enumerate(rows) if row[0].isdecimal()), len(rows))
    above, body = rows[:start], rows[start:]
    width = max((len(row.cells) for row in body), default=0)
    numbers = [row[0] for row in body]
    if width < 3 or not all(map(str.isdecimal, numbers)) or len(set(numbers)) < len(numbers):
        return rows
    # R's write.table gives its row numbers no heading at all.
    above = [Row(row.line, ["", *row.cells]) if len(row.cells) == width - 1 else row for row in above]
    is_headed_so = bool(above) and _heading(above[-1][0]) in ROW_NUMBER_HEADINGS
    has_other_names = any(_FILE_NAME.fullmatch(cell) for cell in body[0].cells)
    counts_rows = not above and numbers in ([str(first + n) for n in range(len(body))] for first in (0, 1))
    if not (is_headed_so or has_other_names or counts_rows):
        return rows
    return _without_row_numbers([Row(row.line, row.cells[1:]) for row in above + body])


def _first_data_row(rows: list[Row], name_column: int, index: NameIndex) -> int:
    """Above the first name that is found there may be a title and a header, but also rows that are mistyped."""
    first = next(position for position, row in enumerate(rows) if index.find(row[name_column]))
    headers = [position for position in range(first) if _is_header(rows[position], name_column)]
    if headers:
        return headers[-1] + 1
    values = {cell.casefold() for row in rows[first:] for cell in row.cells if cell}
    example = rows[first][name_column].casefold()

    def is_data(row: Row) -> bool:
        name = row[name_column].casefold()
        is_name = _FILE_NAME.fullmatch(name) or SequenceMatcher(None, name, example).ratio() >= 0.7
        return bool(is_name or name.isdecimal() or values & set(map(str.casefold, row.cells)))

    return next((position for position in range(first) if is_data(rows[position])), first)


def _is_header(row: Row, name_column: int) -> bool:
    return not row[name_column] or not set(map(_heading, row.cells)).isdisjoint(NAME_HEADINGS + LABEL_HEADINGS)


def _refuse_row_numbers(path: Path, header: list[str], rows: list[Row], name_column: int, index: NameIndex) -> None:
    """Numbers under an empty heading are names only for the rows of an array, and if they count from 0 as those do."""
    numbers = [row[name_column] for row in rows]
    if (
        name_column
        or not header
        or _heading(header[0]) not in ROW_NUMBER_HEADINGS
        or not all(map(str.isdecimal, numbers))
    ):
        return
    if not index.names[0].isdecimal() or "0" not in numbers:
        raise UserError(
            f"the first column of {path} looks like row numbers; if it holds names, give it the heading 'name'"
        )


def _label_column(path: Path, header: list[str], rows: list[Row], name_column: int) -> int:
    headed = [column for column, cell in enumerate(header) if _heading(cell) in LABEL_HEADINGS]
    # The verdict of `cae score` is the label only until the user adds one.
    headed = [column for column in headed if _heading(header[column]) != "outlier"] or headed
    filled = {column for row in rows for column, cell in enumerate(row.cells) if cell} - {name_column}
    columns = headed or sorted(filled)
    if len(columns) != 1:
        raise UserError(f"cannot tell which column of {path} holds the labels; give one column the heading 'label'")
    if any("\n" in row[columns[0]] for row in rows):
        raise UserError(f"{path} has a label that runs over several lines; look for a quote that is not closed")
    return columns[0]


def _label(cell: str) -> str:
    """One spelling for what a spreadsheet shows as one value: pandas writes 2 as 2.0 in a column with gaps."""
    text = " ".join(cell.split())
    return "" if text in MISSING else unguarded(re.sub(r"^(-?\d+)\.0+$", r"\1", text))


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).lower()
