"""The table and page of a comparison."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..kinds.record import Record
from . import page, pictures
from .curves import COLOURS, curves
from .page import Section
from .tables import Table, settings_table

type Results = Mapping[str, Any]


def result_table(results: Results) -> Table:
    strategies, pca = results["strategies"], results["pca"]
    pairwise = strategies["pairwise"]

    def row(title: str, name: str, style: str) -> list[str]:
        reference = format(pca[name], style) if name in pca else ""
        return [title, *(_mean_and_spread(own[name], style) for own in strategies.values()), reference]

    # With fewer epochs than stages, an epoch spans stages and their times are not known apart.
    stages = pairwise["stage_seconds"] if len(pairwise["stage_seconds"]) == len(results["settings"]["filters"]) else []
    rows = [
        row("training (s)", "seconds", ".1f"),
        *([f"  stage {n} (s)", _mean_and_spread(stage, ".1f"), "", ""] for n, stage in enumerate(stages, start=1)),
        row("tracing (s)", "tracing_seconds", ".1f"),
        row(f"to MSE {pairwise['same_error']['mean']:.3g} (s)", "seconds_to_same_error", ".1f"),
        row("test MSE", "mse", ".5f" if pairwise["mse"]["mean"] > 1e-3 else ".2e"),
        row("PSNR (dB)", "psnr", ".2f"),
        row("SSIM", "ssim", ".3f"),
        row('"accuracy"', "accuracy", ".2%"),
    ]
    seeds = results["settings"]["seeds"]
    caption = (
        f"{f'Mean ± standard deviation over {seeds} seeds' if seeds > 1 else 'One seed'}, "
        f"on {results['data']['test_images']:,} test images. "
        f'By the paper\'s "accuracy", an all-black output scores {pca["accuracy_floor"]:.2%} '
        f"and a perfect one {pca['accuracy_ceiling']:.2%}."
    )
    if pca["images"] < results["data"]["train_images"]:
        caption += f" PCA was fitted to {pca['images']:,} of the training images."
    return Table(("", *strategies, f"PCA-{pca['components']}"), rows, caption)


def write(path: Path, results: Results, records: Sequence[Record], reconstructions: pictures.Picture) -> None:
    method = (
        "Training time counts initialisation and feature caching, and leaves out tracing, evaluation and checkpoints. "
        'The row "to MSE" is the training time until the whole network first reached the lowest test error that both '
        f"strategies reached. An MSE at most {results['claim']['same_quality']:.0%} higher counts as the same quality."
    )
    details = {name: results[name] for name in ("settings", "model", "data", "versions", "hardware")}
    sections = [
        Section("Results", [result_table(results), method]),
        Section("Reconstructions", [reconstructions]),
        Section("Loss by stage", [curves(records)]),
        Section("Training time", [_time_bars(results["strategies"])]),
        Section("Settings", [settings_table(details)]),
    ]
    title = f"Pair-wise against end-to-end training on {results['data']['source']}"
    page.write(path, title, results["claim"]["finding"], sections)


def _time_bars(strategies: Mapping[str, Mapping[str, Any]]) -> pictures.Picture:
    canvas, (axes,) = pictures.figure(height=1.9)
    for strategy, own in strategies.items():
        stages = [stage["mean"] for stage in own["stage_seconds"]]
        total = own["seconds"]
        axes.barh(strategy, stages, left=np.cumsum(stages) - stages, color=COLOURS[strategy], edgecolor="white")
        axes.barh(strategy, own["tracing_seconds"]["mean"], left=total["mean"], color="#d9dee2", edgecolor="white")
        axes.plot(total["values"], [strategy] * len(total["values"]), "k|", markersize=10)
    axes.set_xlabel("seconds")
    axes.grid(axis="y", visible=False)
    axes.invert_yaxis()
    return pictures.plot(canvas, "Mean time, split by stage, with a tick for each seed. Tracing is added in grey.")


def _mean_and_spread(figure: Mapping[str, Any], style: str) -> str:
    mean = "inf" if figure["mean"] is None else format(figure["mean"], style)
    return mean if figure["deviation"] is None else f"{mean} ± {figure['deviation']:{style}}"
