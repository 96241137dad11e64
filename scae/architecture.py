"""The LeNet-style stacked autoencoder, as a functional model of stock Keras layers."""

import math
from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import layers

from rcae_tf import InputValueError
from rcae_tf.keras_defaults import keras_defaults
from rcae_tf.limits import Remedy, check_count, require_memory, tensor_memory

from .footprint import Footprint
from .recipes import check_strategy, find_recipe

PAPER_FILTERS = (6, 16, 120)
# A code with many positions can redraw a local defect, so a small image gets a fourth pair early.
MOST_POSITIONS = 32
MOST_POSITIONS_DEEPER = 128
# Each pair doubles the smallest image that the stack maps, which for this many is over a billion pixels.
MOST_PAIRS = 16


@keras_defaults(allow_mixed=True)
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
        raise InputValueError(f"input_shape must be (height, width, channels), all positive; got {tuple(input_shape)}")
    shape = (*map(int, input_shape), 1)[:3]
    check_size(shape, filters, kernel_size, lambda footprint, _: footprint.building_bytes())
    check_strategy(strategy)
    check_count(seed, "seed", least=0, most=math.inf)
    settings = find_recipe(recipe)
    second = settings.activation if strategy == "pairwise" else settings.joint_activation
    if sample is None or not settings.fits_sample:
        return connect(_stack(shape, filters, kernel_size, settings.activation, second, seed), shape, "autoencoder")

    mean = sample.mean(axis=(0, 1, 2), dtype="float64")
    scale = 1 / max(float(sample.std(axis=(0, 1, 2), dtype="float64").mean()), 1e-4)
    standardize = layers.Rescaling(scale, (-scale * mean).tolist(), name="standardize")
    chain = _stack(shape, filters, kernel_size, settings.activation, second, seed, [standardize])
    model = connect(chain, shape, "autoencoder")
    mean = mean.clip(1e-3, 1 - 1e-3)
    model.get_layer("decoder_1").bias.assign(np.log(mean / (1 - mean)))
    return model


def check_size(
    shape: tuple[int, ...],
    filters: Sequence[int],
    kernel_size: int,
    cost: Callable[[Footprint, int], float],
    batch_size: int = 1,
) -> None:
    """Refuse a stack that makes no sense, or whose `cost(footprint, batch_size)` in bytes does not fit in memory."""
    if np.ndim(filters) != 1 or not 1 <= len(filters) <= MOST_PAIRS:
        raise InputValueError(f"filters must be one number for each of 1 to {MOST_PAIRS} pairs; got {filters}")
    filters = [check_count(count, "filters") for count in filters]
    kernel_size = check_count(kernel_size, "kernel_size")

    def needed(
        shape: tuple[int, ...] = shape, filters: list[int] = filters, size: int = kernel_size, batch: int = batch_size
    ) -> float:
        return cost(Footprint.of(_stack(shape, filters, size), shape), batch)

    remedies = [
        Remedy("a batch size of at most {0}", batch_size, lambda batch: needed(batch=batch)),
        Remedy(
            "at most {0} filters in a pair",
            max(filters),
            lambda most: needed(filters=[min(count, most) for count in filters]),
        ),
        Remedy("at most {0} pairs", len(filters), lambda depth: needed(filters=filters[:depth])),
        Remedy("a kernel size of at most {0}", kernel_size, lambda size: needed(size=size)),
        Remedy("images of at most {0} x {0}", max(shape[:2]), lambda side: needed(shape=(side, side, shape[2]))),
    ]
    counts = ", ".join(map(str, filters))
    subject = f"pairs of {counts} filters of {kernel_size} x {kernel_size} on {shape[0]} x {shape[1]} images"
    batches = f" in batches of {batch_size}" if batch_size > 1 else ""
    require_memory(subject + batches, needed(), remedies, tensor_memory())


def default_filters(input_shape: Sequence[int], kernel_size: int = 5) -> tuple[int, ...]:
    """Return the paper's filters for the paper's images, and more pairs for larger ones.

    Pairs are added until the code has few positions. The innermost then gets as many filters, up to 120, as keep the
    paper's 120 numbers for each 32 x 32 pixels. Depth alone could not: one more pair can shrink the code eighty-fold.
    """
    check_count(kernel_size, "kernel_size")
    *outer, innermost = PAPER_FILTERS
    sides = input_shape[:2]
    most = MOST_POSITIONS
    while (positions := math.prod(_code_side(side, len(outer) + 1, kernel_size) for side in sides)) > most:
        outer.append(min(2 * outer[-1], 64))
        most = MOST_POSITIONS_DEEPER
    code_size = innermost * max(1, math.prod(sides) / 32**2)
    return (*outer, max(1, min(innermost, int(code_size / positions))))


@keras_defaults(allow_mixed=True)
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


def _stack(
    shape: tuple[int, ...],
    filters: Sequence[int],
    kernel_size: int,
    activation: str = "linear",
    second_activation: str = "linear",
    seed: int = 0,
    preparation: Sequence[layers.Layer] = (),
) -> list[layers.Layer]:
    """The layers for images shaped (H, W, C), without weights yet. `second_activation` is that of pair 2's decoder."""
    depth = len(filters)
    margins = [_margin(side, depth, int(kernel_size)) for side in shape[:2]]
    padded = any(map(any, margins))
    seeds = iter(np.random.default_rng(seed).integers(2**31, size=2 * depth).tolist())

    def convolution(kind: type[layers.Layer], count: int, activation: str, name: str) -> layers.Layer:
        initializer = keras.initializers.GlorotUniform(next(seeds))
        return kind(int(count), int(kernel_size), activation=activation, kernel_initializer=initializer, name=name)

    chain = [layers.ZeroPadding2D(margins, name="pad")] if padded else []
    chain += preparation
    for pair, count in enumerate(filters, start=1):
        chain.append(convolution(layers.Conv2D, count, activation, f"encoder_{pair}"))
        if pair < depth:
            chain.append(layers.MaxPooling2D(2, name=f"pool_{pair}"))
    for pair, count in reversed(list(enumerate((shape[2], *filters[:-1]), start=1))):
        if pair < depth:
            chain.append(layers.UpSampling2D(2, name=f"upsample_{pair}"))
        own_activation = {1: "sigmoid", 2: second_activation}.get(pair, activation)
        chain.append(convolution(layers.Conv2DTranspose, count, own_activation, f"decoder_{pair}"))
    if padded:
        chain.append(layers.Cropping2D(margins, name="crop"))
    return chain


def _mapped_side(code_side: int, depth: int, kernel_size: int) -> int:
    """The side of the image that the stack maps exactly to a code of this side."""
    return code_side * 2 ** (depth - 1) + (kernel_size - 1) * (2**depth - 1)


def _code_side(side: int, depth: int, kernel_size: int) -> int:
    return max(1, math.ceil((side - _mapped_side(0, depth, kernel_size)) / 2 ** (depth - 1)))


def _margin(side: int, depth: int, kernel_size: int) -> tuple[int, int]:
    total = _mapped_side(_code_side(side, depth, kernel_size), depth, kernel_size) - side
    return total // 2, total - total // 2
