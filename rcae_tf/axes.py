"""Decides which axes of an array or dataset are images, rows, columns and channels, or refuses to guess."""

import tensorflow as tf

from . import datasets
from .errors import InputValueError

type Shape = tuple[int | None, ...]

# An axis this short is more likely channels than a side, if the other two are long.
MOST_COLOURS = 4
SHORTEST_LONG_SIDE = 9
# A picture is seldom more than this many times as long as it is wide, though a strip of many channels often is.
MOST_ASPECT = 4


def fits(shape: Shape, expected: Shape | None) -> bool:
    """Whether a shape is the expected one, in which None is a side of any length."""
    return expected is not None and tf.TensorShape(expected).is_compatible_with(shape)


def check_axes(shape: tuple[int, ...], expected: Shape | None, name: str) -> None:
    """Refuse an array that is plainly not (N, H, W) or (N, H, W, C). Images of the `expected` (H, W, C) pass."""
    if len(shape) not in (3, 4):
        raise InputValueError(f"{name} must be shaped (N, H, W) or (N, H, W, C); got {shape}")
    if len(shape) == 3 and _is_one_picture(*shape) and (*shape[1:], 1) != expected:
        raise InputValueError(
            f"{name} shaped {shape} look like one image (H, W, C), not a set (N, H, W); pass images[None] for one "
            "image, or images[..., None] for a set of thin grey strips"
        )
    if len(shape) == 4 and _has_channels_first(*shape[1:]) and not fits(shape[1:], expected):
        raise InputValueError(
            f"{name} must have their channels last, but each is shaped {shape[1:]}; pass np.moveaxis(images, 1, -1), "
            f"or rcae_tf.Images(images, shape={shape[1:]}) if they are strips of {shape[3]} channels"
        )


def holds_batches(dataset: tf.data.Dataset, expected: Shape | None, name: str) -> bool:
    """Whether a dataset's elements are batches, (N, H, W) or (N, H, W, C), rather than single images."""
    shape = dataset.element_spec.shape
    if shape.rank is None:
        return datasets.was_batched(dataset)
    if shape.rank != 3:
        return shape.rank == 4
    first, second, _ = shape
    if datasets.was_batched(dataset) or (first is None and second is not None):
        return True
    if _may_be_grey_batch(dataset) and not fits(shape, expected):
        raise InputValueError(
            f"each element of the dataset of {name} is shaped {shape}, which may be a batch of grey images or one "
            "image of many channels; pass dataset.unbatch() for the first, or dataset.batch(1) for the second"
        )
    return False


def _is_one_picture(height: int, width: int, channels: int) -> bool:
    return 0 < channels <= MOST_COLOURS and min(height, width) >= SHORTEST_LONG_SIDE


def _has_channels_first(channels: int, height: int, width: int) -> bool:
    return _is_one_picture(height, width, channels) and max(height, width) <= MOST_ASPECT * min(height, width)


def _may_be_grey_batch(dataset: tf.data.Dataset) -> bool:
    """For elements of three axes: the last two make a square, or a generator may have batched them out of sight."""
    first, second, last = dataset.element_spec.shape
    if last is None or last <= MOST_COLOURS:
        return False
    return second == last or (first != second and last >= SHORTEST_LONG_SIDE and not datasets.is_finite(dataset))
