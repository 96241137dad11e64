"""A folder of image files, flat or nested, or a list of such files."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import UserError
from ..storage.paths import identity, printable
from .axes import Hints
from .blocks import Block, Catalog, Unreadable
from .formats import pictures, tiffs
from .places import Place, find_places
from .reading import Selection
from .splits import ASIDE, SPLIT_NAMES, TEST, TRAIN, VALIDATION

EXTENSIONS = (*pictures.EXTENSIONS, *tiffs.EXTENSIONS)
# Archivers and file servers keep thumbnails and resource forks in these, under the pictures' own names.
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


@dataclass(frozen=True, slots=True)
class File:
    """A file's path within the source, where it really lies, and whether a link leads there."""

    name: str
    path: Path
    linked: bool = False


@dataclass
class Listing:
    """Every visible file below a folder, in order of name."""

    selection: Selection
    files: list[File] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    closed: list[Unreadable] = field(default_factory=list)

    def walk(self, folder: Path, prefix: str = "", above: tuple[Path, ...] = (), linked: bool = False) -> None:
        if self.leads_back(folder, above) or self.selection.excludes(prefix.rstrip("/")):
            return
        try:
            with os.scandir(folder) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except OSError as error:
            self.closed.append(Unreadable(printable(prefix) or "the folder", str(error.strerror)))
            return
        self.folders.append(folder)
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
                continue
            is_link = entry.is_symlink()
            path = Path(entry).resolve() if is_link else Path(entry)
            if is_link and self._is_excluded_test(path, (*above, folder)[0]):
                continue
            if path.is_dir() if is_link else entry.is_dir():
                self.walk(path, f"{prefix}{entry.name}/", (*above, folder), linked or is_link)
            elif self.selection.admits(prefix + entry.name):
                self.files.append(File(prefix + entry.name, path, linked or is_link))

    def leads_back(self, folder: Path, above: tuple[Path, ...]) -> bool:
        """Whether a link leads to a folder that holds it, and so to all that lies beside the source."""
        return any(path.is_relative_to(folder) for path in above)

    def _is_excluded_test(self, target: Path, root: Path) -> bool:
        """Whether a link would bring back test images that the patterns leave out."""
        if not target.is_relative_to(root):
            return False
        inside = target.relative_to(root)
        is_test = any(SPLIT_NAMES.get(name.lower(), TRAIN) != TRAIN for name in inside.parts)
        return is_test and self.selection.excludes(inside.as_posix())


def open_folder(folder: Path, selection: Selection, hints: Hints) -> Catalog:
    listing = Listing(selection)
    listing.walk(folder)
    files = [file for file in listing.files if extension(file.name) in EXTENSIONS]
    others = Counter(extension(file.name) for file in listing.files if extension(file.name) not in EXTENSIONS)
    passed_over = ", ".join(f"{count} {name or 'without extension'}" for name, count in others.most_common(5))
    if not files and not listing.closed:
        patterns = " that --include and --exclude admit" if selection.include or selection.exclude else ""
        raise UserError(
            f"No images{patterns} in {folder}{f' (found {passed_over})' if others else ''}. "
            f"These are read: {' '.join(sorted(EXTENSIONS))}, or one .npy or .npz file."
        )
    placed = _without_copies(files, find_places([file.name for file in files]))
    catalog = open_files(placed, hints, listing.closed)
    catalog.folders = listing.folders
    if others:
        catalog.notes.append(f"Passed over files that are not images of a known format: {passed_over}.")
    if len(placed) < len(files):
        catalog.notes.append(f"Passed over {len(files) - len(placed):,} links to images that are read anyway.")
    return catalog


def open_files(placed: Sequence[tuple[File, Place]], hints: Hints, closed: Sequence[Unreadable] = ()) -> Catalog:
    def blocks() -> Iterator[Block | Unreadable]:
        yield from closed
        for file, place in placed:
            yield from _describe(file, place, hints)

    return Catalog("folder", blocks(), [file.path for file, _ in placed])


def extension(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (a Path for each of many files is slow)


def _without_copies(files: list[File], places: list[Place]) -> list[tuple[File, Place]]:
    """Keep one name for each file, so that no link counts an image twice or puts a test image into training."""

    def rank(index: int) -> tuple[bool, bool, int]:
        split = places[index].split
        return split == ASIDE, files[index].linked, (TEST, VALIDATION, TRAIN, "", ASIDE).index(split)

    best: dict[Path, int] = {}
    for index in sorted(range(len(files)), key=rank):
        best.setdefault(files[index].path, index)
    kept = [(files[index], places[index]) for index in sorted(best.values())]
    # Hard links have no target to tell them by, and matter only between the splits.
    tested = {identity(file.path) for file, place in kept if place.split in (TEST, VALIDATION)} - {None}
    return [
        (file, place) for file, place in kept if not (tested and place.split == TRAIN and identity(file.path) in tested)
    ]


def _describe(file: File, place: Place, hints: Hints) -> Sequence[Block | Unreadable]:
    name = printable(file.name)
    if not file.path.is_file():
        return [Unreadable(name, "it is a broken link, or not an ordinary file", place.split)]
    try:
        if tiffs.is_tiff(file.path):
            blocks = tiffs.describe_tiff(file.path, name, hints)
        else:
            blocks = [pictures.describe_picture(file.path, name, format_1=hints.format_1)]
    except Exception as error:  # Decoders raise errors of many types for a damaged file.
        return [Unreadable(name, str(error) or type(error).__name__, place.split)]
    for block in blocks:
        block.split, block.labels = place.split, [printable(place.label)] * len(block)
    return blocks
