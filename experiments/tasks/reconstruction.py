"""Reconstructions in the source's own units, without the padding."""

import numpy as np

from ..sources.blocks import Block
from ..sources.geometry import middle
from ..sources.pixels import match_channels
from ..sources.preprocessing import Preprocessing
from ..sources.streaming import Batch
from .predictors import Predictor


def reconstruct(predict: Predictor, batch: Batch, preprocessing: Preprocessing) -> list[tuple[Block, np.ndarray]]:
    """Return each block of a batch with its new images (N, H, W, C)."""
    restored = preprocessing.restore(predict(batch.images), batch.units)
    results, start = [], 0
    for block in batch.blocks:
        images = restored[start : start + len(block)][middle(restored.shape[1:3], batch.frames[start])]
        # A TIFF keeps its axes, whatever the run's channels.
        results.append((block, match_channels(images, block.shape[2]) if block.stack else images))
        start += len(block)
    return results
