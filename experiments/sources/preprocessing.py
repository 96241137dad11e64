"""What a run does to every image: one size, one channel count and one intensity range."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageOps

LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def full_scale(dtype: np.dtype) -> float | None:
    """The value of white in a format. Signed and wide integers are counts, and have none."""
    return 1.0 if dtype.kind == "f" else {"uint8": 255.0, "uint16": 65535.0}.get(dtype.name)


def cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert to `dtype`, rounding and saturating where a plain cast would truncate and wrap."""
    if dtype.kind != "f" and values.dtype.kind == "f":
        values = np.clip(np.rint(values), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype, copy=False)


@dataclass(frozen=True)
class Preprocessing:
    """Images are scaled to cover `height` x `width` and cropped about the centre; then `low`..`high` maps to 0..1.

    `low` and `high` are in the units of the training data, whose format has white at `full_scale`. They apply to
    another format as the same shares of its full scale. Where `full_scale` is None, values are taken as they are.
    """

    height: int
    width: int
    channels: int
    low: float
    high: float
    full_scale: float | None

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Preprocessing:
        return cls(**record)

    def describe(self, native_size: bool = False) -> str:
        colour = {1: "grey", 3: "colour"}.get(self.channels, f"with {self.channels} channels")
        scale = f" of {self.full_scale:g}" if self.full_scale not in (None, self.high) else ""
        size = "full size" if native_size else f"{self.height} x {self.width}"
        return f"{size} {colour}, intensity {self.low:g} to {self.high:g}{scale}"

    def range_in(self, dtype: np.dtype) -> tuple[float, float]:
        """The intensity range in the units of another format."""
        other = full_scale(dtype)
        if other is None or self.full_scale is None:
            return self.low, self.high
        return self.low * other / self.full_scale, self.high * other / self.full_scale

    def rescale(self, images: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Map images in their own units so that the intensity range fills `dtype` (uint8, uint16 or float32)."""
        low, high = self.range_in(images.dtype)
        white = full_scale(dtype) or 1.0
        if images.dtype == dtype and dtype.kind == "u" and (low, high) == (0, white):
            return images
        values = np.subtract(images, low, dtype=np.float32)
        values /= (high - low) / white
        np.clip(values, 0, white, out=values)
        if dtype.kind == "u":
            np.rint(values, out=values)
        return values.astype(dtype, copy=False)

    def restore(self, images: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Map a model's output in [0, 1] back to the units of a source of type `dtype`."""
        low, high = self.range_in(dtype)
        return cast(images * (high - low) + low, dtype)


def match_channels(images: np.ndarray, channels: int) -> np.ndarray:
    """Turn (N, H, W, C) colour into grey or grey into colour."""
    found = images.shape[-1]
    if found == channels:
        return images
    if (found, channels) == (1, 3):
        return images.repeat(3, axis=-1)
    if (found, channels) == (3, 1):
        return cast((images @ LUMA)[..., None], images.dtype)
    raise ValueError(f"it has {found} channels, and the run takes {channels}")


def resize(images: np.ndarray, height: int, width: int) -> np.ndarray:
    """Scale (N, H, W, C) images to cover the size, and crop them about the centre, so that nothing is distorted."""
    if images.shape[1:3] == (height, width):
        return images

    def fit(plane: np.ndarray) -> np.ndarray:
        return np.asarray(ImageOps.fit(Image.fromarray(plane), (width, height), Image.Resampling.BICUBIC))

    def fit_channels(image: np.ndarray) -> np.ndarray:
        if image.dtype == np.uint8 and image.shape[-1] in (1, 3):
            return np.atleast_3d(fit(image if image.shape[-1] == 3 else image[..., 0]))
        planes = np.stack([fit(plane.astype(np.float32)) for plane in np.moveaxis(image, -1, 0)], axis=-1)
        # Bicubic overshoot would take 12-bit data past 4095, and floats past 1.
        return cast(planes.clip(image.min(), image.max()), image.dtype)

    return np.stack([fit_channels(image) for image in images])
