"""The size, channel count and intensity range that a source's training images call for."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from .catalog import Block, spans
from .preprocessing import full_scale

DEFAULT_SIDE = 128
MAXIMUM_RUN_PIXELS = 2048 * 2048
_HOT_PIXEL_SHARE = 1e-4
_SAMPLED_IMAGES = 256


def choose_size(blocks: Sequence[Block], notes: list[str]) -> tuple[int, int]:
    """The images' own size if they have one. Otherwise a small one, in their usual proportions or else square."""
    sizes = np.array([block.shape[:2] for block in blocks])
    if (sizes == sizes[0]).all():
        return blocks[0].shape[0], blocks[0].shape[1]
    aspects = sizes[:, 0] / sizes[:, 1]
    aspect = float(np.median(aspects))
    if np.mean(np.abs(np.log(aspects / aspect)) < 0.1) < 0.8:
        aspect = 1.0
    width = min(DEFAULT_SIDE / max(aspect, 1), np.median(np.minimum(sizes[:, 1], sizes[:, 0] / aspect)))
    size = max(8, round(width * aspect)), max(8, round(width))
    notes.append(
        f"The images come in {len(np.unique(sizes, axis=0)):,} sizes, so they are scaled and centre-cropped to "
        f"{size[0]} x {size[1]}. Pass --size to choose another size."
    )
    return size


def check_size(height: int, width: int) -> None:
    if height * width > MAXIMUM_RUN_PIXELS:
        factor = 256 / max(height, width)
        raise ValueError(
            f"Images of {height} x {width} are over a run's limit of {MAXIMUM_RUN_PIXELS:,} pixels. Pass a smaller "
            f"--size, such as {max(8, round(height * factor))}x{max(8, round(width * factor))}."
        )


def choose_channels(blocks: Sequence[Block]) -> int:
    """Colour if any picture is in colour. Other counts cannot be converted, so the commonest wins."""
    counts = Counter(block.shape[2] for block in blocks)
    commonest = counts.most_common(1)[0][0]
    return 3 if commonest == 1 and 3 in counts else commonest


def common_type(blocks: Sequence[Block]) -> np.dtype:
    """The type that holds every image without loss."""
    types = {block.dtype.name for block in blocks}
    return np.dtype("uint8" if types == {"uint8"} else "uint16" if types <= {"uint8", "uint16"} else "float32")


def extremes(images: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    chunks = (images[rows[span]] for span in spans(len(rows), images[0].nbytes))
    lows, highs = zip(*((chunk.min(), chunk.max()) for chunk in chunks), strict=True)
    return float(min(lows)), float(max(highs))


def choose_white(images: np.ndarray, rows: np.ndarray) -> float:
    """For unsigned `images[rows]`: the format's full scale, unless they fit in a quarter of it.

    Then it is the top of the fewest bits that hold them, such as 4095. A few hot pixels far above the rest are ignored.
    """
    white = full_scale(images.dtype) or 1.0
    peak = extremes(images, rows)[1]
    if images.dtype == np.uint16:
        sampled = rows[:: math.ceil(len(rows) / _SAMPLED_IMAGES)]
        stride = 1 + 2 * (len(sampled) * images[0].size >> 23)
        bulk = np.quantile(np.concatenate([images[row].ravel()[::stride] for row in sampled]), 1 - _HOT_PIXEL_SHARE)
        if 0 < bulk < peak / 8:
            peak = 2 * bulk
    return white if peak > (white + 1) / 4 or peak == 0 else top_of_bits(peak)


def top_of_bits(value: float) -> float:
    return float(2 ** max(1, math.ceil(value).bit_length()) - 1)
