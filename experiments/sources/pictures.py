"""Decode a picture file as a viewer shows it: upright, in sRGB, over white, and at its full depth."""

import io
import logging
import warnings
from functools import lru_cache, partial
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms

from .catalog import MAXIMUM_PIXELS, Block, check_pixels
from .preprocessing import cast, full_scale

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAXIMUM_PIXELS
# `check_pixels` refuses what Pillow only warns about, and libpng remarks on every interlaced file.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
logging.getLogger("imagecodecs").setLevel(logging.ERROR)

# Pillow goes by content, not by extension, and some of its other formats start outside programs.
FORMATS = ("JPEG", "PNG", "HEIF", "WEBP", "BMP", "GIF", "AVIF", "TIFF", "PPM", "JPEG2000")
_DEEP_MODES = {"I;16": "uint16", "I;16B": "uint16", "I;16L": "uint16", "I": "uint16", "F": "float32"}


def describe_picture(file: Path | bytes, name: str, frame: int = 0) -> Block:
    """Read a picture's header only."""
    with _open(file, frame) as image:
        check_pixels(image.height, image.width)
        size = (image.width, image.height) if _orientation(image) > 4 else (image.height, image.width)
        shape = (*size, 1 if _is_grey(image) else 3)
        dtype = np.dtype("uint16" if _is_deep_png(image) else _DEEP_MODES.get(image.mode, "uint8"))
    return Block([name], shape, dtype, partial(read_picture, file, frame))


def read_picture(file: Path | bytes, frame: int = 0, side: int | None = None) -> np.ndarray:
    """The picture as (1, H, W, C), with one channel or three. A JPEG may be reduced, but not below `side`."""
    with _open(file, frame) as image:
        orientation, grey = _orientation(image), _is_grey(image)
        if side:
            image.draft(None, (side, side))
        if image.format == "PNG" and (_is_deep_png(image) or not image.info.get("icc_profile")):
            # Pillow cuts 16-bit colour to 8 bits, and libpng is faster.
            pixels = np.atleast_3d(imagecodecs.png_decode(file if isinstance(file, bytes) else file.read_bytes()))
        elif image.mode in _DEEP_MODES:
            pixels = np.atleast_3d(np.asarray(image).astype(_DEEP_MODES[image.mode]))
        else:
            pixels = np.atleast_3d(np.asarray(_to_srgb(image, grey)))
    if pixels.shape[-1] in (2, 4):
        pixels = over_white(pixels)
    return upright(pixels[..., :1] if grey else pixels, orientation)[None]


def over_white(pixels: np.ndarray, premultiplied: bool = False) -> np.ndarray:
    """Flatten the last channel as alpha, so that colours hidden under transparent pixels count for nothing."""
    white = full_scale(pixels.dtype) or 1.0
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    if alpha.min() == white:
        return colour
    opacity = np.divide(alpha, white, dtype=np.float32)
    return cast((colour if premultiplied else colour * opacity) + (1 - opacity) * white, pixels.dtype)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation, 1 to 8, to (H, W, C) pixels of any depth."""
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _open(file: Path | bytes, frame: int) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=FORMATS)
    except Image.UnidentifiedImageError:
        raise ValueError("it is damaged, or not an image") from None
    except Image.DecompressionBombError:
        raise ValueError(f"it is over the limit of {MAXIMUM_PIXELS:,} pixels; cut it into tiles") from None
    if frame:
        image.seek(frame)
    return image


def _orientation(image: Image.Image) -> int:
    # Pillow turns a TIFF itself, and would decode a whole PNG to look for a tag that its header lacks.
    if image.format == "TIFF" or (image.format == "PNG" and "exif" not in image.info):
        return 1
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(1, 9) else 1


def _is_deep_png(image: Image.Image) -> bool:
    return image.format == "PNG" and "16" in str(image.tile[0].args)  # type: ignore[attr-defined]


def _is_grey(image: Image.Image) -> bool:
    if image.mode == "P" and image.palette:
        layout, entries = image.palette.getdata()
        colours = np.frombuffer(bytes(entries), np.uint8)
        colours = colours.reshape(3, -1).T if layout == "RGB;L" else colours.reshape(-1, len(layout))[:, :3]
        return bool((colours == colours[:, :1]).all())
    if image.format == "PNG" and "LA" in str(image.tile[0].args):  # type: ignore[attr-defined]
        return True  # Pillow calls 16-bit grey with alpha RGBA.
    return image.mode != "P" and Image.getmodebase(image.mode) == "L"


def _to_srgb(image: Image.Image, grey: bool) -> Image.Image:
    mode = ("L" if grey and image.mode != "P" else "RGB") + ("A" if image.has_transparency_data else "")
    profile = None if grey else image.info.get("icc_profile")
    if image.mode != mode and not (image.mode == "CMYK" and profile):
        image = image.convert(mode)
    if profile and (transform := _transform(profile, image.mode, mode)):
        return transform.apply(image)
    return image if image.mode == mode else image.convert(mode)


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str, target_mode: str) -> ImageCms.ImageCmsTransform | None:
    """The conversion from an embedded profile; None if it is sRGB already or, as in a viewer, if it is unusable."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" in ImageCms.getProfileDescription(source).lower():
            return None
        # Threads can share a transform only if it has no cache.
        flags = ImageCms.Flags.NOCACHE
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, target_mode, flags=flags)
    except OSError, ImageCms.PyCMSError:
        return None
