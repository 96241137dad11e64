"""Stock Keras layers with given weights."""

import keras
import numpy as np
from keras import layers, ops


def with_weights(layer: layers.Layer, input_shape: tuple[int | None, ...], *weights: np.ndarray) -> layers.Layer:
    """Build `layer` for `input_shape`, give it `weights`, and return it."""
    layer.build(input_shape)
    layer.set_weights([np.asarray(weight, np.float32) for weight in weights])
    return layer


def convolution(kernel: np.ndarray, bias: np.ndarray | None = None, **options: object) -> layers.Layer:
    """Return a valid `Conv2D` with `kernel` (w, w, inputs, outputs)."""
    layer = layers.Conv2D(kernel.shape[3], kernel.shape[:2], use_bias=bias is not None, **options)
    return with_weights(layer, (None, None, None, kernel.shape[2]), kernel, *([] if bias is None else [bias]))


def repeat_edges(maps: keras.KerasTensor, margin: int) -> keras.KerasTensor:
    """Pad maps (n, H, W, C) with `margin` copies of their outermost pixels.

    `ops.pad` has no such mode in TensorFlow, and its mirrors refuse an image that is narrower than the margin.
    """
    left, right = maps[:, :, :1], maps[:, :, -1:]
    wider = ops.concatenate([left] * margin + [maps] + [right] * margin, axis=2)
    top, bottom = wider[:, :1], wider[:, -1:]
    return ops.concatenate([top] * margin + [wider] + [bottom] * margin, axis=1)
