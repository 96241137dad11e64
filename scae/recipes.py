"""The choices that the architecture leaves open: activations, loss, optimizer, batch size and stage lengths."""

from collections.abc import Callable
from dataclasses import dataclass

import keras

from .freezing import PAPER_LAST_SHARE


@dataclass(frozen=True)
class Recipe:
    """How to train.

    Attributes:
        optimizer: makes a stage's optimizer from its number of steps.
        batch_size: gives the batch size from the number of images and the number of values in one.
        last_share: the innermost pair's share of the epochs in pair-wise training.
        fits_sample: whether the initial model is fitted to a sample of the images.
    """

    encoder_activation: str
    code_activation: str
    decoder_activation: str
    loss: str
    optimizer: Callable[[int], keras.Optimizer]
    batch_size: Callable[[int, int], int]
    last_share: float
    fits_sample: bool


def _tuned_optimizer(steps: int) -> keras.Optimizer:
    warmup = max(1, steps // 20)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, max(1, steps - warmup), warmup_target=5e-3, warmup_steps=warmup
    )
    return keras.optimizers.Adam(schedule)


RECIPES = {
    "paper": Recipe(
        encoder_activation="relu",
        code_activation="relu",
        decoder_activation="relu",
        loss="binary_crossentropy",
        # The original Adadelta has no learning rate, which is a rate of 1; Keras defaults to 0.001.
        optimizer=lambda steps: keras.optimizers.Adadelta(learning_rate=1.0),
        batch_size=lambda count, values: 128,
        last_share=PAPER_LAST_SHARE,
        fits_sample=False,
    ),
    "tuned": Recipe(
        encoder_activation="leaky_relu",
        code_activation="linear",
        decoder_activation="leaky_relu",
        loss="mean_squared_error",
        optimizer=_tuned_optimizer,
        batch_size=lambda count, values: max(4, min(64, count // 16, 2**20 // values)),
        last_share=PAPER_LAST_SHARE,
        fits_sample=True,
    ),
}


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise ValueError(f"recipe must be one of {', '.join(RECIPES)}; got {name!r}")
    return RECIPES[name]
