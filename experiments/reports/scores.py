"""The page of outlier scores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps

from ..kinds.record import Calibration
from ..sources.pixels import to_unit
from ..tasks.scoring import Example, Score
from . import page, pictures
from .page import Section
from .pictures import Picture


def finding(scores: Sequence[Score], calibration: Calibration) -> str:
    return (
        f"{sum(score.outlier for score in scores):,} of {len(scores):,} images are outliers, with a local error above "
        f"{calibration.threshold:.3g}. That threshold was set on {calibration.images:,} good images, and flags about "
        f"{calibration.false_alarm_rate:.1%} of images like them."
    )


def write(path: Path, source: str, scores: Sequence[Score], worst: Sequence[Example], calibration: Calibration) -> None:
    legend = (
        "Each row of three is an image, its reconstruction, and their smoothed, squared difference over windows of "
        f"{calibration.window} x {calibration.window} pixels. The map is black at zero, red at the threshold "
        "and pale yellow from twice that. An image's local error is the highest value in its map, "
        "or its mean error if that is higher."
    )
    sections = [
        Section("The worst images", [legend, *(_triptych(example, calibration.threshold) for example in worst)]),
        Section("All images", [_histogram(scores, calibration.threshold)]),
    ]
    page.write(path, f"Outliers in {source}", finding(scores, calibration), sections)


def _triptych(example: Example, threshold: float) -> Picture:
    """All the maps share one colour scale."""
    heat = colormaps["inferno"](example.local_errors / max(2 * threshold, 1e-12))[..., :3]
    shown = [to_unit(pictures.displayable(each)) for each in (example.image, example.reconstruction)]
    row = np.stack(np.broadcast_arrays(*shown, heat))
    score = example.score
    caption = f"{score.name}: local error {score.local_error:.3g}{', an outlier' if score.outlier else ''}"
    if example.corner:
        caption += "; the part from row {} and column {}".format(*example.corner)
    return pictures.picture(pictures.montage([row]), caption, 460)


def _histogram(scores: Sequence[Score], threshold: float) -> Picture:
    canvas, (axes,) = pictures.figure(height=2.6)
    local = np.maximum([score.local_error for score in scores], 1e-12)
    axes.hist(local, np.geomspace(local.min() / 1.1, local.max() * 1.1, 60))
    axes.axvline(threshold, color=pictures.COLOURS[1], label="threshold")
    axes.set(xscale="log", xlabel="local error", ylabel="images")
    axes.legend(frameon=False)
    return pictures.plot(canvas, "Local errors, on a logarithmic scale.")
