"""What a layer learns from: the images, or the features that the layers below make of them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from .images import Images

BATCH_VALUES = 2**24


@dataclass(frozen=True)
class Signals:
    """Images, passed through the model `below` where there is one."""

    images: Images
    below: keras.Model | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.images.shape if self.below is None else self.below.compute_output_shape((1, *self.images.shape))[1:]

    def sample(self) -> np.ndarray:
        """Return a few signals (n, H, W, C), the same ones on every worker."""
        return np.asarray(self._lift(self.images.sample(2**21 if self.below is None else 2**16)))

    def total(self, summarise: Callable[[Iterator[Any]], list[Any]], batch_size: int | None = None) -> list[np.ndarray]:
        """Return the sum, over the replicas of the current `tf.distribute` strategy, of `summarise(its batches)`.

        A replica's shard may be empty, and `summarise` must then return zeros.
        """
        size = batch_size or max(1, BATCH_VALUES // 4 // int(np.prod(self.shape)))
        if not tf.distribute.has_strategy():
            return [np.asarray(part) for part in summarise(map(self._lift, self.images.batches(size)))]
        strategy = tf.distribute.get_strategy()
        stop = Event()

        def batches(shard: int) -> Iterator[Any]:
            for batch in self.images.batches(size, shard, strategy.num_replicas_in_sync):
                if not stop.is_set():
                    yield self._lift(batch)

        def on_device(shard: int, device: str) -> list[tf.Tensor]:
            with tf.device(device):
                return [tf.identity(part) for part in summarise(batches(shard))]

        spread = strategy.experimental_distribute_values_from_function
        ids = strategy.experimental_local_results(spread(lambda context: context.replica_id_in_sync_group))
        shards = [int(shard) for shard in ids]
        # `strategy.run` would take eager replicas one after another.
        with ThreadPoolExecutor(len(shards)) as pool:
            try:
                parts = dict(zip(shards, pool.map(on_device, shards, strategy.extended.worker_devices), strict=True))
            finally:
                stop.set()
        per_replica = spread(lambda context: parts[context.replica_id_in_sync_group])
        return [strategy.reduce("SUM", part, axis=None).numpy() for part in per_replica]

    def _lift(self, batch: np.ndarray) -> Any:
        if self.below is None:
            return batch
        widest = max(layer.filters for layer in self.below.layers if isinstance(layer, keras.layers.Conv2D))
        step = max(1, BATCH_VALUES // (widest * batch[0, ..., 0].size))
        return tf.concat([self.below(batch[start : start + step]) for start in range(0, len(batch), step)], axis=0)
