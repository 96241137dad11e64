"""Checks the caller's images, and reads them a chunk at a time, so that they need not fit in memory."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import tensorflow as tf

from . import datasets
from .axes import Shape, check_axes, holds_batches
from .errors import InputValueError

FULL_SCALE = {"uint8": 255, "uint16": 65535}
CHUNK_VALUES = 2**22
SHUFFLE_BUFFER_VALUES = 2**26
# A dataset that is not known to end, such as a generator's, is given up on after this many images or values.
MOST_UNCOUNTED_IMAGES = 100_000
MOST_UNCOUNTED_VALUES = 2**32


def as_pixels(images: Any) -> tf.Tensor:
    """Return uint8, uint16 or float images as a float32 tensor (N, H, W, C) on a [0, 1] scale."""
    images = tf.convert_to_tensor(images)
    images = images[..., None] if images.shape.rank == 3 else images
    return tf.cast(images, tf.float32) * (1 / FULL_SCALE.get(images.dtype.name, 1))


class Images:
    """An array, memory map or `tf.data.Dataset` of images of one size, behind one way of reading them.

    A dataset may be batched and may carry labels, which are ignored. It is read once here, to check and count it.

    Args:
        images: uint8, uint16, or float in [0, 1], shaped (N, H, W) or (N, H, W, C).
        shape: (H, W, C) of an image, with None for a side of any length. Axes that fit it are never doubted.
        name: what messages call the images.

    Attributes:
        array: (N, H, W, C), not copied; None for a dataset.
        count: N.
        shape: (H, W, C).
        dtype: of the chunks: uint8, uint16 or float32.
    """

    def __init__(self, images: Any, shape: Shape | None = None, name: str = "images") -> None:
        self._expected, self._name = shape, name
        self.array: np.ndarray | None = None
        if isinstance(images, tf.data.Dataset):
            self._dataset = self._singly(images)
            self.count, chunk = self._survey()
        else:
            chunk = self.array = self._checked(self._as_array(images))
            self.count = len(chunk)
        self.shape: tuple[int, ...] = chunk.shape[1:]
        self.dtype = np.dtype(chunk.dtype.name if chunk.dtype.name in FULL_SCALE else "float32")
        self.chunk_size = max(1, CHUNK_VALUES // math.prod(self.shape))

    @classmethod
    def of(cls, images: Any, shape: Shape | None = None, name: str = "images") -> Self:
        """Return `images` themselves if they are checked already."""
        return images if isinstance(images, cls) else cls(images, shape, name)

    def in_order(self, size: int, shard: int = 0, shards: int = 1) -> Iterator[np.ndarray]:
        """Yield every `shards`-th image from number `shard` on, in chunks (size, H, W, C) of `dtype`."""
        if self.array is None:
            return map(self._tidy, self._dataset.shard(shards, shard).batch(size).as_numpy_iterator())
        own = self.array[shard::shards]
        return (self._tidy(own[start : start + size]) for start in range(0, len(own), size))

    def batches(self, size: int, shard: int = 0, shards: int = 1) -> Iterator[np.ndarray]:
        """Yield the chunks of `in_order` as float32 in [0, 1]."""
        for chunk in self.in_order(size, shard, shards):
            yield np.divide(chunk, FULL_SCALE.get(self.dtype.name, 1), dtype=np.float32)

    def shuffled(self, total: int, size: int, seed: list[int]) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Yield `total` images in chunks of `size`, going round again if need be, each with its indices in an array."""
        generator = np.random.default_rng(seed)
        if self.array is None:
            buffer = min(self.count, max(16, SHUFFLE_BUFFER_VALUES // math.prod(self.shape)))
            dataset = self._dataset.shuffle(buffer, int(generator.integers(2**31)), reshuffle_each_iteration=False)
            for chunk in dataset.repeat().take(total).batch(size).as_numpy_iterator():
                yield self._tidy(chunk), None
        else:
            order = np.resize(generator.permutation(self.count), total)
            for indices in np.split(order, range(size, total, size)):
                yield self._tidy(self.array[indices]), indices

    def sample(self, values: int = 2**21) -> np.ndarray:
        """Return about `values` values' worth of images, and at least eight, evenly spread, as float32 in [0, 1]."""
        count = min(self.count, max(8, values // math.prod(self.shape)))
        return next(self.batches(count, shards=self.count // count))

    def random_sample(self, seed: int) -> np.ndarray:
        """Return a chunk's worth of images, and at least eight, drawn at random, as float32 in [0, 1]."""
        count = min(self.count, max(8, self.chunk_size))
        chunk, _ = next(self.shuffled(count, count, [seed]))
        return as_pixels(chunk).numpy()

    def _tidy(self, chunk: np.ndarray) -> np.ndarray:
        return chunk.astype(self.dtype, copy=False).reshape(-1, *self.shape)

    def _as_array(self, images: Any) -> np.ndarray:
        try:
            return np.asarray(images)
        except ValueError as error:
            raise InputValueError(f"the {self._name} must share one shape") from error

    def _singly(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        if datasets.is_endless(dataset):
            raise InputValueError(
                f"the dataset of {self._name} never ends; leave out its repeat(), or end it with take(n)"
            )
        dataset = datasets.without_labels(dataset)
        return dataset.unbatch() if self._holds_batches(dataset) else dataset

    def _holds_batches(self, dataset: tf.data.Dataset) -> bool:
        return holds_batches(dataset, self._expected, self._name)

    def _survey(self) -> tuple[int, np.ndarray]:
        """Check the whole dataset, and return the number of its images and its last chunk (n, H, W, C)."""
        values = self._dataset.element_spec.shape.num_elements()
        size = min(64, max(1, CHUNK_VALUES // values)) if values else 1
        finite = datasets.is_finite(self._dataset)
        count, shapes = 0, set()
        for part in self._dataset.batch(size).as_numpy_iterator():
            chunk = self._checked(part)
            count += len(chunk)
            shapes.add(chunk.shape[1:])
            if len(shapes) > 1:
                raise InputValueError(f"the {self._name} must share one shape; got {sorted(shapes)} among them")
            if not finite and (count > MOST_UNCOUNTED_IMAGES or count * chunk[0].size > MOST_UNCOUNTED_VALUES):
                raise InputValueError(
                    f"the dataset has given {count:,} {self._name} and may never end; pass dataset.take(n), which "
                    "reads at most n elements, however large n is"
                )
        if count == 0:
            raise InputValueError(f"there are no {self._name}: the dataset is empty")
        return count, chunk

    def _checked(self, images: np.ndarray) -> np.ndarray:
        """Return an array as (N, H, W, C), without copying it, or raise an InputValueError that names its fault."""
        check_axes(images.shape, self._expected, self._name)
        if images.size == 0:
            raise InputValueError(f"there are no {self._name}: the array's shape is {images.shape}")
        if images.dtype.kind == "f":
            lowest, highest = images.min(), images.max()
            if np.isnan(highest):
                raise InputValueError(f"the {self._name} contain NaN")
            if lowest < 0 or highest > 1:
                raise InputValueError(f"float {self._name} must lie in [0, 1]; these span [{lowest:g}, {highest:g}]")
        elif images.dtype.name not in FULL_SCALE:
            raise InputValueError(f"{self._name} must be uint8, uint16, or float in [0, 1]; got {images.dtype}")
        return images if images.ndim == 4 else images[..., None]
