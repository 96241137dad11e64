"""The report of one SCAE run, and the figures that a comparison shares with it."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from . import report
from .terminal import Table

Record = Mapping[str, Any]
COLOURS = {"pairwise": report.COLOURS[0], "end-to-end": report.COLOURS[1]}


def examples(images: np.ndarray) -> np.ndarray:
    """Return as many images as fill a row of the page, evenly spaced, since a set may be sorted by class."""
    count = min(len(images), 12, max(4, 960 // images.shape[2]))
    return images[np.linspace(0, len(images) - 1, count).astype(int)]


def finding(record: Record) -> str:
    quality, data = record["metrics"], record["data"]
    text = (
        f"After {record['timings']['seconds']:.1f} s of training, a code of {record['model']['code_size']:,} numbers "
        f"reconstructs the unseen images ({data['test_images']:,}) with an MSE of {quality['mse']:.3g}"
    )
    if learned(quality):
        return f"{text}, against {quality['mean_image_mse']:.3g} for the mean image."
    return f"{text}, little or no better than the mean image's {quality['mean_image_mse']:.3g}: try more --epochs."


def learned(quality: Mapping[str, float]) -> bool:
    return quality["mse"] < 0.9 * quality["mean_image_mse"]


def quality_table(record: Record) -> Table:
    quality, timings = record["metrics"], record["timings"]
    row = [quality["mse"], quality["psnr"], quality["ssim"], timings["seconds"], timings["tracing_seconds"]]
    return Table(("test MSE", "PSNR (dB)", "SSIM", "training (s)", "tracing (s)"), [row])


def curves(records: Sequence[Record]) -> report.Picture:
    """Draw each run's loss by epoch and held-out error by time, one line for each stage."""
    from matplotlib.ticker import LogFormatter, MaxNLocator

    class Plain(LogFormatter):
        def __call__(self, value: float, position: int | None = None) -> str:
            return f"{value:g}" if super().__call__(value, position) else ""

    canvas, (by_epoch, by_time) = report.figure(2)
    lines = {}
    for record in records:
        strategy, depth = record["settings"]["strategy"], record["history"][-1]["stage"]
        for stage, group in groupby(record["history"], lambda epoch: epoch["stage"]):
            epochs = list(group)
            style = {"color": COLOURS[strategy], "marker": ".", "markersize": 4, "linewidth": 1.2}
            style |= {} if stage == depth else {"linestyle": ":", "alpha": 0.35 + 0.5 * stage / depth}
            label = f"pairwise, stage {stage}" if strategy == "pairwise" else strategy
            for axes, x, y in ((by_epoch, "number", "loss"), (by_time, "seconds", "validation_mse")):
                (lines[label],) = axes.plot([epoch[x] for epoch in epochs], [epoch[y] for epoch in epochs], **style)
    by_epoch.set(xlabel="epoch", ylabel=f"training loss ({records[0]['settings']['loss']})".replace("_", " "))
    by_epoch.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    by_time.set(xlabel="training time (s)", ylabel="held-out MSE", xlim=(0, None))
    for axes in (by_epoch, by_time):
        if axes.dataLim.y1 > 3 * axes.dataLim.y0 > 0:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(Plain())
            axes.yaxis.set_minor_formatter(Plain(minor_thresholds=(2, 0.5)))
    canvas.legend(lines.values(), lines, loc="outside upper center", ncols=min(5, len(lines)), frameon=False)
    caption = "One point for each epoch."
    if any(len(record["timings"]["stage_seconds"]) > 1 for record in records):
        caption += " Dotted stages are shallower networks with larger codes, so their error can be lower."
    return report.plot(canvas, caption)


def write(path: Path, record: Record, reconstructions: np.ndarray, kernel: np.ndarray) -> None:
    filters = report.picture(
        report.filter_montage(kernel), "The first encoder's filters; grey is zero.", min(960, 80 * kernel.shape[-1])
    )
    details = {name: record[name] for name in ("settings", "model", "data", "preprocessing", "workers")}
    sections = [
        report.Section("Quality and time", [quality_table(record)]),
        report.Section(
            "Reconstructions", [report.picture(reconstructions, "Unseen images over their reconstructions.")]
        ),
        report.Section("Training", [curves([record])]),
        report.Section("Filters", [filters]),
        report.Section("Settings", [report.settings_table(details)]),
    ]
    title = f"SCAE trained {record['settings']['strategy']} on {record['data']['source']}"
    report.write(path, title, finding(record), sections)
