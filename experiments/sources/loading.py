"""Decode a whole source once, for training."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from . import defaults
from .catalog import TRAIN, Block, spans
from .image_set import ImageSet, allocate
from .options import parse_intensity, parse_size
from .preprocessing import Preprocessing, full_scale
from .reader import Reader
from .source import Source, divide


def load_source(
    source: str | Path,
    *,
    size: str | int | tuple[int, int] | None = None,
    intensity: str | tuple[float, float] | None = None,
    skip_unreadable: bool = False,
    preprocessing: Preprocessing | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Source:
    """Read a folder, an .npy or .npz file, a TFDS name, `sample:digits` or `sample:photos`.

    `size` and `intensity` are as the options of those names, and are inferred from the training images by default.
    An earlier run's `preprocessing` takes the place of both. `on_progress` is told the share decoded so far.
    """
    shape = preprocessing.shape[:2] if preprocessing else None if size is None else parse_size(size)
    given_range = None if intensity is None else parse_intensity(intensity)
    if shape:
        defaults.check_size(*shape)
    reader = Reader(str(source), skip_unreadable, shape)
    blocks = list(reader.blocks())
    if not blocks:
        raise ValueError(f"There are no {'readable ' if reader.skipped else ''}images in {source}.")
    training = [block for block in blocks if block.split == TRAIN] or blocks
    shape = shape or defaults.choose_size(training, reader.notes)
    defaults.check_size(*shape)
    channels = preprocessing.channels if preprocessing else defaults.choose_channels(training)

    # Until the range is known, images are stored in the units of the widest format among them.
    dtype = defaults.common_type(blocks)
    scales = {full_scale(block.dtype) for block in blocks}
    scale = None if None in scales else full_scale(dtype)
    images = allocate((sum(len(block.names) for block in blocks), *shape, channels), dtype)
    names: list[str] = []
    labels: list[str] = []
    splits: list[str] = []
    for block, decoded in reader.decode(blocks, channels, shape):
        if preprocessing:
            reader.watch_range(decoded, preprocessing)
            decoded = preprocessing.rescale(decoded, dtype)
        elif scale and (own := full_scale(block.dtype)) and own != scale:
            decoded = decoded * np.asarray(scale / own, dtype)
        images[len(names) : len(names) + len(decoded)] = decoded
        names += block.names
        labels += block.labels or [""] * len(decoded)
        splits += [block.split] * len(decoded)
        on_progress(len(names) / len(images))
    images = images[: len(names)]
    # Folders are listed class by class, and callers may take the first few hundred images.
    division = divide(np.array(splits), shuffle=reader.catalog.kind == "folder")

    if preprocessing is None:
        unscaled = Preprocessing(*shape, channels, 0.0, 1.0, scale)
        rows = np.sort(division.train if division.given else np.concatenate([division.train, division.test]))
        preprocessing = _with_range(unscaled, given_range, images, rows, reader)
        for span in spans(len(images), images[0].nbytes):
            reader.watch_range(images[span], preprocessing)
            images[span] = preprocessing.rescale(images[span], dtype)
        _note_mixed_depths(blocks, reader)
    everything = ImageSet(images, names, np.array(labels))
    summary = reader.summary(preprocessing)
    return Source(str(source), reader.catalog.kind, everything, division, preprocessing, reader.skipped, summary)


def _with_range(
    unscaled: Preprocessing, given: tuple[float, float] | None, images: np.ndarray, rows: np.ndarray, reader: Reader
) -> Preprocessing:
    """Fill in the intensity range, as given or from the training images `images[rows]`."""
    if images.dtype.kind == "u":
        low, high = given or (0.0, defaults.choose_white(images, rows))
        return replace(unscaled, low=low, high=high)
    low, high = given or defaults.extremes(images, rows)
    # Arithmetic on images in [0, 1] often leaves them a rounding error outside it.
    if unscaled.full_scale and low > -1e-5 and high < 1 + 1e-5:
        return replace(unscaled, low=low, high=high) if given else unscaled
    if not given:
        if unscaled.full_scale and reader.catalog.kind == "arrays":
            raise ValueError(
                f"Float images must lie in [0, 1], and those of {reader.source} run from {low:g} to {high:g}. "
                f"Rescale them, or pass --intensity={low:g}:{high:g}."
            )
        low, high = min(low, 0.0), max(high, 1.0) if unscaled.full_scale else defaults.top_of_bits(max(high, 1))
    return replace(unscaled, low=low, high=high, full_scale=None)


def _note_mixed_depths(blocks: list[Block], reader: Reader) -> None:
    examples = {block.dtype: block.names[0] for block in blocks}
    if len(examples) > 1:
        listed = ", ".join(f"{dtype} as in {name}" for dtype, name in examples.items())
        reader.notes.append(
            f"The images differ in depth ({listed}) and share one intensity range, "
            "so those that use little of their format's range will be dark."
        )
