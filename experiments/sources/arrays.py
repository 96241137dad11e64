"""NumPy files, read a block at a time. Nothing is ever unpickled."""

import math
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from .catalog import SPLIT_NAMES, Block, Catalog, check_pixels, numbered, spans

_IMAGE_KEYS = ("x", "images", "image", "imgs", "data", "arr_0")
_LABEL_KEYS = ("y", "labels", "label", "targets", "target")


class ArrayFile:
    """An .npy file that is mapped anew for each slice, so that the pages read do not stay in the process's memory."""

    def __init__(self, file: IO[bytes]) -> None:
        weakref.finalize(self, file.close)
        version = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        self.shape, fortran_order, self.dtype = read_header(file)
        if self.dtype.hasobject:
            raise ValueError("it holds pickled objects, which are never loaded; save one numeric array instead")
        offset = file.tell()
        if file.seek(0, 2) < offset + math.prod(self.shape) * self.dtype.itemsize:
            raise ValueError("it is cut short")
        self._map: Any = partial(np.memmap, file, self.dtype, "r", offset, self.shape, "F" if fortran_order else "C")

    def __getitem__(self, span: slice) -> np.ndarray:
        return np.array(self._map()[span])


def open_arrays(path: Path) -> Catalog:
    """List an .npy file, or an .npz file with keys such as `x_train`, `y_train`, `test_images` or `images`."""
    try:
        parts = _open_archive(path) if zipfile.is_zipfile(path) else {"": (_open_single(path), None)}
        blocks = [array_blocks(images, labels, split) for split, (images, labels) in parts.items()]
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"Cannot read {path}: {error}.") from None
    count = sum(images.shape[0] for images, _ in parts.values())
    return Catalog("arrays", (block for part in blocks for block in part), count)


def array_blocks(images: np.ndarray | ArrayFile, labels: np.ndarray | None, split: str = "") -> Iterator[Block]:
    """Check images (N, H, W) or (N, H, W, C) and cut them into blocks, named by their row."""
    if len(images.shape) not in (3, 4) or 0 in images.shape[1:]:
        raise ValueError(f"images must be shaped (N, H, W) or (N, H, W, C), and these are {images.shape}")
    if images.dtype.kind not in "buif":
        raise ValueError(f"images must be real numbers, and these are {images.dtype}")
    count, shape = images.shape[0], (*images.shape[1:], 1)[:3]
    if shape[0] <= 4 < shape[2]:
        raise ValueError(f"{images.shape} looks like (N, C, H, W); put channels last with transpose(0, 2, 3, 1)")
    check_pixels(*shape[:2])
    dtype = np.dtype("uint8") if images.dtype.kind == "b" else images.dtype.newbyteorder("=")

    def read(span: slice, side: int | None) -> np.ndarray:
        values = images[span].reshape(-1, *shape)
        return values * np.uint8(255) if values.dtype.kind == "b" else values.astype(dtype, copy=False)

    return (
        Block(
            numbered(f"{split}/" if split else "", span, count),
            shape,
            dtype,
            partial(read, span),
            None if labels is None else labels[span].astype(str).tolist(),
            split,
        )
        for span in spans(count, math.prod(shape) * dtype.itemsize)
    )


def _open_single(path: Path) -> ArrayFile:
    with path.open("rb") as file:
        if file.read(len(npy.MAGIC_PREFIX)) != npy.MAGIC_PREFIX:
            raise ValueError("it is cut short, or not a NumPy file")
    return ArrayFile(path.open("rb"))


def _open_archive(path: Path) -> dict[str, tuple[ArrayFile, np.ndarray | None]]:
    with zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}

        def find(keys: tuple[str, ...], word: str) -> str | None:
            spellings = [form for key in keys for form in (f"{key}_{word}", f"{word}_{key}", key + word, word + key)]
            return next((members[form] for form in spellings if form in members), None)

        def extract(member: str) -> ArrayFile:
            file = tempfile.TemporaryFile()  # noqa: SIM115 (the ArrayFile closes it)
            with archive.open(member) as stream:
                shutil.copyfileobj(stream, file, 1 << 20)
            file.seek(0)
            return ArrayFile(file)

        found = {SPLIT_NAMES[word]: word for word in SPLIT_NAMES if find((*_IMAGE_KEYS, ""), word)} or {"": ""}
        parts = {}
        for split, word in found.items():
            member = find((*_IMAGE_KEYS, ""), word) or (archive.namelist()[0] if len(members) == 1 else None)
            if member is None:
                raise ValueError(f"its keys are {sorted(members)}; call the images 'images', or 'x_train' and 'x_test'")
            images, labels = extract(member), find(_LABEL_KEYS, word)
            parts[split] = images, _class_labels(extract(labels), images) if labels else None
    return parts


def _class_labels(file: ArrayFile, images: ArrayFile) -> np.ndarray | None:
    """One label for each image, from a vector, a column or one-hot rows. Other targets, such as masks, give None."""
    if file.shape[:1] != images.shape[:1]:
        raise ValueError(f"its images are shaped {images.shape} and its labels {file.shape}")
    if len(file.shape) not in (1, 2) or 0 in file.shape:
        return None
    labels = file[:].reshape(file.shape[0], -1)
    if labels.shape[1] > 1:
        one_hot = labels.dtype.kind in "buif" and ((labels != 0).sum(axis=1) == 1).all()
        return labels.argmax(axis=1) if one_hot else None
    if labels.dtype.kind == "f":
        return np.array(["" if np.isnan(label) else f"{label:.15g}" for label in labels[:, 0]])
    return labels[:, 0]
