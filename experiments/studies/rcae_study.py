"""The measurements behind the RCAE paper's figures. All solvers see grey, whitened images, as in the paper."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np
import tensorflow as tf

import rcae_tf
from rcae_tf.limits import available_memory

from ..errors import UserError
from ..observer import Observer, Progress
from ..reports.rcae_study import PAPER_CONTRACTION, SOLVERS, Example
from ..runs.fitting import describe_data
from ..runs.folder import environment
from ..sources.geometry import Needs
from ..sources.loading import load_for_training
from ..sources.pixels import to_unit
from ..sources.reader import Reader
from ..sources.source import Source
from ..tasks import metrics

type Record = dict[str, Any]

CONTRACTIONS = {
    "paper": (0, 0.01, 0.1, 1, PAPER_CONTRACTION, 100, 1000),
    "coordinate": (0, 0.1, PAPER_CONTRACTION, 1000),
    "exact": (0, 0.01, 1, PAPER_CONTRACTION),
}
# The coordinate solver's time grows with its statistics, so it and the sweeps are held to a laptop's memory.
MOST_COORDINATE_BYTES = MOST_SWEEP_BYTES = 4 * 2**30
TIMED_IMAGES = 100
# Each timing sweep holds the other two settings at no more than these, where all solvers are quick.
SWEEP_SIZE, SWEEP_FILTERS = 48, 32
SPACED_COUNTS = 4
# Up to this many values in the codes of one image, the paper's update is cheap enough to solve after every image.
CHEAP_CODE_VALUES = 2**19


@dataclass(frozen=True)
class Settings:
    size: int = 64
    filters: int = 64
    kernel_size: int = 7
    seed: int = 0
    train_images: int = 400
    test_images: int = 100


PAPER_SCALE = Settings(size=244, filters=300, test_images=500)


def run(reader: Reader, settings: Settings, observer: Observer) -> tuple[Record, dict[str, Example]]:
    """Return the content of results.json, and each solver's example."""
    source = load_for_training(reader, Needs(), observer)
    train, test = _split(source, settings, observer)
    memory = available_memory()
    sizes = dict.fromkeys(SOLVERS, settings.size) | {"coordinate": _largest_size(settings, memory)}
    gather = partial(rcae_tf.gather, seed=settings.seed, whiten=True, update=False)
    # Starting all three first refuses an impossible setting before the long work.
    empty = {
        name: gather(_resized(train, sizes[name]), settings.filters, settings.kernel_size, name) for name in SOLVERS
    }
    solvers, examples = {}, {}
    for name in SOLVERS:
        with observer.progress(f"Errors of the {name} solver") as progress:
            seen, unseen = _resized(train, sizes[name]), _resized(test, sizes[name])
            solvers[name], examples[name] = _errors(name, empty.pop(name), seen, unseen, progress)
        with observer.progress(f"Timing the {name} solver") as progress:
            start = partial(gather, solver=name, memory_limit=min(memory, MOST_SWEEP_BYTES))
            solvers[name]["scaling"] = dict(_sweeps(start, train, settings, progress))
    counts = {"train_images": len(train), "test_images": len(test), "timed_images": min(TIMED_IMAGES, len(train))}
    data = msgspec.to_builtins(describe_data(source, len(train), 0, len(test)))
    return {"settings": asdict(settings) | counts, "data": data, "solvers": solvers, **environment()}, examples


def _split(source: Source, settings: Settings, observer: Observer) -> list[np.ndarray]:
    """Return grey training and test images. A short source gives both fewer, in proportion."""
    train_count, test_count = settings.train_images, settings.test_images
    random = np.random.default_rng(settings.seed)
    train, test = random.permutation(source.division.train), random.permutation(source.division.test)
    if not source.division.given:
        # The usual tenth is too few for the paper's 500 test images.
        rows = np.concatenate([test, train])
        in_proportion = len(rows) * test_count // (train_count + test_count)
        test, train = np.split(rows, [min(test_count, max(1, in_proportion))])
    if len(train) < 2:
        raise UserError(f"the figures need two training images and one more to hold out; {source.name} has too few")
    if len(train) < train_count or len(test) < test_count:
        observer.warn(f"{source.name} has too few images for {train_count:,} to train on and {test_count:,} to test")
    chosen = train[:train_count], test[:test_count]
    return [to_unit(source.everything.images[rows]).mean(axis=-1, keepdims=True) for rows in chosen]


def _largest_size(settings: Settings, memory: int) -> int:
    size, filters, kernel_size = settings.size, settings.filters, settings.kernel_size
    needed, limit = rcae_tf.SOLVERS["coordinate"].bytes_needed, min(memory, MOST_COORDINATE_BYTES)
    fitting = (side for side in range(size, kernel_size, -1) if needed((side, side, 1), filters, kernel_size) <= limit)
    return next(fitting, min(size, kernel_size))


def _resized(images: np.ndarray, size: int) -> np.ndarray:
    if size == images.shape[1]:
        return images
    return tf.image.resize(images, (size, size), antialias=True).numpy().clip(0, 1)


def _errors(
    solver: str, statistics: rcae_tf.Statistics, train: np.ndarray, test: np.ndarray, update: Progress
) -> tuple[Record, Example]:
    """Follow the filters as images are added, then solve for each lambda, and judge on the held-out images."""
    counts = np.unique(np.geomspace(max(1, len(train) // 50), len(train), SPACED_COUNTS).round().astype(int)).tolist()
    if solver == "paper":
        cheap = statistics.encoder.bias.size <= CHEAP_CODE_VALUES
        counts = np.unique(np.geomspace(1, len(train), 4 * SPACED_COUNTS).round().astype(int)).tolist()
        counts = list(range(1, len(train) + 1)) if cheap else counts
    gather_seconds, changes, earlier = 0.0, [], None
    for done, count in zip([0, *counts], counts, strict=False):
        start = time.perf_counter()
        statistics.update(train[done:count], lambda share: update(0.7 * (done + share * (count - done)) / len(train)))  # noqa: B023
        gathered = time.perf_counter()
        solution = statistics.solve(PAPER_CONTRACTION)
        gather_seconds, solve_seconds = gather_seconds + gathered - start, time.perf_counter() - gathered
        if earlier is not None:
            # Independent steps add in the square, so this is the mean squared change for one more image.
            changes.append(float(np.mean(np.square(solution.filters - earlier))) / (count - done))
        earlier = solution.filters

    contractions, solutions = CONTRACTIONS[solver], []
    for contraction in contractions:
        solutions.append(solution if contraction == PAPER_CONTRACTION else statistics.solve(contraction))
        update(0.7 + 0.2 * len(solutions) / len(contractions))
    cropped = rcae_tf.relative_errors(solutions, test)
    best = solutions[int(np.argmin(cropped))]
    shown = solution if solver == "paper" else best
    reconstruction = rcae_tf.predictor(shown.models()[0])(test[:1])[0]
    record = {
        "size": train.shape[1],
        "gather_seconds": gather_seconds,
        "solve_seconds": solve_seconds,
        "contractions": contractions,
        "errors": cropped,
        "errors_uncropped": None if solver == "exact" else rcae_tf.relative_errors(solutions, test, cropped=False),
        "best_contraction": best.contraction,
        "best_error": min(cropped),
        "error_at_paper_contraction": cropped[contractions.index(PAPER_CONTRACTION)],
        "example_contraction": shown.contraction,
        "example_psnr": metrics.psnr(float(np.mean(np.square(reconstruction - test[0])))),
        "convergence": {
            "images": counts[1:],
            "change": changes,
            "smoothed": smoothed(counts[1:], changes),
            "exponent": exponent(counts[1:], changes),
            "last_change_over_filters": float(np.sqrt(changes[-1] / (np.mean(np.square(solution.filters)) or 1))),
        },
    }
    return record, Example(shown.filters, test[0], reconstruction)


def _sweeps(
    start: Callable[..., rcae_tf.Statistics], train: np.ndarray, settings: Settings, update: Progress
) -> Iterator[tuple[str, Record]]:
    """Yield the time to gather and solve against each of three settings, the other two being held."""
    size, filters, kernel_size = settings.size, settings.filters, settings.kernel_size
    held = {
        "size": max(kernel_size, min(size, SWEEP_SIZE)),
        "filters": min(filters, SWEEP_FILTERS),
        "kernel_size": kernel_size,
    }
    ranges = {
        "size": np.geomspace(max(kernel_size, size / 4), size, 4),
        "filters": np.geomspace(max(1, filters / 8), filters, 4),
        "kernel_size": np.geomspace(3, min(2 * kernel_size + 1, held["size"]), 4),
    }
    for number, (name, span) in enumerate(ranges.items()):
        values, seconds = [], []
        for value in np.unique(span.round().astype(int)).tolist():
            side, count, width = (held | {name: value}).values()
            images = _resized(train[:TIMED_IMAGES], side)
            try:
                statistics = start(images, count, width)
            except MemoryError:
                break
            values.append(value)
            seconds.append(_seconds(statistics, images))
            update((number + len(values) / len(span)) / len(ranges))
        # The paper measures images and filters by their pixels.
        amounts = values if name == "filters" else [value**2 for value in values]
        others = {other: value for other, value in held.items() if other != name}
        yield (
            name,
            {
                "values": values,
                "amounts": amounts,
                "seconds": seconds,
                "held": others,
                "exponent": exponent(amounts, seconds),
            },
        )


def _seconds(empty: rcae_tf.Statistics, images: np.ndarray) -> float:
    """Return the least of up to three timings; one of over a second is steady enough alone."""
    timings: list[float] = []
    while len(timings) < 3 and sum(timings) < 1:
        start = time.perf_counter()
        empty.empty().update(images).solve()
        timings.append(time.perf_counter() - start)
    return min(timings)


def exponent(amounts: list[int], values: list[float]) -> float | None:
    """Return the p of the power law `value = c amount^p` that fits best on logarithmic axes, if there is one."""
    if len(amounts) < 2 or min(values) <= 0:
        return None
    return float(np.polyfit(np.log(amounts), np.log(values), 1)[0])


def smoothed(counts: list[int], values: list[float]) -> list[float]:
    """Return a local geometric mean, in a Gaussian window on the logarithm of the count."""
    weights = np.exp(-0.5 * (np.subtract.outer(np.log(counts), np.log(counts)) / 0.3) ** 2)
    return np.exp(weights @ np.log(np.maximum(values, 1e-300)) / weights.sum(axis=1)).tolist()
