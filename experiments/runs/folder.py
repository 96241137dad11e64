"""The run folder: a trained model of any kind, and the record of how it was made."""

import codecs
import os
import platform
import zipfile
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import psutil

from ..errors import UserError
from ..kinds import KINDS
from ..kinds.record import FORMAT_VERSION, Record
from ..storage.claims import DRAFT, current
from ..storage.files import atomic
from . import format_1

if TYPE_CHECKING:
    import keras

RECORD = "run.json"
RESULTS = "results.json"
REPORT = "report.html"
CHECKPOINT = "checkpoint.npz"
LOGS = "logs"
EVENTS = "events.out.tfevents.*"
MODEL_FILES = sorted({f"{name}.keras" for kind in KINDS.values() for name in kind.models})
FILES = (RECORD, CHECKPOINT, REPORT, *MODEL_FILES, f"{LOGS}/{EVENTS}")
LIBRARIES = ("scae-rcae", "tensorflow", "keras", "numpy")


def read_record(folder: Path) -> Record:
    """Return a run's record, or say why the folder is not a run that this release can use."""
    path = current(folder, RECORD)
    if not folder.is_dir():
        raise UserError(f"there is no run folder {folder}")
    if not path.is_file():
        if any((each / CHECKPOINT).is_file() for each in (folder, folder / DRAFT)):
            raise UserError(f"the run in {folder} is unfinished; repeat its training command with --resume")
        inner = min(folder.glob(f"*/seed-*/{RECORD}"), default=None)
        hint = f"; choose one of the runs inside it, such as {inner.parent}" if inner else ""
        raise UserError(f"{folder} is not a run folder: it has no {RECORD}{hint}")
    record = parse(path.read_bytes(), Record, path)
    if record.kind not in KINDS:
        raise UserError(f"{path} describes an unknown kind of model, {record.kind!r}")
    try:
        # A kind's own settings and figures have no schema but their use.
        KINDS[record.kind].title(record.settings)
        KINDS[record.kind].finding(record)
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged: a setting or figure is missing or mistyped ({error})") from error
    return record


def parse[Schema](content: bytes, schema: type[Schema], path: Path) -> Schema:
    """Return the JSON of a record or of a checkpoint's header, checked and in today's format."""
    try:
        # Some editors add a byte-order mark.
        fields = msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8))
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if not isinstance(version, int) or version < 1:
            raise UserError(f"{path} was not written by cae: it has no valid format_version")
        if version > FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade scae-rcae"
            )
        return msgspec.convert(format_1.migrate(fields) if version == 1 else fields, schema)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is damaged: {error}") from error


def load_model(path: Path) -> keras.Model:
    """Load a model of stock layers, and refuse a file that would run code of its own."""
    if not path.is_file():
        raise UserError(f"the run is incomplete: {path} is missing")
    if not zipfile.is_zipfile(path):
        raise UserError(f"{path} is cut short, or is not a Keras model")
    import keras

    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:  # Keras passes on whatever its JSON, ZIP and HDF5 readers raise.
        cause = str(error).strip().partition("\n")[0][:200]
        raise UserError(f"{path} is damaged, or holds more than stock Keras layers: {cause}") from error


def save_model(model: keras.Model, path: Path) -> None:
    with atomic(path) as temporary:
        model.save(temporary)


def environment() -> dict[str, Any]:
    """Return the time, library versions and hardware, for a record."""
    import tensorflow as tf

    gpus = [tf.config.experimental.get_device_details(gpu) for gpu in tf.config.list_physical_devices("GPU")]
    return {
        "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "versions": {"python": platform.python_version(), **{name: metadata.version(name) for name in LIBRARIES}},
        "hardware": {
            "system": platform.system(),
            "machine": platform.machine(),
            "cores": os.process_cpu_count(),
            "memory_bytes": psutil.virtual_memory().total,
            "gpus": [gpu.get("device_name", "unknown") for gpu in gpus],
        },
    }
