"""Checks the caller's images, and reads them a batch at a time, so that they need not fit in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

FULL_SCALE = {"uint8": 255, "uint16": 65535}


class Images:
    """An array, memory map or `tf.data.Dataset` of images of one size.

    A dataset may be batched and may carry labels, which are ignored. It is read once here, to check and count it.
    """

    def __init__(self, images: Any) -> None:
        self._source: Any = _unbatched(images) if isinstance(images, tf.data.Dataset) else np.asarray(images)
        parts = [self._source] if isinstance(self._source, np.ndarray) else self._source.batch(1).as_numpy_iterator()
        self.count = 0
        shapes = set()
        for part in parts:
            _check(part)
            self.count += len(part)
            shapes.add((*part.shape[1:], 1)[:3])
        if self.count == 0:
            raise ValueError("there are no images: the dataset is empty")
        if len(shapes) > 1:
            raise ValueError(f"the images must share one shape; got {sorted(shapes)[:2]} among them")
        self.shape: tuple[int, ...] = shapes.pop()

    def batches(self, size: int, shard: int = 0, shards: int = 1) -> Iterator[np.ndarray]:
        """Yield every `shards`-th image from number `shard` on, as float32 batches (n, H, W, C) in [0, 1]."""
        if isinstance(self._source, np.ndarray):
            own = self._source[shard::shards]
            parts: Iterator[np.ndarray] = (own[start : start + size] for start in range(0, len(own), size))
        else:
            parts = self._source.shard(shards, shard).batch(size).as_numpy_iterator()
        for part in parts:
            yield np.divide(part, FULL_SCALE.get(part.dtype.name, 1), dtype=np.float32).reshape(-1, *self.shape)

    def sample(self, values: int = 2**21) -> np.ndarray:
        """Return about `values` values' worth of images, and at least eight, evenly spread through the source."""
        count = min(self.count, max(8, values // int(np.prod(self.shape))))
        return next(self.batches(count, shards=self.count // count))


def _check(images: np.ndarray) -> None:
    if images.ndim not in (3, 4):
        raise ValueError(f"images must be shaped (N, H, W) or (N, H, W, C); got {images.shape}")
    if images.size == 0:
        raise ValueError(f"there are no images: the array's shape is {images.shape}")
    if images.dtype.kind != "f":
        if images.dtype.name not in FULL_SCALE:
            raise ValueError(f"images must be uint8, uint16, or float in [0, 1]; got {images.dtype}")
    elif np.isnan(highest := images.max()):
        raise ValueError("the images contain NaN")
    elif (lowest := images.min()) < 0 or highest > 1:
        raise ValueError(f"float images must lie in [0, 1]; these span [{lowest:g}, {highest:g}]")


def _unbatched(dataset: tf.data.Dataset) -> tf.data.Dataset:
    if isinstance(dataset.element_spec, dict | tuple):
        dataset = dataset.map(lambda first, *_: first["image"] if isinstance(first, dict) else first)
    shape = dataset.element_spec.shape
    # A batch of grey images, (N, H, W), is told from one image, (H, W, C), by its open first axis.
    is_batch = shape.rank == 4 or (shape.rank == 3 and shape[0] is None and shape[1] is not None)
    return dataset.unbatch() if is_batch else dataset
