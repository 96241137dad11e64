"""The paper's solver: its equation 3, exactly as printed."""

import numpy as np
import tensorflow as tf

from .encoder import encode
from .statistics import Statistics
from .transforms import from_spectra, to_spectra

CODE_VALUES = 2**21


class PaperStatistics(Statistics):
    """Applies, for k = 1 to K in turn and from W = 0, at each frequency

        W_k = (conj(H_k) X - sum over i != k of W_i (H_i conj(H_k) + lambda D_i conj(D_k))) / (|H_k|^2 + lambda |D_k|^2)

    where X, H and D are sums over the images of the spectra of the image, its codes, and their slopes times the
    encoding filters' spectra. Multiplying sums fits one summed image, so this does not minimise equation 2.
    """

    default_contraction = 16.5

    @staticmethod
    def bytes_needed(shape: tuple[int, ...], filters: int, kernel_size: int) -> int:
        return 112 * shape[0] * shape[1] * filters

    def _zeros(self) -> list[np.ndarray]:
        codes = self.encoder.bias.shape
        return [np.zeros((*self.encoder.shape[:2], 1)), np.zeros(codes), np.zeros(codes)]

    def _batch_size(self, shape: tuple[int, ...]) -> int:
        return max(1, 2**19 // (shape[0] * shape[1]))

    def _add(self, sums: list[np.ndarray], signals: tf.Tensor) -> None:
        # The transform is linear, so summing first leaves one transform for each filter, not each filter and image.
        at_once = max(1, CODE_VALUES // self.encoder.bias.size)
        for total, part in zip(sums, _sums(signals, self.encoder.kernel, self.encoder.bias, at_once), strict=True):
            total += part.numpy()

    def _solve(self, contraction: float, cycles: int) -> np.ndarray:
        image, codes, squares = (total[None] for total in self.sums)
        kernel = self.encoder.kernel[None, ::-1, ::-1, 0].astype(np.float64)
        return _descend(image, codes, self.count - squares, kernel, contraction, cycles).numpy()[0, :, :, None]


@tf.function(
    input_signature=[*[tf.TensorSpec([None] * 4)] * 2, tf.TensorSpec([None] * 3), tf.TensorSpec([], tf.int32)],
    autograph=False,
)
def _sums(signals: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, at_once: tf.Tensor) -> list[tf.Tensor]:
    def add(start: tf.Tensor, total: tf.Tensor, squares: tf.Tensor) -> tuple[tf.Tensor, ...]:
        codes = encode(signals[start : start + at_once], kernel, bias)
        return start + at_once, total + tf.reduce_sum(codes, 0), squares + tf.reduce_sum(tf.square(codes), 0)

    zeros = tf.zeros_like(bias)
    _, *totals = tf.while_loop(
        lambda start, *_: start < tf.shape(signals)[0], add, (0, zeros, zeros), parallel_iterations=2
    )
    return [tf.reduce_sum(signals, axis=0), *totals]


@tf.function(
    input_signature=[
        *[tf.TensorSpec([1, None, None, None], tf.float64)] * 4,
        tf.TensorSpec([], tf.complex128),
        tf.TensorSpec([], tf.int32),
    ],
    autograph=False,
)
def _descend(
    image: tf.Tensor, codes: tf.Tensor, slopes: tf.Tensor, kernel: tf.Tensor, contraction: tf.Tensor, cycles: tf.Tensor
) -> tf.Tensor:
    size = tf.shape(image)[1:3]
    target = to_spectra(image, size)[0, 0]
    codes = to_spectra(codes, size)[0]
    slopes = to_spectra(slopes, size)[0] * to_spectra(kernel, size)[0]

    def cycle(done: tf.Tensor, residual: tf.Tensor, penalty: tf.Tensor, filters: tf.Tensor) -> tuple[tf.Tensor, ...]:
        # Carrying both sums over i from one filter to the next makes a cycle linear in K.
        def one_filter(index: tf.Tensor, residual: tf.Tensor, penalty: tf.Tensor, new: tf.TensorArray) -> tuple:
            code, slope = codes[index], slopes[index]
            conjugate, weighted = tf.math.conj(code), contraction * tf.math.conj(slope)
            step = tf.math.divide_no_nan(conjugate * residual - weighted * penalty, conjugate * code + weighted * slope)
            return index + 1, residual - step * code, penalty + step * slope, new.write(index, filters[index] + step)

        count = tf.shape(codes)[0]
        start = (0, residual, penalty, tf.TensorArray(tf.complex128, count))
        _, residual, penalty, new = tf.while_loop(lambda index, *_: index < count, one_filter, start)
        return done + 1, residual, penalty, new.stack()

    start = (0, target, tf.zeros_like(target), tf.zeros_like(codes))
    return from_spectra(tf.while_loop(lambda done, *_: done < cycles, cycle, start)[3][None], size)
