"""The report and the last TensorBoard events of a training run of any kind."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from ..kinds import KINDS
from ..kinds.record import Record
from ..sources.geometry import middle
from ..sources.image_set import ImageSet
from ..tasks.predictors import Predictor
from . import page, pictures
from .board import Board
from .page import Section
from .pictures import Picture
from .tables import Table, settings_table


@dataclass(frozen=True)
class Illustrations:
    reconstructions: Picture
    filters: list[Picture]


def illustrate(test: ImageSet, predict: Predictor, filters: dict[str, np.ndarray]) -> Illustrations:
    """`filters` are kernels (h, w, channels, filters) by their captions."""
    drawn = [
        pictures.picture(pictures.filter_montage(kernel), f"{name}; grey is zero.", min(960, 70 * kernel.shape[-1]))
        for name, kernel in filters.items()
    ]
    return Illustrations(side_by_side(test, [predict], "Test images over their reconstructions."), drawn)


def side_by_side(images: ImageSet, predictors: Sequence[Predictor], caption: str) -> Picture:
    """Draw a row of images, evenly spaced since a set may be sorted by class, over each predictor's outputs."""
    count = min(len(images), 12, max(4, 960 // images.images.shape[2]))
    chosen = images.take(np.linspace(0, len(images) - 1, count).astype(int))
    rows = np.stack([chosen.pixels, *(predict(chosen.images) for predict in predictors)])
    without_padding = np.ones_like(rows)
    for column, frame in enumerate(chosen.frames):
        inside = middle(rows.shape[2:4], frame)
        without_padding[:, column][inside] = rows[:, column][inside]
    return pictures.picture(pictures.montage(list(without_padding)), caption)


def quality_table(record: Record) -> Table:
    quality, timings = record.metrics, record.timings
    cells = {
        "test MSE": quality["mse"],
        "PSNR (dB)": math.inf if quality["psnr"] is None else quality["psnr"],
        "SSIM": quality["ssim"],
        "training (s)": timings.seconds,
    }
    if timings.tracing_seconds is not None:
        cells["tracing (s)"] = timings.tracing_seconds
    return Table(list(cells), [list(cells.values())])


def write(path: Path, record: Record, illustrations: Illustrations) -> None:
    kind, fields = KINDS[record.kind], msgspec.to_builtins(record)
    details = {name: fields[name] for name in ("settings", "model", "data", "preprocessing", "workers")}
    sections = [
        Section("Quality and time", [quality_table(record)]),
        Section("Reconstructions", [illustrations.reconstructions]),
        Section("Filters", illustrations.filters),
        Section("Settings", [settings_table(details)]),
    ]
    if record.history:
        from .curves import curves  # Matplotlib takes a second to import.

        sections.insert(2, Section("Training", [curves([record])]))
    page.write(path, f"{kind.title(record.settings)}, on {record.data.source}", kind.finding(record), sections)


def log(board: Board, record: Record, illustrations: Illustrations) -> None:
    step = int(record.history[-1]["steps"] or 0) if record.history else record.data.train_images
    if not record.history:
        board.scalars({"train/seconds": record.timings.seconds}, step)
    board.scalars({f"test/{name}": value for name, value in record.metrics.items()}, step)
    board.hyperparameters(record.settings)
    board.picture("reconstructions", illustrations.reconstructions, step)
    board.picture("filters", illustrations.filters[0], step)
