"""Refuses a loss that cannot train an autoencoder."""

import warnings
from typing import Any

import keras
import numpy as np

from rcae_tf import InputValueError

ADVICE = "use one that compares pixels, such as mse, mae or binary_crossentropy"


def check_loss(loss: Any, channels: int) -> None:
    """Try one of Keras's losses on a few pixels. A caller's own function is left to raise its own errors."""
    try:
        function = keras.losses.get(loss)
    except (TypeError, ValueError) as error:
        raise InputValueError(
            f"loss must be a Keras loss, such as mse, mae or binary_crossentropy; got {loss!r}"
        ) from error
    if not _is_stock(function):
        return
    name = loss_name(loss)
    try:
        first, second = _trial_values(function, channels)
    # Losses for labels and sequences fail on images in as many ways as there are such losses.
    except Exception as error:
        raise InputValueError(f"the loss {name} cannot be computed on images; {ADVICE}") from error
    if np.allclose(first, second, atol=1e-6):
        where = "one channel" if channels == 1 else "these images"
        raise InputValueError(f"the loss {name} is the same for every output on {where}; {ADVICE}")


def loss_name(loss: Any) -> str:
    return loss if isinstance(loss, str) else getattr(loss, "name", None) or getattr(loss, "__name__", "custom")


def _is_stock(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("keras.")


def _trial_values(function: Any, channels: int) -> list[np.ndarray]:
    """The loss of two random outputs for one random target."""
    pixels = np.random.default_rng(0).uniform(0.1, 0.9, (3, 2, 5, 6, channels)).astype("float32")
    targets, *outputs = map(keras.ops.convert_to_tensor, pixels)
    # Keras warns about some of the losses that are about to be refused.
    with warnings.catch_warnings(action="ignore"):
        return [np.asarray(function(targets, output)) for output in outputs]
