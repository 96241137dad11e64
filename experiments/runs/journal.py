"""Writes a run's folder: a checkpoint and TensorBoard events after each epoch, and everything else at the end."""

import time
from pathlib import Path
from typing import Any

from ..kinds.kind import Arrays
from ..kinds.record import Figures
from ..reports import training
from ..reports.board import Board
from ..storage.files import write_json
from . import checkpoints
from .fitting import Trained
from .folder import CHECKPOINT, LOGS, RECORD, REPORT, save_model


class Journal:
    """Nothing is written before the first epoch ends, so that a refused setting leaves no trace."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._board = Board(folder / LOGS)
        self._epochs = 0
        self._origin = 0.0

    def save_epoch(self, header: checkpoints.Header, state: Arrays, history: list[Figures]) -> None:
        """Write the checkpoint, then its events, so that the curves are never ahead of what can be resumed."""
        checkpoints.save(self._folder, header, state)
        self._log(history)

    def finish(self, trained: Trained) -> None:
        """Write the run. Its record goes last, since it marks the folder as whole."""
        run, folder = trained.run, self._folder
        self._log(run.record.history)
        training.log(self._board, run.record, trained.illustrations)
        training.write(folder / REPORT, run.record, trained.illustrations)
        for name in run.traits.models:
            save_model(run.model(name), folder / f"{name}.keras")
        write_json(folder / RECORD, run.record)
        (folder / CHECKPOINT).unlink(missing_ok=True)

    def _log(self, history: list[Any]) -> None:
        if history and not self._epochs:
            # TensorBoard's relative time axis then shows the training clock, without pauses or evaluation.
            self._origin = time.time() - history[-1]["seconds"]
        for epoch in history[self._epochs :]:
            values = {f"train/{name}": epoch[name] for name in ("loss", "stage", "seconds")}
            values["held_out/mse"] = epoch["validation_mse"]
            self._board.scalars(values, epoch["steps"], self._origin + epoch["seconds"])
        self._epochs = len(history)
