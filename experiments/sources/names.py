"""Finds a source's images by their names as people write them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from .folders import EXTENSIONS, extension


class NameIndex:
    """Allows another case or slash, no extension, a shorter path, or a longer one that leads to the source.

    Args:
        homes: the paths by which the source's own folder is known.
    """

    def __init__(self, names: Sequence[str], homes: Iterable[str] = ()) -> None:
        self.names = names
        self._homes = [_fold(home).rstrip("/") for home in homes]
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
        """Return the numbers of the images that a name may mean, wherever a longer path says that they lie."""
        if name in self._exact:
            return [self._exact[name]]
        path = _fold(name)
        longer = next((self._whole[tail] for tail in _tails(path) if tail in self._whole), [])
        return self._whole.get(path) or self._partial.get(path) or longer

    def folder_above(self, name: str, row: int) -> str:
        """Return the part of a path that comes before the name of the image that it was found to mean."""
        path, own = _fold(name), _fold(self.names[row])
        return path.removesuffix(f"/{own}") if path.endswith(f"/{own}") else ""

    def is_home(self, folder: str, may_have_moved: bool) -> bool:
        """Whether a folder is the source's. Of one that may have moved, just the last name must agree."""
        wanted = folder.rpartition("/")[2] if may_have_moved else re.sub(r"^(\.\./|~/)+", "", folder).lstrip("/")
        return not folder or any(f"/{home}".endswith(f"/{wanted}") for home in self._homes)


def _fold(name: str) -> str:
    path = unicodedata.normalize("NFC", name).strip().casefold().replace("\\", "/").removeprefix("./")
    # Spreadsheets drop the leading zeros of a name that is a number.
    return re.sub(r"(^|[/#])0+(?=\d+$)", r"\1", path)


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _without_extension(path: str) -> str:
    return path.rpartition(".")[0] if extension(path) in EXTENSIONS else path
