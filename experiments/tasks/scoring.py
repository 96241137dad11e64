"""Reconstruction errors as outlier scores, and the threshold that a run sets on held-out training images."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from ..kinds.record import Calibration
from ..sources.image_set import ImageSet
from ..sources.pixels import to_unit
from .predictors import Predictor

FALSE_ALARM_RATE = 0.01
SMOOTHING = 3
EXAMPLES = 24
LARGEST_EXAMPLE = 384


class Score(NamedTuple):
    """One row of scores.csv."""

    name: str
    error: float
    local_error: float
    outlier: bool


@dataclass(frozen=True)
class Example:
    """An image, or the part of a large one that has its `corner` there, with its reconstruction and local errors."""

    score: Score
    image: np.ndarray
    reconstruction: np.ndarray
    local_errors: np.ndarray
    corner: tuple[int, int] | None


def score(
    predict: Predictor, batches: Iterable[ImageSet], calibration: Calibration, examples: int = EXAMPLES
) -> tuple[list[Score], list[Example]]:
    """Return every image's score, in the source's order, and some examples, worst first."""
    scores: list[Score] = []
    worst: list[Example] = []
    for batch in batches:
        outputs = predict(batch.images)
        found = errors(batch, outputs, calibration.window).tolist()
        own = [
            Score(name, error, local_error, local_error > calibration.threshold)
            for name, (error, local_error) in zip(batch.names, found, strict=True)
        ]
        for row in heapq.nlargest(examples, range(len(own)), key=lambda row: own[row].local_error):
            if len(worst) < examples or own[row].local_error > worst[-1].score.local_error:
                _, (image,), (output,) = next(batch.take(np.array([row])).unpadded(outputs[row : row + 1]))
                worst.append(_example(own[row], image, output, calibration.window))
                worst = sorted(worst, key=lambda example: -example.score.local_error)[:examples]
        scores += own
    return scores, worst


def calibrate(predict: Predictor, good: Iterable[ImageSet], window: int) -> Calibration:
    """Set the local error above which an image is an outlier, from good images that were not trained on.

    Whatever the errors' distribution, a new good image exceeds the k-th largest of N with probability k / (N + 1).
    So fewer than 99 images cannot promise 1%, and the record says what they do promise.
    """
    local = np.concatenate([errors(batch, predict(batch.images), window)[:, 1] for batch in good])
    rank = max(1, math.floor(FALSE_ALARM_RATE * (len(local) + 1)))
    return Calibration(len(local), window, float(np.sort(local)[-rank]), rank / (len(local) + 1))


def window_side(height: int, width: int) -> int:
    """The side of the square over which local errors are averaged: a small defect fills it, and noise cancels in it."""
    return min(height, width, max(3, round(math.sqrt(height * width) / 16)))


def errors(images: ImageSet, outputs: np.ndarray, window: int) -> np.ndarray:
    """Return (N, 2): each image's mean squared error on a [0, 1] scale, and the error of its worst window.

    The latter is never taken as less than the former, so that smoothing cannot hide noise over a whole image.
    """
    found = np.empty((len(images), 2), np.float32)
    for rows, originals, reconstructions in images.unpadded(outputs):
        differences = to_unit(originals) - reconstructions
        means = _mean_squares(differences).mean(axis=(1, 2))
        worst = local_errors(differences, window).max(axis=(1, 2))
        found[rows] = np.column_stack([means, np.maximum(means, worst)])
    return found


def local_errors(differences: np.ndarray, window: int) -> np.ndarray:
    """Return the error of every window inside (N, H, W, C) differences: (N, H - window + 1, W - window + 1).

    Differences are smoothed, in place, before they are squared. Fine detail that the model cannot draw errs both ways
    and cancels, while a mark errs one way and stays. The window is narrowed for an image smaller than itself.
    """
    squares = _mean_squares(uniform_filter(differences, SMOOTHING, differences, axes=(1, 2)))
    window = min(window, *squares.shape[1:])
    rows, columns = (slice(window // 2, side - (window - 1) // 2) for side in squares.shape[1:])
    return uniform_filter(squares, window, squares, axes=(1, 2))[:, rows, columns]


def _mean_squares(differences: np.ndarray) -> np.ndarray:
    return np.einsum("nhwc,nhwc->nhw", differences, differences) / np.float32(differences.shape[-1])


def _example(score: Score, image: np.ndarray, output: np.ndarray, window: int) -> Example:
    """A large image is cut down to the surroundings of its worst window, where a small defect can still be seen."""
    (local,) = local_errors((to_unit(image) - output)[None], window)
    lost = image.shape[0] - local.shape[0]
    local = np.pad(local, (lost - lost // 2, lost // 2), mode="edge")
    peak = np.unravel_index(local.argmax(), local.shape)
    room = np.maximum(np.subtract(local.shape, LARGEST_EXAMPLE), 0)
    top, left = np.clip(np.subtract(peak, LARGEST_EXAMPLE // 2), 0, room).tolist()
    part = np.s_[top : top + LARGEST_EXAMPLE, left : left + LARGEST_EXAMPLE]
    corner = (top, left) if room.any() else None
    return Example(score, image[part].copy(), output[part].copy(), local[part].copy(), corner)
