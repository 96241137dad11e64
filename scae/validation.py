"""Scores the current stage's network on held-out images after each epoch."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from rcae_tf.images import Images, as_pixels

from . import fast
from .footprint import Footprint
from .inference import share_out
from .listening import TEST_HOOKS, listens
from .pairs import in_order
from .recorder import Clock

# A function from B images (B, H, W, C) to their count, summed loss and summed mse; the best B; how many threads.
type Scorer = tuple[Callable[[np.ndarray], np.ndarray], int, int]


class Validation(keras.callbacks.Callback):
    """Adds `val_loss` and `val_mse` to each epoch's logs, off the clock, and calls the test hooks as `fit` does.

    Unlike `fit`'s own validation it runs the fast path, in large batches that overlap in threads. If a callback listens
    to test batches, they have `batch_size` images and run in turn.
    """

    def __init__(self, images: Images, batch_size: int, callbacks: Sequence[Any], clock: Clock) -> None:
        super().__init__()
        self._images, self._batch_size, self._clock = images, batch_size, clock
        self._callbacks = keras.callbacks.CallbackList(list(callbacks))
        self._is_watched = listens(callbacks, TEST_HOOKS)
        self._scorers: dict[int | None, Scorer] = {}
        self._latest: dict[str, float] = {}

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        with self._clock.paused():
            self._callbacks.on_test_begin()
            means = _means(sum(self._batch_totals()))
            self._callbacks.on_test_end(means)
        self._latest = {f"val_{name}": value for name, value in means.items()}
        logs.update(self._latest)

    def on_train_end(self, logs: Any = None) -> None:
        logs.update(self._latest)

    def _batch_totals(self) -> Iterator[np.ndarray]:
        if self.model.stage not in self._scorers:
            self._scorers[self.model.stage] = self._scorer()
        score, size, threads = self._scorers[self.model.stage]
        if not self._is_watched:
            with ThreadPoolExecutor(threads) as pool:
                yield from pool.map(score, self._images.in_order(size), buffersize=2 * threads)
            return
        self.model.stop_evaluating = False
        running = np.zeros(3)
        for index, batch in enumerate(self._images.in_order(self._batch_size)):
            self._callbacks.on_test_batch_begin(index)
            yield (totals := score(batch))
            running += totals
            self._callbacks.on_test_batch_end(index, _means(running))
            if self.model.stop_evaluating:
                return

    def _scorer(self) -> Scorer:
        chain = in_order(self.model.pairs[: self.model.stage]) or [self.model.autoencoder]
        network = fast.forward(chain) or self.model

        @tf.function(autograph=False)
        def means(batch: tf.Tensor) -> tf.Tensor:
            pixels = as_pixels(batch)
            outputs = network(pixels)
            loss = self.model.compute_loss(pixels, pixels, outputs, training=False)
            # Keras has divided the loss by the number of replicas, though none of them shares this batch.
            loss *= self.model.distribute_strategy.num_replicas_in_sync
            return tf.stack([1.0, loss, tf.reduce_mean(tf.square(tf.cast(outputs, tf.float32) - pixels))])

        traced = means.get_concrete_function(tf.TensorSpec((None, *self._images.shape), self._images.dtype))
        size, threads = share_out(self._images, Footprint.of(chain, self._images.shape).prediction_bytes(), 0)
        return lambda batch: len(batch) * np.array(traced(tf.constant(batch)), "float64"), size, threads


def _means(totals: Any) -> dict[str, float]:
    count, loss, squared_error = totals.tolist()
    return {"loss": loss / count, "mse": squared_error / count}
