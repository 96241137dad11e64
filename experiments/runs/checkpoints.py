"""Saves a training state after each epoch, and finds what an interrupted command left behind."""

import io
import zipfile
import zlib
from pathlib import Path

import numpy as np
from msgspec import Struct

from ..errors import UserError
from ..kinds.kind import Arrays
from ..kinds.record import FORMAT_VERSION, Request
from ..storage.claims import current
from ..storage.files import atomic, to_json
from .folder import CHECKPOINT, RECORD, parse, read_record


class Header(Struct):
    kind: str
    request: Request
    format_version: int = FORMAT_VERSION


class Saved(Struct):
    """What a run was asked to be, and the content of its checkpoint, which is empty if it is finished."""

    request: Request
    checkpoint: bytes

    @property
    def state(self) -> Arrays:
        return unpack(self.checkpoint)


def save(folder: Path, header: Header, arrays: Arrays) -> None:
    with atomic(folder / CHECKPOINT) as temporary, temporary.open("wb") as file:
        np.savez(file, header=np.array(to_json(header).decode()), allow_pickle=False, **arrays)


def has_progress(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists() or current(folder, RECORD).exists()


def find(folder: Path, kind: str) -> Saved | None:
    """Return the folder's unfinished or finished run of this kind, or None if it has no run."""
    if not has_progress(folder):
        return None
    path = folder / CHECKPOINT
    content = path.read_bytes() if path.exists() else b""
    found = parse(_header_in(content, path), Header, path) if path.exists() else read_record(folder)
    if found.kind != kind or found.request is None:
        raise UserError(f"cannot resume {folder}: it holds a run of another kind, {found.kind}")
    return Saved(found.request, content)


def unpack(content: bytes) -> dict[str, np.ndarray]:
    with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
        return dict(archive)


def _header_in(content: bytes, path: Path) -> bytes:
    try:
        return str(unpack(content)["header"]).encode()
    except (ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is damaged; start again with --overwrite in place of --resume") from error
