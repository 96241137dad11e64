"""Runs a trained model on many images."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from . import fast, native_kernels
from .images import Images, as_pixels
from .pairs import find_layers

THREADS = min(8, os.cpu_count() or 1)
BATCH_VALUES = 2**18


def predictor(model: keras.Model) -> Callable[[Any], np.ndarray]:
    """Return a function from uint8, uint16 or float images to the float32 outputs of an autoencoder or encoder.

    It uses the model's weights as they are when it is called, and the fast path if that computes the same function.
    """
    return chain_predictor(find_layers(model) or [model], model.input_shape[1:])


def predict(model: keras.Model, images: Any) -> np.ndarray:
    """Return `model.predict` of the images on a [0, 1] scale, sooner."""
    return predictor(model)(images)


def chain_predictor(chain: Sequence[keras.Layer], input_shape: Sequence[int | None]) -> Callable[[Any], np.ndarray]:
    """Return `predictor` for the network that applies some layers in turn."""
    operations = fast.translate(chain, native_kernels) or [partial(layer, training=False) for layer in chain]

    @cache
    def traced(shape: tuple[int, ...], dtype: np.dtype) -> Callable[[np.ndarray], tf.Tensor]:
        function = tf.function(lambda batch: fast.run(operations, as_pixels(batch)), autograph=False)
        return function.get_concrete_function(tf.TensorSpec((None, *shape), dtype))

    def function(images: Any) -> np.ndarray:
        source = images if isinstance(images, Images) else Images(images)
        if any(wanted not in (None, given) for wanted, given in zip(input_shape, source.shape, strict=True)):
            raise ValueError(f"the model takes images shaped {tuple(input_shape)}; got {source.shape}")
        return _map_batches(traced(source.shape, source.dtype), source)

    return function


def _map_batches(function: Callable[[tf.Tensor], tf.Tensor], images: Images) -> np.ndarray:
    """Apply a function to all images. Batches overlap in threads, as many of a network's steps use only one core."""
    size = max(1, BATCH_VALUES // math.prod(images.shape))

    def store(start: int, batch: np.ndarray) -> None:
        outputs[start : start + size] = function(tf.constant(batch))

    batches = zip(range(0, images.count, size), images.in_order(size), strict=True)
    first = function(tf.constant(next(batches)[1])).numpy()
    outputs = np.empty((images.count, *first.shape[1:]), first.dtype)
    outputs[:size] = first
    with ThreadPoolExecutor(THREADS) as pool:
        while group := list(islice(batches, 16 * THREADS)):
            list(pool.map(store, *zip(*group, strict=True)))
    return outputs
