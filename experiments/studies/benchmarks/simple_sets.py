"""Small images about as simple as digits, in other sizes, colours and styles."""

import string
from collections.abc import Iterator

import numpy as np
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image, ImageDraw, ImageFont

from ...sources.loading import read_images

FAMILIES = ("DejaVu Sans", "DejaVu Serif", "DejaVu Sans Mono", "STIXGeneral")
# Everything is drawn this many times as large, for soft edges.
ZOOM = 4


def simple_sets(count: int, random: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each set's name and its uint8 images (count, H, W, C), for a count of up to 5,000."""
    yield "printed letters, dark on light", np.stack([_letter(28, random) for _ in range(count)])
    yield "pairs of shapes", np.stack([_shapes(32, random) for _ in range(count)])
    digits = random.permutation(read_images("sample:digits").images)[:count]
    yield "coloured digits", (digits * random.uniform(0.3, 1, (count, 1, 1, 3))).astype(np.uint8)


def _letter(side: int, random: np.random.Generator) -> np.ndarray:
    face = FontProperties(family=[str(random.choice(FAMILIES))], weight=str(random.choice(["normal", "bold"])))
    font = ImageFont.truetype(findfont(face), ZOOM * side * random.uniform(0.6, 0.8))
    picture = Image.new("L", (ZOOM * side, ZOOM * side))
    centre = ZOOM * side * random.uniform(0.45, 0.55, 2)
    ImageDraw.Draw(picture).text(tuple(centre), str(random.choice(list(string.ascii_letters))), 255, font, "mm")
    return 255 - np.asarray(picture.rotate(random.uniform(-15, 15)).reduce(ZOOM))[..., None]


def _shapes(side: int, random: np.random.Generator) -> np.ndarray:
    picture = Image.new("L", (ZOOM * side, ZOOM * side))
    for _ in range(2):
        circle = ZOOM * side * random.uniform((0.25, 0.25, 0.12), (0.75, 0.75, 0.25))
        corners, angle, grey = random.choice([3, 4, 32]), random.uniform(0, 360), random.integers(128, 256)
        ImageDraw.Draw(picture).regular_polygon(circle.tolist(), int(corners), angle, int(grey))
    return np.asarray(picture.reduce(ZOOM))[..., None]
