"""Feeds shuffled batches to a trainer, with the frozen encoders' output cached where that pays."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from rcae_tf.images import CHUNK_VALUES, Images

from .inference import chain_predictor
from .pairs import encoders
from .schedule import Schedule


@dataclass(frozen=True)
class Batching:
    """How batches are drawn. With `shift`, each image moves at random by up to a pixel each way."""

    size: int
    seed: int
    shift: bool


class Feed(keras.callbacks.Callback):
    """The batches of every epoch, as one `dataset` that follows the trainer's epoch and stage.

    The order depends only on the seed and the epoch. Every batch is full, so that the step compiles once: the last one
    is filled up with the epoch's first images.
    """

    def __init__(self, images: Images, batching: Batching, schedule: Schedule) -> None:
        super().__init__()
        self._images, self._batching = images, batching
        self._cached_stages = {stage.pair for stage in schedule.stages if stage.feature_shape}
        self._total = schedule.epoch_steps * batching.size
        self._chunk_size = batching.size * max(1, CHUNK_VALUES // 4 // (batching.size * math.prod(images.shape)))
        self._features: np.ndarray | None = None
        self._stage: int | None = None
        options = tf.data.Options()
        # There is nothing to tune, and stopping the tuner's thread can stall an epoch's end for a second.
        options.autotune.enabled = False
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
        chunks = tf.data.Dataset.range(math.ceil(self._total / self._chunk_size)).map(self._read).prefetch(2)
        counted = chunks.unbatch().apply(tf.data.experimental.assert_cardinality(schedule.epoch_steps))
        self.dataset = counted.with_options(options)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self.model.stage != self._stage:
            self._stage, self._features = self.model.stage, None
            if self._stage in self._cached_stages:
                encode = chain_predictor(encoders(self.model.pairs[: self.model.stage - 1]), self._images.shape)
                self._features = encode(self._images).reshape(self._images.count, -1)
        self._chunks = self._epoch_chunks(epoch)

    @tf.autograph.experimental.do_not_convert
    def _read(self, _: tf.Tensor) -> dict[str, tf.Tensor]:
        types = tf.as_dtype(self._images.dtype), tf.float32
        pixels, features = tf.numpy_function(lambda: next(self._chunks), [], types)
        return {
            "images": tf.ensure_shape(pixels, (None, self._batching.size, *self._images.shape)),
            "features": tf.ensure_shape(features, (None, self._batching.size, None)),
        }

    def _epoch_chunks(self, epoch: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield n batches at a time: pixels (n, B, H, W, C), and features (n, B, h w K) or (n, B, 0)."""
        random = np.random.default_rng([self._batching.seed, epoch, 1])
        for pixels, indices in self._images.shuffled(self._total, self._chunk_size, [self._batching.seed, epoch]):
            pixels = shifted(pixels, random) if self._batching.shift else pixels
            features = np.empty((len(pixels), 0), "float32") if self._features is None else self._features[indices]
            batches = (len(pixels) // self._batching.size, self._batching.size)
            yield pixels.reshape(*batches, *pixels.shape[1:]), features.reshape(*batches, features.shape[1])


def shifts_are_typical(sample: np.ndarray) -> bool:
    """Whether a shift changes float images (N, H, W, C) less than two of them differ: not so for parts in a jig."""
    change = np.square(shifted(sample, np.random.default_rng(0)) - sample).mean()
    return bool(change < 2 * sample.var(axis=0).mean())


def shifted(images: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return images (N, H, W, C), each moved by -1, 0 or 1 pixels along both axes."""
    padded = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, images.shape[1:], axis=(1, 2, 3))
    return windows[np.arange(len(images)), *random.integers(3, size=(2, len(images))), 0]
