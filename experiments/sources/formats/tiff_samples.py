"""What a TIFF's stored values mean: intensities, perhaps inverted, with alpha, or in a table of colours."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from ...errors import UserError
from ..pixels import full_scale, over_white, upright
from .profiles import array_to_srgb
from .tiff_pages import Pages

_PLAIN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.CFA)
# The mean step between neighbouring entries is below this in a table for display, and far above it in a palette.
_SMOOTH_TABLE_STEP = 8


@dataclass(frozen=True)
class Samples:
    """The `shape` (H, W, C) and type of a series' images, and how its stored values become them.

    Attributes:
        white: the value to subtract them from, where zero is white.
        palette: (entries, C) uint8 colours.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    orientation: int
    white: float | None
    alpha: int | None
    palette: np.ndarray | None
    profile: bytes | None = None

    def interpret(self, stored: np.ndarray) -> np.ndarray:
        images = stored if self.palette is None else self.palette[stored[..., 0].astype(np.intp)]
        if self.white is not None:
            if images.min() < 0 or images.max() > self.white:
                raise UserError(f"zero is white in it, but its values pass 0 to {self.white:g}, so black is unknown")
            colours = slice(None if self.alpha is None else -1)
            images[..., colours] = self.white - images[..., colours]
        if self.profile:
            images = np.stack([array_to_srgb(image, self.profile) for image in images])
        if self.alpha is not None:
            images = over_white(images, premultiplied=self.alpha == EXTRASAMPLE.ASSOCALPHA)
        return upright(images, self.orientation)


def needs_colour_conversion(series: Any) -> bool:
    """Whether the pages are for Pillow: CMYK, Lab and the like, or of under 8 bits."""
    page = series.keyframe
    is_packed = page.bitspersample < 8 and page.photometric != PHOTOMETRIC.PALETTE
    return page.photometric not in _PLAIN or is_packed


def describe_samples(series: Any, pages: Pages, are_axes_given: bool, format_1: bool) -> Samples:
    page = series.keyframe
    height, width, channels = pages.layout.image_shape
    palette = _palette(series, channels, format_1)
    alpha = None if are_axes_given else _alpha(series, pages)
    white = None
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        white = 1.0 if series.dtype.kind == "f" else 2 ** (page.bitspersample - (series.dtype.kind == "i")) - 1
    orientation = int(page.tags.valueof("Orientation", 1))
    size = (width, height) if orientation > 4 else (height, width)
    if palette is not None:
        return Samples((*size, palette.shape[1]), palette.dtype, orientation, None, None, palette)
    colours = channels - (alpha is not None)
    is_colour = page.photometric == PHOTOMETRIC.RGB and colours == 3 and series.dtype == np.uint8
    profile = page.iccprofile if is_colour else None
    return Samples((*size, colours), series.dtype, orientation, white, alpha, None, profile)


def _palette(series: Any, channels: int, format_1: bool) -> np.ndarray | None:
    """The picture's colours, or None where the values are measurements and the table only shows them."""
    page = series.keyframe
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None or page.bitspersample > 8 or channels > 1:
        return None
    # Some writers store 8-bit entries, where the standard has 16.
    colours = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    is_smooth = np.abs(np.diff(colours.astype(int), axis=0)).mean() < _SMOOTH_TABLE_STEP
    if is_smooth and series.kind in ("imagej", "ome", "lsm", "stk") and not format_1:
        return None
    return colours[:, :1] if (colours == colours[:, :1]).all() else colours


def _alpha(series: Any, pages: Pages) -> int | None:
    """The kind of alpha that the last channel is, if it is any."""
    page = series.keyframe
    extras: Any = page.extrasamples if "S" in series.axes else ()
    if len(extras) != 1 or extras[0] not in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA):
        return None
    if not page.software.startswith("tifffile"):
        return extras[0]
    # tifffile calls any four channels RGBA. Real alpha is mostly clear or opaque, and opaque over some area.
    last = pages.read([0])[..., -1]
    opaque = np.mean(last == full_scale(series.dtype))
    return extras[0] if opaque > 0.05 and opaque + np.mean(last == 0) > 0.5 else None
