"""Runs a trained model on many images."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from rcae_tf.codes import model_inputs
from rcae_tf.images import Images, as_pixels
from rcae_tf.keras_defaults import keras_defaults
from rcae_tf.limits import images_at_once

from . import fast
from .footprint import Footprint
from .pairs import find_layers

THREADS = min(8, os.cpu_count() or 1)
BATCH_VALUES = 2**18


def predictor(model: keras.Model) -> Callable[[Any], np.ndarray]:
    """Return a function from uint8, uint16 or float images to the float32 outputs of an autoencoder or encoder.

    For a decoder the function takes codes: any finite numbers, as maps (N, h, w, K) or as flat rows (N, h w K).
    It uses the model's weights as they are when it is called, and the fast path if that computes the same function.
    """
    function = chain_predictor(find_layers(model) or [model], model.input_shape[1:])
    return lambda inputs: function(model_inputs(model, inputs))


def predict(model: keras.Model, images: Any) -> np.ndarray:
    """Return `model.predict` of the images on a [0, 1] scale, or of a decoder's codes, sooner."""
    return predictor(model)(images)


def chain_predictor(chain: Sequence[keras.Layer], input_shape: Sequence[int | None]) -> Callable[[Any], np.ndarray]:
    """Return `predictor` for the network that applies some layers in turn."""
    network = fast.forward(chain) or partial(_apply_layers, chain)

    @cache
    def traced(shape: tuple[int, ...], dtype: np.dtype) -> tuple[Callable[[tf.Tensor], tf.Tensor], Footprint]:
        function = tf.function(lambda batch: network(as_pixels(batch)), autograph=False)
        return function.get_concrete_function(tf.TensorSpec((None, *shape), dtype)), Footprint.of(chain, shape)

    @keras_defaults(allow_mixed=True)
    def function(images: Any) -> np.ndarray:
        source = Images.of(images, tuple(input_shape))
        return _map_batches(*traced(source.shape, source.dtype), source)

    return function


def share_out(images: Images, working_bytes: int, output_bytes: int) -> tuple[int, int]:
    """Return a batch size that fits, and how many batches to overlap, as many of a network's steps use one core."""
    at_once = images_at_once(images.count, images.shape, working_bytes, output_bytes)
    threads = min(THREADS, at_once)
    return max(1, min(BATCH_VALUES // math.prod(images.shape), at_once // threads)), threads


def _apply_layers(chain: Sequence[keras.Layer], tensor: tf.Tensor) -> tf.Tensor:
    for layer in chain:
        tensor = layer(tensor, training=False)
    return tf.cast(tensor, tf.float32)


def _map_batches(function: Callable[[tf.Tensor], tf.Tensor], footprint: Footprint, images: Images) -> np.ndarray:
    size, threads = share_out(images, footprint.prediction_bytes(), footprint.output_bytes())

    def store(start: int, batch: np.ndarray) -> None:
        outputs[start : start + size] = function(tf.constant(batch))

    batches = images.in_order(size)
    first = function(tf.constant(next(batches))).numpy()
    outputs = np.empty((images.count, *first.shape[1:]), first.dtype)
    outputs[:size] = first
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(store, range(size, images.count, size), batches, buffersize=16 * threads))
    return outputs
