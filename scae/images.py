"""Checks the caller's images, and reads them a chunk at a time, so that they need not fit in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

FULL_SCALE = {"uint8": 255, "uint16": 65535}
CHUNK_VALUES = 2**22
SHUFFLE_BUFFER_VALUES = 2**26


def as_pixels(images: Any) -> tf.Tensor:
    """Return uint8, uint16 or float images as a float32 tensor (N, H, W, C) on a [0, 1] scale."""
    images = tf.convert_to_tensor(images)
    images = images[..., None] if images.shape.rank == 3 else images
    return tf.cast(images, tf.float32) * (1 / FULL_SCALE.get(images.dtype.name, 1))


def checked(images: Any, name: str = "images") -> np.ndarray:
    """Return an array of images as (N, H, W, C), without copying it, or raise a ValueError that names its fault."""
    images = np.asarray(images)
    if images.ndim not in (3, 4):
        raise ValueError(f"{name} must be shaped (N, H, W) or (N, H, W, C); got {images.shape}")
    if images.size == 0:
        raise ValueError(f"there are no {name}: the array's shape is {images.shape}")
    if images.dtype.kind == "f":
        lowest, highest = images.min(), images.max()
        if np.isnan(highest):
            raise ValueError(f"{name} contain NaN")
        if lowest < 0 or highest > 1:
            raise ValueError(f"float {name} must lie in [0, 1]; these span [{lowest:g}, {highest:g}]")
    elif images.dtype.name not in FULL_SCALE:
        raise ValueError(f"{name} must be uint8, uint16, or float in [0, 1]; got {images.dtype}")
    return images if images.ndim == 4 else images[..., None]


class Images:
    """An array, memory map or `tf.data.Dataset` of images, behind one way of reading them.

    A dataset may be batched, and may pair images with labels, which are ignored. It is read once to check and count it.
    """

    def __init__(self, images: Any, name: str = "images") -> None:
        self.array: np.ndarray | None = None
        if isinstance(images, tf.data.Dataset):
            if images.cardinality() == tf.data.INFINITE_CARDINALITY:
                raise ValueError(f"the dataset of {name} never ends; leave out its repeat(), and give epochs instead")
            self._dataset = _single_images(images)
            self.count = 0
            for chunk in self._dataset.batch(64).as_numpy_iterator():
                first = checked(chunk, name)
                self.count += len(chunk)
            if self.count == 0:
                raise ValueError(f"there are no {name}: the dataset is empty")
        else:
            first = self.array = checked(images, name)
            self.count = len(first)
        self.shape: tuple[int, ...] = first.shape[1:]
        self.dtype = np.dtype(first.dtype.name if first.dtype.name in FULL_SCALE else "float32")
        self.chunk_size = max(1, CHUNK_VALUES // first[0].size)

    def in_order(self, size: int) -> Iterator[np.ndarray]:
        """Yield every image once, in chunks (size, H, W, C)."""
        if self.array is None:
            return map(self._tidy, self._dataset.batch(size).as_numpy_iterator())
        return (self._tidy(self.array[start : start + size]) for start in range(0, self.count, size))

    def shuffled(self, total: int, size: int, seed: list[int]) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Yield `total` images in chunks of `size`, going round again if need be, each with its indices in an array."""
        generator = np.random.default_rng(seed)
        if self.array is None:
            buffer = min(self.count, max(16, SHUFFLE_BUFFER_VALUES // int(np.prod(self.shape))))
            dataset = self._dataset.shuffle(buffer, int(generator.integers(2**31)), reshuffle_each_iteration=False)
            for chunk in dataset.repeat().take(total).batch(size).as_numpy_iterator():
                yield self._tidy(chunk), None
        else:
            for indices in np.split(np.resize(generator.permutation(self.count), total), range(size, total, size)):
                yield self._tidy(self.array[indices]), indices

    def sample(self, seed: int) -> np.ndarray:
        """Return a few million values' worth of images, drawn at random, as float32 in [0, 1]."""
        count = min(self.count, max(8, self.chunk_size))
        return as_pixels(next(self.shuffled(count, count, [seed]))[0]).numpy()

    def _tidy(self, chunk: np.ndarray) -> np.ndarray:
        return chunk.astype(self.dtype, copy=False).reshape(-1, *self.shape)


def _single_images(dataset: tf.data.Dataset) -> tf.data.Dataset:
    if isinstance(dataset.element_spec, dict):
        dataset = dataset.map(lambda example: example["image"])
    elif isinstance(dataset.element_spec, tuple):
        dataset = dataset.map(lambda image, *_: image)
    shape = dataset.element_spec.shape
    # Batches of grey images, (N, H, W), differ from single images, (H, W, C), in their open first axis.
    batched = shape.rank == 4 or (shape.rank == 3 and shape[0] is None and shape[1] is not None)
    return dataset.unbatch() if batched else dataset
