"""The schema of run.json, for every kind of run."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from ..sources.preprocessing import Preprocessing
from ..sources.reading import Reading

FORMAT_VERSION = 2

type Count = Annotated[int, Meta(ge=1)]
# JSON has no infinity, so an infinite PSNR is None.
type Figures = dict[str, int | float | None]


class Data(Struct, frozen=True):
    """The source. `test_split` is "given" by it, "held out" of it, or "none" if it is one image."""

    source: str
    kind: str
    images: int
    train_images: int
    held_out_images: int
    test_images: int
    test_split: str
    skipped: int
    fingerprint: str


class Timings(Struct, frozen=True, omit_defaults=True):
    seconds: float
    tracing_seconds: float | None = None
    stage_seconds: list[float] = []


class Calibration(Struct, frozen=True):
    """The local error, over windows of this side, above which an image is an outlier, as set on some good images."""

    images: Count
    window: Count
    threshold: Annotated[float, Meta(ge=0)]
    false_alarm_rate: float


class Request(Struct, frozen=True):
    """All that decides the weights, with nothing left to a default that a later release could change.

    Attributes:
        source: where the images were, or None if that is not known. The images may since have moved.
        seeds: those of the comparison that the run is part of.
    """

    settings: dict[str, Any]
    reading: Reading
    source: str | None
    images: int
    fingerprint: str
    seeds: int | None = None


class Record(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    kind: str
    settings: dict[str, Any]
    request: Request | None = None
    data: Data
    preprocessing: Preprocessing
    workers: int
    model: dict[str, int]
    timings: Timings
    metrics: Figures
    calibration: Calibration
    history: list[Figures] = []
    created: str
    versions: dict[str, str]
    hardware: dict[str, Any]

    def __post_init__(self) -> None:
        if missing := sorted({"mse", "psnr", "ssim"} - self.metrics.keys()):
            raise ValueError(f"its metrics have no `{missing[0]}`")
