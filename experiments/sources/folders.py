"""A folder of image files, flat or nested, with train/ and test/ where present."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .catalog import SPLIT_NAMES, TRAIN, Block, Catalog, Unreadable
from .pictures import describe_picture
from .tiffs import SIGNATURES, describe_tiff

EXTENSIONS = frozenset(
    ".avif .bmp .gif .heic .heif .hif .jfif .jp2 .jpe .jpeg .jpg .mpo .pbm .pgm .png .pnm .ppm .tif .tiff .webp".split()  # noqa: SIM905
)
# Archivers and file servers keep thumbnails and resource forks in these, under the pictures' own names.
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
_NO_CLASS = ("unlabelled", "unlabeled")


def open_folder(path: Path) -> Catalog:
    """List a folder, or a single image file. Names are paths within the folder."""
    root, found = (path, _walk(path, "", ())) if path.is_dir() else (path.parent, iter([path.name]))
    files, others = [], Counter[str]()
    for file in found:
        extension = "." + file.rpartition(".")[2].lower()
        if extension in EXTENSIONS:
            files.append(file)
        else:
            others[extension if "." in file else "no extension"] += 1
    passed_over = ", ".join(f"{count} {extension}" for extension, count in others.most_common(5))
    if not files:
        raise ValueError(
            f"No images in {path}{f' (found {passed_over})' if others else ''}. "
            f"These are read: {' '.join(sorted(EXTENSIONS))}, or one .npy or .npz file."
        )
    notes = [f"Passed over files that are not images of a known format: {passed_over}."] if others else []
    return Catalog("folder", _blocks(root, files), len(files), notes)


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[str]:
    """Every visible file in order of name, following links except those that lead back up."""
    if (real := folder.resolve()) in above:
        return
    with os.scandir(folder) as entries:
        listing = sorted((entry.name, entry.is_dir()) for entry in entries)
    for name, is_folder in listing:
        if name.startswith(".") or name in _SYSTEM_FOLDERS:
            continue
        yield from _walk(folder / name, f"{prefix}{name}/", (*above, real)) if is_folder else [prefix + name]


def _blocks(root: Path, files: list[str]) -> Iterator[Block | Unreadable]:
    places = _places({file.rpartition("/")[0] for file in files})
    for file in files:
        name, path = _printable(file), root / file
        split, label = places[file.rpartition("/")[0]]
        try:
            with path.open("rb") as stream:
                is_tiff = stream.read(4) in SIGNATURES
            blocks = describe_tiff(path, name) if is_tiff else [describe_picture(path, name)]
        except Exception as error:  # Decoders raise errors of many types for a damaged file.
            yield Unreadable(name, str(error))
            continue
        for block in blocks:
            block.split, block.labels = split, [label] * len(block.names)
            yield block


def _places(folders: set[str]) -> dict[str, tuple[str, str]]:
    """Each folder's split and class. The class is the first folder, below the split, that not all images share."""
    parts = {folder: folder.split("/") if folder else [] for folder in folders}
    _drop_shared(parts)
    splits = {folder: SPLIT_NAMES.get(path[0].lower(), "") if path else "" for folder, path in parts.items()}
    if TRAIN in splits.values():
        parts = {folder: path[1:] if splits[folder] else [] for folder, path in parts.items()}
        _drop_shared(parts)
    labels = {folder: path[0] if path and path[0].lower() not in _NO_CLASS else "" for folder, path in parts.items()}
    return {folder: (splits[folder], _printable(labels[folder])) for folder in folders}


def _drop_shared(parts: dict[str, list[str]]) -> None:
    shared = len(os.path.commonprefix(list(parts.values())))  # noqa: RUF071 (these are lists of folder names)
    for path in parts.values():
        del path[:shared]


def _printable(name: str) -> str:
    """Spell out the bytes of a file name that is not UTF-8, which no page or table could hold."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
