"""Chooses the images, or the crops of them, that a model needs when it does not need them all."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .blocks import Block
from .geometry import Size, tile_regions

type Region = tuple[slice, ...]

# Filters settle long before either. Whole images get the more, so that a set like CIFAR is taken entire.
MOST_TILED_PIXELS = 2**23
MOST_PIXELS = 2**26
MOST_BYTES = 2**28
WHOLE: Region = (slice(None), slice(None))


def most_images(size: Size, bytes_each: int, is_tiled: bool, enough: int) -> int:
    """Return how many images or tiles of a size to keep of each split."""
    most_pixels = MOST_TILED_PIXELS if is_tiled else MOST_PIXELS
    affordable = min(most_pixels // math.prod(size), MOST_BYTES // bytes_each)
    # A part of them is held out.
    return max(affordable, math.ceil(1.25 * enough), 2)


def choose_regions(blocks: Sequence[Block], tile: Size | None, most: int) -> dict[str, list[Region]]:
    """Return the regions to keep of each image by its name: a seeded choice of at most `most` for each split."""
    candidates: dict[str, list[tuple[str, Region]]] = defaultdict(list)
    for block in blocks:
        regions = tile_regions(block.shape[:2], tile) if tile else [WHOLE]
        candidates[block.split] += [(name, region) for name in block.names for region in regions]
    chosen = defaultdict(list)
    for own in candidates.values():
        for index in np.sort(np.random.default_rng(0).permutation(len(own))[:most]):
            name, region = own[index]
            chosen[name].append(region)
    return dict(chosen)
