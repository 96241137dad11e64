"""Estimates the variance of white noise in images, from the images alone."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .images import Images

PATCH_SIDE = 7
PATCHES = 100_000


def noise_variance(images: Any) -> float:
    """Return the variance of the noise in each channel of `images`, on the [0, 1] scale.

    Pictures fill only some directions of the space of patches, and white noise fills all alike. So the smallest
    eigenvalues of the patches' covariance scatter evenly about the noise's variance: this drops the largest until
    the mean of the rest is no more than their median.
    """
    sample = (images if isinstance(images, Images) else Images(images)).sample()
    side = min(PATCH_SIDE, *sample.shape[1:3])
    windows = sliding_window_view(sample, (side, side), axis=(1, 2))
    places = np.random.default_rng(0).integers(windows.shape[:4], size=(PATCHES, 4))
    patches = windows[tuple(places.T)].reshape(PATCHES, -1)
    variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(patches, rowvar=False)))
    while variances.mean() > np.median(variances):
        variances = variances[:-1]
    return max(0.0, float(variances.mean()))
