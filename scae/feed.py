"""Feeds shuffled batches to a trainer, with the frozen encoders' output cached where that pays."""

import math
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from rcae_tf.images import CHUNK_VALUES, Images
from rcae_tf.limits import available_memory

from .inference import chain_predictor
from .pairs import encoders

CACHE_BYTES = 2**30


class Feed(keras.callbacks.Callback):
    """The batches of every epoch, as one `dataset` that follows the trainer's epoch and stage.

    The order depends only on the seed and the epoch. Every batch is full, so that the step compiles once: the last one
    is filled up with the epoch's first images.

    Args:
        stage_epochs: the length of each pair-wise stage; empty where nothing should be cached.
        shift: move each image at random by up to a pixel each way, repeating its edge.
    """

    def __init__(
        self, images: Images, batch_size: int, steps: int, seed: int, stage_epochs: list[int], shift: bool
    ) -> None:
        super().__init__()
        self._images, self._seed, self._stage_epochs = images, seed, [] if shift else stage_epochs
        self._shift = shift
        self._total = steps * batch_size
        self._chunk_size = batch_size * max(1, CHUNK_VALUES // 4 // (batch_size * math.prod(images.shape)))
        self._features: np.ndarray | None = None
        self._stage: int | None = None
        self._chunks: Iterator[tuple[np.ndarray, np.ndarray | None]] = iter(())

        @tf.autograph.experimental.do_not_convert
        def read(_: tf.Tensor) -> dict[str, tf.Tensor]:
            pixels, features = tf.numpy_function(self._next_chunk, [], (tf.as_dtype(images.dtype), tf.float32))
            return {
                "images": tf.ensure_shape(pixels, (None, batch_size, *images.shape)),
                "features": tf.ensure_shape(features, (None, batch_size, None)),
            }

        self._batch_size = batch_size
        options = tf.data.Options()
        # There is nothing to tune, and stopping the tuner's thread can stall an epoch's end for a second.
        options.autotune.enabled = False
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
        chunks = tf.data.Dataset.range(math.ceil(self._total / self._chunk_size)).map(read).prefetch(2)
        self.dataset = chunks.unbatch().apply(tf.data.experimental.assert_cardinality(steps)).with_options(options)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self.model.stage != self._stage:
            self._stage, self._features = self.model.stage, None
            self._cache(self.model.stage)
        self._chunks = self._images.shuffled(self._total, self._chunk_size, [self._seed, epoch])
        self._random = np.random.default_rng([self._seed, epoch, 1])

    def _cache(self, stage: int) -> None:
        images = self._images.array
        if images is None or not self.model.fast or stage == 1 or sum(self._stage_epochs[stage - 1 : stage]) < 2:
            return
        encode = chain_predictor(encoders(self.model.pairs[: stage - 1]), self._images.shape)
        first = encode(images[:1])
        if first.nbytes * len(images) <= min(CACHE_BYTES, available_memory() // 4):
            self._features = encode(self._images).reshape(len(images), -1)
            self.model.network.cached_shape = first.shape[1:]

    def _next_chunk(self) -> tuple[np.ndarray, np.ndarray]:
        pixels, indices = next(self._chunks)
        pixels = shifted(pixels, self._random) if self._shift else pixels
        features = np.empty((len(pixels), 0), "float32") if self._features is None else self._features[indices]
        batches = (len(pixels) // self._batch_size, self._batch_size)
        return pixels.reshape(*batches, *pixels.shape[1:]), features.reshape(*batches, features.shape[1])


def shifts_are_typical(sample: np.ndarray) -> bool:
    """Whether a shift changes float images (N, H, W, C) less than two of them differ: not so for parts in a jig."""
    change = np.square(shifted(sample, np.random.default_rng(0)) - sample).mean()
    return bool(change < 2 * sample.var(axis=0).mean())


def shifted(images: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return images (N, H, W, C), each moved by -1, 0 or 1 pixels along both axes."""
    padded = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, images.shape[1:], axis=(1, 2, 3))
    return windows[np.arange(len(images)), *random.integers(3, size=(2, len(images))), 0]
