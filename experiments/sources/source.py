"""A loaded source, and its images to train on, to hold out and to test on."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import UserError
from .blocks import Block, Unreadable
from .image_set import ImageSet
from .intensity import Exposure
from .preprocessing import Preprocessing
from .reader import Decoded, decode_ahead
from .splits import Division, hold_out
from .streaming import Batch, batches

MOST_FOR_CALIBRATION = 1000


@dataclass(frozen=True)
class Source:
    """A source's images, preprocessed. They are numbered in its order, and `division` holds those numbers.

    Attributes:
        everything: the images, or crops of them if the geometry is "tiles".
        origins: (len(everything),) the number of the image that each came from.
        blocks: from which the images can be decoded again.
        count: how many images were read, of which these may be a sample.
    """

    name: str
    kind: str
    everything: ImageSet
    origins: np.ndarray
    blocks: list[Block]
    division: Division
    preprocessing: Preprocessing
    count: int
    skipped: list[Unreadable]

    @property
    def is_tiled(self) -> bool:
        return self.preprocessing.geometry == "tiles"

    @cached_property
    def train(self) -> ImageSet:
        return self.take(self.division.train)

    @cached_property
    def test(self) -> ImageSet:
        """The test images. A lone image has none but itself."""
        return self.take(self.division.test) if len(self.division.test) else self.train

    @cached_property
    def fingerprint(self) -> str:
        """Covers the pixels and the split, but not the path."""
        digest = hashlib.sha256(self.everything.images.data)
        digest.update(np.concatenate([self.division.train, [-1], self.division.test]).astype("<i8").data)
        return digest.hexdigest()[:32]

    def calibration_split(self) -> tuple[np.ndarray, np.ndarray]:
        """For a source with a test split, number the images to train on and those for the outlier threshold.

        That test split will not do: it may be where the defective parts are.
        """
        return hold_out(self.division.train, MOST_FOR_CALIBRATION)

    def take(self, numbers: np.ndarray) -> ImageSet:
        return self.everything.take(np.flatnonzero(np.isin(self.origins, numbers)) if self.is_tiled else numbers)

    def whole(self, numbers: np.ndarray) -> Iterator[Batch]:
        """Decode some images again, at their own size."""
        singles = [single for block in self.blocks for single in block.singles()]
        parts = decode_ahead([singles[number] for number in numbers], self.preprocessing.channels, None)
        return batches(map(self._still_readable, parts), self.preprocessing, Exposure())

    def _still_readable(self, part: Decoded | Unreadable) -> Decoded:
        if isinstance(part, Unreadable):
            raise UserError(f"{part.name} in {self.name} changed while it was in use: {part.reason}.")
        return part
