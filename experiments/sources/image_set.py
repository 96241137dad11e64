"""Decoded images with their names, in memory or, when large, in a temporary file."""

import math
import shutil
import tempfile
from dataclasses import dataclass

import numpy as np
import psutil
from numpy.typing import DTypeLike

from .catalog import spans

LARGEST_IN_MEMORY = min(1 << 30, psutil.virtual_memory().total // 8)


@dataclass(frozen=True)
class ImageSet:
    """Images (N, H, W, C) whose type's full scale is the run's intensity range.

    The type is uint8, uint16, or float32 in [0, 1]. `labels` holds a string for each image, empty where it has none.
    """

    images: np.ndarray
    names: list[str]
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    def take(self, indices: np.ndarray) -> ImageSet:
        """The images at `indices`: a view where they are consecutive, otherwise a copy."""
        if len(indices) and (np.diff(indices) == 1).all():
            images = self.images[indices[0] : indices[-1] + 1]
        else:
            images = allocate((len(indices), *self.images.shape[1:]), self.images.dtype)
            for span in spans(len(indices), self.images[0].nbytes):
                images[span] = self.images[indices[span]]
        return ImageSet(images, [self.names[index] for index in indices], self.labels[indices])


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An uninitialised array; a large one is mapped from a nameless file, which no crash can leave behind."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= LARGEST_IN_MEMORY:
        return np.empty(shape, dtype)
    folder = tempfile.gettempdir()
    # Writing to a mapped file on a full disk kills the process with no message.
    if size > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"The data needs {size / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free. "
            "Pass a smaller --size, or set TMPDIR to a folder on a larger disk."
        )
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.dtype(dtype), "w+", shape=shape)


def to_unit(images: np.ndarray) -> np.ndarray:
    """An `ImageSet`'s images as the float32 values in [0, 1] that a saved model takes."""
    if images.dtype.kind == "f":
        return np.asarray(images, np.float32)
    return np.divide(np.asarray(images), np.iinfo(images.dtype).max, dtype=np.float32)
