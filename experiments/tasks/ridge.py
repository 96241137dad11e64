"""A ridge classifier solved through a Gram matrix, which reads its features a block at a time.

It minimises the mean over images of ||z W + b - y||^2, plus strength * ||W||^2, where y is the one-hot class and z the
standardised features. The Gram matrix is over features or over images, whichever are fewer.

All folds and strengths share that one float32 matrix. scikit-learn's RidgeCV cannot, and took 2 to 5 times as long on
1,000 to 2,000 images, and 30 times on 10,000 or more.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from ..sources.blocks import spans

STRENGTHS = tuple(10.0**power for power in range(4, -5, -1))
STRONGEST_FOR_MANY = 10.0
FOLDS = 5
ENOUGH_TO_VALIDATE = 1000
_BLOCK_BYTES = 64 << 20


@dataclass(frozen=True)
class Classifier:
    """Class scores are `features @ weights + bias`, with the standardisation folded in."""

    weights: np.ndarray
    bias: np.ndarray
    strength: float

    def scores(self, features: np.ndarray) -> np.ndarray:
        blocks = spans(len(features), 4 * len(self.weights), _BLOCK_BYTES)
        return np.concatenate([features[span] @ self.weights + self.bias for span in blocks])


def folds(rows: np.ndarray, classes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Seeded, stratified pairs of (rows to fit, rows to judge): five, or as few as judge enough rows."""
    shuffled = np.random.default_rng(0).permutation(rows)
    dealt = shuffled[np.argsort(classes[shuffled], kind="stable")]
    count = min(FOLDS, len(rows), math.ceil(FOLDS * ENOUGH_TO_VALIDATE / len(rows)))
    return [(np.setdiff1d(rows, dealt[fold::FOLDS]), np.sort(dealt[fold::FOLDS])) for fold in range(count)]


def check_memory(images: int, features: int) -> None:
    from rcae_tf.limits import available_memory

    needed, available = 2 * 4 * min(images, features) ** 2, available_memory()
    if needed > available:
        raise MemoryError(
            f"a classifier on {images:,} images of {features:,} features needs {needed / 1e9:.1f} GB, and "
            f"{available / 1e9:.1f} GB is free; at most {math.isqrt(available // 8):,} images or features would fit"
        )


class Ridge:
    """Fits classifiers to any rows of features (N, D) with class numbers (N,), sharing the costly products."""

    def __init__(self, features: np.ndarray, classes: np.ndarray, class_count: int) -> None:
        check_memory(*features.shape)
        self.features, self.classes = features, classes
        self.targets = np.eye(class_count, dtype=np.float32)[classes]
        self.mean, self.scale = _standardisation(features)
        self._over_images = features.shape[0] < features.shape[1]
        side = min(features.shape)
        self._gram = np.zeros((side, side), np.float32, order="F")
        self._summed_rows = np.arange(0)
        if self._over_images:
            for _, block in self._column_blocks():
                blas.ssyrk(1.0, block.T, 1.0, self._gram, trans=1, overwrite_c=True)
            self._gram += np.triu(self._gram, 1).T

    def fit(self, rows: np.ndarray, strength: float | None = None) -> Classifier:
        """Fit to `rows`. By default the strength is the one with the least cross-validated error within them."""
        strength = strength or self._choose_strength(rows)
        solved = next(self._solve(rows, [strength]), None)
        if solved is None:
            return self.fit(rows, 10 * strength)
        weights, bias = solved
        if self._over_images:
            spread = np.zeros_like(self.targets)
            spread[rows] = weights
            weights = np.concatenate([block.T @ spread for _, block in self._column_blocks()])
        weights = weights / self.scale[:, None]
        return Classifier(weights, bias - self.mean @ weights, strength)

    def _choose_strength(self, rows: np.ndarray) -> float:
        splits = folds(rows, self.classes) if len(rows) > 1 else []
        # With rows enough for one split, a solve is costly, the error is a smooth bowl, and little shrinkage is needed.
        many = len(splits) == 1
        strengths = [strength for strength in STRENGTHS if not many or strength <= STRONGEST_FOR_MANY]
        totals = np.zeros(len(strengths))
        for fitted, judged in splits:
            errors = np.full(len(strengths), np.inf)
            for index, (weights, bias) in enumerate(self._solve(fitted, strengths)):
                if self._over_images:
                    products = self._gram[np.ix_(judged, fitted)] @ weights
                else:
                    products = np.concatenate([block @ weights for _, block in self._row_blocks(judged)])
                errors[index] = np.square(products + bias - self.targets[judged]).sum()
                if many and errors[index] > errors.min():
                    break
            totals += errors
        return strengths[totals.argmin()]

    def _solve(self, rows: np.ndarray, strengths: Sequence[float]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(weights, bias) for each strength in falling order, until float32 cannot factor the system.

        Over images, the weights are those of the Gram matrix's columns `rows`.
        """
        prior = self.targets[rows].mean(axis=0)
        if self._over_images:
            centre = (self._gram @ np.isin(np.arange(len(self._gram)), rows).astype(np.float32))[rows] / len(rows)
            right = self.targets[rows] - prior
        else:
            centre, right = self._sum_rows(rows, prior)
        system = None
        for strength in strengths:
            del system  # Two of these may not fit in memory.
            # The bias is free, so the features are centred on the fitted rows.
            if self._over_images:
                system = self._gram[np.ix_(rows, rows)].T
                system -= centre
                system -= (centre - centre.mean())[:, None]
            else:
                system = blas.ssyr(-len(rows), centre, a=self._gram)
            system[np.diag_indices(len(system))] += strength * len(rows)
            try:
                factor = linalg.cho_factor(system, overwrite_a=True, check_finite=False)
            except linalg.LinAlgError:
                return
            weights = linalg.cho_solve(factor, right, check_finite=False)
            del factor
            if self._over_images:
                weights -= weights.mean(axis=0)
            yield weights, prior - centre @ weights

    def _sum_rows(self, rows: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Make the Gram matrix that of `rows`, and return their mean and their product with the centred targets."""
        if not np.isin(self._summed_rows, rows).all():
            self._gram[:], self._summed_rows = 0, rows[:0]
        for _, block in self._row_blocks(np.setdiff1d(rows, self._summed_rows)):
            blas.ssyrk(1.0, block.T, 1.0, self._gram, overwrite_c=True)
        self._summed_rows = rows
        columns = np.column_stack([np.full(len(rows), 1 / len(rows), np.float32), self.targets[rows] - prior])
        sums: Any = sum(block.T @ columns[span] for span, block in self._row_blocks(rows))
        return sums[:, 0], sums[:, 1:]

    def _row_blocks(self, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        for span in spans(len(rows), 4 * self.features.shape[1], _BLOCK_BYTES):
            block = np.asarray(self.features[rows[span]], np.float32)
            block -= self.mean
            block /= self.scale
            yield span, block

    def _column_blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for span in spans(self.features.shape[1], 4 * len(self.features), _BLOCK_BYTES):
            yield span, (self.features[:, span] - self.mean[span]) / self.scale[span]


def _standardisation(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and deviation. A floor on the latter keeps nearly constant features from becoming noise."""
    blocks = list(spans(len(features), 4 * features.shape[1]))
    total: Any = sum(features[span].sum(axis=0, dtype=np.float64) for span in blocks)
    mean = (total / len(features)).astype(np.float32)
    total = sum(np.square(features[span] - mean).sum(axis=0, dtype=np.float64) for span in blocks)
    variance = total / len(features)
    return mean, np.sqrt(variance + (0.01 * variance.mean() or 1.0)).astype(np.float32)
