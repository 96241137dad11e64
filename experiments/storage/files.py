"""Writes one file whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

TEMPORARY = ".unfinished-"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix to write to, which replaces `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # One fixed name is safe under a claim's lock, and the next write replaces whatever a killed process left.
    temporary = path.with_name(TEMPORARY + path.name[-200:])
    try:
        temporary.unlink(missing_ok=True)
        yield temporary
        flush(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Wait for the disk, so that a power cut after a rename leaves the old file or the new one."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def to_json(content: Any) -> bytes:
    """Return strict JSON. NumPy values become plain ones, and infinities and NaN become null."""
    return msgspec.json.encode(content, enc_hook=lambda value: value.tolist())


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(msgspec.json.format(to_json(content), indent=2) + b"\n")


def remove_empty(folders: Iterable[Path]) -> None:
    """Remove folders in turn, up to the first that holds anything."""
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
