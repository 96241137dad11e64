"""Decoded images with their names, in memory or, when large, in a temporary file."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..errors import UserError
from .blocks import spans
from .geometry import middle
from .pixels import to_unit

LARGEST_IN_MEMORY = 1 << 29
CHUNK_VALUES = 1 << 22


@dataclass(frozen=True)
class ImageSet:
    """Images as a model takes them.

    Attributes:
        images: (N, H, W, C), whose type's full scale is the intensity range: uint8, uint16, or float32 in [0, 1].
        labels: (N,) each image's class, or "".
        frames: (N, 2) the height and width of each image's middle part that is not padding.
    """

    images: np.ndarray
    names: list[str]
    labels: np.ndarray
    frames: np.ndarray

    @classmethod
    def of(cls, images: np.ndarray) -> ImageSet:
        """Return a set of nameless images without padding."""
        count = len(images)
        return cls(images, [""] * count, np.full(count, ""), np.tile(images.shape[1:3], (count, 1)))

    def __len__(self) -> int:
        return len(self.names)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.images, dtype, copy=copy)

    @property
    def pixels(self) -> np.ndarray:
        """The images as float32 in [0, 1]."""
        return to_unit(self.images)

    @property
    def value_count(self) -> int:
        """The number of values that are not padding."""
        return int(self.frames.prod(axis=1).sum()) * self.images.shape[3]

    def take(self, indices: np.ndarray) -> ImageSet:
        """Return the images at `indices`: a view where they are consecutive, otherwise a copy."""
        if len(indices) and (np.diff(indices) == 1).all():
            images = self.images[indices[0] : indices[-1] + 1]
        else:
            images = allocate((len(indices), *self.images.shape[1:]), self.images.dtype)
            for span in spans(len(indices), self.images[0].nbytes):
                images[span] = self.images[indices[span]]
        return ImageSet(images, [self.names[index] for index in indices], self.labels[indices], self.frames[indices])

    def chunks(self, values: int = CHUNK_VALUES) -> Iterator[ImageSet]:
        """Yield views of consecutive images that hold about this many values, and at least one image."""
        for span in spans(len(self), self.images[0].size, values):
            yield ImageSet(self.images[span], self.names[span], self.labels[span], self.frames[span])

    def unpadded(self, outputs: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each size of frame, yield the rows that have it, and their images and `outputs` without the padding."""
        for frame in np.unique(self.frames, axis=0).tolist():
            rows = np.flatnonzero((self.frames == frame).all(axis=1))
            chosen = slice(None) if len(rows) == len(self) else rows
            inside = middle(self.images.shape[1:3], frame)
            yield rows, self.images[inside][chosen], outputs[inside][chosen]


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Return an uninitialised array; a large one is mapped from a nameless file, which no crash can leave behind."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= LARGEST_IN_MEMORY:
        return np.empty(shape, dtype)
    folder = tempfile.gettempdir()
    # Writing to a mapped file on a full disk kills the process with no message.
    if size > (free := shutil.disk_usage(folder).free):
        raise UserError(
            f"The data needs {size / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free. "
            "Pass a smaller --size, or set TMPDIR to a folder on a larger disk."
        )
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.dtype(dtype), "w+", shape=shape)
