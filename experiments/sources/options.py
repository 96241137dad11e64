"""The command-line options that say what to read and how."""

import math
import re
from typing import Annotated

import typer

Data = Annotated[
    str,
    typer.Option(
        "--data",
        metavar="SOURCE",
        help="A folder of images, an .npy or .npz file, a TensorFlow Datasets name such as mnist, "
        "sample:digits or sample:photos.",
    ),
]
Size = Annotated[
    str | None,
    typer.Option(
        "--size",
        metavar="N|HxW",
        help="Scale and centre-crop the images to this size. Images of one size keep it by default.",
    ),
]
Intensity = Annotated[
    str | None,
    typer.Option(
        "--intensity",
        metavar="LOW:HIGH",
        help="The pixel values that stand for black and white, such as 0:4095. Inferred by default.",
    ),
]
SkipUnreadable = Annotated[
    bool, typer.Option("--skip-unreadable", help="Leave out image files that cannot be read, instead of stopping.")
]


def parse_size(size: str | int | tuple[int, int]) -> tuple[int, int]:
    """(height, width) from `64`, `"64"`, `"48x64"` or `(48, 64)`."""
    text = "x".join(map(str, size)) if isinstance(size, tuple) else str(size)
    match = re.fullmatch(r"\s*0*([1-9]\d*)\s*(?:[xX\u00d7,]\s*0*([1-9]\d*)\s*)?", text)
    if not match:
        raise ValueError(f"--size must be N or HEIGHTxWIDTH in pixels, such as 64 or 48x64; got {size!r}.")
    return int(match[1]), int(match[2] or match[1])


def parse_intensity(intensity: str | tuple[float, float]) -> tuple[float, float]:
    """(low, high) from `"4095"`, `"100:4095"` or `(100, 4095)`."""
    parts = intensity.split(":") if isinstance(intensity, str) else intensity
    try:
        low, high = map(float, parts) if len(parts) > 1 else (0.0, float(parts[0]))
    except ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"--intensity must be LOW:HIGH with LOW below HIGH, such as 0:4095; got {intensity!r}.")
    return low, high
