"""The training curves of one run or of several."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from matplotlib.ticker import LogFormatter, MaxNLocator

from ..kinds.record import Record
from . import pictures

COLOURS = {"pairwise": pictures.COLOURS[0], "end-to-end": pictures.COLOURS[1]}


class _Plain(LogFormatter):
    def __call__(self, value: float, position: int | None = None) -> str:
        return f"{value:g}" if super().__call__(value, position) else ""


def curves(records: Sequence[Record]) -> pictures.Picture:
    """Draw each run's loss by epoch and held-out error by time, one line for each stage."""
    canvas, (by_epoch, by_time) = pictures.figure(2)
    lines: dict[str, Any] = {}
    for record in records:
        lines |= _draw(record, by_epoch, "number", "loss")
        _draw(record, by_time, "seconds", "validation_mse")
    by_epoch.set(xlabel="epoch", ylabel=f"training loss ({records[0].settings['loss']})".replace("_", " "))
    by_epoch.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    by_time.set(xlabel="training time (s)", ylabel="held-out MSE", xlim=(0, None))
    for axes in by_epoch, by_time:
        if axes.dataLim.y1 > 3 * axes.dataLim.y0 > 0:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(_Plain())
            axes.yaxis.set_minor_formatter(_Plain(minor_thresholds=(2, 0.5)))
    canvas.legend(lines.values(), lines, loc="outside upper center", ncols=min(5, len(lines)), frameon=False)
    caption = "One point for each epoch."
    if any(len(record.timings.stage_seconds) > 1 for record in records):
        caption += " Dotted stages are shallower networks with larger codes, so their error can be lower."
    return pictures.plot(canvas, caption)


def _draw(record: Record, axes: Any, across: str, up: str) -> dict[str, Any]:
    """Plot one figure of the history against another, and return the lines by their labels."""
    history: list[Any] = record.history
    strategy, depth = record.settings["strategy"], history[-1]["stage"]
    lines = {}
    for stage, group in groupby(history, lambda epoch: epoch["stage"]):
        points = [(epoch[across], epoch[up]) for epoch in group]
        style = {"color": COLOURS[strategy], "marker": ".", "markersize": 4, "linewidth": 1.2}
        if stage != depth:
            style |= {"linestyle": ":", "alpha": 0.35 + 0.5 * stage / depth}
        label = f"pairwise, stage {stage}" if strategy == "pairwise" else strategy
        (lines[label],) = axes.plot(*zip(*points, strict=True), **style)
    return lines
