"""Sums over images, from which a decoder is solved without reading the images again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from .encoder import Encoder
from .errors import InputValueError
from .images import Images
from .keras_defaults import keras_defaults
from .limits import check_contraction, check_count, check_shape
from .precision import full_float32
from .signals import Signals
from .solution import Solution


class Statistics(ABC):
    """What one solver needs to know of the images. Its size does not depend on their number.

    Attributes:
        encoder: the random encoder that the sums belong to.
        count: the number of images so far.
        sums: the solver's own arrays, which add across batches, shards and machines.
    """

    default_contraction: ClassVar[float]
    default_cycles: ClassVar[int] = 1

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.count = 0
        self.sums = self._zeros()

    def empty(self) -> Self:
        """Return statistics of no images, with the same encoder and whitening, to fill elsewhere and merge."""
        return type(self)(self.encoder)

    @keras_defaults()
    def update(self, images: Any, on_progress: Callable[[float], None] | None = None) -> Self:
        """Add an array or `tf.data.Dataset` of images. Under a `tf.distribute` strategy each replica reads a shard."""
        signals = images if isinstance(images, Signals) else Signals(Images.of(images, self.encoder.input_shape))
        check_shape(signals.shape, self.encoder.input_shape)
        replicas = tf.distribute.get_strategy().num_replicas_in_sync

        def summarise(batches: Iterator[Any]) -> list[np.ndarray]:
            sums, done = self._zeros(), 0
            for batch in batches:
                self._add(sums, self.encoder.preparation.apply(batch))
                done += len(batch) * replicas
                if on_progress:
                    on_progress(min(1.0, done / signals.images.count))
            return sums

        with full_float32():
            sums = signals.total(summarise, self._batch_size(signals.shape))
        self._absorb(sums, signals.images.count)
        return self

    def merge(self, other: Statistics) -> Self:
        """Add the images that `other` has seen."""
        if type(other) is not type(self) or not self.encoder.equals(other.encoder):
            raise InputValueError(
                "only statistics with the same solver, encoder and whitening can be merged; start one from the "
                "other's empty()"
            )
        self._absorb(other.sums, other.count)
        return self

    def solve(self, contraction: float | None = None, cycles: int | None = None) -> Solution:
        """Return the decoder for a `contraction` (lambda), after `cycles` of coordinate descent where that is used."""
        contraction = self.default_contraction if contraction is None else check_contraction(contraction)
        cycles = self.default_cycles if cycles is None else check_count(cycles, "cycles")
        if self.count == 0:
            raise InputValueError("there are no images in these statistics")
        with full_float32(), np.errstate(over="ignore", invalid="ignore"):
            filters = self._solve(contraction, cycles).astype(np.float32)
        if not np.isfinite(filters).all():
            raise FloatingPointError(f"the filters overflowed at a contraction of {contraction:g}")
        return Solution(self.encoder, contraction, filters)

    def _absorb(self, sums: list[np.ndarray], count: int) -> None:
        for mine, theirs in zip(self.sums, sums, strict=True):
            mine += theirs
        self.count += count

    @staticmethod
    @abstractmethod
    def bytes_needed(shape: tuple[int, ...], filters: int, kernel_size: int) -> int:
        """Return about how much memory gathering and solving take, for images shaped (H, W, C)."""

    @abstractmethod
    def _zeros(self) -> list[np.ndarray]:
        """Return the sums of no images."""

    @abstractmethod
    def _batch_size(self, shape: tuple[int, ...]) -> int:
        """Return how many images to add at once."""

    @abstractmethod
    def _add(self, sums: list[np.ndarray], signals: tf.Tensor) -> None:
        """Add prepared signals (n, H, W, C) to `sums`, in place."""

    @abstractmethod
    def _solve(self, contraction: float, cycles: int) -> np.ndarray:
        """Return the decoding filters: (w, w, C, K), or (H, W, 1, K) if each frequency is solved alone."""
