"""The range of pixel values that stands for black to white, and the watch on images that do not suit it."""

import math
from dataclasses import dataclass

import numpy as np

from .pixels import full_scale

# A hot pixel is this many times as bright as any two neighbouring pixels are, and among few of its kind.
HOT_FACTOR = 8
MOST_HOT_SHARE = 1e-4
# Arithmetic on images in [0, 1] often leaves them a rounding error outside it.
ROUNDING = 1e-5
NEARLY_BLACK = 0.1


@dataclass
class Levels:
    """The extremes of the images so far. `solid` is the highest value apart from hot pixels."""

    lowest: float = math.inf
    highest: float = -math.inf
    solid: float = 0.0

    def add(self, images: np.ndarray) -> None:
        is_unsigned = images.dtype.kind == "u"
        if is_unsigned and self.solid == full_scale(images.dtype):
            return  # The range is the format's whole scale, whatever else comes.
        peak = float(images.max())
        self.lowest = 0.0 if is_unsigned else min(self.lowest, float(images.min()))
        self.highest = max(self.highest, peak)
        if peak > self.solid:
            self.solid = max(self.solid, _solid_peak(images, peak) if images.dtype == np.uint16 else peak)

    @property
    def has_hot_pixels(self) -> bool:
        return self.highest > 4 * self.solid > 0

    def range(self, dtype: np.dtype, are_counts: bool) -> tuple[float, float]:
        """Return black and white for images stored as `dtype`, which may hold signed or wide integers' counts."""
        if dtype.kind == "u":
            white = full_scale(dtype) or 1.0
            peak = self.solid if self.has_hot_pixels else self.highest
            return 0.0, _top_of_bits(peak) if 0 < peak <= (white + 1) / 4 else white
        if are_counts:
            return min(self.lowest, 0.0), _top_of_bits(max(self.highest, 1))
        if is_unit(self.lowest, self.highest):
            return 0.0, 1.0
        return min(self.lowest, 0.0), self.highest if self.highest > self.lowest else max(self.highest, 1.0)


@dataclass
class Exposure:
    """Counts, on a sample of the pixels, those that a range cuts off, and notes the brightest."""

    clipped: int = 0
    checked: int = 0
    brightest: float = 0.0

    def add(self, images: np.ndarray, low: float, high: float) -> None:
        sample = images.reshape(-1)[::31]
        self.clipped += int(np.count_nonzero((sample < low) | (sample > high)))
        self.checked += sample.size
        self.brightest = max(self.brightest, (float(images.max()) - low) / (high - low))

    def troubles(self) -> list[str]:
        found = []
        if self.clipped > self.checked / 1000:
            found.append(f"{self.clipped / self.checked:.1%} of the pixels lie outside the range and are clipped.")
        if self.brightest < NEARLY_BLACK:
            found.append(f"The images are nearly black: the brightest pixel is at {self.brightest:.1%} of the range.")
        return found


def is_unit(low: float, high: float) -> bool:
    return low > -ROUNDING and high < 1 + ROUNDING


def holds_counts(images: np.ndarray) -> bool:
    """Whether floats go so far past 1 that they must be a camera's counts. Sharpening overshoots by less."""
    return bool(np.any((images > 2) & np.isfinite(images)))


def _solid_peak(images: np.ndarray, peak: float) -> float:
    """Optics spread even a point of light over its neighbours, and a hot pixel stands alone."""
    pairs = (images[:, 1:], images[:, :-1]), (images[:, :, 1:], images[:, :, :-1])
    shared = max(float(np.minimum(*pair).max(initial=0)) for pair in pairs)
    if not 0 < HOT_FACTOR * shared < peak:
        return peak
    is_hot = images > HOT_FACTOR * shared
    return peak if is_hot.mean() > MOST_HOT_SHARE else max(2 * shared, float(images[~is_hot].max()))


def _top_of_bits(value: float) -> float:
    return float(2 ** max(1, math.ceil(value).bit_length()) - 1)
