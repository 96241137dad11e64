"""Saves a training state after each epoch, and finds what an interrupted command left behind."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import outputs, run_folder
from .report import flatten

Request = dict[str, Any]


def save(folder: Path, request: Request, arrays: Mapping[str, Any]) -> None:
    """Replace the checkpoint atomically. `request` is all that decides the weights: options, data and preprocessing."""
    header = json.dumps({"format_version": run_folder.FORMAT_VERSION, "request": request})
    with outputs.atomic(folder / run_folder.CHECKPOINT) as temporary, temporary.open("wb") as file:
        np.savez(file, header=np.array(header), allow_pickle=False, **arrays)


def find(folder: Path, request: Request) -> run_folder.Run | bytes | None:
    """Return the folder's checkpoint, or its finished run, or None; refuse either if it was for another request."""
    path = folder / run_folder.CHECKPOINT
    if path.exists():
        content = path.read_bytes()
        try:
            header = json.loads(str(unpack(content)["header"]))
        except (ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{path} is damaged; start again with --overwrite in place of --resume") from error
        run_folder.check_version(header, path)
        _require_same(folder, header["request"], request)
        return content
    if (folder / run_folder.RECORD).exists():
        run = run_folder.open_run(folder)
        if run.kind != "scae":
            raise ValueError(f"cannot resume {folder}: it holds a run of another kind, {run.kind}")
        _require_same(folder, run.record.get("request", {}), request)
        return run
    return None


def unpack(content: bytes) -> dict[str, np.ndarray]:
    with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
        return dict(archive)


def differences(earlier: Request, now: Request) -> list[str]:
    """Name each way in which two requests differ, such as "--epochs was 10, not 20"."""
    first, second = flatten(earlier), flatten(json.loads(json.dumps(now)))
    changed = [name for name in {**first, **second} if first.get(name) != second.get(name)]
    return [
        "the images, or their order or split, are not the same"
        if name == "fingerprint"
        else f"{name} was {_text(first.get(name))}, not {_text(second.get(name))}"
        for name in changed
    ]


def _require_same(folder: Path, earlier: Request, now: Request) -> None:
    if found := differences(earlier, now):
        raise ValueError(
            f"cannot resume {folder}: {'; '.join(found)}. "
            "Repeat the original command, or start again with --overwrite in place of --resume"
        )


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "unset" if value is None else str(value)
