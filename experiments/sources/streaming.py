"""Pass over a source in batches, preprocessed as a run remembers, in memory that does not grow with the source."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from .catalog import BLOCK_BYTES, Block
from .preprocessing import Preprocessing
from .reader import Reader


@dataclass(frozen=True)
class Batch:
    """Images (N, H, W, C) as in an `ImageSet`, and the type that they have in the source."""

    images: np.ndarray
    names: list[str]
    source_type: np.dtype


def batches(
    reader: Reader, preprocessing: Preprocessing, blocks: Iterable[Block] | None = None, native_size: bool = False
) -> Iterator[Batch]:
    """Every readable image in order. `blocks` are the reader's, if they have been listed already."""
    size = None if native_size else preprocessing.shape[:2]
    parts: list[np.ndarray] = []
    names: list[str] = []

    def joined() -> Batch:
        images = np.concatenate(parts)
        reader.watch_range(images, preprocessing)
        stored_type = images.dtype if images.dtype.name in ("uint8", "uint16") else np.dtype("float32")
        return Batch(preprocessing.rescale(images, stored_type), names, images.dtype)

    for block, images in reader.decode(reader.blocks() if blocks is None else blocks, preprocessing.channels, size):
        alike = parts and (images.shape[1:], images.dtype) == (parts[0].shape[1:], parts[0].dtype)
        if parts and (not alike or (len(names) + len(images)) * images[0].size > BLOCK_BYTES):
            yield joined()
            parts, names = [], []
        parts.append(images)
        names += block.names
    yield joined()
