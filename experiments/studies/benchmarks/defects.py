"""Stand-ins for inspection photographs: real pictures taken many times over, some with a planted defect."""

import math

import numpy as np
from PIL import Image, ImageDraw

SIDE = 64
DEFECT_SHARE = 0.01


def photograph(subject: np.ndarray, count: int, aligned: bool, random: np.random.Generator) -> np.ndarray:
    """Return uint8 images (count, SIDE, SIDE, C) of a picture, each with its own pose, lighting and sensor noise.

    An `aligned` subject is a part in a jig, off by a few pixels and degrees. Otherwise it is a surface, seen anywhere.
    """
    picture = Image.fromarray(subject)
    short = min(picture.size)
    view = short * (0.75 if aligned else 0.25)
    play = view * 0.05 if aligned else (short - 1.2 * view) / 2
    shots = []
    for _ in range(count):
        x, y = np.divide(picture.size, 2) + random.uniform(-play, play, 2)
        turned = picture.rotate(random.uniform(-5, 5), Image.Resampling.BILINEAR, center=(x, y))
        box = (x - view / 2, y - view / 2, x + view / 2, y + view / 2)
        shot = np.atleast_3d(np.asarray(turned.resize((SIDE, SIDE), box=box)))
        shots.append(shot * random.uniform(0.9, 1.1) + random.normal(0, 2.5, shot.shape))
    return np.rint(shots).clip(0, 255).astype(np.uint8)


def plant_defects(images: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Give each image one mark of 1% of its area, from square to a thin scratch, 15% to 35% darker or lighter."""
    marked = images.astype(float)
    for image in marked:
        length = math.sqrt(DEFECT_SHARE * random.uniform(1, 9)) * SIDE
        width = DEFECT_SHARE * SIDE**2 / length
        centre, angle = random.uniform(0.15, 0.85, 2) * SIDE, random.uniform(0, math.pi)
        half = np.array([math.cos(angle), math.sin(angle)]) * length / 2
        # Drawn eight times as large, for soft edges and an accurate area.
        mask = Image.new("L", (8 * SIDE, 8 * SIDE))
        ImageDraw.Draw(mask).line([tuple(8 * (centre - half)), tuple(8 * (centre + half))], 255, round(8 * width))
        cover = np.asarray(mask.reduce(8))[..., None] / 255
        darken = (image * cover).mean(axis=-1).sum() / cover.sum() > 127
        image += cover * random.uniform(0.15, 0.35) * (-255 if darken else 255)
    return np.rint(marked).clip(0, 255).astype(np.uint8)
