"""Runs models on images of any size, a tile at a time: the codes of one photograph would fill gigabytes."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ..kinds.kind import Reach
from ..observer import Progress, ignore
from ..sources.geometry import pad, tile_regions
from ..sources.preprocessing import Preprocessing

type Predictor = Callable[[np.ndarray], np.ndarray]

TILE_SIDE = 384


def seamless(predict: Predictor, reach: Reach | None, progress: Progress = ignore) -> Predictor:
    """Return a map from images (N, H, W, C) to images that equals `predict`, which sees overlapping tiles."""
    if reach is None:
        return predict
    # Every tile must start on the grid of the model's strides.
    side, margin = (-(-length // reach.stride) * reach.stride for length in (TILE_SIDE, reach.margin))

    def predict_tiles(images: np.ndarray) -> np.ndarray:
        outputs = np.empty(images.shape, np.float32)
        corners = list(product(range(0, images.shape[1], side), range(0, images.shape[2], side)))
        for done, (top, left) in enumerate(corners, start=1):
            above, before = min(top, margin), min(left, margin)
            bottom, right = top + side, left + side
            tile = predict(images[:, top - above : bottom + margin, left - before : right + margin])
            outputs[:, top:bottom, left:right] = tile[:, above : above + side, before : before + side]
            progress(done / len(corners))
        return outputs

    return predict_tiles


def encoder(predict: Predictor, preprocessing: Preprocessing, progress: Progress = ignore) -> Predictor:
    """Return the map from images (N, H, W, C) to codes (N, D). In tiles, a code is the mean of the tiles' codes."""
    tile = preprocessing.height, preprocessing.width

    def encode(images: np.ndarray) -> np.ndarray:
        return predict(images).reshape(len(images), -1)

    def encode_tiles(images: np.ndarray) -> np.ndarray:
        regions = tile_regions(images.shape[1:3], tile)
        total = np.zeros(())
        for done, region in enumerate(regions, start=1):
            total = total + encode(pad(images[:, *region], tile))
            progress(done / len(regions))
        return (total / len(regions)).astype(np.float32)

    return encode_tiles if preprocessing.geometry == "tiles" else encode
