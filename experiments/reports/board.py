"""Writes one TensorBoard run: scalars, images, filters and hyperparameters."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.summary.writer.record_writer import RecordWriter

from ..storage.paths import printable
from . import pictures
from .tables import flatten


class Board:
    """A TensorBoard run in `folder`.

    Its first event replaces the folder's earlier ones, so a resumed run logs its history again and no curve doubles
    back. Events are written at once, in the caller's thread, so a full disk is an ordinary OSError.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path: Path | None = None

    def scalars(self, values: Mapping[str, float | None], step: int = 0, wall_time: float | None = None) -> None:
        """Log each value that is not None under its name."""
        logged = [Summary.Value(tag=name, simple_value=value) for name, value in values.items() if value is not None]
        self._write(Event(wall_time=wall_time or time.time(), step=step, summary=Summary(value=logged)))

    def picture(self, name: str, picture: pictures.Picture, step: int = 0) -> None:
        """Log a picture or plot made for the report."""
        value = Summary.Value(tag=name, image=Summary.Image(encoded_image_string=picture.png))
        self._write(Event(wall_time=time.time(), step=step, summary=Summary(value=[value])))

    def hyperparameters(self, settings: Mapping[str, Any]) -> None:
        """Log the settings, which the HParams tab shows beside the last value of each scalar."""
        plain = {
            name: value if isinstance(value, bool | int | float) else str(value)
            for name, value in flatten(settings).items()
        }
        # A hidden folder is a draft, which the run will leave.
        place = [printable(part) for part in self._folder.parts[:-1] if not part.startswith(".")]
        summary = hparams.hparams_pb(plain, trial_id="/".join(place[-3:]))
        self._write(Event(wall_time=time.time(), summary=Summary.FromString(summary.SerializeToString())))

    def _write(self, event: Event) -> None:
        if self._path is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            for earlier in self._folder.glob("events.out.tfevents.*"):
                earlier.unlink()
            self._path = self._folder / f"events.out.tfevents.{time.time():.6f}.cae"
            self._write(Event(wall_time=time.time(), file_version="brain.Event:2"))
        with self._path.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())
