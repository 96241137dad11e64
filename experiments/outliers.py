"""Reconstruction errors as outlier scores, and the threshold that a run sets on held-out training images."""

import math
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from .metrics import Predictor, chunks
from .sources import to_unit

FALSE_ALARM_RATE = 0.01


def window_side(height: int, width: int) -> int:
    """The side of the square over which local errors are averaged: a small defect fills it, and noise cancels in it."""
    return min(height, width, max(3, round(math.sqrt(height * width) / 16)))


def error_maps(images: np.ndarray, reconstructions: np.ndarray) -> np.ndarray:
    """The squared error (N, H, W) on a [0, 1] scale, averaged over channels."""
    difference = to_unit(images) - reconstructions
    return np.einsum("nhwc,nhwc->nhw", difference, difference) / np.float32(images.shape[-1])


def local_means(maps: np.ndarray, window: int) -> np.ndarray:
    """The mean of (N, H, W) maps over every window that lies wholly inside: (N, H - window + 1, W - window + 1)."""
    for axis in (2, 1):
        inside = slice(window // 2, maps.shape[axis] - (window - 1) // 2)
        maps = uniform_filter1d(maps, window, axis)[(slice(None),) * axis + (inside,)]
    return maps


def errors(images: np.ndarray, reconstructions: np.ndarray, window: int) -> np.ndarray:
    """(N, 2): each image's mean squared error, and that of its worst window."""
    maps = error_maps(images, reconstructions)
    return np.stack([maps.mean(axis=(1, 2)), local_means(maps, window).max(axis=(1, 2))], axis=1)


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
