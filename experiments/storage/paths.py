"""The one place where a path, as the user typed it, becomes the path that is used."""

import os
from pathlib import Path

type PathName = str | os.PathLike[str]


def locate(name: PathName) -> Path:
    """Expand `~` and resolve links. A link to a file keeps its own name, whose extension says what the file is."""
    # Path.expanduser would raise for a file whose name merely starts with a tilde.
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    return path.parent.resolve() / path.name if path.is_file() else path.resolve()


def identity(path: Path) -> tuple[int, int] | None:
    """Return what is the same for every name of one file or folder, or None if the path leads nowhere."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def printable(name: str) -> str:
    """Spell out the bytes of a name that is not UTF-8, which no page, table or record could hold."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
