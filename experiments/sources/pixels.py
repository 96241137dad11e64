"""Conversions between types, channels and orientations that every format shares."""

import numpy as np

from ..errors import UserError

LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def full_scale(dtype: np.dtype) -> float | None:
    """Return the value of white in a format. Signed and wide integers are counts, and have none."""
    return 1.0 if dtype.kind == "f" else {"uint8": 255.0, "uint16": 65535.0}.get(dtype.name)


def cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert to `dtype`, rounding and saturating where a plain cast would truncate and wrap."""
    if dtype.kind != "f" and values.dtype.kind == "f":
        # float32 cannot hold the limits of wider integers.
        values = np.rint(values, dtype=np.float64 if dtype.itemsize > 2 else None)
        np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max, out=values)
    return values.astype(dtype, copy=False)


def to_unit(images: np.ndarray) -> np.ndarray:
    """Return uint8, uint16 or float images as the float32 values in [0, 1] that a saved model takes."""
    if images.dtype.kind == "f":
        return np.asarray(images, np.float32)
    return np.divide(np.asarray(images), np.iinfo(images.dtype).max, dtype=np.float32)


def match_channels(images: np.ndarray, channels: int) -> np.ndarray:
    """Turn (N, H, W, C) colour into grey or grey into colour."""
    found = images.shape[-1]
    if found == channels:
        return images
    if (found, channels) == (1, 3):
        return images.repeat(3, axis=-1)
    if (found, channels) == (3, 1):
        return cast((images @ LUMA)[..., None], images.dtype)
    raise UserError(f"it has {found} channels, and the run takes {channels}; --axes says which axis holds them")


def over_white(pixels: np.ndarray, premultiplied: bool = False) -> np.ndarray:
    """Flatten the last channel as alpha, so that colours hidden under transparent pixels count for nothing."""
    white = full_scale(pixels.dtype) or 1.0
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    if alpha.min() == white:
        return colour
    opacity = np.divide(alpha, white, dtype=np.float32)
    return cast((colour if premultiplied else colour * opacity) + (1 - opacity) * white, pixels.dtype)


def upright(images: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation, 1 to 8, to images (N, H, W, C) of any depth."""
    if orientation > 4:
        images = images.swapaxes(1, 2)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return images[:, ::down, ::across]
