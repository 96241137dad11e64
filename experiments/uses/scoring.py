"""Rank images by how badly the run reconstructs them, and show the worst."""

import heapq
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps

from .. import outliers, report, terminal
from ..run_folder import Run
from ..sources import to_unit
from .job import Job
from .spreadsheets import write_table

COLUMNS = ("name", "error", "local_error", "outlier")
WORST_ON_PAGE = 24
WORST_PRINTED = 5


def score(run: Run, data: str, out: Path, page: Path, skip_unreadable: bool = False) -> None:
    calibration = run.record.get("calibration")
    if not calibration:
        raise ValueError(f"{run.folder} has no outlier threshold; train a run with cae train")
    job = Job(run, data, skip_unreadable)
    from . import networks

    predict = networks.reconstructor(run, run.model("autoencoder"))
    rows: list[tuple[str, float, float, bool]] = []
    worst: list[tuple[int, np.ndarray, np.ndarray]] = []
    for batch in job.batches("Scoring"):
        reconstructions = predict(batch.images)
        errors = outliers.errors(batch.images, reconstructions, calibration["window"])
        candidates = np.argsort(-errors[:, 1], kind="stable")[:WORST_ON_PAGE]
        worst += [(len(rows) + row, batch.images[row].copy(), reconstructions[row].copy()) for row in candidates]
        for name, (error, local_error) in zip(batch.names, errors.tolist(), strict=True):
            rows.append((name, error, local_error, local_error > calibration["threshold"]))
        worst = heapq.nlargest(WORST_ON_PAGE, worst, key=lambda entry: rows[entry[0]][2])
    pictures = [_picture(rows[row], image, reconstruction, calibration) for row, image, reconstruction in worst]
    rows.sort(key=lambda row: -row[2])
    finding = (
        f"{sum(row[3] for row in rows):,} of {len(rows):,} images are outliers, with a local error above "
        f"{calibration['threshold']:.3g}. That threshold was set on {calibration['images']:,} held-out training "
        f"images, and flags about {calibration['false_alarm_rate']:.1%} of images like them."
    )
    write_table(out, COLUMNS, rows)
    report.write(page, f"Outliers in {data}", finding, _sections(rows, pictures, calibration))
    terminal.show(terminal.Table(COLUMNS, rows[:WORST_PRINTED]))
    terminal.say(f"{finding}\nWrote {out} and {page}.")


def _picture(row: tuple, image: np.ndarray, reconstruction: np.ndarray, calibration: dict[str, Any]) -> report.Picture:
    """The image, its reconstruction and its map of local errors, which shares one colour scale with all others."""
    window = calibration["window"]
    local = outliers.local_errors((to_unit(image) - reconstruction)[None], window)[0]
    local = np.pad(local, (window // 2, (window - 1) // 2), mode="edge")
    heat = colormaps["inferno"](local / max(2 * calibration["threshold"], 1e-12))[..., :3]
    shown = [np.broadcast_to(to_unit(report.displayable(each)), heat.shape) for each in (image, reconstruction)]
    caption = f"{row[0]}: local error {row[2]:.3g}{', an outlier' if row[3] else ''}"
    return report.picture(report.montage([np.stack([*shown, heat])]), caption, 460)


def _sections(rows: list[Any], pictures: list[report.Picture], calibration: dict[str, Any]) -> list[report.Section]:
    canvas, (axes,) = report.figure(height=2.6)
    local = np.maximum([row[2] for row in rows], 1e-12)
    axes.hist(local, np.geomspace(local.min() / 1.1, local.max() * 1.1, 60))
    axes.axvline(calibration["threshold"], color=report.COLOURS[1], label="threshold")
    axes.set(xscale="log", xlabel="local error", ylabel="images")
    axes.legend(frameon=False)
    legend = (
        "Each row of three is an image, its reconstruction, and their smoothed, squared difference over windows of "
        f"{calibration['window']} x {calibration['window']} pixels. The map is black at zero, red at the threshold "
        "and pale yellow from twice that. An image's local error is the highest value in its map, "
        "or its mean error if that is higher."
    )
    return [
        report.Section("The worst images", [legend, *pictures]),
        report.Section("All images", [report.plot(canvas, "Local errors, on a logarithmic scale.")]),
    ]
