"""The exact solver: the best w x w decoding filters, under the true contractive penalty."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from . import tiling, toeplitz
from .canvases import Canvases
from .precision import full_float32
from .statistics import Statistics
from .transforms import Correlations

# The cross-spectra cost the same to transform back however many blocks they sum, so blocks go in groups this large.
BLOCKS_AT_ONCE = 48
MOST_CODE_VALUES = 2**26
FEWEST_CODE_VALUES = 2**23
LONGEST_BLOCK = 80
# One small image leaves many decoders that fit it alike, and most of them fail on the edges that the model repeats.
# White detail with this share of the images' variance breaks the tie, where the contraction is too small to.
FAINT_DETAIL = 1e-4


class ExactStatistics(Statistics):
    """Minimises the mean over images of `|r(x) - x|^2 + contraction |dr/dx|_F^2`, over real w x w filters.

    x is the canvas: the prepared image inside a plain margin of w - 1. The objective is a quadratic in the filters,
    whose matrix holds the correlations of the codes, and of their slopes, at the (2w - 1)^2 lags.

    `sums` holds those two, (2w - 1, 2w - 1, K, K); the codes' correlation with the canvases, (w, w, C, K); the
    canvases' energy; and the part of a code's mean energy that went through float32 products, which sizes the ridge.
    """

    default_contraction = 1e-3

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Open a pickle. Format 1 has four sums, with all of the codes' energy in float32 products."""
        vars(self).update(state)
        if len(self.sums) == 4:
            self.sums.append(np.array(_mean_diagonal(self.sums[0])))

    @full_float32()
    def objective(self, filters: np.ndarray, contraction: float) -> float:
        """Return the objective of any decoding `filters` (w, w, C, K), on the images so far."""
        codes, slopes, right, energy, _ = self.sums
        lags = codes + contraction * slopes * self._overlaps()
        by_channel = filters.transpose(2, 0, 1, 3)
        quadratic = np.vdot(by_channel, toeplitz.multiply(lags, by_channel))
        return float(quadratic - 2 * np.vdot(filters, right) + energy) / self.count

    @staticmethod
    def bytes_needed(shape: tuple[int, ...], filters: int, kernel_size: int) -> int:
        lags = ((2 * kernel_size - 1) * filters) ** 2
        factor = 2 * (kernel_size + 7) * kernel_size**3 * filters**2
        depth = max(filters, kernel_size**2 * shape[2] // 4)
        codes = min(MOST_CODE_VALUES, max(FEWEST_CODE_VALUES, BLOCKS_AT_ONCE * LONGEST_BLOCK**2 * depth))
        return 48 * lags + max(factor, 24 * codes + 8 * lags) + 48 * int(np.prod(shape))

    def _zeros(self) -> list[np.ndarray]:
        lags = (2 * self.encoder.kernel_size - 1,) * 2 + (self.encoder.filters,) * 2
        return [np.zeros(lags), np.zeros(lags), np.zeros(self.encoder.kernel.shape), np.zeros(()), np.zeros(())]

    def _batch_size(self, shape: tuple[int, ...]) -> int:
        return int(np.clip(2**22 // np.prod(shape), 1, 16 * BLOCKS_AT_ONCE))

    def _add(self, sums: list[np.ndarray], signals: tf.Tensor) -> None:
        canvases = Canvases.around(np.asarray(signals), self.encoder)
        of_codes, of_slopes, code_totals = self._correlate(canvases)
        plain = canvases.plain_sums(code_totals)
        reach, channels = self.encoder.kernel_size - 1, signals.shape[3]
        departures = of_codes.total()
        sums[0] += departures
        sums[0] += plain[channels:, channels:]
        sums[1] += of_slopes.total()
        sums[2] += of_codes.with_targets()[reach:, reach:] + plain[:channels, channels:]
        sums[3] += np.square(canvases.departures).sum(dtype=np.float64) + np.trace(plain[:channels, :channels])
        sums[4] += _mean_diagonal(departures)

    def _correlate(self, canvases: Canvases) -> tuple[Correlations, Correlations, np.ndarray]:
        """Return the correlations of the codes' departures and of their slopes, and the departures' totals (n, K)."""
        reach = self.encoder.kernel_size - 1
        of_codes, of_slopes = Correlations(reach), Correlations(reach)
        totals = np.zeros(canvases.plain_codes.shape)
        for pieces, owners, sign in self._pieces(canvases.departures):
            levels, plain_codes = canvases.levels[owners], canvases.plain_codes[owners]
            maps, block_totals = _departures(pieces, levels, plain_codes, self.encoder.kernel, self.encoder.bias)
            np.add.at(totals, owners, sign * block_totals.numpy())
            # The last w - 1 rows and columns of a canvas are margin, so blocks of the codes' size cover its image.
            of_codes.add(maps, sign, targets=pieces[: maps.shape[0], : maps.shape[1]])
            maps = _slopes(maps, plain_codes)
            of_slopes.add(maps, sign)
            # A group's maps are the largest array here, and should not outlive it.
            del maps
        return of_codes, of_slopes, totals

    def _pieces(self, canvases: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
        """Yield each group of blocks: its pieces of canvas (h + w - 1, h' + w - 1, n, C), their images and its sign."""
        reach = self.encoder.kernel_size - 1
        depth = max(self.encoder.filters, self.encoder.kernel[..., 0].size // 4)
        longest = min(LONGEST_BLOCK, int(np.sqrt(MOST_CODE_VALUES / BLOCKS_AT_ONCE / depth)))
        for blocks in tiling.cover(canvases.shape[1] - reach, canvases.shape[2] - reach, reach, longest):
            windows = sliding_window_view(canvases, np.add(blocks.size, reach), axis=(1, 2))
            places = np.array([(image, *corner) for image in range(len(canvases)) for corner in blocks.corners])
            at_once = max(BLOCKS_AT_ONCE, max(FEWEST_CODE_VALUES, 256 * depth**2) // (depth * math.prod(blocks.size)))
            for group in np.array_split(places, -(-len(places) // at_once)):
                pieces = windows[tuple(group.T)].transpose(2, 3, 0, 1)
                yield np.ascontiguousarray(pieces), group[:, 0], blocks.sign

    def _overlaps(self) -> np.ndarray:
        """Return the random filters' correlations, as the lags (2w - 1, 2w - 1, K, K) that white input would give."""
        return Correlations(self.encoder.kernel_size - 1).add(self.encoder.kernel).total()[::-1, ::-1]

    def _solve(self, contraction: float, cycles: int) -> np.ndarray:
        codes, slopes, right, _, rounded = self.sums
        overlaps = self._overlaps()
        lags = contraction * slopes
        lags *= overlaps
        penalty = _mean_diagonal(lags)
        lags += codes
        shortfall = FAINT_DETAIL * rounded - penalty
        if self.encoder.repeats_edges and shortfall > 0:
            # Such an encoder is nearly linear, so the statistics of white detail are those of its filters.
            weight = float(shortfall) / _mean_diagonal(overlaps)
            lags += weight * overlaps
            right = right + weight * self.encoder.kernel
        del overlaps
        return toeplitz.solve(lags, right, float(rounded + penalty))


def _mean_diagonal(lags: np.ndarray) -> float:
    """Return the mean diagonal of the matrix that `lags` (2w - 1, 2w - 1, K, K) stand for."""
    middle = len(lags) // 2
    return float(np.diagonal(lags[middle, middle]).mean())


_MAPS = tf.TensorSpec([None] * 4)
_BY_BLOCK = tf.TensorSpec([None] * 2)


@tf.function(input_signature=[_MAPS, _BY_BLOCK, _BY_BLOCK, _MAPS, tf.TensorSpec([None])], autograph=False)
def _departures(
    pieces: tf.Tensor, levels: tf.Tensor, plain_codes: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the codes (h, h', n, K) of `pieces + levels`, less their plain codes (n, K), and each block's total."""
    # Taking the blocks as a third axis of space gives this layout without a transpose.
    responses = tf.nn.conv3d((pieces + levels)[None], kernel[:, :, None], [1] * 5, "VALID")
    departures = tf.squeeze(tf.tanh(tf.nn.bias_add(responses, bias)), axis=0) - plain_codes
    by_position = tf.reshape(departures, (-1, tf.size(plain_codes)))
    # `reduce_sum` is up to six times slower along leading axes.
    totals = tf.ones((1, tf.shape(by_position)[0])) @ by_position
    return departures, tf.reshape(totals, tf.shape(plain_codes))


@tf.function(input_signature=[_MAPS, _BY_BLOCK], autograph=False)
def _slopes(departures: tf.Tensor, plain_codes: tf.Tensor) -> tf.Tensor:
    return 1 - tf.math.squared_difference(departures, -plain_codes)
