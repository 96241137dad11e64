"""Converts a picture's colours to sRGB by the profile that it carries."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms


def to_srgb(image: Image.Image, grey: bool) -> Image.Image:
    """Return the picture as grey or sRGB, with an alpha channel if it has any transparency."""
    mode = ("L" if grey and image.mode != "P" else "RGB") + ("A" if image.has_transparency_data else "")
    profile = None if grey else image.info.get("icc_profile")
    if image.mode != mode and not (image.mode == "CMYK" and profile):
        image = image.convert(mode)
    if profile and (transform := _transform(profile, image.mode, mode)):
        return transform.apply(image)
    return image if image.mode == mode else image.convert(mode)


def array_to_srgb(pixels: np.ndarray, profile: bytes) -> np.ndarray:
    """The same for uint8 pixels (H, W, 3), or (H, W, 4) with alpha."""
    image = Image.fromarray(pixels)
    image.info["icc_profile"] = profile
    return np.asarray(to_srgb(image, grey=False))


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str, target_mode: str) -> ImageCms.ImageCmsTransform | None:
    """The conversion from a profile; None if it changes nothing or, as in a viewer, if it is unusable."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        # Threads can share a transform only if it has no cache.
        flags = ImageCms.Flags.NOCACHE
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, target_mode, flags=flags)
    except OSError, ImageCms.PyCMSError:
        return None
    return None if mode == target_mode and _changes_nothing(transform, mode) else transform


def _changes_nothing(transform: ImageCms.ImageCmsTransform, mode: str) -> bool:
    """sRGB comes under many names, as do profiles that are not sRGB, so a profile is judged by what it does."""
    levels = np.arange(0, 256, 17, dtype=np.uint8)
    colours = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)
    before = Image.fromarray(colours).convert(mode)
    changes = np.abs(np.asarray(transform.apply(before), int) - np.asarray(before))
    # Rounding in a profile's numbers moves the darkest channel of a pure colour by a few levels.
    return bool(changes.mean() < 0.25)
