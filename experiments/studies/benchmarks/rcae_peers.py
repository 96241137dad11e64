"""What one would write in place of the RCAE's solvers: Adam on the same objective, and the equations in NumPy."""

import time
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from scipy import fft, signal

STEPS_BETWEEN_CHECKS = 50


def adam_seconds(
    signals: np.ndarray,
    kernel: np.ndarray,
    bias: np.ndarray,
    contraction: float,
    arrived: Callable[[np.ndarray], bool],
    *,
    steps: int,
    rate: float,
    batch_size: int,
    momentum: float,
) -> tuple[float, np.ndarray]:
    """Return how long Adam runs until its decoding filters have `arrived` or `steps` end, and those filters.

    The penalty is estimated without bias from one random direction, since the whole Jacobian would cost thousands of
    passes. The rate falls to zero on a cosine. Tracing and the checks are off the clock.
    """
    reach = len(kernel) - 1
    edges = np.concatenate([signals[:, 0], signals[:, -1], signals[:, :, 0], signals[:, :, -1]], axis=1)
    levels = edges.mean(axis=1)[:, None, None]
    canvases = tf.pad(signals - levels, [(0, 0), (reach, reach), (reach, reach), (0, 0)]) + levels
    filters = keras.Variable(np.zeros_like(kernel))
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(rate, steps), beta_1=momentum)
    optimizer.build([filters])
    random = tf.random.Generator.from_seed(0)

    @tf.function(autograph=False)
    def advance(count: tf.Tensor) -> None:
        def step(done: tf.Tensor) -> list[tf.Tensor]:
            batch = tf.gather(canvases, random.uniform([batch_size], 0, len(signals), tf.int32))
            codes = tf.tanh(tf.nn.conv2d(batch, kernel, 1, "VALID") + bias)
            direction = contraction**0.5 * tf.sign(random.uniform(batch.shape, -1, 1))
            tangents = (1 - codes**2) * tf.nn.conv2d(direction, kernel, 1, "VALID")
            targets = tf.concat([batch, tf.zeros_like(batch)], axis=0)
            with tf.GradientTape() as tape:
                # The margin's codes continue beyond the canvas, where the transposed convolution would see zeros.
                plain = tf.tanh(batch[:, :1, :1] @ kernel.sum(axis=(0, 1)) + bias)
                ground = tf.einsum("nhwk,yxck->nhwc", plain, filters.value)
                both = tf.concat([codes - plain, tangents], axis=0)
                outputs = tf.nn.conv2d_transpose(both, filters, targets.shape, 1, "VALID")
                outputs += tf.concat([ground, tf.zeros_like(ground)], axis=0)
                loss = tf.reduce_sum((outputs - targets) ** 2) / batch_size
            optimizer.apply([tape.gradient(loss, filters.value)], [filters])
            return [done + 1]

        tf.while_loop(lambda done: done < count, step, [0], parallel_iterations=1)

    advance(tf.constant(0))
    seconds = 0.0
    for _ in range(0, steps, STEPS_BETWEEN_CHECKS):
        start = time.perf_counter()
        advance(tf.constant(STEPS_BETWEEN_CHECKS))
        seconds += time.perf_counter() - start
        if arrived(filters.numpy()):
            break
    return seconds, filters.numpy()


def equation_3(images: np.ndarray, kernel: np.ndarray, bias: np.ndarray, contraction: float) -> np.ndarray:
    """Return the paper's uncropped filters (K, H, W) for float images (N, H, W, C), an image at a time.

    `kernel` (w, w, 1, K) and `bias` (H - w + 1, W - w + 1, K) are the encoder's, as Keras lays them out.
    """
    grey = images.sum(axis=-1)
    size = grey.shape[1:]
    spectra = fft.fft2(grey - grey.mean())
    power = np.mean(np.abs(spectra) ** 2, axis=0)
    whitened = fft.ifft2(spectra / np.sqrt(power + 0.001 * power.mean())).real
    whitened /= whitened.std()

    encoding, biases = kernel[::-1, ::-1, 0].transpose(2, 0, 1), bias.transpose(2, 0, 1)
    a = fft.rfft2(encoding, size)
    x, h, d = np.zeros(a.shape[1:], complex), np.zeros(a.shape, complex), np.zeros(a.shape, complex)
    for image in whitened:
        codes = np.tanh(signal.fftconvolve(image[None], encoding, "valid", axes=(1, 2)) + biases)
        x += fft.rfft2(image)
        h += fft.rfft2(codes, size)
        d += fft.rfft2(1 - codes**2, size) * a

    w = np.zeros_like(h)
    for k in range(len(w)):
        # Filters from k on are still zero, so the sum over i != k stops at k.
        others = (w[:k] * (h[:k] * h[k].conj() + contraction * d[:k] * d[k].conj())).sum(axis=0)
        w[k] = (h[k].conj() * x - others) / (np.abs(h[k]) ** 2 + contraction * np.abs(d[k]) ** 2)
    return fft.irfft2(w, size)
