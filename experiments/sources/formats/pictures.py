"""Decodes a picture file as a viewer shows it: upright, in sRGB, over white, and at its full depth."""

import io
import logging
import warnings
from pathlib import Path
from typing import Any

import imagecodecs
import netpbmfile
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, PngImagePlugin

from ...errors import UserError
from ..blocks import MAXIMUM_PIXELS, Block
from ..pixels import over_white, upright
from .profiles import to_srgb

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAXIMUM_PIXELS
# An editor's history can fill megabytes. The limit on all of a file's text together still stands.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
# A block refuses what Pillow only warns about, and libpng remarks on every interlaced file.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
logging.getLogger("imagecodecs").setLevel(logging.ERROR)

EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".heic", ".heif", ".hif", ".avif", ".webp", ".bmp", ".gif"),
    *(".jp2", ".j2k", ".jpf", ".jpx", ".pbm", ".pgm", ".pnm", ".ppm"),
)
# Pillow goes by content, not by extension, and some of its other formats start outside programs.
FORMATS = ("JPEG", "PNG", "HEIF", "WEBP", "BMP", "GIF", "AVIF", "TIFF", "PPM", "JPEG2000")
_DEEP_MODES = {"I;16": "uint16", "I;16B": "uint16", "I;16L": "uint16", "I": "uint16", "F": "float32"}
# Pillow cuts these formats' deep colour to 8 bits, and stretches their 12-bit grey to 16.
_DEEP_DECODERS: dict[str | None, Any] = {
    "PNG": imagecodecs.png_decode,
    "JPEG2000": imagecodecs.jpeg2k_decode,
    "PPM": lambda content: netpbmfile.imread(io.BytesIO(content)),
}


def describe_picture(file: Path | bytes, name: str, frame: int = 0, format_1: bool = False) -> Block:
    """Read a picture's header only. With `format_1`, only PNG keeps its own values at over 8 bits."""
    with _open(file, frame) as image:
        size = (image.width, image.height) if _orientation(image) > 4 else (image.height, image.width)
        shape = (*size, 1 if _is_grey(image) else 3)
        dtype = _deep_type(image, file, format_1) or np.dtype(_DEEP_MODES.get(image.mode, "uint8"))
    return Block([name], shape, dtype, lambda rows, side: read_picture(file, frame, side, format_1))


def read_picture(file: Path | bytes, frame: int = 0, side: int | None = None, format_1: bool = False) -> np.ndarray:
    """Return the picture as (1, H, W, C), with one channel or three. A JPEG may be reduced, but not below `side`."""
    with _open(file, frame) as image:
        orientation, grey = _orientation(image), _is_grey(image)
        if side and image.format in ("JPEG", "MPO"):
            image.draft(None, (side, side))
        if dtype := _deep_type(image, file, format_1):
            pixels = _DEEP_DECODERS[image.format](_content(file)).astype(dtype, copy=False)
        elif image.format == "PNG" and not image.info.get("icc_profile"):
            pixels = imagecodecs.png_decode(_content(file))  # It is faster than Pillow.
        elif image.mode in _DEEP_MODES:
            pixels = np.asarray(image).astype(_DEEP_MODES[image.mode])
        else:
            pixels = np.asarray(to_srgb(image, grey))
    images = np.atleast_3d(pixels)[None]
    if images.shape[-1] in (2, 4):
        images = over_white(images)
    return upright(images[..., :1] if grey else images, orientation)


def _open(file: Path | bytes, frame: int) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=FORMATS)
    except Image.UnidentifiedImageError:
        raise UserError("it is damaged, or not an image") from None
    except Image.DecompressionBombError:
        raise UserError(f"it is over the limit of {MAXIMUM_PIXELS:,} pixels; cut it into parts") from None
    if frame:
        image.seek(frame)
    return image


def _content(file: Path | bytes) -> bytes:
    return file if isinstance(file, bytes) else file.read_bytes()


def _orientation(image: Image.Image) -> int:
    # Pillow turns a TIFF itself, and would decode a whole PNG to look for a tag that its header lacks.
    if image.format == "TIFF" or (image.format == "PNG" and "exif" not in image.info):
        return 1
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(1, 9) else 1


def _deep_type(image: Any, file: Path | bytes, format_1: bool) -> np.dtype | None:
    """The type of a picture of over 8 bits in one of the formats that Pillow would change."""
    if image.format == "JPEG2000" and not format_1:
        content = _content(file)
        # The codestream's header gives the first component's sign and bits, less one, at a fixed place.
        is_signed, bits = divmod(content[content.index(b"\xff\x4f\xff\x51") + 42] + 1, 128)
        return np.dtype(f"{'' if is_signed else 'u'}int{16 if bits <= 16 else 32}") if bits > 8 else None
    if image.format == "PPM" and image.mode != "F" and not format_1:
        white = image.tile[0].args[-1]
        return np.dtype("uint16") if image.mode == "I" or (isinstance(white, int) and white > 255) else None
    return np.dtype("uint16") if image.format == "PNG" and "16" in str(image.tile[0].args) else None


def _is_grey(image: Any) -> bool:
    if image.mode == "P" and image.palette:
        layout, entries = image.palette.getdata()
        colours = np.frombuffer(bytes(entries), np.uint8)
        colours = colours.reshape(3, -1).T if layout == "RGB;L" else colours.reshape(-1, len(layout))[:, :3]
        return bool((colours == colours[:, :1]).all())
    if image.format == "PNG" and "LA" in str(image.tile[0].args):
        return True  # Pillow calls 16-bit grey with alpha RGBA.
    return image.mode != "P" and Image.getmodebase(image.mode) == "L"
