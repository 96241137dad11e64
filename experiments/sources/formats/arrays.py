"""NumPy arrays, in memory or in files that are read a block at a time. Nothing is ever unpickled."""

import math
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ...errors import UserError
from ..axes import MOST_CHANNELS, Hints, Layout, array_layout
from ..blocks import Block, Catalog, numbered
from ..pixels import over_white
from ..splits import SPLIT_NAMES, TRAIN

# A file is mapped anew for each block, so that the pages read do not stay in the process's memory.
type Opener = Callable[[], np.ndarray]

_IMAGE_KEYS = ("x", "images", "image", "imgs", "data", "arr_0", "")
_LABEL_KEYS = ("y", "labels", "label", "targets", "target")


def open_file(path: Path, hints: Hints | None) -> Catalog:
    """List an .npy file, or an .npz file with keys such as `x_train`, `y_train`, `test_images` or `images`.

    Without hints, the axes are (N, H, W) or (N, H, W, C) whatever their lengths.
    """
    blocks = []
    try:
        parts = (
            _open_archive(path, hints is None) if zipfile.is_zipfile(path) else {"": (_mapped(path.open("rb")), None)}
        )
        for split, (images, labels) in parts.items():
            shape = images().shape
            layout = array_layout(shape, hints or Hints("NYXC"[: len(shape)]))
            classes = _class_labels(labels(), layout) if labels else ()
            names = numbered(f"{split}/" if split else "", range(layout.count), layout.count)
            blocks.append(array_block(images, layout, names, classes, split))
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {error}.") from None
    return Catalog("arrays", _parts(blocks), [path])


def open_memory(images: Any, hints: Hints) -> Catalog:
    """List an array of images, one image, or a list of images of any sizes."""
    arrays = [np.asarray(each) for each in (images if isinstance(images, list | tuple) else [images])]
    blocks = []
    try:
        layouts = _memory_layouts(arrays, isinstance(images, list | tuple), hints)
        total = sum(layout.count for layout in layouts)
        names = iter(numbered("", range(total), total))
        for array, layout in zip(arrays, layouts, strict=True):
            blocks.append(array_block(array.view, layout, [next(names) for _ in range(layout.count)]))
    except UserError as error:
        raise UserError(f"Cannot use the given images: {error}.") from None
    if hints.run_shape and hints.run_shape[2] in (1, 3):
        blocks = [_without_alpha(block) if block.shape[2] == 4 else block for block in blocks]
    return Catalog("memory", _parts(blocks), layouts=layouts)


def _without_alpha(block: Block) -> Block:
    """Flatten RGBA, as it comes from `imread`, just as its file would be."""
    return replace(block, shape=(*block.shape[:2], 3), load=lambda rows, side: over_white(block.load(rows, side)))


def _memory_layouts(arrays: Sequence[np.ndarray], are_listed: bool, hints: Hints) -> list[Layout]:
    """Return each array's layout. One in a list is one image, with its channels last unless they plainly are first."""

    def layout(shape: tuple[int, ...]) -> Layout:
        if len(shape) == 2:
            return Layout(shape, "YX")
        if len(shape) == 3 and are_listed:
            is_first = shape[0] <= MOST_CHANNELS < min(shape[1:])
            return Hints(hints.axes).given(shape) or Layout(shape, "CYX" if is_first else "YXC")
        return array_layout(shape, hints)

    return [layout(array.shape) for array in arrays]


def array_block(
    opener: Opener, layout: Layout, names: Sequence[str], labels: Sequence[str] = (), split: str = ""
) -> Block:
    """Return all of an array's images as one block."""
    stored_type = opener().dtype
    if stored_type.kind not in "buif":
        raise UserError(f"images must be real numbers, and these are {stored_type}")
    if 0 in layout.image_shape:
        raise UserError(f"the images have no pixels: their shape is {layout.shape}")
    dtype = np.dtype("uint8") if stored_type.kind == "b" else stored_type.newbyteorder("=")

    def load(rows: Sequence[int], side: int | None) -> np.ndarray:
        values = np.asarray(layout.view(opener())[layout.index(rows)], dtype, order="C")
        return values * np.uint8(255) if stored_type.kind == "b" else values

    return Block(names, layout.image_shape, dtype, load, range(layout.count), labels, split)


def like_given(images: list[np.ndarray], layouts: Sequence[Layout], as_list: bool) -> Any:
    """Return images (H, W, C) as arrays with the axes of those that they came from, or else stacked if they can be."""
    if sum(layout.count for layout in layouts) != len(images):
        return np.stack(images) if len({(image.shape, image.dtype) for image in images}) == 1 else images
    arrays, remaining = [], iter(images)
    for given in layouts:
        own = list(islice(remaining, given.count))
        layout = given.resized(own[0].shape)
        arrays.append(np.empty(layout.shape, own[0].dtype))
        layout.view(arrays[-1])[layout.index(range(layout.count))] = own
    return arrays if as_list else arrays[0]


def _parts(blocks: list[Block]) -> Iterator[Block]:
    return chain.from_iterable(block.parts() for block in blocks)


def _mapped(file: IO[bytes]) -> Opener:
    """Check an open .npy file, which is closed once the result is dropped."""

    def opener() -> np.ndarray:
        return np.memmap(file, dtype, "r", offset, shape, "F" if is_fortran else "C")  # type: ignore[call-overload]

    weakref.finalize(opener, file.close)
    if file.read(len(npy.MAGIC_PREFIX)) != npy.MAGIC_PREFIX:
        raise UserError("it is cut short, or not a NumPy file")
    file.seek(0)
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.hasobject:
        raise UserError("it holds pickled objects, which are never loaded; save one numeric array instead")
    offset = file.tell()
    if file.seek(0, 2) < offset + math.prod(shape) * dtype.itemsize:
        raise UserError("it is cut short")
    return opener


def _open_archive(path: Path, format_1: bool) -> dict[str, tuple[Opener, Opener | None]]:
    """The images and labels of each split."""
    with zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}

        def find(keys: tuple[str, ...], word: str) -> str | None:
            spellings = [form for key in keys for form in (f"{key}_{word}", f"{word}_{key}", key + word, word + key)]
            return next((members[form] for form in spellings if form in members), None)

        def extract(member: str) -> Opener:
            file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as its opener)
            with archive.open(member) as stream:
                shutil.copyfileobj(stream, file, 1 << 20)
            file.seek(0)
            return _mapped(file)

        words = {split: word for word, split in SPLIT_NAMES.items() if find(_IMAGE_KEYS, word)}
        if words and TRAIN not in words and find(_IMAGE_KEYS, "") and not format_1:
            words = {TRAIN: ""} | words
        parts = {}
        for split, word in (words or {"": ""}).items():
            images = find(_IMAGE_KEYS, word) or (archive.namelist()[0] if len(members) == 1 else None)
            if images is None:
                raise UserError(f"its keys are {sorted(members)}; call the images 'images', or 'x_train' and 'x_test'")
            labels = find(_LABEL_KEYS, word)
            parts[split] = extract(images), extract(labels) if labels else None
    return parts


def _class_labels(targets: np.ndarray, layout: Layout) -> list[str]:
    """One label for each image, from a vector, a column or one-hot rows. Other targets, such as masks, give none."""
    if targets.shape[:1] != (layout.count,):
        raise UserError(f"its images are shaped {layout.shape} and its labels {targets.shape}")
    if targets.ndim > 2 or not targets.size:
        return []
    columns = np.array(targets).reshape(len(targets), -1)
    if columns.shape[1] == 1:
        return label_texts(columns[:, 0])
    is_one_hot = columns.dtype.kind in "buif" and ((columns != 0).sum(axis=1) == 1).all()
    return label_texts(columns.argmax(axis=1)) if is_one_hot else []


def label_texts(labels: np.ndarray) -> list[str]:
    """Return each label as text, which is empty where it is missing."""
    if labels.dtype.kind not in "fO":
        return labels.astype(str).tolist()
    texts = [f"{label:.15g}" if isinstance(label, float) else str(label) for label in labels.tolist()]
    return ["" if text in ("nan", "None", "<NA>") else text for text in texts]
