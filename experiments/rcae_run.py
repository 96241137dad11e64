"""Trains one RCAE into a run folder, with its TensorBoard events and report."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import rcae_tf

from . import metrics, report, run_folder, terminal
from .board import Board
from .devices import Team
from .outliers import calibrate
from .outputs import Claim
from .scae_report import examples
from .sources import Source

Record = Mapping[str, Any]


def train(claim: Claim | None, source: Source, settings: Record, max_images: int | None, team: Team) -> None:
    """Do the work of ``cae train rcae``. `settings` go to `rcae_tf.train`. Only the chief has a claim."""
    training, held_out = source.calibration_split()
    if max_images and max_images < len(training):
        training = training.take(np.random.default_rng(settings["seed"]).choice(len(training), max_images, False))
    team.require_same({**settings, "max_images": max_images, "fingerprint": source.description["fingerprint"]})
    title = f"Solving with the {settings['solver']} solver"
    terminal.say(f"{title}: {len(training):,} images.")
    with terminal.progress(title) as update, team.scope():
        memory = psutil.virtual_memory().available
        result = rcae_tf.train(training.images, **settings, memory_limit=memory, on_progress=update)
    if claim is None:
        return

    predict, test = rcae_tf.predictor(result.autoencoder), source.test.images
    record: Record = {
        "settings": {**result.settings, "max_images": max_images},
        "data": {**source.description, "train_images": len(training), "held_out_images": len(held_out)},
        "preprocessing": source.preprocessing.to_json(),
        "workers": team.workers,
        "model": {
            "parameters": result.autoencoder.count_params(),
            "feature_size": math.prod(result.features.compute_output_shape((1, *test.shape[1:]))),
        },
        "timings": {"seconds": result.seconds},
        "metrics": _measure(result, predict, test),
        "calibration": calibrate(predict, held_out.images),
    }
    originals = examples(test)
    reconstructions = report.montage([originals, predict(originals)])
    claim.clear()
    with Board(claim.folder / run_folder.LOGS) as board:
        board.hyperparameters(record["settings"])
        board.scalars({"train/seconds": result.seconds}, len(training))
        board.scalars({f"test/{name}": value for name, value in record["metrics"].items()}, len(training))
        board.image("reconstructions", reconstructions, len(training))
        board.filters("filters", result.solutions[0].filters, len(training))
    _write_report(claim.folder / run_folder.REPORT, record, reconstructions, result.solutions[0])
    run_folder.write_run(claim.folder, "rcae", result, record)
    terminal.show(_quality_table(record))
    terminal.say(_finding(record))
    terminal.say(f"The run is in {claim.folder}; open {claim.folder / run_folder.REPORT}.")


def _measure(result: rcae_tf.Result, predict: metrics.Predictor, test: np.ndarray) -> dict[str, float]:
    quality = metrics.evaluate(predict, test)
    measured = {name: quality[name] for name in ("mse", "psnr", "ssim")}
    if result.settings["solver"] != "exact":
        for name, cropped in ("relative_error", True), ("relative_error_uncropped", False):
            (measured[name],) = rcae_tf.relative_errors(result.solutions[:1], test, cropped=cropped)
    return measured


def _finding(record: Record) -> str:
    settings = record["settings"]
    text = (
        f"Solved in {record['timings']['seconds']:.1f} s from {record['data']['train_images']:,} images, "
        f"{settings['filters'][0]:,} filters reconstruct {record['data']['test_images']:,} unseen images at "
        f"{record['metrics']['psnr']:.1f} dB."
    )
    if settings["noise_variance"] is not None:
        text += (
            f" The noise has an estimated deviation of {math.sqrt(settings['noise_variance']):.3g}, so the contraction "
            f"is {settings['contraction']:.3g}; the noise that is removed counts as error here."
        )
    return text


def _quality_table(record: Record) -> terminal.Table:
    quality = record["metrics"]
    cells = {"test MSE": quality["mse"], "PSNR (dB)": quality["psnr"], "SSIM": quality["ssim"]}
    caption = "The code is larger than the image, so a high PSNR is not compression."
    if "relative_error" in quality:
        cells |= {"error, uncropped": quality["relative_error_uncropped"], "error, cropped": quality["relative_error"]}
        caption = (
            "This solver's model is grey. Its errors are shares of the prepared images' energy, so a blank output "
            "scores 1: with filters as large as the image, as solved, and with the cropped filters that are saved."
        )
    cells["training (s)"] = record["timings"]["seconds"]
    return terminal.Table(list(cells), [list(cells.values())], caption)


def _write_report(path: Path, record: Record, reconstructions: np.ndarray, solution: rcae_tf.Solution) -> None:
    width = min(960, 60 * solution.encoder.filters)
    filters = [
        report.picture(report.filter_montage(kernel), f"{name}; grey is zero.", width)
        for name, kernel in (("The learned decoder", solution.filters), ("The random encoder", solution.encoder.kernel))
    ]
    details = {name: record[name] for name in ("settings", "model", "data", "preprocessing", "workers")}
    pictures = report.picture(reconstructions, "Unseen images over their reconstructions.")
    sections = [
        report.Section("Quality and time", [_quality_table(record)]),
        report.Section("Reconstructions", [pictures]),
        report.Section("Filters", filters),
        report.Section("Settings", [report.settings_table(details)]),
    ]
    title = f"RCAE from the {record['settings']['solver']} solver, on {record['data']['source']}"
    report.write(path, title, _finding(record), sections)
