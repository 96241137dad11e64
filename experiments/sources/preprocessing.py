"""What a run does to every image: one geometry, one channel count and one intensity range."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .geometry import Canvas
from .pixels import cast, full_scale
from .reading import Geometry


class Units(NamedTuple):
    """The type of some images, and their value of white, or None if they are counts that are taken as they are."""

    dtype: np.dtype
    white: float | None


@dataclass(frozen=True)
class Preprocessing:
    """Images are brought to `height` x `width` as `geometry` says; then `low`..`high` maps to 0..1.

    Attributes:
        low, high: in the units of the training data. They apply to another format as shares of its full scale.
        full_scale: white in the training data's format. Where it is None, all values are taken as they are.
        geometry: "native" if the training images had this size, "fit" if they were scaled to fit it and padded, "crop"
            if they were scaled to cover it and cropped, and "tiles" if it is the size of their unscaled tiles.
        axes: the `--axes` of the training data.
        format_1: whether the run was started by release 0.2, which read a few formats differently.
    """

    height: int
    width: int
    channels: int
    low: float
    high: float
    full_scale: float | None
    geometry: Geometry
    axes: str | None = None
    format_1: bool = False

    def __post_init__(self) -> None:
        if min(self.shape) < 1 or not -math.inf < self.low < self.high < math.inf or (self.full_scale or 1) < 0:
            raise ValueError("its sizes must be positive, and `low` must be below `high`")

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def canvas(self) -> Canvas:
        return Canvas(self.height, self.width, crop=self.geometry == "crop")

    def describe(self, own_size: bool = False) -> str:
        size = "full size" if own_size else f"{self.height} x {self.width}"
        colour = {1: "grey", 3: "colour"}.get(self.channels, f"with {self.channels} channels")
        scale = f" of {self.full_scale:g}" if self.full_scale not in (None, self.high) else ""
        return f"{size} {colour}, intensity {self.low:g} to {self.high:g}{scale}"

    def range_in(self, units: Units) -> tuple[float, float]:
        """Return the intensity range in other units."""
        if units.white is None or self.full_scale is None:
            return self.low, self.high
        return self.low * units.white / self.full_scale, self.high * units.white / self.full_scale

    def rescale(self, images: np.ndarray, units: Units, dtype: np.dtype) -> np.ndarray:
        """Map images in their own units so that the intensity range fills `dtype`: uint8, uint16 or float32."""
        low, high = self.range_in(units)
        white = full_scale(dtype) or 1.0
        if images.dtype == dtype and dtype.kind == "u" and (low, high) == (0, white):
            return images
        values = np.subtract(images, low, dtype=np.float32)
        values /= (high - low) / white
        np.clip(values, 0, white, out=values)
        if dtype.kind == "u":
            np.rint(values, out=values)
        return values.astype(dtype, copy=False)

    def restore(self, outputs: np.ndarray, units: Units) -> np.ndarray:
        """Map a model's float32 outputs in [0, 1] back to some images' own units."""
        low, high = self.range_in(units)
        values = outputs * (high - low)
        values += low
        return cast(values, units.dtype)
