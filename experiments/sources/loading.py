"""Decodes a whole source once, for training or for a classifier."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import UserError
from ..observer import QUIET, Observer
from . import sampling
from .blocks import Block, spans
from .catalogs import Data
from .geometry import Canvas, Needs, Size, check_canvas, choose_geometry, pad
from .image_set import ImageSet, allocate
from .intensity import Levels, is_unit
from .pixels import full_scale
from .places import is_doubtful_class
from .preprocessing import Preprocessing, Units
from .reader import Decoded, Reader
from .reading import Reading, parse_options
from .source import Source
from .splits import TRAIN, divide


def read_images(source: Data, **options: Any) -> ImageSet:
    """Return a source's `images`, `names` and `labels`, as the training commands read them.

    Args:
        source: whatever `--data` takes, an array, or a list of arrays or of paths.
        options: `size`, `crop`, `intensity`, `include`, `exclude`, `axes` and `skip_unreadable`, as in the command.
    """
    return load_source(source, **options).everything


def load_source(data: Data, observer: Observer = QUIET, **options: Any) -> Source:
    """Like `read_images`, with the division into training and test images."""
    return load_for_training(Reader(data, Reading(**parse_options(**options))), Needs(), observer)


def load_for_training(reader: Reader, needs: Needs, observer: Observer) -> Source:
    """Read a source, and infer from its training images whatever the options leave open."""
    reading = reader.reading
    if reading.size:
        check_canvas(*reading.size)
    blocks = reader.blocks(for_training=True)
    training = [block for block in blocks if block.split == TRAIN] or blocks
    geometry, size = choose_geometry([(block.shape[0], block.shape[1]) for block in training], reading, needs)
    units = _common_units(blocks)
    unscaled = Preprocessing(*size, _common_channels(training), 0.0, 1.0, units.white, geometry)
    unscaled = replace(unscaled, axes=reading.axes, format_1=reading.format_1)
    regions = _choose_regions(blocks, unscaled, units.dtype, needs)
    capacity = sum(map(len, blocks if regions is None else regions.values()))

    levels = Levels()
    parts = _decoded(reader, blocks, unscaled.channels, None if geometry == "tiles" else unscaled.canvas, observer)
    parts = _measured(parts, units, levels, {block.split for block in training})
    parts = parts if regions is None else _sampled(parts, regions, size)
    source = _collect(reader, parts, allocate((capacity, *unscaled.shape), units.dtype), unscaled)

    preprocessing = _with_range(unscaled, levels, units, reader)
    images = source.everything.images
    for span in spans(len(images), images[0].nbytes):
        reader.exposure.add(images[span], preprocessing.low, preprocessing.high)
        images[span] = preprocessing.rescale(images[span], units, units.dtype)
    reader.catalog.notes += _notes(source, training, reader, levels)
    reader.report(preprocessing.describe(), observer)
    return replace(source, preprocessing=preprocessing)


def load_for_run(reader: Reader, preprocessing: Preprocessing, observer: Observer) -> Source:
    """Read every image of a source onto a run's canvas, in the run's intensity range."""
    blocks = reader.blocks()
    dtype = _common_units(blocks).dtype

    def rescaled(part: Decoded) -> Decoded:
        reader.exposure.add(part.images, *preprocessing.range_in(part.units))
        return replace(part, images=preprocessing.rescale(part.images, part.units, dtype))

    parts = map(rescaled, _decoded(reader, blocks, preprocessing.channels, preprocessing.canvas, observer))
    source = _collect(reader, parts, allocate((sum(map(len, blocks)), *preprocessing.shape), dtype), preprocessing)
    reader.report(preprocessing.describe(), observer)
    return source


def _common_channels(blocks: Sequence[Block]) -> int:
    """Colour if any picture is in colour. Other counts cannot be converted, so the commonest wins."""
    counts = Counter(block.shape[2] for block in blocks)
    commonest = counts.most_common(1)[0][0]
    return 3 if commonest == 1 and 3 in counts else commonest


def _common_units(blocks: Sequence[Block]) -> Units:
    """Those of the widest format, which holds every image without loss."""
    types = {block.dtype.name for block in blocks}
    dtype = np.dtype("uint8" if types == {"uint8"} else "uint16" if types <= {"uint8", "uint16"} else "float32")
    are_counts = any(full_scale(np.dtype(name)) is None for name in types)
    return Units(dtype, None if are_counts else full_scale(dtype))


def _choose_regions(
    blocks: list[Block], preprocessing: Preprocessing, dtype: np.dtype, needs: Needs
) -> dict[str, list[sampling.Region]] | None:
    """The parts to keep of each image, or None to keep every image whole."""
    size, is_tiled = (preprocessing.height, preprocessing.width), preprocessing.geometry == "tiles"
    bytes_each = math.prod(preprocessing.shape) * dtype.itemsize
    most = sampling.most_images(size, bytes_each, is_tiled, needs.enough_images or 0)
    if not is_tiled and (needs.enough_images is None or sum(map(len, blocks)) <= most):
        return None
    return sampling.choose_regions(blocks, size if is_tiled else None, most)


def _decoded(
    reader: Reader, blocks: list[Block], channels: int, canvas: Canvas | None, observer: Observer
) -> Iterator[Decoded]:
    return observer.watch(f"Reading {reader.name}", reader.decode(blocks, channels, canvas), sum(map(len, blocks)))


def _measured(parts: Iterable[Decoded], units: Units, levels: Levels, splits: set[str]) -> Iterator[Decoded]:
    """Bring the images to common units, and add those of some splits to `levels`."""
    for part in parts:
        own_white = full_scale(part.block.dtype)
        if units.white and own_white and own_white != units.white:
            part = replace(part, images=part.images * np.asarray(units.white / own_white, units.dtype))
        if part.block.split in splits:
            levels.add(part.images.astype(units.dtype, copy=False))
        yield part


def _sampled(parts: Iterable[Decoded], regions: dict[str, list[sampling.Region]], size: Size) -> Iterator[Decoded]:
    """Yield the chosen regions of one image at a time."""
    for part in parts:
        for index, name in enumerate(part.block.names):
            if name in regions:
                crops = np.stack([part.images[index][region] for region in regions[name]])
                frame = min(part.frame[0], size[0]), min(part.frame[1], size[1])
                yield Decoded(part.block.take([index]), pad(crops, size), frame, part.units)


def _collect(reader: Reader, parts: Iterable[Decoded], room: np.ndarray, preprocessing: Preprocessing) -> Source:
    """Store the images in `room`. A part holds several images, or several crops of one."""
    blocks: list[Block] = []
    crop_counts: list[int] = []
    frames: list[Size] = []
    for part in parts:
        room[len(frames) : len(frames) + len(part.images)] = part.images
        blocks.append(part.block)
        crop_counts += [len(part.images) // len(part.block)] * len(part.block)
        frames += [part.frame] * len(part.images)
    reader.require(len(frames))
    origins = np.repeat(np.arange(len(crop_counts)), crop_counts)
    names = [name for block in blocks for name in block.names]
    labels = np.array([label for block in blocks for label in block.labels])
    everything = ImageSet(room[: len(frames)], [names[each] for each in origins], labels[origins], np.array(frames))
    splits = np.repeat([block.split for block in blocks], list(map(len, blocks)))
    # Folders are listed class by class, and callers may take the first few hundred images.
    division = divide(splits, shuffle=reader.catalog.kind == "folder")
    kind = reader.catalog.kind
    return Source(reader.name, kind, everything, origins, blocks, division, preprocessing, reader.count, reader.skipped)


def _with_range(unscaled: Preprocessing, levels: Levels, units: Units, reader: Reader) -> Preprocessing:
    """Fill in the intensity range, as given or from the training images."""
    reading = reader.reading
    inferred = levels.range(units.dtype, are_counts=units.white is None)
    low, high = reading.intensity or inferred
    if reading.format_1:
        # Release 0.2 kept only six digits of the range in a checkpoint.
        low, high = (
            own if f"{own:g}" == f"{kept:g}" else kept for own, kept in zip(inferred, (low, high), strict=True)
        )
    if units.white != 1.0 or is_unit(low, high):
        return replace(unscaled, low=low, high=high)
    if not reading.intensity and reader.catalog.kind == "arrays":
        raise UserError(
            f"Float images must lie in [0, 1], and those of {reader.name} run from {levels.lowest:g} to "
            f"{levels.highest:g}. Rescale them, or pass --intensity={levels.lowest:g}:{levels.highest:g}."
        )
    return replace(unscaled, low=low, high=high, full_scale=None)


def _notes(source: Source, training: list[Block], reader: Reader, levels: Levels) -> Iterator[str]:
    """Say what was decided for the user."""
    reading = reader.reading
    if reader.aside:
        yield (
            f"Left out {len(reader.aside):,} masks or files outside the splits, such as {reader.aside[0]}. "
            "To train on them, point --data at their folder."
        )
    if doubtful := [name for name in np.unique(source.everything.labels).tolist() if is_doubtful_class(name)]:
        yield f"The folder {doubtful[0]} counts as a class. If it holds test images or masks, pass --exclude for it."
    geometry, sizes = source.preprocessing.geometry, {block.shape[:2] for block in training}
    if geometry == "tiles":
        yield f"Training takes {len(source.everything):,} unscaled tiles. Pass --size to scale whole images instead."
    elif len(source.everything) < source.count:
        yield f"Training takes a sample of {len(source.everything):,} images. Pass --max-images for more."
    if geometry != "tiles" and len(sizes) > 1 and not reading.size:
        manner = "scaled and cropped" if geometry == "crop" else "scaled to fit and padded"
        yield f"The images come in {len(sizes):,} sizes, so they are {manner}. Pass --size to choose another size."
    if levels.has_hot_pixels and not reading.intensity:
        yield f"Lone pixels of up to {levels.highest:g} count as hot, and are clipped. Pass --intensity to keep them."
    if len(examples := {block.dtype: block.names[0] for block in training}) > 1:
        listed = ", ".join(f"{dtype} as in {name}" for dtype, name in examples.items())
        yield (
            f"The images differ in depth ({listed}) and share one intensity range, "
            "so those that use little of their format's range will be dark."
        )
