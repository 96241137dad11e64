"""Plots, pictures and montages, as PNG files for a page or for TensorBoard."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL.Image

from ..sources.pixels import to_unit

if TYPE_CHECKING:
    import matplotlib.figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


@dataclass(frozen=True)
class Picture:
    """A PNG file's bytes, shown `width` CSS pixels wide. `sharp` enlarges it without smoothing."""

    png: bytes
    caption: str
    width: int
    sharp: bool = False

    @property
    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


def figure(columns: int = 1, height: float = 3.4, **options: Any) -> tuple[matplotlib.figure.Figure, list[Any]]:
    """Return a page-wide Matplotlib figure and its row of axes. `options` go to `Figure.subplots`."""
    from matplotlib.figure import Figure

    canvas = Figure(figsize=(9.6, height), layout="constrained")
    row = list(canvas.subplots(1, columns, squeeze=False, **options)[0])
    for axes in row:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        axes.grid(alpha=0.25)
    return canvas, row


def plot(canvas: matplotlib.figure.Figure, caption: str) -> Picture:
    buffer = io.BytesIO()
    canvas.savefig(buffer, format="png", dpi=150, metadata={"Software": None})
    return Picture(buffer.getvalue(), caption, round(canvas.get_figwidth() * 100))


def picture(image: np.ndarray, caption: str, width: int = 960) -> Picture:
    """Return one image (H, W, C), of integers or floats in [0, 1], for showing `width` pixels wide."""
    drawn = PIL.Image.fromarray(displayable(image).squeeze(-1) if image.shape[-1] < 3 else displayable(image))
    drawn.thumbnail((2 * width, 8 * width))
    buffer = io.BytesIO()
    drawn.save(buffer, format="png", compress_level=3)
    return Picture(buffer.getvalue(), caption, width, sharp=drawn.width < width)


def displayable(image: np.ndarray) -> np.ndarray:
    """Return (..., C) as uint8 grey or colour: the first channel of up to two, or the first three of more."""
    shown = image[..., : 1 if image.shape[-1] < 3 else 3]
    return np.rint(to_unit(shown).clip(0, 1) * 255).astype(np.uint8)


def montage(rows: Sequence[np.ndarray]) -> np.ndarray:
    """Lay out rows of images, each (n, H, W, C), as one float image with white lines between them."""
    height, width, channels = rows[0].shape[1:]
    gap = 1 + max(height, width) // 64
    tiles = np.ones((len(rows), max(map(len, rows)), height + gap, width + gap, channels), np.float32)
    for tile_row, row in zip(tiles, rows, strict=True):
        tile_row[: len(row), :height, :width] = to_unit(row)
    return tiles.swapaxes(1, 2).reshape(len(rows) * (height + gap), -1, channels)[:-gap, :-gap]


def filter_montage(kernel: np.ndarray, columns: int = 16, limit: int = 320) -> np.ndarray:
    """Lay out a kernel (h, w, channels, filters), with zero mid-grey and each filter stretched to full contrast."""
    filters = np.moveaxis(np.asarray(kernel, np.float32), -1, 0)[:limit]
    filters = 0.5 + 0.5 * filters / np.abs(filters).max(axis=(1, 2, 3), keepdims=True).clip(1e-30)
    return montage([filters[start : start + columns] for start in range(0, len(filters), columns)])
