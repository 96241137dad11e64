"""Reconstruction quality, computed a chunk at a time on a [0, 1] scale."""

import functools
import itertools
import math

import numpy as np
from threadpoolctl import ThreadpoolController

from ..sources.blocks import spans
from ..sources.image_set import ImageSet
from ..sources.pixels import to_unit
from .predictors import Predictor

CACHED_VALUES = 2**16
WINDOW, SIGMA = 11, 1.5
TILE = 96


def evaluate(predict: Predictor, images: ImageSet) -> dict[str, float]:
    """Return the quality with which `predict` reconstructs some images, apart from their padding.

    "mse" is the mean over all pixels, "psnr" is that mean in decibels, and "ssim" is the mean over images. "accuracy"
    is the pair-wise paper's figure, Keras's binary accuracy: the share of pixels equal to their output rounded to 0 or
    1, which no grey pixel ever is. An all-black output scores "accuracy_floor", and a perfect one "accuracy_ceiling".
    """
    totals, threads = np.zeros(5), ThreadpoolController()
    for chunk in images.chunks():
        for _, originals, outputs in chunk.unpadded(predict(chunk.images)):
            # Sharing such small products between threads costs more than it saves, and far more on a busy machine.
            with threads.limit(limits=1, user_api="blas"):
                for span in spans(len(originals), originals[0].size, CACHED_VALUES):
                    totals += _totals(originals[span], outputs[span])
    mse, similarity, accuracy, floor, ceiling = (totals / images.value_count).tolist()
    if not math.isfinite(mse):
        raise FloatingPointError("the model's reconstructions are not finite")
    return {
        "mse": mse,
        "psnr": psnr(mse),
        "ssim": similarity,
        "accuracy": accuracy,
        "accuracy_floor": floor,
        "accuracy_ceiling": ceiling,
    }


def psnr(mse: float) -> float:
    """Return the peak signal-to-noise ratio in decibels."""
    return -10 * math.log10(mse) if mse > 0 else math.inf


def ssim(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the structural similarity (N,) of two sets of float images (N, H, W, C).

    It is the usual form, as in `tf.image.ssim`: an 11 x 11 Gaussian window of deviation 1.5 at every position where it
    fits. The window is narrowed for an image smaller than itself, which TensorFlow and scikit-image refuse; they also
    take 3 to 30 times as long.
    """
    rows, columns = (side - min(WINDOW, side) + 1 for side in first.shape[1:3])
    totals = np.zeros(len(first))
    for top, left in itertools.product(range(0, rows, TILE), range(0, columns, TILE)):
        tile = np.s_[:, top : top + TILE + WINDOW - 1, left : left + TILE + WINDOW - 1]
        totals += _similarity_map(first[tile], second[tile]).sum(axis=(1, 2, 3), dtype=np.float64)
    return totals / (rows * columns * first.shape[3])


def _totals(stored: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Sums over pixels of squared error, similarity, "accurate" pixels, black ones, and black or white ones."""
    original = to_unit(stored)
    black = np.count_nonzero(original == 0)
    error, similarity = np.square(original - output).sum(), ssim(original, output).sum() * original[0].size
    accurate = np.count_nonzero(original == (output > 0.5))
    return np.array([error, similarity, accurate, black, black + np.count_nonzero(original == 1)])


def _similarity_map(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = (np.ascontiguousarray(np.moveaxis(images, -1, 1)) for images in (first, second))
    moments = np.stack([first, second, first * first + second * second, first * second])
    height, width = moments.shape[-2:]
    across = (moments.reshape(-1, width) @ _blur_matrix(width)).reshape(*moments.shape[:-1], -1)
    mean_first, mean_second, squares, products = _blur_matrix(height).T @ across
    cross, power = mean_first * mean_second, mean_first**2 + mean_second**2
    luminance = (2 * cross + 0.01**2) / (power + 0.01**2)
    return luminance * (2 * (products - cross) + 0.03**2) / (squares - power + 0.03**2)


@functools.cache
def _blur_matrix(length: int) -> np.ndarray:
    """The valid Gaussian filter as a banded matrix: on a tile that fits the cache, a product beats a convolution."""
    window = min(WINDOW, length)
    offsets = np.arange(length)[:, None] - np.arange(length - window + 1)
    band = np.exp(-0.5 * ((offsets - (window - 1) / 2) / SIGMA) ** 2) * ((offsets >= 0) & (offsets < window))
    return (band / band[:, 0].sum()).astype(np.float32)
