"""The RCAE's solvers beside their alternatives, and the exact solver at the paper's scale."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import rcae_tf

from ...runs.run import load_run
from ...sources.loading import load_source
from ...sources.pixels import to_unit
from . import rcae_peers
from .measurement import Measurement
from .processes import measure

IMAGES, SIDE, FILTERS, KERNEL_SIZE, CONTRACTION = 400, 64, 64, 7, 0.01
NEAR = 1.02
# On these images, rates from 7e-4 to 2e-3 did alike, and 6e-3 did worse.
ADAM: dict[str, Any] = {"steps": 8000, "rate": 1e-3, "batch_size": 1, "momentum": 0.9}


def headline() -> Iterator[Measurement]:
    """Time the exact solver against Adam, and the paper's against NumPy. Tracing is off every clock."""
    images = _photos(IMAGES, SIDE)
    yield exact_against_adam(images, FILTERS, KERNEL_SIZE, ADAM)
    yield paper_against_numpy(images, FILTERS, KERNEL_SIZE)


def scale() -> Iterator[Measurement]:
    """Run ``cae train rcae`` in fresh processes: at the paper's scale, then on one and ten times as many images."""
    yield command(_photos(445, 244), 400, 300, KERNEL_SIZE)
    photos = np.resize(_photos(IMAGES, SIDE), (4445, SIDE, SIDE, 3))
    for count in (IMAGES, 10 * IMAGES):
        yield command(photos, count, FILTERS, KERNEL_SIZE)


def exact_against_adam(images: np.ndarray, filters: int, kernel_size: int, adam: dict[str, Any]) -> Measurement:
    def solve() -> tuple[Any, rcae_tf.Solution]:
        statistics = rcae_tf.gather(images, filters, kernel_size)
        return statistics, statistics.solve(CONTRACTION)

    seconds, (statistics, solution) = _best_time(solve)
    least, encoder = statistics.objective(solution.filters, CONTRACTION), solution.encoder

    def ratio(candidate: np.ndarray) -> float:
        return statistics.objective(candidate, CONTRACTION) / least

    signals = encoder.preparation.apply(to_unit(images)).numpy()
    adam_seconds, reached = rcae_peers.adam_seconds(
        signals, encoder.kernel, encoder.bias, CONTRACTION, lambda candidate: ratio(candidate) <= NEAR, **adam
    )
    note = f"Adam stopped {ratio(reached) - 1:.1%} above the exact objective"
    if ratio(reached) > NEAR:
        note += f" after {adam['steps']:,} steps, short of {NEAR - 1:.0%}, so the ratio is a lower bound"
    return Measurement(
        _name("exact", images.shape, filters, kernel_size), seconds, "tuned Adam", adam_seconds, note=note
    )


def paper_against_numpy(images: np.ndarray, filters: int, kernel_size: int) -> Measurement:
    seconds, solution = _best_time(lambda: rcae_tf.gather(images, filters, kernel_size, "paper").solve())
    encoder = solution.encoder
    numpy_seconds, expected = _best_time(
        lambda: rcae_peers.equation_3(to_unit(images), encoder.kernel, encoder.bias, solution.contraction)
    )
    difference = np.abs(solution.uncropped[:, :, 0] - expected.transpose(1, 2, 0)).max() / np.abs(expected).max()
    name, note = _name("paper", images.shape, filters, kernel_size), f"the filters differ by {difference:.0e}"
    return Measurement(name, seconds, "NumPy and SciPy", numpy_seconds, note=note)


def command(images: np.ndarray, count: int, filters: int, kernel_size: int) -> Measurement:
    """Time training on `count` of the images. The memory is the whole command's, with the images and TensorFlow."""
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "images.npy"), Path(folder, "run")
        np.save(data, images)
        options = ("--max-images", count, "--filters", filters, "--kernel-size", kernel_size)
        whole, peak = measure("train", "rcae", "--data", data, "--out", out, *options)
        record = load_run(out).record
    name = _name("exact", (record.data.train_images, *images.shape[1:]), filters, kernel_size)
    note = f"{record.metrics['psnr']:.1f} dB; the whole command took {whole:.0f} s"
    return Measurement(name, record.timings.seconds, peak_bytes=peak, note=note)


def _photos(count: int, side: int) -> np.ndarray:
    return load_source("sample:photos", size=str(side)).train.images[:count]


def _name(solver: str, shape: tuple[int, ...], filters: int, kernel_size: int) -> str:
    return (
        f"RCAE {solver} solver, {shape[0]:,} images of {shape[1]} x {shape[2]}, "
        f"{filters} filters of {kernel_size} x {kernel_size}"
    )


def _best_time(work: Callable[[], Any]) -> tuple[float, Any]:
    timings = []
    for _ in range(3):
        start = time.perf_counter()
        result = work()
        timings.append(time.perf_counter() - start)
    return min(timings), result
