"""Trains one SCAE into a run folder, with a checkpoint and TensorBoard events after each epoch."""

import json
import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import scae

from . import baselines, checkpoints, metrics, report, run_folder, scae_report, terminal
from .board import Board
from .devices import Team
from .outliers import calibrate
from .outputs import Claim
from .scae_settings import Settings
from .sources import Source


@dataclass(frozen=True)
class Job:
    """One model to train. `held_out` images draw the error curve and set the outlier threshold."""

    source: Source
    train: np.ndarray
    held_out: np.ndarray
    settings: Settings
    request: checkpoints.Request

    def fit(self, team: Team, checkpoint: bytes | None, title: str, hook: Any = None) -> scae.Result:
        state = scae.State.from_arrays(checkpoints.unpack(checkpoint)) if checkpoint else None
        if state:
            terminal.say(f"Resuming after epoch {len(state.history)}.")
        with terminal.progress(title) as update, team.scope():
            return scae.train(
                self.train,
                validation=self.held_out,
                state=state,
                on_epoch=hook,
                on_progress=update,
                **self.settings.arguments(),
            )


def train_alone(claim: Claim | None, source: Source, settings: Settings, team: Team, resume: bool) -> None:
    """Do the work of ``cae train scae``. Only the chief has a claim; the others need not see its disk."""
    settings = settings.resolved(source)
    train, held_out = source.calibration_split()
    job = Job(source, train.images, held_out.images, settings, settings.request(source))
    team.require_same(job.request)
    found = checkpoints.find(claim.folder, job.request) if claim and resume else None
    if json.loads(team.from_chief(json.dumps(isinstance(found, run_folder.Run)).encode())):
        terminal.say("The run is already finished.")
    else:
        checkpoint = team.from_chief(found if isinstance(found, bytes) else b"")
        title = f"Training {settings.strategy} with the {settings.recipe} recipe"
        terminal.say(f"{title}: {len(train):,} images, {sum(settings.epochs or ())} epochs.")
        if claim is None:
            job.fit(team, checkpoint, title)
            return
        found = train_into(claim.folder, job, team, checkpoint, title, (lambda: None) if checkpoint else claim.clear)
    if isinstance(found, run_folder.Run):
        terminal.show(scae_report.quality_table(found.record))
        terminal.say(scae_report.finding(found.record))
        terminal.say(f"The run is in {found.folder}; open {found.folder / run_folder.REPORT}.")


def train_into(
    folder: Path, job: Job, team: Team, checkpoint: bytes | None, title: str, before_writing: Callable[[], None]
) -> run_folder.Run:
    """Train from the start or from a checkpoint, and write the run.

    Nothing is written or removed before the first epoch ends, so that a refused setting costs no earlier run.
    """
    with ExitStack() as stack:
        journal = _Journal(folder, job, stack, before_writing)
        try:
            result = job.fit(team, checkpoint, title, journal.save)
            run = _finish(folder, job, team, result, journal.log(result.history))
        except KeyboardInterrupt:
            if checkpoint or journal.epochs:
                terminal.warn("interrupted; repeat the command with --resume to go on from the last finished epoch")
            raise
    (folder / run_folder.CHECKPOINT).unlink(missing_ok=True)
    return run


class _Journal:
    """Writes each epoch's checkpoint, then its events, so that the curves are never ahead of what can be resumed."""

    def __init__(self, folder: Path, job: Job, stack: ExitStack, before_writing: Callable[[], None]) -> None:
        self._folder, self._job, self._stack, self._before_writing = folder, job, stack, before_writing
        self.epochs = 0

    def save(self, state: scae.State) -> None:
        if not self.epochs:
            self._before_writing()
        checkpoints.save(self._folder, self._job.request, state.to_arrays())
        self.log(state.history)

    def log(self, history: list[scae.Epoch]) -> Board:
        if not self.epochs:
            self._board = self._stack.enter_context(Board(self._folder / run_folder.LOGS))
            # TensorBoard's relative time axis then shows the training clock, without pauses or evaluation.
            self._origin = time.time() - history[-1].seconds
        for epoch in history[self.epochs :]:
            values = {"train/loss": epoch.loss, "train/stage": epoch.stage, "train/seconds": epoch.seconds}
            self._board.scalars(
                {**values, "held_out/mse": epoch.validation_mse}, epoch.steps, self._origin + epoch.seconds
            )
        self.epochs = len(history)
        return self._board


def _finish(folder: Path, job: Job, team: Team, result: scae.Result, board: Board) -> run_folder.Run:
    predict, test = scae.predictor(result.autoencoder), job.source.test.images
    record: dict[str, Any] = {
        "settings": {**asdict(job.settings), **result.settings},
        "request": job.request,
        "data": {**job.source.description, "train_images": len(job.train), "held_out_images": len(job.held_out)},
        "preprocessing": job.source.preprocessing.to_json(),
        "workers": team.workers,
        "model": {
            "parameters": result.autoencoder.count_params(),
            "code_size": math.prod(result.encoder.output_shape[1:]),
        },
        "timings": {
            "seconds": result.seconds,
            "tracing_seconds": result.tracing_seconds,
            "stage_seconds": result.stage_seconds,
        },
        "metrics": {**metrics.evaluate(predict, test), "mean_image_mse": baselines.mean_image_mse(job.train, test)},
        "calibration": calibrate(predict, job.held_out),
        "history": [asdict(epoch) for epoch in result.history],
    }
    originals = scae_report.examples(test)
    reconstructions = report.montage([originals, predict(originals)])
    kernel = result.encoder.get_layer("encoder_1").kernel.numpy()
    steps = result.history[-1].steps
    board.scalars({f"test/{name}": record["metrics"][name] for name in ("mse", "psnr", "ssim", "accuracy")}, steps)
    board.hyperparameters(record["settings"])
    board.image("reconstructions", reconstructions, steps)
    board.filters("filters", kernel, steps)
    scae_report.write(folder / run_folder.REPORT, record, reconstructions, kernel)
    return run_folder.write_run(folder, "scae", result, record)
