"""Coordinate descent on the paper's equation 2, one frequency at a time."""

import numpy as np
import tensorflow as tf

from .encoder import encode
from .statistics import Statistics
from .transforms import from_spectra, to_spectra

CODE_VALUES = 2**24
MATRIX_VALUES = 2**20


class CoordinateStatistics(Statistics):
    """Minimises the sum over images of `|sum_k W_k H_k - X|^2 + lambda |sum_k W_k D_k|^2` at each frequency.

    X, H and D are as in `PaperStatistics`, but of one image. The sums are of their products: two K x K matrices for
    each frequency, which therefore grow with the image.
    """

    default_contraction = 16.5
    default_cycles = 10

    @staticmethod
    def bytes_needed(shape: tuple[int, ...], filters: int, kernel_size: int) -> int:
        return 48 * shape[0] * (shape[1] // 2 + 1) * filters**2 + 32 * max(CODE_VALUES, shape[0] * shape[1] * filters)

    def _zeros(self) -> list[np.ndarray]:
        height, width, _ = self.encoder.shape
        rows = (height * (width // 2 + 1), self.encoder.filters)
        # Real and imaginary parts lie side by side, since workers cannot sum complex tensors.
        return [np.zeros((*rows, 2 * columns), np.float32) for columns in (rows[1], rows[1], 1)]

    def _batch_size(self, shape: tuple[int, ...]) -> int:
        return max(1, CODE_VALUES // (shape[0] * shape[1] * self.encoder.filters))

    def _add(self, sums: list[np.ndarray], signals: tf.Tensor) -> None:
        for total, part in zip(sums, _products(signals, self.encoder.kernel, self.encoder.bias), strict=True):
            total += np.asarray(part).view(np.float32)

    def _solve(self, contraction: float, cycles: int) -> np.ndarray:
        step = max(1, MATRIX_VALUES // self.encoder.filters**2)
        parts = [
            _descend(*(total[start : start + step].view(np.complex64) for total in self.sums), contraction, cycles)
            for start in range(0, len(self.sums[0]), step)
        ]
        size = self.encoder.shape[:2]
        spectra = np.concatenate(parts).T.reshape(1, self.encoder.filters, size[0], -1)
        return from_spectra(spectra, size).numpy()[0, :, :, None]


@tf.function(input_signature=[*[tf.TensorSpec([None] * 4)] * 2, tf.TensorSpec([None] * 3)], autograph=False)
def _products(signals: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> list[tf.Tensor]:
    def by_frequency(maps: tf.Tensor) -> tf.Tensor:
        spectra = to_spectra(maps, tf.shape(signals)[1:3])
        return tf.transpose(tf.reshape(spectra, (tf.shape(maps)[0], tf.shape(maps)[3], -1)), (2, 0, 1))

    maps = encode(signals, kernel, bias)
    codes = by_frequency(maps)
    slopes = by_frequency(1 - tf.square(maps)) * by_frequency(kernel[None, ::-1, ::-1, 0])
    pairs = (codes, codes), (slopes, slopes), (codes, by_frequency(signals))
    return [tf.matmul(left, right, adjoint_a=True) for left, right in pairs]


@tf.function(
    input_signature=[
        *[tf.TensorSpec([None] * 3, tf.complex64)] * 3,
        tf.TensorSpec([], tf.complex128),
        tf.TensorSpec([], tf.int32),
    ],
    autograph=False,
)
def _descend(
    codes: tf.Tensor, slopes: tf.Tensor, right: tf.Tensor, contraction: tf.Tensor, cycles: tf.Tensor
) -> tf.Tensor:
    matrix = tf.cast(codes, tf.complex128) + contraction * tf.cast(slopes, tf.complex128)
    right = tf.cast(right, tf.complex128)
    diagonal = tf.linalg.diag_part(matrix)
    # A code with no power at a frequency has a row of zeros, and its filter stays at zero there.
    lower = tf.linalg.set_diag(matrix, tf.where(diagonal == 0, tf.ones_like(diagonal), diagonal))

    # Minimising along each coordinate in turn is forward substitution in the lower triangle.
    def cycle(done: tf.Tensor, filters: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        step = tf.linalg.triangular_solve(lower, right - matrix @ filters)
        return done + 1, filters + step

    return tf.while_loop(lambda done, _: done < cycles, cycle, (0, tf.zeros_like(right)))[1][..., 0]
