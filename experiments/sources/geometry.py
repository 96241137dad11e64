"""How images of any size meet a model: whole at their own size, scaled onto a canvas, or in tiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image, ImageOps

from ..errors import UserError
from .pixels import cast
from .reading import Geometry, Reading

type Size = tuple[int, int]

DEFAULT_SIDE = 128
TILE_SIDE = 256
LARGEST_WHOLE = 1024 * 1024
LARGEST_CANVAS = 2048 * 2048


@dataclass(frozen=True)
class Canvas:
    """A size onto which images are scaled, never stretched: to fit inside it, or with `crop` to cover it."""

    height: int
    width: int
    crop: bool = False

    def zoom(self, height: int, width: int) -> float:
        """Return the factor by which an image of this size is scaled."""
        return (max if self.crop else min)(self.height / height, self.width / width)

    def frame(self, height: int, width: int) -> Size:
        """Return the part of the canvas that an image of this size fills. It lies in the middle, amid padding."""
        if self.crop:
            return self.height, self.width
        zoom = self.zoom(height, width)
        return max(1, round(height * zoom)), max(1, round(width * zoom))

    def place(self, images: np.ndarray, frame: Size) -> np.ndarray:
        """Return images (N, H, W, C) on the canvas."""
        return pad(resize(images, frame, self.crop), (self.height, self.width))


@dataclass(frozen=True)
class Needs:
    """What a model allows and needs of its training images.

    Attributes:
        local: each output depends only on nearby pixels, so crops teach it as much as whole images do.
        own_resolution: scaling would hide what it must learn, such as noise.
        enough_images: train on a sample of a large source, but on at least this many images. None takes them all.
    """

    local: bool = False
    own_resolution: bool = False
    enough_images: int | None = None


def choose_geometry(sizes: Sequence[Size], reading: Reading, needs: Needs) -> tuple[Geometry, Size]:
    """Return how to treat training images of these sizes, and the size of the canvas or of a tile."""
    is_uniform = len(set(sizes)) == 1
    is_large = np.median([math.prod(size) for size in sizes]) > LARGEST_WHOLE
    suits_tiles = needs.local and not reading.size and (is_large or (needs.own_resolution and not is_uniform))
    geometry = reading.geometry or ("tiles" if suits_tiles else "fit")
    if geometry == "tiles":
        if not needs.local:
            raise UserError("--tiles needs a model that takes any size, such as an exact RCAE without whitening.")
        height, width = np.minimum(np.median(sizes, axis=0), TILE_SIDE).astype(int).tolist()
        size = reading.size or (height, width)
    else:
        size = reading.size or (sizes[0] if is_uniform else _usual_size(np.array(sizes)))
    check_canvas(*size)
    return "native" if geometry == "fit" and set(sizes) == {size} else geometry, size


def check_canvas(height: int, width: int) -> None:
    if height * width > LARGEST_CANVAS:
        factor = 256 / max(height, width)
        raise UserError(
            f"Images of {height} x {width} are over this model's limit of {LARGEST_CANVAS:,} pixels. Pass a smaller "
            f"--size, such as {max(8, round(height * factor))}x{max(8, round(width * factor))}."
        )


def middle(size: Sequence[int], frame: Sequence[int]) -> tuple[slice, ...]:
    """Return the index of a frame within images (N, *size, C)."""
    starts = [(whole - part) // 2 for whole, part in zip(size, frame, strict=True)]
    return slice(None), *(slice(start, start + part) for start, part in zip(starts, frame, strict=True))


def pad(images: np.ndarray, size: Size) -> np.ndarray:
    """Centre images (N, H, W, C) in a size. Repeating their edge adds no contrast that a model must learn to draw."""
    if images.shape[1:3] == size:
        return images
    _, rows, columns = middle(size, images.shape[1:3])
    margins = [(rows.start, size[0] - rows.stop), (columns.start, size[1] - columns.stop)]
    return np.pad(images, [(0, 0), *margins, (0, 0)], "edge")


def resize(images: np.ndarray, size: Size, crop: bool = False) -> np.ndarray:
    """Scale images (N, H, W, C) to a size, bicubically. `crop` first cuts them to its proportions, about the centre."""
    if images.shape[1:3] == size:
        return images

    def scale(plane: np.ndarray) -> np.ndarray:
        picture = Image.fromarray(plane)
        return np.asarray(ImageOps.fit(picture, size[::-1]) if crop else picture.resize(size[::-1]))

    def scale_channels(image: np.ndarray) -> np.ndarray:
        if image.dtype == np.uint8 and image.shape[-1] in (1, 3):
            return np.atleast_3d(scale(image if image.shape[-1] == 3 else image[..., 0]))
        planes = np.stack([scale(plane.astype(np.float32)) for plane in np.moveaxis(image, -1, 0)], axis=-1)
        # Bicubic overshoot would take 12-bit data past 4095, and floats past 1.
        return cast(planes.clip(image.min(), image.max()), image.dtype)

    return np.stack([scale_channels(image) for image in images])


def tile_regions(size: Sequence[int], tile: Size) -> list[tuple[slice, ...]]:
    """Return the indices (rows, columns) of the fewest evenly spaced tiles that cover an image."""

    def along(length: int, side: int) -> list[slice]:
        starts = np.linspace(0, max(0, length - side), math.ceil(length / side)).astype(int)
        return [slice(start, start + side) for start in starts.tolist()]

    return list(product(*map(along, size, tile, strict=True)))


def _usual_size(sizes: np.ndarray) -> Size:
    """A small size for images of many sizes (N, 2): in their usual proportions if they have any, or else square."""
    aspects = sizes[:, 0] / sizes[:, 1]
    aspect = float(np.median(aspects))
    if np.mean(np.abs(np.log(aspects / aspect)) < 0.1) < 0.8:
        aspect = 1.0
    unscaled_width = np.median(np.maximum(sizes[:, 1], sizes[:, 0] / aspect))
    width = min(DEFAULT_SIDE / max(aspect, 1), unscaled_width)
    return max(8, round(width * aspect)), max(8, round(width))
