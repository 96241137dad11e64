"""Which axes of an array are an image's rows, columns and channels, and which only count images."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import UserError

MOST_CHANNELS = 8


@dataclass(frozen=True)
class Layout:
    """An array's shape, with a letter for each axis: Y, X, C, or N for any that counts images."""

    shape: tuple[int, ...]
    roles: str

    @classmethod
    def named(cls, shape: tuple[int, ...], axes: str) -> Layout:
        return cls(shape, re.sub("[^YXC]", "N", axes))

    @property
    def stack_shape(self) -> tuple[int, ...]:
        return tuple(length for length, role in zip(self.shape, self.roles, strict=True) if role == "N")

    @property
    def count(self) -> int:
        return math.prod(self.stack_shape)

    @property
    def image_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[self.roles.index(role)] if role in self.roles else 1 for role in "YXC")

    def resized(self, image_shape: Sequence[int]) -> Layout:
        """Return the same layout for images shaped (H, W, C). An axis for the channels is added if they need one."""
        lengths = dict(zip("YXC", image_shape, strict=True))
        shape = tuple(lengths.get(role, length) for length, role in zip(self.shape, self.roles, strict=True))
        if "C" in self.roles or lengths["C"] == 1:
            return Layout(shape, self.roles)
        return Layout((*shape, lengths["C"]), self.roles + "C")

    def view(self, array: np.ndarray) -> np.ndarray:
        """Return a view of such an array as (1, *stack_shape, H, W, C), from which `index` picks images."""
        order = sorted(range(array.ndim), key=lambda axis: "NYXC".index(self.roles[axis]))
        return np.expand_dims(array.transpose(order), 0 if "C" in self.roles else (0, -1))

    def index(self, rows: Sequence[int]) -> tuple[np.ndarray, ...]:
        return np.unravel_index(rows, (1, *self.stack_shape))


@dataclass(frozen=True)
class Hints:
    """What settles a doubtful file: `--axes`, and else the axes and image shape of the run that is being applied.

    A run of `format_1` has learned deep JPEG 2000, Netpbm and ImageJ's colour tables as Pillow renders them.
    """

    axes: str | None = None
    run_axes: str | None = None
    run_shape: tuple[int, ...] | None = None
    format_1: bool = False

    def given(self, shape: tuple[int, ...]) -> Layout | None:
        """Return the layout that the user has named for arrays of this rank, now or in training, if any."""
        if self.axes and len(self.axes) == len(shape):
            return Layout.named(shape, self.axes)
        if self.run_shape and self.run_axes and len(self.run_axes) == len(shape):
            layout = Layout.named(shape, self.run_axes)
            is_picture = "C" not in layout.roles and len(shape) > 2 and ends_in_channels(shape) and shape[-1] <= 4
            return layout if layout.image_shape[2] == self.run_shape[2] and not is_picture else None
        return None

    def choose(self, shape: tuple[int, ...], first: str, second: str) -> Layout:
        """Return the one of two layouts that has the run's channels, or ask for `--axes`."""
        layouts = [Layout(shape, roles) for roles in (first, second)]
        fitting = [each for each in layouts if self.run_shape and each.image_shape[2] == self.run_shape[2]]
        if len(fitting) == 1:
            return fitting[0]
        readings = (
            f"--axes {each.roles} for {each.count:,} of {' x '.join(map(str, each.image_shape))}" for each in layouts
        )
        raise UserError(f"its shape, {shape}, does not say which axis holds channels; pass {', or '.join(readings)}")


def array_layout(shape: tuple[int, ...], hints: Hints) -> Layout:
    """Return the layout of an array, which is (N, H, W) or (N, H, W, C) unless its shape says otherwise."""
    if layout := hints.given(shape):
        return layout
    if len(shape) == 3:
        if ends_in_channels(shape) and shape[2] <= 4:
            return Layout(shape, "YXC")
        doubtful = ends_in_channels(shape) or _is_square_cube(shape)
        return hints.choose(shape, "NYX", "YXC") if doubtful else Layout(shape, "NYX")
    if len(shape) == 4:
        _, first, middle, last = shape
        if first <= MOST_CHANNELS < min(middle, last):
            return Layout(shape, "NCYX")
        is_last = last <= max(4, min(first, middle)) or first == middle
        return Layout(shape, "NYXC") if is_last else hints.choose(shape, "NYXC", "NCYX")
    raise UserError(
        f"images must be shaped (N, H, W) or (N, H, W, C), and these are {shape}; "
        "for another shape pass --axes, such as YX for one image or TZYXC"
    )


def unnamed_layout(shape: tuple[int, ...], hints: Hints) -> Layout:
    """Return the layout of a TIFF's pages where nothing names their axes."""
    pages, channels = "YX".rjust(len(shape), "N"), "YXC".rjust(len(shape), "N")
    if len(shape) > 2 and ends_in_channels(shape):
        return Layout(shape, channels)
    if len(shape) > 2 and (_is_square_cube(shape) or 8 * shape[-1] <= min(shape[-3:-1])):
        return hints.choose(shape, pages, channels)
    return Layout(shape, pages)


def ends_in_channels(shape: tuple[int, ...]) -> bool:
    return shape[-1] <= MOST_CHANNELS < min(shape[-3:-1])


def _is_square_cube(shape: tuple[int, ...]) -> bool:
    """Whether this looks as much like one square image of many bands as like a stack of narrow ones."""
    return shape[-3] == shape[-2] >= 2 * shape[-1]
