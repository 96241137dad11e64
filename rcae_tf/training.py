"""From images to models: draws the encoder, gathers statistics and solves, one layer after another."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from . import features as inference
from .coordinate import CoordinateStatistics
from .encoder import FILTER_DEVIATION, PIXEL_FILTER_NORM, draw
from .errors import InputValueError
from .exact import ExactStatistics
from .images import Images
from .keras_defaults import keras_defaults
from .limits import check_contraction, check_count, check_kernel, check_memory
from .noise import noise_variance
from .paper import PaperStatistics
from .preparation import Preparation, standardising, whitening
from .signals import Signals
from .solution import Solution
from .statistics import Statistics

SOLVERS: dict[str, type[Statistics]] = {
    "exact": ExactStatistics,
    "paper": PaperStatistics,
    "coordinate": CoordinateStatistics,
}
ENCODERS = ("gaussian", "patches")
# The variance itself is best for clean training images. Noisy ones also reward copying their noise, which takes more.
NOISE_MULTIPLE = 2.0


@dataclass(frozen=True)
class Result:
    """Models of stock layers. `features` is the whole stack; the other three are its first layer's.

    Attributes:
        solutions: each layer's encoder and filters.
        seconds: the time from the checked images to the last filters, tracing included.
        settings: every setting, with defaults and "auto" resolved, fit for JSON.
    """

    autoencoder: keras.Model
    encoder: keras.Model
    decoder: keras.Model
    features: keras.Model
    solutions: list[Solution]
    seconds: float
    settings: dict[str, Any]


@keras_defaults()
def train(
    images: Any,
    filters: int | Sequence[int] = 64,
    kernel_size: int = 5,
    contraction: float | str | None = None,
    solver: str = "exact",
    seed: int = 0,
    *,
    whiten: bool | None = None,
    encoder: str = "gaussian",
    cycles: int | None = None,
    rectify: bool = False,
    pool: int | None = None,
    memory_limit: float | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> Result:
    """Train an RCAE. Inside a `tf.distribute` scope every worker passes the same images, and reads its own shard.

    Args:
        images: uint8, uint16, or float in [0, 1]; an array (N, H, W) or (N, H, W, C), or a `tf.data.Dataset`.
        filters: how many; several numbers train a deep `features` model, a layer at a time.
        contraction: the weight of the penalty. None is the solver's default; "auto" suits the noise in the images.
        solver: "exact", "paper" or "coordinate".
        whiten: None whitens for the paper's two solvers only. A model that whitens takes one size of image.
        encoder: draw the random filters from a "gaussian", or from the "patches" of the images.
        cycles: of coordinate descent, for the paper's two solvers.
        rectify: give `features` the positive and negative parts of each response, in place of tanh.
        pool: average `features` over a `pool` x `pool` grid into one vector, and halve the maps between layers.
        memory_limit: in bytes; None is what this process can still take, under any ulimit or cgroup limit.
        on_progress: called with the share of the work that is done.

    Raises:
        InputValueError: for bad images or settings, before the work starts.
        MemoryError: for a problem too large, likewise.
    """
    layer_filters = [check_count(count, "filters") for count in np.atleast_1d(filters).tolist() or [filters]]
    plan = _Plan(solver, kernel_size, seed, whiten, encoder, memory_limit)
    if contraction not in (None, "auto"):
        check_contraction(contraction)
    elif contraction == "auto" and (solver != "exact" or plan.whitens or encoder != "gaussian"):
        raise InputValueError(
            'contraction "auto" is a noise variance, so it needs the exact solver without whitening, and the '
            "Gaussian encoder"
        )
    if cycles is not None:
        cycles = check_count(cycles, "cycles")
        if solver == "exact":
            raise InputValueError("the exact solver has no cycles; they belong to the paper and coordinate solvers")
    checked = Images.of(images)
    pool = None if pool is None else check_count(pool, "pool")
    plan.check(checked.shape, layer_filters, rectify, pool)

    start = time.perf_counter()
    noise = noise_variance(checked) if contraction == "auto" else None
    weight: Any = contraction if noise is None else NOISE_MULTIPLE * noise
    report = on_progress or (lambda share: None)
    solutions: list[Solution] = []
    for count in layer_filters:
        signals = Signals(checked, inference.build(solutions, rectify, pool, feeds_layer=True) if solutions else None)
        gathered = plan.start(signals, count, len(solutions))
        gathered.update(signals, lambda share: report((len(solutions) + 0.9 * share) / len(layer_filters)))
        solutions.append(gathered.solve(weight, cycles))
        del gathered
        report(len(solutions) / len(layer_filters))
    seconds = time.perf_counter() - start

    settings = {
        "solver": solver,
        "filters": layer_filters,
        "kernel_size": int(kernel_size),
        "contraction": solutions[0].contraction,
        "noise_variance": noise,
        "whiten": plan.whitens,
        "encoder": encoder,
        "cycles": None if solver == "exact" else cycles or SOLVERS[solver].default_cycles,
        "rectify": rectify,
        "pool": pool,
        "seed": int(seed),
    }
    return Result(*solutions[0].models(), inference.build(solutions, rectify, pool), solutions, seconds, settings)


@keras_defaults()
def gather(
    images: Any,
    filters: int = 64,
    kernel_size: int = 5,
    solver: str = "exact",
    seed: int = 0,
    *,
    whiten: bool | None = None,
    encoder: str = "gaussian",
    memory_limit: float | None = None,
    update: bool = True,
) -> Statistics:
    """Return the statistics of `images`, to update, merge and solve. The settings are those of `train`.

    These first images fix the whitening; with `update=False` they do only that, and the statistics start empty.
    """
    plan = _Plan(solver, kernel_size, seed, whiten, encoder, memory_limit)
    signals = Signals(Images.of(images))
    plan.check(signals.shape, [check_count(filters, "filters")], rectify=False, pool=None)
    statistics = plan.start(signals, filters, depth=0)
    return statistics.update(signals) if update else statistics


@dataclass(frozen=True)
class _Plan:
    """The settings that all layers share."""

    solver: str
    kernel_size: int
    seed: int
    whiten: bool | None
    encoder: str
    memory_limit: float | None

    def __post_init__(self) -> None:
        for name, value, choices in (("solver", self.solver, SOLVERS), ("encoder", self.encoder, ENCODERS)):
            if value not in choices:
                raise InputValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
        check_count(self.kernel_size, "kernel_size")
        check_count(self.seed, "seed", least=0, most=math.inf)

    @property
    def whitens(self) -> bool:
        return self.solver != "exact" if self.whiten is None else self.whiten

    def check(self, shape: tuple[int, ...], layer_filters: list[int], rectify: bool, pool: int | None) -> None:
        """Refuse now whatever any layer would refuse later."""
        for depth, count in enumerate(layer_filters):
            if depth and pool:
                shape = (shape[0] // 2, shape[1] // 2, shape[2])
            check_kernel(shape, self.kernel_size, f"maps below layer {depth + 1}" if depth else "images")
            check_memory(SOLVERS[self.solver].bytes_needed, shape, count, self.kernel_size, self.memory_limit)
            shape = (*(side - self.kernel_size + 1 for side in shape[:2]), 2 * count if rectify else count)
        if pool and pool > min(shape[:2]):
            raise InputValueError(
                f"pool must be at most {min(shape[:2])}, the side of the last feature maps; got {pool}"
            )

    def start(self, signals: Signals, filters: int, depth: int) -> Statistics:
        """Fit a layer's preparation, draw its encoder, and return its empty statistics."""
        grey = self.solver != "exact"
        if self.whitens and (grey or depth == 0):
            preparation = whitening(signals, grey)
        else:
            preparation = standardising(signals, grey) if depth else Preparation(grey)
        fan_in = self.kernel_size**2 * (1 if grey else signals.shape[2])
        deviation = fan_in**-0.5 if depth else FILTER_DEVIATION
        on_pixels = not (grey or depth or self.whitens)
        encoder = draw(
            signals.shape,
            preparation,
            filters,
            self.kernel_size,
            np.random.default_rng([self.seed, depth]),
            deviation=PIXEL_FILTER_NORM * fan_in**-0.5 if on_pixels else deviation,
            patches_of=signals.sample() if self.encoder == "patches" else None,
            repeats_edges=on_pixels,
        )
        return SOLVERS[self.solver](encoder)
