"""What an autoencoder has to beat: the mean image, and PCA with a code of the same size."""

import math
import time
from dataclasses import dataclass

import numpy as np

from ..sources.image_set import ImageSet
from ..sources.pixels import to_unit

# A gibibyte of float32: all of CIFAR fits, and a larger set is sampled evenly.
MOST_FITTED_VALUES = 2**28
LARGEST_COVARIANCE = 4096


@dataclass(frozen=True)
class PrincipalComponents:
    """A fitted PCA: `mean` (D,) and `basis` (components, D), from `images` images in `seconds`."""

    mean: np.ndarray
    basis: np.ndarray
    images: int
    seconds: float

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """Reconstruct images (N, H, W, C), clipped to [0, 1] as an autoencoder's output is."""
        codes = (to_unit(images).reshape(len(images), -1) - self.mean) @ self.basis.T
        return (codes @ self.basis + self.mean).clip(0, 1).reshape(images.shape)


def fit_pca(images: np.ndarray, code_size: int) -> PrincipalComponents:
    """Fit `code_size` components, or as many as the rank of the centred images if that is less."""
    from sklearn.decomposition import PCA

    started = time.perf_counter()
    sample = images[:: math.ceil(images.size / MOST_FITTED_VALUES)]
    # A copy, which is centred in place: scikit-learn would subtract the mean from the covariance, losing digits.
    rows = np.require(to_unit(sample), requirements=["C", "W", "O"]).reshape(len(sample), -1)
    mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    rows -= mean
    count, values = rows.shape
    basis = np.empty((0, values), np.float32)
    if rows.any():
        solver = "covariance_eigh" if values <= min(count, LARGEST_COVARIANCE) else "auto"
        pca = PCA(min(code_size, count - 1, values), copy=False, svd_solver=solver, random_state=0).fit(rows)
        # Directions past the rank have a variance that is only float32 rounding.
        basis = pca.components_[pca.explained_variance_ > 1e-6 * pca.explained_variance_[0]]
    return PrincipalComponents(mean, basis, count, time.perf_counter() - started)


def mean_image_mse(train: ImageSet, test: ImageSet) -> float:
    """Return the test error of always answering with the mean training image."""
    mean = sum(chunk.pixels.sum(axis=0) for chunk in train.chunks()) / len(train)
    total = 0.0
    for chunk in test.chunks():
        for _, originals, answers in chunk.unpadded(np.broadcast_to(mean, chunk.images.shape)):
            total += float(np.square(to_unit(originals) - answers).sum())
    return total / test.value_count
