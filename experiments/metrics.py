"""Reconstruction quality, computed a chunk at a time on a [0, 1] scale."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from .sources import to_unit

Predictor = Callable[[np.ndarray], np.ndarray]
PREDICTED_VALUES = 2**22
CACHED_VALUES = 2**16
WINDOW, SIGMA = 11, 1.5
BAND_ROWS = 64


def chunks(images: np.ndarray, values: int = PREDICTED_VALUES) -> Iterator[np.ndarray]:
    """Yield views of consecutive images that hold about this many values, and at least one image."""
    size = max(1, values // math.prod(images.shape[1:]))
    return (images[start : start + size] for start in range(0, len(images), size))


def evaluate(predict: Predictor, images: np.ndarray) -> dict[str, float]:
    """Return the quality with which `predict` reconstructs images (N, H, W, C), which it is given as they are stored.

    "mse" is the mean over all pixels, "psnr" is that mean in decibels, and "ssim" is the mean over images. "accuracy"
    is the pair-wise paper's figure, Keras's binary accuracy: the share of pixels equal to their output rounded to 0 or
    1, which no grey pixel ever is. An all-black output scores "accuracy_floor", and a perfect one "accuracy_ceiling".
    """
    totals = np.zeros(5)
    for chunk in chunks(images):
        outputs = np.asarray(predict(chunk), np.float32)
        if outputs.shape != chunk.shape:
            raise ValueError(f"images shaped {chunk.shape[1:]} were reconstructed as {outputs.shape[1:]}")
        for stored, output in zip(chunks(chunk, CACHED_VALUES), chunks(outputs, CACHED_VALUES), strict=True):
            original = to_unit(stored)
            black = np.count_nonzero(original == 0)
            totals += (
                np.square(original - output).sum(),
                ssim(original, output).sum() * original[0].size,
                np.count_nonzero(original == (output > 0.5)),
                black,
                black + np.count_nonzero(original == 1),
            )
    mse, similarity, accuracy, floor, ceiling = (totals / images.size).tolist()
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
    fits. The window is narrowed for an image smaller than itself.
    """
    first, second = (np.ascontiguousarray(np.moveaxis(images, -1, 1)) for images in (first, second))
    moments = np.stack([first, second, first * first + second * second, first * second])
    mean_first, mean_second, squares, products = _blur_rows(_blur_rows(moments).swapaxes(-1, -2))
    cross, power = mean_first * mean_second, mean_first**2 + mean_second**2
    luminance = (2 * cross + 0.01**2) / (power + 0.01**2)
    structure = (2 * (products - cross) + 0.03**2) / (squares - power + 0.03**2)
    return (luminance * structure).mean(axis=(1, 2, 3), dtype=np.float64)


def _blur_rows(planes: np.ndarray) -> np.ndarray:
    """A valid Gaussian filter along the last axis, as products with a banded matrix, which beat a convolution."""
    length = planes.shape[-1]
    window = min(WINDOW, length)
    offsets = np.arange(min(length, BAND_ROWS + window - 1))[:, None] - np.arange(min(length - window + 1, BAND_ROWS))
    band = np.exp(-0.5 * ((offsets - (window - 1) / 2) / SIGMA) ** 2) * ((offsets >= 0) & (offsets < window))
    band = (band / band[:, 0].sum()).astype(np.float32)
    rows = planes.reshape(-1, length)
    blurred = np.empty((len(rows), length - window + 1), np.float32)
    for start in range(0, blurred.shape[1], BAND_ROWS):
        block, target = rows[:, start : start + len(band)], blurred[:, start : start + BAND_ROWS]
        np.matmul(block, band[: block.shape[1], : target.shape[1]], out=target)
    return blurred.reshape(*planes.shape[:-1], -1)
