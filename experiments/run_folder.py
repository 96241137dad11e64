"""The run folder: a trained model of either kind, and the record of how it was made."""

import json
import os
import platform
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import outputs

if TYPE_CHECKING:
    import keras

FORMAT_VERSION = 1
RECORD = "run.json"
REPORT = "report.html"
CHECKPOINT = "checkpoint.npz"
LOGS = "logs"
MODELS = {"scae": ("autoencoder", "encoder", "decoder"), "rcae": ("autoencoder", "encoder", "decoder", "features")}
# Every file of a run of either kind. The record goes first, so that a half-removed run never looks finished.
FILES = (RECORD, CHECKPOINT, REPORT, *(f"{name}.keras" for name in MODELS["rcae"]), f"{LOGS}/events.out.tfevents.*")
LIBRARIES = ("scae-rcae", "tensorflow", "keras", "numpy")


@dataclass(frozen=True)
class Run:
    """A finished run. `record` is its run.json."""

    folder: Path
    record: dict[str, Any]

    @property
    def kind(self) -> str:
        return self.record["kind"]

    @property
    def files(self) -> list[Path]:
        """The run's own files, which a command that reads the run must not write over."""
        return [path for pattern in FILES for path in self.folder.glob(pattern)]

    def model(self, name: str) -> keras.Model:
        """Load "autoencoder", "encoder", "decoder" or "features", refusing a file that would run code of its own."""
        path = self.folder / f"{name}.keras"
        if not path.is_file():
            raise FileNotFoundError(f"the run is incomplete: {path} is missing")
        if not zipfile.is_zipfile(path):
            raise ValueError(f"{path} is cut short, or is not a Keras model")
        import keras

        try:
            return keras.saving.load_model(path.resolve(), compile=False, safe_mode=True)
        except Exception as error:  # Keras passes on whatever its JSON, ZIP and HDF5 readers raise.
            cause = str(error).strip().partition("\n")[0][:200]
            raise ValueError(f"{path} is damaged, or holds more than stock Keras layers: {cause}") from error


def open_run(folder: Path) -> Run:
    """Read a run's record, or say why the folder is not a run that this release can use."""
    path = folder / RECORD
    if not folder.is_dir():
        raise FileNotFoundError(f"there is no run folder {folder}")
    if not path.is_file():
        if (folder / CHECKPOINT).is_file():
            raise ValueError(f"the run in {folder} is unfinished; repeat its training command with --resume")
        inner = min(folder.glob(f"*/seed-*/{RECORD}"), default=None)
        hint = f"; choose one of the runs inside it, such as {inner.parent}" if inner else ""
        raise FileNotFoundError(f"{folder} is not a run folder: it has no {RECORD}{hint}")
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    check_version(record, path)
    missing = [key for key in ("kind", "settings", "data", "preprocessing") if key not in record]
    if missing:
        raise ValueError(f"{path} is damaged: it has no {missing[0]!r}")
    if record["kind"] not in list(MODELS):
        raise ValueError(f"{path} describes an unknown kind of model, {record['kind']!r}")
    return Run(folder, record)


def check_version(record: Any, path: Path) -> None:
    version = record.get("format_version") if isinstance(record, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"{path} was not written by cae: it has no valid format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade scae-rcae"
        )


def write_run(folder: Path, kind: str, result: Any, record: Mapping[str, Any]) -> Run:
    """Save a library result's models, then run.json. Write the logs and report first: run.json marks a finished run.

    `record` holds "settings", "data", "preprocessing", "workers", "timings", "metrics" and "calibration".
    """
    for name in MODELS[kind]:
        with outputs.atomic(folder / f"{name}.keras") as temporary:
            getattr(result, name).save(temporary.resolve())
    outputs.write_json(folder / RECORD, {"format_version": FORMAT_VERSION, "kind": kind, **record, **environment()})
    return open_run(folder)


def environment() -> dict[str, Any]:
    """Return the time, library versions and hardware, for a record."""
    import psutil
    import tensorflow as tf

    gpus = [tf.config.experimental.get_device_details(gpu) for gpu in tf.config.list_physical_devices("GPU")]
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version(), **{name: metadata.version(name) for name in LIBRARIES}},
        "hardware": {
            "system": platform.system(),
            "machine": platform.machine(),
            "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
            "memory_bytes": psutil.virtual_memory().total,
            "gpus": [gpu.get("device_name", "unknown") for gpu in gpus],
        },
    }
