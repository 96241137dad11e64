"""Takes and shows the rows of a benchmark."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...reports.tables import Table


@dataclass(frozen=True)
class Measurement:
    """How long a job took, beside the alternative that does the same job where there is one."""

    name: str
    seconds: float
    peer: str | None = None
    peer_seconds: float | None = None
    peak_bytes: int | None = None
    note: str = ""

    @property
    def speedup(self) -> float | None:
        return None if self.peer_seconds is None else self.peer_seconds / self.seconds


def seconds_of(function: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    started = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - started


def table(rows: Sequence[Measurement]) -> Table:
    """Return the rows without the columns that none of them has, and with their notes underneath."""
    columns: dict[str, list[Any]] = {
        "what": [row.name for row in rows],
        "seconds": [row.seconds for row in rows],
        "peer": [row.peer for row in rows],
        "its seconds": [row.peer_seconds for row in rows],
        "speed-up": [row.speedup and f"{row.speedup:.1f}x" for row in rows],
        "peak MiB": [row.peak_bytes and row.peak_bytes // 2**20 for row in rows],
    }
    columns = {name: values for name, values in columns.items() if any(values)}
    notes = "\n".join(f"{row.name}: {row.note}" for row in rows if row.note)
    return Table(list(columns), list(zip(*columns.values(), strict=True)), notes)
