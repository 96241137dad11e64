"""Lists and divides a folder as release 0.2 did. Its runs record only a fingerprint of their images and split."""

from pathlib import Path

from .axes import Hints
from .blocks import Catalog
from .folders import Listing, extension, open_files
from .places import Place, shared_depth
from .reading import Selection
from .splits import SPLIT_NAMES

EXTENSIONS = (
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpe", ".jpeg"),
    *(".jpg", ".mpo", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
)


class _Listing(Listing):
    def leads_back(self, folder: Path, above: tuple[Path, ...]) -> bool:
        return folder in above


def open_folder(folder: Path, selection: Selection, hints: Hints) -> Catalog:
    listing = _Listing(selection)
    listing.walk(folder)
    files = [file for file in listing.files if extension(file.name) in EXTENSIONS]
    paths = [file.name.split("/")[:-1] for file in files]
    shared = shared_depth(paths)
    splits = [SPLIT_NAMES.get("".join(path[shared : shared + 1]).lower(), "") for path in paths]
    places = [Place(split, "") for split in splits]
    return open_files(list(zip(files, places, strict=True)), hints)
