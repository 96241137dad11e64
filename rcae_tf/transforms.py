"""The transforms that the solvers share."""

from functools import lru_cache
from typing import Self

import numpy as np
import tensorflow as tf


def to_spectra(maps: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Return the unnormalised spectra (n, K, H, W // 2 + 1) of maps (n, h, w, K), padded with zeros to `size`."""
    planes = tf.image.pad_to_bounding_box(maps, 0, 0, size[0], size[1])
    return tf.signal.rfft2d(tf.transpose(planes, (0, 3, 1, 2)))


def from_spectra(spectra: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Invert `to_spectra`, giving maps (n, H, W, K)."""
    return tf.transpose(tf.signal.irfft2d(spectra, size), (0, 2, 3, 1))


def full_convolution(maps: tf.Tensor, filters: tf.Tensor) -> tf.Tensor:
    """Return the sum over k of maps (n, h, h', K) convolved with filters (w, w, C, K), as `Conv2DTranspose` does.

    Convolution kernels work on 16 output channels at once, so one or three leave them nearly idle. Here each row of
    the filters is an output channel of its own, and the rows are shifted and added afterwards.
    """
    size, _, channels, depth = filters.shape
    by_row = tf.reshape(tf.transpose(filters[:, ::-1], (1, 3, 0, 2)), (1, size, depth, size * channels))
    rows = tf.nn.conv2d(maps, by_row, 1, [(0, 0), (0, 0), (size - 1, size - 1), (0, 0)])
    parts = enumerate(tf.split(rows, size, axis=3))
    return tf.add_n([tf.pad(part, [(0, 0), (shift, size - 1 - shift), (0, 0), (0, 0)]) for shift, part in parts])


class Correlations:
    """Sums `C[t, k, j] = sum over p of block_k(p) block_j(p + t)` over blocks, for lags t from -reach to reach."""

    def __init__(self, reach: int) -> None:
        self._reach = reach
        self._own: tf.Tensor | float = 0.0
        self._cross: tf.Tensor | float = 0.0

    def add(self, blocks: tf.Tensor, sign: int = 1, targets: np.ndarray | None = None) -> Self:
        """Add or subtract float32 blocks (h, w, n, K) and their targets (h, w, n, C), all zero beyond their edges."""
        height, width, count, _ = blocks.shape
        if targets is None:
            targets = np.zeros((height, width, count, 0), np.float32)
        columns, rows, back_down, back_across = _matrices(height, width, self._reach)
        own, cross = _hartley_sums(blocks, targets, columns, rows, sign * back_down, back_across)
        self._own += own
        self._cross += cross
        return self

    def total(self) -> np.ndarray:
        """Return float32 (2 reach + 1, 2 reach + 1, K, K), with lag 0 in the middle."""
        half = _half_of_lags(np.asarray(self._own))
        return half + half[::-1, ::-1].swapaxes(2, 3)

    def with_targets(self) -> np.ndarray:
        """Return the sums with target j in place of block j, (2 reach + 1, 2 reach + 1, C, K)."""
        forward, backward = np.split(_half_of_lags(np.asarray(self._cross)), 2, axis=2)
        return forward + backward[::-1, ::-1]


def _half_of_lags(sums: np.ndarray) -> np.ndarray:
    """Return what the column frequencies from 0 up give to the correlations, from their Hartley sums."""
    # With cas = cos + sin, 2 cas(-a - b) = cas(-a) cas(-b) + cas(a) cas(-b) + cas(-a) cas(b) - cas(a) cas(b).
    half = sums[::-1, ::-1] - sums
    half += sums[:, ::-1]
    half += sums[::-1]
    half /= 4
    return half


@lru_cache(maxsize=32)
def _matrices(height: int, width: int, reach: int) -> tuple[np.ndarray, ...]:
    """Return the transform of columns, that of rows, and their inverses at the wanted lags alone, as real matrices.

    Blocks are short and have hundreds of channels, which lie last. A matrix product transforms them where they lie,
    at any length, and sooner than the FFT and the two transposes that it needs.
    """
    lags = np.arange(-reach, reach + 1)
    # `reach` zeros after each side keep the wanted lags from wrapping around.
    down, across = (tf.signal.fft(tf.eye(side + reach, dtype=tf.complex128)).numpy() for side in (height, width))
    down = down[: len(down) // 2 + 1]
    columns = np.stack([down.real, down.imag], axis=1)[..., :height].reshape(-1, height)
    real, imaginary = across.real[:, :width], across.imag[:, :width]
    rows = np.stack([np.hstack([real, -imaginary]), np.hstack([imaginary, real])], axis=1).reshape(-1, 2 * width)
    # Each column frequency also stands for its negative, except 0 and the highest of an even length.
    weights = np.where(2 * np.arange(len(down)) % (height + reach) == 0, 1, 2) / ((height + reach) * (width + reach))
    back_down, back_across = ((each.real - each.imag)[:, lags].T for each in (down, across))
    return tuple(matrix.astype(np.float32) for matrix in (columns, rows, back_down * weights, back_across))


@tf.function(input_signature=[*[tf.TensorSpec([None] * 4)] * 2, *[tf.TensorSpec([None, None])] * 4], autograph=False)
def _hartley_sums(
    blocks: tf.Tensor,
    targets: tf.Tensor,
    columns: tf.Tensor,
    rows: tf.Tensor,
    back_down: tf.Tensor,
    back_across: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the sums of the blocks with themselves, (lags, lags, K, K), and with the targets, (lags, lags, 2C, K).

    A cross-spectrum has a symmetric real part and an antisymmetric imaginary one, so their sum holds both, and that
    sum is one real product: half the work of a complex one. Targets lack the symmetry, and need the difference too.
    """
    height, width, count, filters = tf.unstack(tf.shape(blocks))
    lags, channels = tf.shape(back_down)[0], tf.shape(targets)[3]
    down, across = tf.shape(columns)[0] // 2, tf.shape(rows)[0] // 2
    by_block = (across, 2 * count, filters)
    for_sum = tf.constant([[1.0, 1.0], [-1.0, 1.0]])
    for_difference = tf.transpose(for_sum)

    def along_columns(maps: tf.Tensor) -> tf.Tensor:
        depth = count * tf.shape(maps)[3]
        return tf.reshape(columns @ tf.reshape(maps, (height, width * depth)), (down, 2 * width, depth))

    def at_row_lags(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        products = tf.matmul(left, right, transpose_a=True)
        return back_across @ tf.reshape(products, (across, -1))

    def one_column_frequency(inputs: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        line, target_line = inputs
        spectra = tf.reshape(rows @ line, (across, 2, count * filters))
        plain, mixed = (tf.reshape(each, by_block) for each in (spectra, for_sum @ spectra))
        return at_row_lags(plain, mixed), at_row_lags(target_line, plain)

    def at_column_lags(partial: tf.Tensor, depth: tf.Tensor) -> tf.Tensor:
        return tf.reshape(back_down @ tf.reshape(partial, (down, -1)), (lags, lags, depth, filters))

    # Targets are thin, so all their frequencies go at once. The blocks' go one at a time, to stay in the cache.
    target_spectra = tf.reshape(rows @ along_columns(targets), (down * across, 2, count * channels))
    mixes = [tf.reshape(mix @ target_spectra, (down, across, 2 * count, channels)) for mix in (for_sum, for_difference)]
    lines = along_columns(blocks), tf.concat(mixes, axis=3)
    own, cross = tf.map_fn(one_column_frequency, lines, parallel_iterations=2)
    return at_column_lags(own, filters), at_column_lags(cross, 2 * channels)
