"""Read a `name,label` table as spreadsheets save it, and match its names to a source's images."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer

from ..sources.folders import EXTENSIONS

DELIMITERS = ",;\t|"
LABEL_HEADINGS = ("label", "labels", "class", "classes", "category", "classname", "target")
NAME_HEADINGS = ("name", "filename", "file", "image", "imagename", "path", "filepath")
MISSING = ("", "#N/A", "N/A", "n/a", "NA", "NaN", "nan", "NULL")
Row = tuple[int, list[str]]


class NameIndex:
    """Finds images as people write their names: with another case or slash, a longer or shorter path, no extension."""

    def __init__(self, names: Sequence[str]) -> None:
        self.example = names[0]
        self._exact = {name: row for row, name in enumerate(names)}
        self._whole: dict[str, list[int]] = defaultdict(list)
        self._partial: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(names):
            path = _fold(name)
            self._whole[path].append(row)
            for tail in _tails(path):
                for spelling in {tail, _fold(_without_extension(tail))}:
                    self._partial[spelling].append(row)

    def find(self, name: str) -> list[int]:
        if name in self._exact:
            return [self._exact[name]]
        path = _fold(name)
        longer = next((self._whole[tail] for tail in _tails(path) if tail in self._whole), [])
        return self._whole.get(path) or self._partial.get(path) or longer


def read_labels(path: Path, names: Sequence[str]) -> list[str]:
    """Each image's label, or "" where the table gives none. A row that matches no image, or several, is an error."""
    index = NameIndex(names)
    rows, name_column = _read_rows(path, index)
    first = next(position for position, (_, cells) in enumerate(rows) if index.find(_cell(cells, name_column)))
    # Above the first match there may be a title and a header, but also rows whose names are mistyped.
    while first and _looks_like_file(_cell(rows[first - 1][1], name_column)):
        first -= 1
    headers = [
        position for position in range(first) if _heading(_cell(rows[position][1], name_column)) in NAME_HEADINGS
    ]
    first = headers[-1] + 1 if headers else first
    header = rows[first - 1][1] if first else []
    label_column = _label_column(path, header, rows[first:], name_column)
    width = max(len(header), max(name_column, label_column) + 1)
    labels = [""] * len(names)
    for line, cells in rows[first:]:
        name, label = _cell(cells, name_column), _label(_cell(cells, label_column))
        if label in MISSING or cells == header:
            continue
        if any(cells[width:]):
            raise ValueError(f"{path}, line {line}, has more cells than there are columns; put the label in quotes")
        found = index.find(name)
        if not found:
            raise ValueError(f"{path}, line {line}: no image is called {name!r}; names look like {names[0]!r}")
        if len(found) > 1:
            raise ValueError(f"{path}, line {line}: {name!r} could be {names[found[0]]!r} or {names[found[1]]!r}")
        if labels[found[0]] not in ("", label):
            raise ValueError(f"{path}, line {line}: {name!r} is labelled both {labels[found[0]]!r} and {label!r}")
        labels[found[0]] = label
    return labels


def _read_rows(path: Path, index: NameIndex) -> tuple[list[Row], int]:
    """The rows that hold anything, and the column of names: the delimiter and column that match most images."""
    content = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if content is None or path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise ValueError(f"{path} is not a text file; save it from the spreadsheet as CSV UTF-8")
    text = unicodedata.normalize("NFC", str(content)).removeprefix("\ufeff")
    candidates = []
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader if "".join(cells).strip()]
        except csv.Error as error:
            raise ValueError(f"{path}, line {reader.line_num}: {error}") from None
        matched = {
            (column, row)
            for _, cells in rows
            if len(cells) > 1
            for column, cell in enumerate(cells)
            for row in index.find(cell)[:1]
        }
        for column, count in Counter(column for column, _ in matched).items():
            headed = any(_heading(_cell(cells, column)) in NAME_HEADINGS for _, cells in rows[:20])
            candidates.append(((headed, count, -column), rows, column))
    if not candidates:
        raise ValueError(f"no row of {path} has the name of an image and a label, such as: {index.example},cat")
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _label_column(path: Path, header: list[str], rows: list[Row], name_column: int) -> int:
    headed = [column for column, cell in enumerate(header) if _heading(cell) in LABEL_HEADINGS]
    filled = {column for _, cells in rows for column, cell in enumerate(cells) if cell} - {name_column}
    columns = headed or sorted(filled)
    if len(columns) != 1:
        raise ValueError(f"cannot tell which column of {path} holds the labels; give one column the heading 'label'")
    if any("\n" in _cell(cells, columns[0]) for _, cells in rows):
        raise ValueError(f"{path} has a label that runs over several lines; look for a quote that is not closed")
    return columns[0]


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _label(cell: str) -> str:
    """One spelling for what a spreadsheet shows as one value: pandas writes 2 as 2.0 in a column with gaps."""
    text = " ".join(unicodedata.normalize("NFKC", cell).replace("\0", "").split())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).lower()


def _fold(name: str) -> str:
    path = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").removeprefix("./")
    # Spreadsheets drop the leading zeros of a name that is a number.
    return re.sub(r"(^|[/#])0+(?=\d+$)", r"\1", path)


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _without_extension(path: str) -> str:
    stem, dot, extension = path.rpartition(".")
    return stem if dot + extension in EXTENSIONS else path


def _looks_like_file(name: str) -> bool:
    return _without_extension(name.lower()) != name.lower()
