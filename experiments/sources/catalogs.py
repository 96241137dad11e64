"""Tells what kind of source a `--data` is, and lists it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from ..errors import UserError
from ..storage.paths import PathName, locate, printable
from . import folders, format_1
from .axes import Hints
from .blocks import Catalog
from .formats import arrays, samples
from .geometry import Size
from .places import Place
from .reading import Selection

type Data = PathName | Sequence[PathName] | ArrayLike

# This keeps out `namespace:name` too, for which TFDS would contact its community index.
_DATASET_NAME = re.compile(r"[a-z]\w*(/[\w.=-]+)?(:[\d.*]+)?")


def name_of(data: Data) -> str:
    return printable(os.fspath(data)) if isinstance(data, str | os.PathLike) else "the given images"


def address_of(data: Data) -> str | None:
    """Return the name that finds the source again from any folder, or None if it has none."""
    if not isinstance(data, str | os.PathLike):
        return None
    return name_of(path if (path := locate(data)).exists() else data)


def open_catalog(data: Data, selection: Selection, hints: Hints, size: Size | None) -> Catalog:
    """List a source. `size` is that of the crops in a sample."""
    if not isinstance(data, str | os.PathLike):
        data = list(data) if isinstance(data, Iterator) else data
        if isinstance(data, Sequence) and data and all(isinstance(each, str | os.PathLike) for each in data):
            return _open_files([(os.fspath(each), locate(each)) for each in data], hints)  # type: ignore[arg-type]
        return arrays.open_memory(data, hints)
    name, path = os.fspath(data), locate(data)
    if name.startswith("sample:"):
        return samples.open_sample(name.removeprefix("sample:"), size)
    if name and path.is_dir():
        catalog = (format_1 if selection.format_1 else folders).open_folder(path, selection, hints)
        return replace(catalog, homes=[str(path), str(Path(name).absolute())])
    if path.is_file() and path.suffix.lower() in (".npy", ".npz"):
        return arrays.open_file(path, None if selection.format_1 else hints)
    if path.is_file():
        return replace(_open_files([(path.name, path)], hints), homes=[str(path.parent)])
    if not _DATASET_NAME.fullmatch(name) or Path(name.split("/")[0]).exists():
        raise UserError(f"There is no file or folder {name!r}, and it is not a TensorFlow Datasets name.")
    from .formats.datasets import open_dataset  # TFDS takes seconds to import.

    return open_dataset(name)


def _open_files(paths: list[tuple[str, Path]], hints: Hints) -> Catalog:
    return folders.open_files([(folders.File(name, path), Place("", "")) for name, path in paths], hints)
