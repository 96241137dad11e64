"""The LeNet-style stacked autoencoder, as a functional model of stock Keras layers."""

import math
from collections.abc import Sequence

import keras
import numpy as np
from keras import layers

from .recipes import check_strategy, find_recipe

PAPER_FILTERS = (6, 16, 120)
# A code with many positions can redraw a local defect, so a small image gets a fourth pair early.
MOST_POSITIONS = 32
MOST_POSITIONS_DEEPER = 128


def build(
    input_shape: Sequence[int],
    filters: Sequence[int] = PAPER_FILTERS,
    kernel_size: int = 5,
    *,
    recipe: str = "paper",
    strategy: str = "end-to-end",
    seed: int = 0,
    sample: np.ndarray | None = None,
) -> keras.Model:
    """Return an untrained autoencoder whose output has exactly the shape of its input.

    Every pair but the innermost halves the image by max-pooling, and its decoder doubles it again. Convolutions are
    valid, so the image is zero-padded to the smallest size that the stack maps exactly, and the output is cropped.

    Args:
        input_shape: (height, width, channels), or (height, width) for one channel.
        filters: the number of filters of each pair, outermost first.
        kernel_size: the side of every kernel.
        recipe: "paper" or "tuned", which decides the activations and the initial weights.
        strategy: how it will be trained. The tuned recipe's activations depend on it; the initial weights do not.
        seed: the same seed gives the same weights.
        sample: images (N, height, width, channels) in [0, 1], to which the tuned recipe fits the initial weights.
    """
    if len(input_shape) not in (2, 3) or min(input_shape) < 1:
        raise ValueError(f"input_shape must be (height, width, channels), all positive; got {tuple(input_shape)}")
    if len(filters) == 0 or min(filters) < 1:
        raise ValueError(f"filters must be one positive number for each pair; got {tuple(filters)}")
    if kernel_size < 1:
        raise ValueError(f"kernel_size must be at least 1; got {kernel_size}")
    check_strategy(strategy)
    settings = find_recipe(recipe)
    second = settings.activation if strategy == "pairwise" else settings.joint_activation
    height, width, channels = (*map(int, input_shape), 1)[:3]
    depth = len(filters)
    margins = [_margin(side, depth, kernel_size) for side in (height, width)]
    padded = any(map(any, margins))
    seeds = iter(np.random.default_rng(seed).integers(2**31, size=2 * depth).tolist())

    def convolution(kind: type[layers.Layer], count: int, activation: str, name: str) -> layers.Layer:
        initializer = keras.initializers.GlorotUniform(next(seeds))
        return kind(int(count), kernel_size, activation=activation, kernel_initializer=initializer, name=name)

    chain = [layers.ZeroPadding2D(margins, name="pad")] if padded else []
    if settings.fits_sample and sample is not None:
        scale = 1 / max(float(sample.std(axis=(0, 1, 2), dtype="float64").mean()), 1e-4)
        offset = -scale * sample.mean(axis=(0, 1, 2), dtype="float64")
        chain.append(layers.Rescaling(scale, offset.tolist(), name="standardize"))
    for pair, count in enumerate(filters, start=1):
        chain.append(convolution(layers.Conv2D, count, settings.activation, f"encoder_{pair}"))
        if pair < depth:
            chain.append(layers.MaxPooling2D(2, name=f"pool_{pair}"))
    for pair, count in reversed(list(enumerate((channels, *filters[:-1]), start=1))):
        if pair < depth:
            chain.append(layers.UpSampling2D(2, name=f"upsample_{pair}"))
        activation = {1: "sigmoid", 2: second}.get(pair, settings.activation)
        chain.append(convolution(layers.Conv2DTranspose, count, activation, f"decoder_{pair}"))
    if padded:
        chain.append(layers.Cropping2D(margins, name="crop"))

    model = connect(chain, (height, width, channels), "autoencoder")
    if settings.fits_sample and sample is not None:
        mean = sample.mean(axis=(0, 1, 2), dtype="float64").clip(1e-3, 1 - 1e-3)
        model.get_layer("decoder_1").bias.assign(np.log(mean / (1 - mean)))
    return model


def default_filters(input_shape: Sequence[int], kernel_size: int = 5) -> tuple[int, ...]:
    """Return the paper's filters for the paper's images, and more pairs for larger ones.

    Pairs are added until the code has few positions. The innermost then gets as many filters, up to 120, as keep the
    paper's 120 numbers for each 32 x 32 pixels. Depth alone could not: one more pair can shrink the code eighty-fold.
    """
    *outer, innermost = PAPER_FILTERS
    sides = input_shape[:2]
    most = MOST_POSITIONS
    while (positions := math.prod(_code_side(side, len(outer) + 1, kernel_size) for side in sides)) > most:
        outer.append(min(2 * outer[-1], 64))
        most = MOST_POSITIONS_DEEPER
    code_size = innermost * max(1, math.prod(sides) / 32**2)
    return (*outer, max(1, min(innermost, int(code_size / positions))))


def untrained(model: keras.Model, seed: int = 0) -> keras.Model:
    """Return a copy of a model with fresh Xavier kernels and zero biases: the control for a trained encoder."""
    copy = keras.models.clone_model(model)
    generator = keras.random.SeedGenerator(seed)
    for weight in copy.trainable_weights:
        if weight.name == "kernel":
            weight.assign(keras.initializers.GlorotUniform(generator)(weight.shape))
    return copy


def connect(chain: Sequence[layers.Layer], input_shape: Sequence[int], name: str) -> keras.Model:
    """Return the functional model that applies the layers in turn, sharing their weights."""
    inputs = outputs = keras.Input(tuple(input_shape), name=f"{name}_input")
    for layer in chain:
        outputs = layer(outputs)
    return keras.Model(inputs, outputs, name=name)


def _mapped_side(code_side: int, depth: int, kernel_size: int) -> int:
    """The side of the image that the stack maps exactly to a code of this side."""
    return code_side * 2 ** (depth - 1) + (kernel_size - 1) * (2**depth - 1)


def _code_side(side: int, depth: int, kernel_size: int) -> int:
    return max(1, math.ceil((side - _mapped_side(0, depth, kernel_size)) / 2 ** (depth - 1)))


def _margin(side: int, depth: int, kernel_size: int) -> tuple[int, int]:
    total = _mapped_side(_code_side(side, depth, kernel_size), depth, kernel_size) - side
    return total // 2, total - total // 2
