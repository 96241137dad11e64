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
        self._sums: tf.Tensor | float = 0.0

    def add(self, blocks: tf.Tensor, sign: int = 1) -> Self:
        """Add or subtract float32 blocks (h, w, n, K), which are taken to be zero beyond their edges."""
        columns, rows, back_down, back_across = _matrices(blocks.shape[0], blocks.shape[1], self._reach)
        self._sums += _hartley_sums(blocks, columns, rows, sign * back_down, back_across)
        return self

    def total(self) -> np.ndarray:
        """Return float32 (2 reach + 1, 2 reach + 1, K, K), with lag 0 in the middle."""
        sums = np.asarray(self._sums)
        # With cas = cos + sin, 2 cas(-a - b) = cas(-a) cas(-b) + cas(a) cas(-b) + cas(-a) cas(b) - cas(a) cas(b).
        half = (sums[::-1, ::-1] + sums[:, ::-1] + sums[::-1] - sums) / 4
        return half + half[::-1, ::-1].swapaxes(2, 3)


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


@tf.function(input_signature=[tf.TensorSpec([None] * 4), *[tf.TensorSpec([None, None])] * 4], autograph=False)
def _hartley_sums(
    blocks: tf.Tensor, columns: tf.Tensor, rows: tf.Tensor, back_down: tf.Tensor, back_across: tf.Tensor
) -> tf.Tensor:
    height, width, count, filters = tf.unstack(tf.shape(blocks))
    lags = tf.shape(back_down)[0]
    lines = tf.reshape(columns @ tf.reshape(blocks, (height, -1)), (-1, 2 * width, count * filters))

    def one_column_frequency(line: tf.Tensor) -> tf.Tensor:
        spectra = tf.reshape(rows @ line, (-1, 2, count * filters))
        mixed = tf.constant([[1.0, 1.0], [-1.0, 1.0]]) @ spectra
        # A cross-spectrum has a symmetric real part and an antisymmetric imaginary one, so their sum holds both,
        # and that sum is one real product: half the work of a complex one.
        left, right = (tf.reshape(each, (-1, 2 * count, filters)) for each in (spectra, mixed))
        return back_across @ tf.reshape(tf.matmul(left, right, transpose_a=True), (-1, filters * filters))

    partial = tf.map_fn(one_column_frequency, lines, parallel_iterations=2)
    return tf.reshape(back_down @ tf.reshape(partial, (tf.shape(partial)[0], -1)), (lags, lags, filters, filters))
