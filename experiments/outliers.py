"""Reconstruction errors as outlier scores, and the threshold that a run sets on held-out training images."""

import math
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter

from .metrics import Predictor, chunks
from .sources import to_unit

FALSE_ALARM_RATE = 0.01
SMOOTHING = 3


def window_side(height: int, width: int) -> int:
    """The side of the square over which local errors are averaged: a small defect fills it, and noise cancels in it."""
    return min(height, width, max(3, round(math.sqrt(height * width) / 16)))


def local_errors(differences: np.ndarray, window: int) -> np.ndarray:
    """The error of every window inside (N, H, W, C) differences: (N, H - window + 1, W - window + 1).

    Differences are smoothed before they are squared. Fine detail that the model cannot draw errs both ways and
    cancels, while a mark errs one way and stays.
    """
    smooth = uniform_filter(differences, SMOOTHING, axes=(1, 2))
    maps = np.einsum("nhwc,nhwc->nhw", smooth, smooth) / np.float32(smooth.shape[-1])
    rows, columns = (slice(window // 2, side - (window - 1) // 2) for side in maps.shape[1:])
    return uniform_filter(maps, window, axes=(1, 2))[:, rows, columns]


def errors(images: np.ndarray, reconstructions: np.ndarray, window: int) -> np.ndarray:
    """(N, 2): each image's mean squared error on a [0, 1] scale, and the error of its worst window.

    The latter is never taken as less than the former, so that smoothing cannot hide noise over a whole image.
    """
    differences = to_unit(images) - reconstructions
    mean = np.square(differences).mean(axis=(1, 2, 3))
    return np.stack([mean, np.maximum(mean, local_errors(differences, window).max(axis=(1, 2)))], axis=1)


def calibrate(predict: Predictor, held_out: np.ndarray) -> dict[str, Any]:
    """Set the local error above which an image is an outlier, from good images (N, H, W, C) not trained on.

    Whatever the errors' distribution, a new good image exceeds the k-th largest of N with probability k / (N + 1).
    So fewer than 99 images cannot promise 1%, and the record says what they do promise.
    """
    window = window_side(*held_out.shape[1:3])
    local = np.concatenate([errors(chunk, predict(chunk), window)[:, 1] for chunk in chunks(held_out)])
    rank = max(1, math.floor(FALSE_ALARM_RATE * (len(local) + 1)))
    return {
        "images": len(local),
        "window": window,
        "threshold": float(np.sort(local)[-rank]),
        "false_alarm_rate": rank / (len(local) + 1),
    }
