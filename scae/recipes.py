"""The choices that the architecture leaves open: activations, loss, optimizer and batch size."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import keras

from rcae_tf import InputValueError

from .shampoo import Shampoo

STRATEGIES = ("pairwise", "end-to-end")
FEWEST_EPOCHS, MOST_EPOCHS, IMAGES_TO_SEE = 10, 100, 30_000


@dataclass(frozen=True)
class Recipe:
    """How to train.

    Attributes:
        activation: of every layer but the very last, which has a sigmoid.
        joint_activation: replaces it in pair 2's decoder for end-to-end training. Pair-wise, that decoder must give
            back the codes of a frozen encoder, so the two need the same range.
        optimizer: makes a stage's optimizer from its number of steps.
        batch_size: gives the batch size from the number of images and the number of values in one.
        fits_sample: whether the initial model is fitted to a sample of the images.
        shift_below: fewer images than this are shifted at random, since the model would learn them by heart.
    """

    activation: str
    joint_activation: str
    loss: str
    optimizer: Callable[[int], keras.Optimizer]
    batch_size: Callable[[int, int], int]
    fits_sample: bool
    shift_below: int


def _tuned_optimizer(steps: int) -> keras.Optimizer:
    """A longer stage takes smaller steps. Weight decay forgets the random start, by about e^-5 in a long stage."""
    rate = 0.02 * min(1, (2000 / steps) ** 0.25)
    return Shampoo(rate, steps, kernel_decay=min(0.1, 10 / (rate * steps)))


def _tuned_batch_size(count: int, values: int) -> int:
    """A power of two that gives few images a hundred steps an epoch, and keeps a step on large images short."""
    return 2 ** int(math.log2(max(2, min(max(8, count / 64), 128, 2**19 / values))))


RECIPES = {
    "paper": Recipe(
        activation="relu",
        joint_activation="relu",
        loss="binary_crossentropy",
        # The original Adadelta has no learning rate, which is a rate of 1; Keras defaults to 0.001.
        optimizer=lambda steps: keras.optimizers.Adadelta(learning_rate=1.0),
        batch_size=lambda count, values: 128,
        fits_sample=False,
        shift_below=0,
    ),
    "tuned": Recipe(
        activation="linear",
        joint_activation="silu",
        loss="mean_squared_error",
        optimizer=_tuned_optimizer,
        batch_size=_tuned_batch_size,
        fits_sample=True,
        shift_below=10_000,
    ),
}


def default_epochs(count: int) -> int:
    """Return the epochs for this many images. A small set needs more of them to take enough steps."""
    return min(MOST_EPOCHS, max(FEWEST_EPOCHS, math.ceil(IMAGES_TO_SEE / count)))


def check_strategy(strategy: str) -> None:
    if strategy not in STRATEGIES:
        raise InputValueError(f"strategy must be one of {', '.join(STRATEGIES)}; got {strategy!r}")


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise InputValueError(f"recipe must be one of {', '.join(RECIPES)}; got {name!r}")
    return RECIPES[name]
