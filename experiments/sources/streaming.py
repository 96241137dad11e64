"""Passes over a source in batches, preprocessed as a run remembers, in memory that does not grow with the source."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..observer import Observer, Progress, ignore
from .blocks import BLOCK_BYTES, Block
from .image_set import ImageSet
from .intensity import Exposure
from .preprocessing import Preprocessing, Units
from .reader import Decoded, Reader


@dataclass(frozen=True)
class Batch(ImageSet):
    """Images, with the blocks that they came from and the units that they had there."""

    blocks: list[Block]
    units: Units


class Stream:
    """A source on its way through a run. It is listed at once, so that a bad file shows before TensorFlow starts."""

    def __init__(self, reader: Reader, preprocessing: Preprocessing, observer: Observer) -> None:
        self.reader = reader
        self.blocks = reader.blocks()
        self._preprocessing, self._observer = preprocessing, observer
        self._advance: Progress = ignore

    def batches(self, title: str, own_size: bool) -> Iterator[Batch]:
        """Yield every readable image, at its own size or on the run's canvas, and then say what was read."""
        preprocessing, total, done = self._preprocessing, sum(map(len, self.blocks)), 0
        parts = self.reader.decode(self.blocks, preprocessing.channels, None if own_size else preprocessing.canvas)
        with self._observer.progress(title) as progress:
            self._advance = lambda share: progress((done + share * len(batch)) / total)
            for batch in batches(parts, preprocessing, self.reader.exposure):
                yield batch
                self.advance(1)
                done += len(batch)
        self.reader.report(preprocessing.describe(own_size), self._observer)

    def advance(self, share: float) -> None:
        """Show that a share of the current batch is done: one large image can take a while."""
        self._advance(share)


def batches(parts: Iterable[Decoded], preprocessing: Preprocessing, exposure: Exposure) -> Iterator[Batch]:
    """Join decoded blocks into batches of one shape and type, and bring them to the run's intensity range."""
    group: list[Decoded] = []
    values = 0
    for part in parts:
        if group and (_form(part) != _form(group[0]) or values + part.images.size > BLOCK_BYTES):
            yield _joined(group, preprocessing, exposure)
            group, values = [], 0
        group.append(part)
        values += part.images.size
    if group:
        yield _joined(group, preprocessing, exposure)


def _form(part: Decoded) -> tuple[tuple[int, ...], Units]:
    return part.images.shape[1:], part.units


def _joined(group: list[Decoded], preprocessing: Preprocessing, exposure: Exposure) -> Batch:
    images = np.concatenate([part.images for part in group]) if len(group) > 1 else group[0].images
    blocks, units = [part.block for part in group], group[0].units
    exposure.add(images, *preprocessing.range_in(units))
    stored_type = images.dtype if images.dtype.name in ("uint8", "uint16") else np.dtype("float32")
    return Batch(
        images=preprocessing.rescale(images, units, stored_type),
        names=[name for block in blocks for name in block.names],
        labels=np.array([label for block in blocks for label in block.labels]),
        frames=np.repeat([part.frame for part in group], list(map(len, blocks)), axis=0),
        blocks=blocks,
        units=units,
    )
