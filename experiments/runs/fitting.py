"""Trains a planned model and measures it, whatever its kind. Nothing here touches the disk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from ..kinds.kind import Arrays, Fitted, Job
from ..kinds.record import Data, Figures, Record
from ..observer import Observer
from ..reports.training import Illustrations, illustrate
from ..sources.image_set import ImageSet
from ..sources.source import Source
from ..storage.files import to_json
from ..tasks import baselines, metrics, predictors, scoring
from .devices import Team
from .folder import environment
from .plans import Plan
from .run import Run

# Scoring whole large images is slow, so the threshold is set on about this many of their pixels.
MOST_CALIBRATION_PIXELS = 2**25


@dataclass(frozen=True)
class Trained:
    """A run that is not saved yet, and the pictures for its report."""

    run: Run
    illustrations: Illustrations


def fit(
    plan: Plan,
    team: Team,
    observer: Observer,
    state: Arrays | None = None,
    on_epoch: Callable[[Arrays, list[Figures]], None] | None = None,
) -> Trained:
    """Train from the start, or from the `state` that `on_epoch` was last given."""
    source = plan.source
    if source.division.given and not plan.seeds:
        train, held_out = source.calibration_split()
        training_images, held_out_images = source.take(train), source.take(held_out)
    else:
        # The source keeps these two sets, so that they are copied once however many models train on them.
        train, held_out = source.division.train, source.division.test
        training_images, held_out_images = source.train, source.test
    images = plan.kind.choose(training_images)
    title = plan.kind.title(plan.request.settings)
    observer.say(f"{title}, on {len(images):,} {'tiles' if source.is_tiled else 'images'}.")
    with observer.progress("Training") as progress, team.scope():
        job = Job(images, held_out_images if len(held_out) else None, source.test, observer, progress, state, on_epoch)
        fitted = plan.kind.fit(job)
    return _measure(plan, job, fitted, held_out if len(held_out) else train, team, observer)


def _measure(plan: Plan, job: Job, fitted: Fitted, good: np.ndarray, team: Team, observer: Observer) -> Trained:
    """`good` numbers the images on which to set the outlier threshold."""
    source, autoencoder = plan.source, fitted.result.autoencoder
    predict = predictors.seamless(plan.kind.library().predictor(autoencoder), plan.kind.reach(autoencoder))
    quality = metrics.evaluate(predict, job.test) | {"mean_image_mse": baselines.mean_image_mse(job.train, job.test)}
    window = scoring.window_side(source.preprocessing.height, source.preprocessing.width)
    good_images = _whole(source, good, observer) if source.is_tiled else (job.held_out or job.train).chunks()
    record = Record(
        kind=plan.kind.name,
        settings=fitted.settings,
        request=plan.request,
        data=describe_data(source, len(job.train), len(job.held_out or ()), len(job.test)),
        preprocessing=source.preprocessing,
        workers=team.workers,
        model={"parameters": autoencoder.count_params(), **fitted.sizes},
        timings=fitted.timings,
        metrics={**quality, **fitted.metrics},
        calibration=scoring.calibrate(predict, good_images, window),
        history=fitted.history,
        **environment(),
    )
    # The record is then exactly what a later command reads.
    record = msgspec.json.decode(to_json(record), type=Record)
    models = {name: getattr(fitted.result, name) for name in plan.kind.models}
    return Trained(Run(record, models=models), illustrate(job.test, predict, fitted.filters))


def describe_data(source: Source, train_images: int, held_out_images: int, test_images: int) -> Data:
    test_split = "given" if source.division.given else "held out" if len(source.division.test) else "none"
    counts = source.count, train_images, held_out_images, test_images
    return Data(source.name, source.kind, *counts, test_split, len(source.skipped), source.fingerprint)


def _whole(source: Source, numbers: np.ndarray, observer: Observer) -> Iterator[ImageSet]:
    """An image has more windows than a tile has, so the threshold must come from images as `score` will see them."""
    height, width, _ = source.blocks[0].shape
    chosen = numbers[: max(1, MOST_CALIBRATION_PIXELS // (height * width))]
    return observer.watch("Setting the outlier threshold", source.whole(chosen), len(chosen))
