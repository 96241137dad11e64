"""Opens any source and decodes its blocks in parallel, keeping count of what was read and skipped."""

import math
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..errors import UserError
from ..observer import Observer
from .axes import Hints
from .blocks import BLOCK_BYTES, Block, Unreadable
from .catalogs import Data, address_of, name_of, open_catalog
from .geometry import Canvas, Size
from .intensity import Exposure, holds_counts
from .pixels import full_scale, match_channels
from .preprocessing import Preprocessing, Units
from .reading import Reading
from .splits import ASIDE

# A large JPEG decodes several times faster at a fraction of its size. That rounds its size up, so at a small
# size it would visibly shift the picture.
SMALLEST_DRAFT = 360
THREADS = min(16, os.process_cpu_count() or 1)


@dataclass(frozen=True)
class Decoded:
    """A block's images (N, H, W, C) in their own `units`, of which the middle `frame` is not padding."""

    block: Block
    images: np.ndarray
    frame: Size
    units: Units

    def __len__(self) -> int:
        return len(self.block)


class Reader:
    """One pass over a source, for training or for a run that has this `preprocessing`."""

    def __init__(self, data: Data, reading: Reading, preprocessing: Preprocessing | None = None) -> None:
        size, hints = reading.size, Hints(reading.axes, format_1=reading.format_1)
        if preprocessing:
            size = preprocessing.height, preprocessing.width
            hints = Hints(reading.axes, preprocessing.axes, preprocessing.shape, preprocessing.format_1)
        self.name = name_of(data)
        self.address = address_of(data)
        self.reading = reading
        self.catalog = open_catalog(data, reading, hints, size)
        # Floats may be counts or shares of white, which differ only for a run of integers.
        self._may_hold_counts = preprocessing is not None and preprocessing.full_scale not in (None, 1)
        self.exposure = Exposure()
        self.skipped: list[Unreadable] = []
        self.aside: list[str] = []
        self.count = 0

    def blocks(self, for_training: bool = False) -> list[Block]:
        """Return the blocks that the patterns admit, from their headers. Training leaves out those set aside."""
        blocks = list(self._admitted(for_training))
        self.require(len(blocks))
        floats = [block for block in blocks if block.dtype.kind == "f" and self._may_hold_counts]
        # A dark image does not show its units, so all are judged together.
        if any(map(_holds_counts, floats)):
            for block in floats:
                block.counts = True
        return blocks

    def _admitted(self, for_training: bool) -> Iterator[Block]:
        # A folder applies the patterns as it is listed, so as not to open what they leave out.
        has_patterns = self.catalog.kind != "folder" and (self.reading.include or self.reading.exclude)
        for block in self.catalog.blocks:
            if for_training and block.split == ASIDE:
                self.aside.append(block.name if isinstance(block, Unreadable) else block.names[0])
            elif isinstance(block, Unreadable):
                self._skip(block)
            elif not has_patterns:
                yield block
            elif admitted := [index for index, name in enumerate(block.names) if self.reading.admits(name)]:
                yield block.take(admitted)

    def decode(self, blocks: Iterable[Block], channels: int, canvas: Canvas | None) -> Iterator[Decoded]:
        """Yield the readable images in order: on the canvas, or at their own size for None."""
        for result in decode_ahead(blocks, channels, canvas):
            if isinstance(result, Unreadable):
                self._skip(result)
            else:
                self.count += len(result.block)
                yield result
        self.require(self.count)

    def require(self, count: int) -> None:
        if not count:
            raise UserError(f"There are no {'readable ' if self.skipped else ''}images in {self.name}.")

    def report(self, description: str, observer: Observer) -> None:
        """Say what was read and skipped, and warn of images that do not suit the intensity range."""
        lines = [f"Read {self.count:,} images from {self.name} and skipped {len(self.skipped):,}: {description}."]
        lines += [f"Skipped {each.name}: {each.reason}." for each in self.skipped]
        observer.say("\n".join(lines + self.catalog.notes))
        for trouble in self.exposure.troubles():
            observer.caution(trouble)

    def _skip(self, unreadable: Unreadable) -> None:
        reason = unreadable.reason.rstrip(".")
        if not self.reading.skip_unreadable:
            raise UserError(
                f"Cannot read {unreadable.name} in {self.name}: {reason}. Pass --skip-unreadable to leave it out."
            )
        self.skipped.append(Unreadable(unreadable.name, reason))


def decode_ahead(blocks: Iterable[Block], channels: int, canvas: Canvas | None) -> Iterator[Decoded | Unreadable]:
    """Decode in threads, in order and only a little ahead of the consumer, so that memory stays bounded."""
    decode = partial(_decode_all, channels=channels, canvas=canvas)
    # Images that keep their own size may be large.
    with ThreadPoolExecutor(THREADS) as pool:
        for results in pool.map(decode, _bundles(blocks), buffersize=THREADS + 1 if canvas else 2):
            yield from results


def _decode_all(blocks: list[Block], channels: int, canvas: Canvas | None) -> list[Decoded | Unreadable]:
    results: list[Decoded | Unreadable] = []
    for block in blocks:
        try:
            results.append(_decode(block, channels, canvas))
        except MemoryError:
            raise
        except Exception as error:  # Decoders raise errors of many types for a damaged file.
            if len(block) > 1:
                # One bad page must not cost its neighbours.
                results += _decode_all(block.singles(), channels, canvas)
            else:
                results.append(Unreadable(block.names[0], str(error) or type(error).__name__))
    return results


def _decode(block: Block, channels: int, canvas: Canvas | None) -> Decoded:
    side = max(SMALLEST_DRAFT, 2 * canvas.height, 2 * canvas.width) if canvas else None
    images = block.load(block.rows, side)
    if images.dtype.kind == "f":
        images = images.astype(np.float32, copy=False)
        if not np.isfinite(images).all():
            raise UserError("it holds NaN or infinite values")
    units = Units(block.dtype, None if block.counts else full_scale(block.dtype))
    height, width, _ = block.shape
    frame = canvas.frame(height, width) if canvas else (height, width)
    placed = canvas.place(images, frame) if canvas else images
    return Decoded(block, match_channels(placed, channels), frame, units)


def _holds_counts(block: Block) -> bool:
    # Decoding will report a block that cannot be read.
    with suppress(Exception):
        return holds_counts(block.load(block.rows, None))
    return False


def _bundles(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    """Bundle small files: handing one to a thread costs as much as decoding it."""
    bundle, values = [], 0
    for block in blocks:
        bundle.append(block)
        values += len(block) * math.prod(block.shape)
        if values >= BLOCK_BYTES // 2:
            yield bundle
            bundle, values = [], 0
    yield bundle
