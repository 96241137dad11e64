"""The inference model: images correlated with the learned filters, which is the decoder transposed."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers, ops

from .errors import InputValueError
from .keras_defaults import keras_defaults
from .solution import Solution
from .stock import convolution, with_weights

LEARNED = "learned_filters"
# For whitened images, which have unit variance. Chosen by cross-validation on CIFAR-10's training images.
THRESHOLD = 1.0
CONTRAST_FLOOR = 0.3
# Keeps the square root's gradient finite, for those who go on to fine-tune.
ROOT_FLOOR = 1e-4


def build(
    solutions: Sequence[Solution], rectify: bool = False, pool: int | None = None, feeds_layer: bool = False
) -> keras.Model:
    """Return the features of a stack of layers, as a functional model of stock layers.

    Args:
        rectify: in place of the paper's tanh, keep the positive and negative parts of each response, as 2K maps.
        pool: average the last maps around the points of a `pool` x `pool` grid, into one vector, and halve the maps
            between layers.
        feeds_layer: whether another layer will sit on these features.
    """
    encoders = [solution.encoder for solution in solutions]
    any_size = pool in (None, 1) and all(encoder.input_shape[0] is None for encoder in encoders)
    maps = images = keras.Input(encoders[0].input_shape if any_size else encoders[0].shape, name="images")
    for number, solution in enumerate(solutions, 1):
        signals = solution.encoder.preparation.forward_layers(maps)
        shrink = layers.Identity()
        if pool and (feeds_layer or number < len(solutions)):
            shrink = layers.AveragePooling2D(2)
        elif pool == 1:
            shrink = layers.GlobalAveragePooling2D()
        elif pool:
            sides = (side - solution.encoder.kernel_size + 1 for side in signals.shape[1:3])
            shrink = layers.AveragePooling2D([max(1, side // (2 * pool + 1)) for side in sides], padding="same")
        name = f"{LEARNED}_{number}"
        if rectify:
            maps = _rectified(signals, solution, shrink, name)
        else:
            maps = shrink(convolution(solution.filters, activation="tanh", name=name)(signals))
    if pool and not feeds_layer:
        maps = maps if pool == 1 else _soft_grid(maps, pool)
        # The root evens out the long tail of rectified means, which a linear classifier handles badly.
        maps = ops.sqrt(ops.relu(maps) + ROOT_FLOOR) if rectify else maps
    return keras.Model(images, maps, name="features")


@keras_defaults()
def untrained(features: keras.Model, seed: int = 0) -> keras.Model:
    """Return a copy of a `features` model with Gaussian filters of the same norms in place of the learned ones.

    Its size, whitening, rectification and pooling are the same, so it shows what learning the filters added.
    """
    control = keras.Model.from_config(features.get_config())
    control.set_weights(features.get_weights())
    learned = [layer for layer in control.layers if layer.name.startswith(LEARNED)]
    if not learned:
        raise InputValueError(f"the model {features.name!r} is not an RCAE's features model: it has no learned filters")
    generator = np.random.default_rng(seed)
    for layer in learned:
        kernel = layer.kernel.numpy()
        layer.kernel.assign(_unit_norm(generator.normal(size=kernel.shape)) * _norms(kernel))
    return control


def _rectified(signals: keras.KerasTensor, solution: Solution, shrink: layers.Layer, name: str) -> keras.KerasTensor:
    responses, threshold = convolution(_unit_norm(solution.filters), name=name)(signals), 0.0
    if solution.encoder.preparation.whitening is not None:
        energy = layers.AveragePooling2D(solution.encoder.kernel_size, 1)(ops.mean(ops.square(signals), -1, True))
        responses, threshold = responses * ops.rsqrt(energy + CONTRAST_FLOOR), THRESHOLD
    # relu(z - t) is max(z, t) - t, and the subtraction can wait until the maps are small.
    above, below = shrink(ops.maximum(responses, threshold)), shrink(ops.minimum(responses, -threshold))
    return ops.concatenate([above, ops.negative(below)], axis=-1) - threshold


def _soft_grid(maps: keras.KerasTensor, grid: int) -> keras.KerasTensor:
    """Average in overlapping Gaussian windows, so that a small shift of the image changes the features little."""
    offsets = ((np.arange(side)[:, None] + 0.5) * grid / side - np.arange(grid) - 0.5 for side in maps.shape[1:3])
    windows = np.einsum("ha,wb->hwab", *(np.exp(-2 * offset**2) for offset in offsets)).reshape(*maps.shape[1:3], -1)
    layer = layers.EinsumDense("bhwk,hwg->bgk", (grid**2, maps.shape[3]), trainable=False, name="pooling_windows")
    return layers.Flatten()(with_weights(layer, maps.shape, windows / windows.sum(axis=(0, 1)))(maps))


def _norms(filters: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(filters, dtype=np.float64).sum(axis=(0, 1, 2)))


def _unit_norm(filters: np.ndarray) -> np.ndarray:
    norms = _norms(filters)
    return filters / np.where(norms > 0, norms, 1)
