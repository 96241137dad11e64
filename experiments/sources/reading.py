"""The options that say which images to read, and how."""

import glob
import math
import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from ..errors import UserError

type Geometry = Literal["native", "fit", "crop", "tiles"]


@dataclass(frozen=True)
class Selection:
    """Which images a source holds.

    Attributes:
        include, exclude: glob patterns, of which an image's name or one of its folders must, or must not, match one.
        axes: a letter for each axis of an array or a TIFF, where the file does not say: Y, X, C, and others for stacks.
        format_1: list and divide the source as release 0.2 did, for a run that it started.
    """

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    axes: str | None = None
    skip_unreadable: bool = False
    format_1: bool = False

    def __post_init__(self) -> None:
        axes = self.axes or "YX"
        if not re.fullmatch("[A-Z]+", axes) or axes.count("Y") != 1 or axes.count("X") != 1 or axes.count("C") > 1:
            raise UserError(
                "--axes must be a capital letter for each axis, with one Y, one X and at most one C for the channels, "
                f"such as ZYX, YXC or NCYX; got {self.axes!r}."
            )

    def admits(self, name: str) -> bool:
        return not self.excludes(name) and (not self.include or _matches(name, self.include))

    def excludes(self, name: str) -> bool:
        return _matches(name, self.exclude)


@dataclass(frozen=True)
class Reading(Selection):
    """How training reads them. None leaves the choice to the images."""

    size: tuple[int, int] | None = None
    geometry: Geometry | None = None
    intensity: tuple[float, float] | None = None


def parse_options(
    *,
    size: Any = None,
    crop: bool = False,
    tiles: bool = False,
    intensity: Any = None,
    include: str | list[str] | None = None,
    exclude: str | list[str] | None = None,
    axes: str | None = None,
    skip_unreadable: bool = False,
) -> dict[str, Any]:
    """Return those fields of a `Reading` that are given, from options as people type them."""
    if crop and tiles:
        raise UserError("--crop keeps the middle of an image and --tiles all of it; choose one.")
    fields: dict[str, Any] = {
        "size": None if size is None else _parse_size(size),
        "geometry": "crop" if crop else "tiles" if tiles else None,
        "intensity": None if intensity is None else _parse_intensity(intensity),
        "include": _as_tuple(include),
        "exclude": _as_tuple(exclude),
        "axes": axes and axes.upper(),
        "skip_unreadable": skip_unreadable,
    }
    given = {name: value for name, value in fields.items() if value}
    Reading(**given)  # A mistake shows now, before any work.
    return given


def _parse_size(size: Any) -> tuple[int, int]:
    """(height, width) from `64`, `"64"`, `"48x64"` or `(48, 64)`."""
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    match = re.fullmatch(r"\s*0*([1-9]\d*)\s*(?:[xX\u00d7,]\s*0*([1-9]\d*)\s*)?", text)
    if not match:
        raise UserError(f"--size must be N or HEIGHTxWIDTH in pixels, such as 64 or 48x64; got {size!r}.")
    return int(match[1]), int(match[2] or match[1])


def _parse_intensity(intensity: Any) -> tuple[float, float]:
    """(low, high) from `4095`, `"4095"`, `"100:4095"` or `(100, 4095)`."""
    parts = intensity if isinstance(intensity, tuple | list) else str(intensity).split(":")
    try:
        low, high = map(float, parts) if len(parts) != 1 else (0.0, float(parts[0]))
    except ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise UserError(f"--intensity must be LOW:HIGH with LOW below HIGH, such as 0:4095; got {intensity!r}.")
    return low, high


def _as_tuple(patterns: str | list[str] | None) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else tuple(patterns or ())


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(_compiled(pattern).match(f"{name}/") for pattern in patterns)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """A pattern matches at any depth, unless it starts with a slash, and covers all that lies in what it matches."""
    pattern = pattern.replace("\\", "/")
    start = "" if pattern.startswith(("/", "./")) else "**/"
    whole = f"{start}{pattern.removeprefix('./').strip('/')}/**"
    return re.compile(glob.translate(whole, recursive=True, include_hidden=True, seps="/"), re.IGNORECASE)
