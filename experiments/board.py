"""Writes one TensorBoard run: scalars, images, filters and hyperparameters."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.summary.writer.record_writer import RecordWriter

from . import report


class Board:
    """A TensorBoard run in `folder`, used as a context manager.

    It replaces the folder's earlier events, so a resumed run logs its history again and no curve doubles back. Events
    are written at once, in the caller's thread, so a full disk is an ordinary OSError.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in folder.glob("events.out.tfevents.*"):
            earlier.unlink()
        self._folder = folder
        self._writer = RecordWriter((folder / f"events.out.tfevents.{time.time():.6f}.cae").open("wb"))
        self._write(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()

    def scalars(self, values: Mapping[str, float | None], step: int = 0, wall_time: float | None = None) -> None:
        """Log each value that is not None under its name."""
        logged = [Summary.Value(tag=name, simple_value=value) for name, value in values.items() if value is not None]
        self._write(Event(wall_time=wall_time or time.time(), step=step, summary=Summary(value=logged)))

    def image(self, name: str, image: np.ndarray, step: int = 0) -> None:
        """Log one image (H, W, C), such as a `report.montage`."""
        self.picture(name, report.picture(image, name), step)

    def filters(self, name: str, kernel: np.ndarray, step: int = 0) -> None:
        """Log a kernel (h, w, channels, filters) as an image."""
        self.image(name, report.filter_montage(kernel), step)

    def picture(self, name: str, picture: report.Picture, step: int = 0) -> None:
        """Log a picture or plot made for the report."""
        value = Summary.Value(tag=name, image=Summary.Image(encoded_image_string=picture.png))
        self._write(Event(wall_time=time.time(), step=step, summary=Summary(value=[value])))

    def hyperparameters(self, settings: Mapping[str, Any]) -> None:
        """Log the settings, which the HParams tab shows beside the last value of each scalar."""
        plain = {
            name: value if isinstance(value, bool | int | float) else str(value)
            for name, value in report.flatten(settings).items()
        }
        summary = hparams.hparams_pb(plain, trial_id="/".join(self._folder.resolve().parts[-4:-1]))
        self._write(Event(wall_time=time.time(), summary=Summary.FromString(summary.SerializeToString())))

    def _write(self, event: Event) -> None:
        self._writer.write(event.SerializeToString())
        self._writer.flush()
