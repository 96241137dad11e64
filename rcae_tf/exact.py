"""The exact solver: the best w x w decoding filters, under the true contractive penalty."""

import math
from collections.abc import Iterator

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from . import tiling, toeplitz
from .encoder import encode
from .statistics import Statistics
from .transforms import Correlations

# The cross-spectra cost the same to transform back however many blocks they sum, so blocks go in groups this large.
BLOCKS_AT_ONCE = 48
MOST_CODE_VALUES = 2**26
FEWEST_CODE_VALUES = 2**22
LONGEST_BLOCK = 80


class ExactStatistics(Statistics):
    """Minimises the mean over images of `|r(x) - x|^2 + contraction |dr/dx|_F^2`, over real w x w filters.

    x is the canvas: the prepared image inside a margin of w - 1 zeros. The objective is a quadratic in the filters,
    whose matrix holds the correlations of the codes, and of their slopes, at the (2w - 1)^2 lags.
    """

    default_contraction = 1e-3

    def objective(self, filters: np.ndarray, contraction: float) -> float:
        """Return the objective of any decoding `filters` (w, w, C, K), on the images so far."""
        _, _, right, energy = self.sums
        by_channel = filters.transpose(2, 0, 1, 3)
        quadratic = np.vdot(by_channel, toeplitz.multiply(self._lags(contraction), by_channel))
        return float(quadratic - 2 * np.vdot(filters, right) + energy) / self.count

    @staticmethod
    def bytes_needed(shape: tuple[int, ...], filters: int, kernel_size: int) -> int:
        lags = ((2 * kernel_size - 1) * filters) ** 2
        factor = 2 * (kernel_size + 7) * kernel_size**3 * filters**2
        return 48 * lags + max(factor, 24 * MOST_CODE_VALUES + 8 * lags) + 48 * int(np.prod(shape))

    def _zeros(self) -> list[np.ndarray]:
        lags = (2 * self.encoder.kernel_size - 1,) * 2 + (self.encoder.filters,) * 2
        return [np.zeros(lags), np.zeros(lags), np.zeros(self.encoder.kernel.shape), np.zeros(())]

    def _batch_size(self, shape: tuple[int, ...]) -> int:
        return int(np.clip(2**22 // np.prod(shape), 1, 16 * BLOCKS_AT_ONCE))

    def _add(self, sums: list[np.ndarray], signals: tf.Tensor) -> None:
        reach = self.encoder.kernel_size - 1
        canvases = np.pad(signals, ((0, 0), (reach, reach), (reach, reach), (0, 0)))
        sums[3] += np.square(canvases).sum(dtype=np.float64)
        of_codes, of_slopes = Correlations(reach), Correlations(reach)
        for pieces, sign in self._pieces(canvases):
            codes, right = _codes(pieces, self.encoder.kernel, self.encoder.bias)
            sums[2] += sign * right.numpy()
            of_codes.add(codes, sign)
            codes = _slopes(codes)
            of_slopes.add(codes, sign)
            # A group's codes are the largest array here, and should not outlive it.
            del codes
        sums[0] += of_codes.total()
        sums[1] += of_slopes.total()

    def _pieces(self, canvases: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """Yield the pieces of the canvases (n, h + w - 1, h' + w - 1, C) that give each group of blocks of codes."""
        reach = self.encoder.kernel_size - 1
        depth = max(self.encoder.filters, self.encoder.kernel[..., 0].size // 4)
        longest = min(LONGEST_BLOCK, int(np.sqrt(MOST_CODE_VALUES / BLOCKS_AT_ONCE / depth)))
        for blocks in tiling.cover(canvases.shape[1] - reach, canvases.shape[2] - reach, reach, longest):
            windows = sliding_window_view(canvases, np.add(blocks.size, reach), axis=(1, 2))
            places = np.array([(image, *corner) for image in range(len(canvases)) for corner in blocks.corners])
            at_once = max(BLOCKS_AT_ONCE, max(FEWEST_CODE_VALUES, 256 * depth**2) // (depth * math.prod(blocks.size)))
            for group in np.array_split(places, -(-len(places) // at_once)):
                yield windows[tuple(group.T)].transpose(0, 2, 3, 1), blocks.sign

    def _lags(self, contraction: float) -> np.ndarray:
        codes, slopes, _, _ = self.sums
        overlaps = Correlations(self.encoder.kernel_size - 1).add(tf.constant(self.encoder.kernel)).total()
        return codes + contraction * slopes * overlaps[::-1, ::-1]

    def _solve(self, contraction: float, cycles: int) -> np.ndarray:
        return toeplitz.solve(self._lags(contraction), self.sums[2])


_MAPS = tf.TensorSpec([None] * 4)


@tf.function(input_signature=[_MAPS, _MAPS, tf.TensorSpec([None])], autograph=False)
def _codes(pieces: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the codes (h, h', n, K) of pieces of canvas, and their correlation with those pieces (w, w, C, K)."""
    codes = encode(pieces, kernel, bias)
    right = tf.raw_ops.Conv2DBackpropFilter(
        input=pieces, filter_sizes=tf.shape(kernel), out_backprop=codes, strides=[1] * 4, padding="VALID"
    )
    return tf.transpose(codes, (1, 2, 0, 3)), right


@tf.function(input_signature=[_MAPS], autograph=False)
def _slopes(codes: tf.Tensor) -> tf.Tensor:
    return 1 - tf.square(codes)
