"""The random encoder, which is drawn once and never learned."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from .preparation import Preparation

FILTER_DEVIATION = 0.1
# For filters on unwhitened pixels. At the paper's deviation tanh bends too much for any decoder to straighten: unseen
# colour photographs stop near 54 dB. A smaller norm than this makes rectified features classify worse.
PIXEL_FILTER_NORM = 0.3
BIAS_DEVIATION = 0.01
# A nearly linear encoder leads to the dual frame of its filters, which looks like noise whatever they are. One that
# fires rarely makes each decoding filter resemble the patches that fire it.
PATCH_RESPONSE = 1.3
PATCH_BIAS = -3.0


@dataclass(frozen=True)
class Encoder:
    """`tanh(correlate(prepared image, kernel) + bias)`.

    Attributes:
        shape: (H, W, C) of the training images.
        kernel: (w, w, C, K) in the layout of `Conv2D`; C is 1 where the preparation is grey.
        bias: (K,), or (H - w + 1, W - w + 1, K) in the paper's set-up.
        repeats_edges: whether the models' margin repeats the image's edges. Otherwise it is zeros.
    """

    shape: tuple[int, ...]
    preparation: Preparation
    kernel: np.ndarray
    bias: np.ndarray
    # Pickles of format 1 lack this attribute, and so take the default: they were gathered in a margin of zeros.
    repeats_edges: bool = False

    @property
    def kernel_size(self) -> int:
        return self.kernel.shape[0]

    @property
    def filters(self) -> int:
        return self.kernel.shape[3]

    @property
    def pads(self) -> bool:
        """Whether images get a margin of w - 1. A bias for each position leaves no room for one."""
        return self.bias.ndim == 1

    @property
    def input_shape(self) -> tuple[int | None, ...]:
        """The shape of the images that the encoder takes, with None for a side that may have any length."""
        return (None, None, self.shape[2]) if self.pads and self.preparation.whitening is None else self.shape

    def pad(self, signals: np.ndarray) -> np.ndarray:
        """Return prepared signals (n, H, W, C) inside the margin that the models give them, if any."""
        margin = (self.kernel_size - 1 if self.pads else 0,) * 2
        return np.pad(signals, ((0, 0), margin, margin, (0, 0)), "edge" if self.repeats_edges else "constant")

    def equals(self, other: Encoder) -> bool:
        """Whether both give the same codes."""
        mine, theirs = ([each.kernel, each.bias, *vars(each.preparation).values()] for each in (self, other))
        return all(map(np.array_equal, mine, theirs, strict=True))


def encode(signals: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """Return the codes (n, H - w + 1, W - w + 1, K) of prepared signals (n, H, W, C)."""
    return tf.tanh(tf.nn.conv2d(signals, kernel, 1, "VALID") + bias)


def draw(
    shape: tuple[int, ...],
    preparation: Preparation,
    filters: int,
    kernel_size: int,
    generator: np.random.Generator,
    *,
    deviation: float = FILTER_DEVIATION,
    patches_of: np.ndarray | None = None,
    repeats_edges: bool = False,
) -> Encoder:
    """Draw Gaussian filters, or sparsely firing ones from the patches of the signals `patches_of` (n, H, W, C).

    A grey preparation marks the paper's set-up, which has a bias for each position.
    """
    channels = 1 if preparation.grey else shape[2]
    kernel = generator.normal(0, deviation, (kernel_size, kernel_size, channels, filters))
    positions = (shape[0] - kernel_size + 1, shape[1] - kernel_size + 1) if preparation.grey else ()
    bias = generator.normal(0, BIAS_DEVIATION, (*positions, filters))
    if patches_of is not None:
        signals = preparation.apply(patches_of).numpy()
        # A trace of the Gaussian draw gives a blank patch a direction.
        kernel = _patches(signals, kernel_size, filters, generator) + 1e-4 * kernel
        responses = np.tensordot(_patches(signals, kernel_size, 4096, generator), kernel, ((0, 1, 2), (0, 1, 2)))
        spread = np.sqrt(np.mean(responses**2, axis=0))
        kernel, bias = kernel * PATCH_RESPONSE / np.where(spread > 0, spread, 1), bias + PATCH_BIAS
    return Encoder(shape, preparation, kernel.astype(np.float32), bias.astype(np.float32), repeats_edges)


def _patches(signals: np.ndarray, size: int, count: int, generator: np.random.Generator) -> np.ndarray:
    windows = sliding_window_view(signals, (size, size), axis=(1, 2))
    return windows[tuple(generator.integers(windows.shape[:3], size=(count, 3)).T)].transpose(2, 3, 1, 0)
