"""Estimates the variance of white noise in images, from the images alone."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .images import Images

PATCH_SIDE = 7
PATCHES = 100_000


def noise_variance(images: Any) -> float:
    """Return the variance of the noise in each channel of `images`, on the [0, 1] scale.

    Pictures fill only some directions of the space of patches, and white noise fills all alike. So, among the plainer
    patches, the smallest eigenvalues of the covariance scatter evenly about the noise's variance: this drops the
    largest until the mean of the rest is no more than their median.
    """
    sample = Images.of(images).sample()
    side = min(PATCH_SIDE, *sample.shape[1:3])
    windows = sliding_window_view(sample, (side, side), axis=(1, 2))
    places = np.random.default_rng(0).integers(windows.shape[:4], size=(PATCHES, 4))
    patches = windows[tuple(places.T)].reshape(PATCHES, -1)
    # Constant patches are clipped or padded, and say nothing about the noise elsewhere.
    patches = patches[np.ptp(patches, axis=1) > 0].astype(np.float64)
    if len(patches) < 4:
        return 0.0
    components = patches @ np.linalg.eigh(np.cov(patches, rowvar=False))[1]
    # Texture is judged along other directions than noise is, so that choosing plain patches does not choose low noise.
    weak, strong = np.array_split(components[:, :-1], 2, axis=1)
    texture = np.square(strong).sum(axis=1)
    variances = np.linalg.eigvalsh(np.cov(weak[texture <= np.median(texture)], rowvar=False))
    while variances.mean() > np.median(variances):
        variances = variances[:-1]
    return max(0.0, float(variances.mean()))
