"""Reads the memory limits that Linux's control groups put on this process, as in a container or a cluster's job."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

MEMBERSHIP = Path("/proc/self/cgroup")
MOUNT = Path("/sys/fs/cgroup")


class Layout(NamedTuple):
    """Where one version of cgroups keeps its figures: a folder, two files, and a prefix of keys in memory.stat."""

    folder: str
    limit: str
    usage: str
    prefix: str


VERSION_1 = Layout("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
VERSION_2 = Layout("", "memory.max", "memory.current", "")


def headrooms() -> list[int]:
    """Return the bytes left under the limit of each group that this process is in, the enclosing ones included."""
    found = []
    for folder, layout in _groups():
        # A group without a limit has no such file, or the word "max" in it.
        with suppress(OSError, ValueError):
            limit = int((folder / layout.limit).read_text())
            usage = int((folder / layout.usage).read_text())
            found.append(limit - usage + _page_cache(folder, layout))
    return found


def _groups() -> Iterator[tuple[Path, Layout]]:
    try:
        lines = MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        layout = VERSION_1 if controllers else VERSION_2
        # A container may see its own group at the top of the mount, whatever the path says.
        group = PurePosixPath(path.lstrip("/"))
        for each in (group, *group.parents):
            yield MOUNT / layout.folder / each, layout


def _page_cache(folder: Path, layout: Layout) -> int:
    """The bytes of cached files, which count as used, though the kernel drops them when memory is asked for."""
    try:
        figures = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    except OSError:
        return 0
    return sum(int(figures.get(layout.prefix + key, 0)) for key in ("active_file", "inactive_file"))
