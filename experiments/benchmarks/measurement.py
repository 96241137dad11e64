"""One row of a benchmark."""

from dataclasses import dataclass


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
