"""The inference model: images correlated with the learned filters, which is the decoder transposed."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers, ops

from .solution import Solution
from .stock import convolution

LEARNED = "learned_filters"
THRESHOLD = 0.5


def build(
    solutions: Sequence[Solution], rectify: bool = False, pool: int | None = None, feeds_layer: bool = False
) -> keras.Model:
    """Return the features of a stack of layers, as a functional model of stock layers.

    Args:
        rectify: in place of the paper's tanh, keep the positive and negative parts of each response, as 2K maps.
        pool: average the last maps over a `pool` x `pool` grid, and flatten them.
        feeds_layer: whether another layer will sit on these features.
    """
    encoders = [solution.encoder for solution in solutions]
    any_size = pool in (None, 1) and all(encoder.input_shape[0] is None for encoder in encoders)
    maps = images = keras.Input(encoders[0].input_shape if any_size else encoders[0].shape, name="images")
    for number, solution in enumerate(solutions, 1):
        signals = solution.encoder.preparation.forward_layers(maps)
        name = f"{LEARNED}_{number}"
        if rectify:
            maps = _rectified(signals, solution.filters, name)
        else:
            maps = convolution(solution.filters, activation="tanh", name=name)(signals)
        if pool and (feeds_layer or number < len(solutions)):
            maps = layers.AveragePooling2D(2)(maps)
    return keras.Model(images, _pooled(maps, pool) if pool and not feeds_layer else maps, name="features")


def untrained(features: keras.Model, seed: int = 0) -> keras.Model:
    """Return a copy of a `features` model with Gaussian filters of the same norms in place of the learned ones.

    Its size, whitening, rectification and pooling are the same, so it shows what learning the filters added.
    """
    control = keras.Model.from_config(features.get_config())
    control.set_weights(features.get_weights())
    learned = [layer for layer in control.layers if layer.name.startswith(LEARNED)]
    if not learned:
        raise ValueError(f"the model {features.name!r} is not an RCAE's features model: it has no learned filters")
    generator = np.random.default_rng(seed)
    for layer in learned:
        kernel = layer.kernel.numpy()
        layer.kernel.assign(_unit_norm(generator.normal(size=kernel.shape)) * _norms(kernel))
    return control


def _rectified(signals: keras.KerasTensor, filters: np.ndarray, name: str) -> keras.KerasTensor:
    responses = convolution(_unit_norm(filters), name=name)(signals)
    return layers.ReLU()(ops.concatenate([responses, -responses], axis=-1))


def _pooled(maps: keras.KerasTensor, grid: int) -> keras.KerasTensor:
    if grid == 1:
        return layers.GlobalAveragePooling2D()(maps)
    strides = [side // grid for side in maps.shape[1:3]]
    window = [side - stride * (grid - 1) for side, stride in zip(maps.shape[1:3], strides, strict=True)]
    return layers.Flatten()(layers.AveragePooling2D(window, strides)(maps))


def _norms(filters: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(filters, dtype=np.float64).sum(axis=(0, 1, 2)))


def _unit_norm(filters: np.ndarray) -> np.ndarray:
    norms = _norms(filters)
    return filters / np.where(norms > 0, norms, 1)
