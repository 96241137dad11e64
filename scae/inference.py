"""Runs a trained model on many images."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from . import fast
from .images import Images, as_pixels
from .pairs import find_layers

BATCH_VALUES = 2**17
# Compiling takes as long as the stock layers need for about this many values.
WORTH_COMPILING = 2**22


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
    operations = fast.translate(chain)
    values_seen = 0

    def stock(batch: np.ndarray) -> tf.Tensor:
        tensor = as_pixels(batch)
        for layer in chain:
            tensor = layer(tensor, training=False)
        return tensor

    @fast.compiled
    def quick(batch: tf.Tensor) -> tf.Tensor:
        return fast.swap_layout(fast.run(operations or [], fast.swap_layout(as_pixels(batch))))

    def function(images: Any) -> np.ndarray:
        nonlocal values_seen
        source = images if isinstance(images, Images) else Images(images)
        if any(wanted not in (None, given) for wanted, given in zip(input_shape, source.shape, strict=True)):
            raise ValueError(f"the model takes images shaped {tuple(input_shape)}; got {source.shape}")
        values_seen += source.count * int(np.prod(source.shape))
        return map_batches(quick if operations and values_seen >= WORTH_COMPILING else stock, source)

    return function


def map_batches(function: Callable[[np.ndarray], tf.Tensor], images: Images) -> np.ndarray:
    """Apply a function to all images, in batches of one size, so that it compiles once."""
    size = max(1, BATCH_VALUES // int(np.prod(images.shape)))
    outputs = np.empty(0)
    for start, batch in zip(range(0, images.count, size), images.in_order(size), strict=True):
        full = batch if len(batch) == size else np.resize(batch, (size, *images.shape))
        output = function(full).numpy()
        if start == 0:
            outputs = np.empty((images.count, *output.shape[1:]), output.dtype)
        outputs[start : start + size] = output[: len(batch)]
    return outputs
