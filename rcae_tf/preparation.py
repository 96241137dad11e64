"""The fixed linear map in front of the encoder: summing channels, centring and whitening."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from .signals import Signals
from .stock import with_weights

WHITENING_FLOOR = 1e-3
# Keeps the gain finite on constant images: far below the variance of rounding to 16 bits.
LEAST_VARIANCE = 1e-12


@dataclass(frozen=True)
class Preparation:
    """Maps x to `(x - mean) * scale`, and then multiplies its spectrum by `whitening`.

    Attributes:
        grey: whether the channels are averaged first. Up to the scale, that is the paper's sum.
        mean: one number, or one for each channel.
        whitening: a symmetric matrix over the channels at each frequency, (H, W, C, C), or None.
    """

    grey: bool = False
    mean: Any = 0.5
    scale: float = 1.0
    whitening: np.ndarray | None = None

    def apply(self, signals: Any) -> tf.Tensor:
        """Prepare a batch (n, H, W, C)."""
        signals = tf.reduce_mean(signals, axis=-1, keepdims=True) if self.grey else tf.convert_to_tensor(signals)
        signals = (signals - self.mean) * self.scale
        if self.whitening is None:
            return signals
        return _filter(signals, lambda part: tf.einsum("bchw,hwcd->bdhw", part, self.whitening))

    def forward_layers(self, signals: keras.KerasTensor) -> keras.KerasTensor:
        """The same map as `apply`, in stock layers."""
        if self.grey:
            signals = ops.mean(signals, axis=-1, keepdims=True)
        signals = layers.Rescaling(self.scale, np.multiply(self.mean, -self.scale).tolist())(signals)
        return signals if self.whitening is None else _filter(signals, _mixing_layer(self.whitening))

    def inverse_layers(self, signals: keras.KerasTensor) -> keras.KerasTensor:
        """Undo the whitening and centring, in stock layers."""
        if self.whitening is not None:
            signals = _filter(signals, _mixing_layer(np.linalg.inv(self.whitening.astype(np.float64))))
        return layers.Rescaling(1 / self.scale, np.asarray(self.mean).tolist())(signals)


def standardising(signals: Signals, grey: bool = False) -> Preparation:
    """Return the map that gives each channel zero mean, and all of them together unit variance."""
    plain = Preparation(grey, mean=0.0)

    def moments(batches: Iterator[Any]) -> list[Any]:
        sums = np.zeros((2, 1 if grey else signals.shape[-1]))
        for batch in batches:
            values = np.asarray(plain.apply(batch), np.float64)
            sums += [values.sum(axis=(0, 1, 2)), np.square(values).sum(axis=(0, 1, 2))]
        return [sums]

    mean, square = signals.total(moments)[0] / (signals.images.count * np.prod(signals.shape[:2]))
    return Preparation(grey, mean.astype(np.float32), float(max(np.mean(square - mean**2), LEAST_VARIANCE) ** -0.5))


def whitening(signals: Signals, grey: bool) -> Preparation:
    """Return the map that divides spectra by `sqrt(P + 0.001 mean(P))` and leaves unit variance.

    P is the mean power spectrum. In colour it is a matrix over the channels, which are decorrelated too.
    """
    standard = standardising(signals, grey)
    channels = len(standard.mean)

    def power_sum(batches: Iterator[Any]) -> list[Any]:
        total = np.zeros((*signals.shape[:2], channels, channels))
        for batch in batches:
            for part in _spectra(standard.apply(batch)):
                total += tf.einsum("bchw,bdhw->hwcd", part, part).numpy()
        return [total]

    power, axes = np.linalg.eigh(signals.total(power_sum)[0] / (signals.images.count * np.prod(signals.shape[:2])))
    power = np.maximum(power, 0)
    # The standardised signals have a mean power of 1 in each channel, unless they are constant.
    gain = (power + WHITENING_FLOOR * channels) ** -0.5
    gain /= np.sqrt(max(np.mean(power * gain**2), WHITENING_FLOOR))
    matrices = (axes * gain[..., None, :]) @ axes.swapaxes(-1, -2)
    return Preparation(grey, standard.mean, standard.scale, matrices.astype(np.float32))


def _spectra(signals: Any) -> tuple[Any, Any]:
    planes = ops.transpose(signals, (0, 3, 1, 2))
    return ops.fft2((planes, ops.multiply(planes, 0.0)))


def _filter(signals: Any, mix: Callable[[Any], Any]) -> Any:
    real, imaginary = _spectra(signals)
    return ops.transpose(ops.ifft2((mix(real), mix(imaginary)))[0], (0, 2, 3, 1))


def _mixing_layer(matrices: np.ndarray) -> layers.Layer:
    height, width, channels, _ = matrices.shape
    layer = layers.EinsumDense("bchw,hwcd->bdhw", (channels, height, width), trainable=False)
    return with_weights(layer, (None, channels, height, width), matrices)
