"""The exact solver's canvases, and their codes, each split into a plain level and departures from it.

Pale, dim and white-ground images are mostly level, and their detail would drown in its rounding. So only departures
go through float32 products. A level adds the same to a correlation at every lag, which is cheap in float64.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import tensorflow as tf

from .encoder import Encoder


@dataclass(frozen=True)
class Canvases:
    """Signals inside a plain margin of w - 1.

    Attributes:
        levels: of each margin, (n, C).
        departures: the canvases less their levels, (n, H + 2w - 2, W + 2w - 2, C).
        plain_codes: the codes that continue beyond each canvas, (n, K).
    """

    levels: np.ndarray
    departures: np.ndarray
    plain_codes: np.ndarray

    @classmethod
    def around(cls, signals: np.ndarray, encoder: Encoder) -> Self:
        """Put prepared signals (n, H, W, C) on canvases."""
        count, _, _, channels = signals.shape
        levels, plain_codes = np.zeros((count, channels), np.float32), np.zeros((count, encoder.filters), np.float32)
        if encoder.repeats_edges:
            # Any other level would draw a frame around the image, which the decoder would learn to keep sharp.
            edges = np.concatenate([signals[:, 0], signals[:, -1], signals[:, :, 0], signals[:, :, -1]], axis=1)
            levels[:] = edges.mean(axis=1, dtype=np.float64)
            plain_codes[:] = np.tanh(levels @ encoder.kernel.sum(axis=(0, 1)) + encoder.bias)
        margin = (encoder.kernel_size - 1,) * 2
        departures = np.pad(signals - levels[:, None, None], ((0, 0), margin, margin, (0, 0)))
        return cls(levels, departures, plain_codes)

    def plain_sums(self, code_totals: np.ndarray) -> np.ndarray:
        """Return what the levels add at every lag to the correlations of channels and codes, (C + K, C + K).

        Args:
            code_totals: the sum of each canvas's codes' departures, (n, K).
        """
        _, height, width, _ = self.departures.shape
        pixel_totals = np.einsum("nhwc->nc", self.departures, dtype=np.float64)
        levels = np.hstack([self.levels, self.plain_codes], dtype=np.float64)
        totals = np.hstack([pixel_totals, code_totals])
        with_totals = tf.matmul(levels, totals, transpose_a=True).numpy()
        with_levels = tf.matmul(levels, levels, transpose_a=True).numpy()
        return height * width * with_levels + with_totals + with_totals.T
