"""Open any source and decode its blocks in parallel, keeping count of what was read and skipped."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from .arrays import open_arrays
from .catalog import BLOCK_BYTES, Block, Catalog, Unreadable
from .folders import open_folder
from .preprocessing import Preprocessing, match_channels, resize
from .samples import open_sample

# A large JPEG decodes several times faster at a fraction of its size. That rounds its size up, so at a small
# size it would visibly shift the picture.
SMALLEST_DRAFT = 360
NEARLY_BLACK = 0.1
THREADS = min(16, os.cpu_count() or 1)


def open_catalog(source: str, size: tuple[int, int] | None = None) -> Catalog:
    if source.startswith("sample:"):
        return open_sample(source.removeprefix("sample:"), size)
    path = Path(source).expanduser()
    if source and path.exists():
        return open_arrays(path) if path.suffix.lower() in (".npy", ".npz") and path.is_file() else open_folder(path)
    # This also keeps out `namespace:name`, for which TFDS contacts its community index.
    if not re.fullmatch(r"[a-z]\w*(/[\w.=-]+)?(:[\d.*]+)?", source) or Path(source.split("/")[0]).exists():
        raise FileNotFoundError(f"There is no file or folder {source!r}, and it is not a TensorFlow Datasets name.")
    from .datasets import open_dataset  # TFDS takes seconds to import.

    return open_dataset(source)


class Reader:
    """One pass over a source."""

    def __init__(self, source: str, skip_unreadable: bool = False, size: tuple[int, int] | None = None) -> None:
        self.source = source
        self.catalog = open_catalog(source, size)
        self.skip_unreadable = skip_unreadable
        self.skipped: list[Unreadable] = []
        self.notes = list(self.catalog.notes)
        self.count = 0
        self._clipped = self._checked = 0
        self._brightest = 0.0

    def blocks(self) -> Iterator[Block]:
        for block in self.catalog.blocks:
            if isinstance(block, Unreadable):
                self._skip(block)
            else:
                yield block

    def decode(
        self, blocks: Iterable[Block], channels: int, size: tuple[int, int] | None
    ) -> Iterator[tuple[Block, np.ndarray]]:
        """Each readable block in order, with its images in their own units: (N, *size, channels), or their own size."""

        def read(block: Block) -> np.ndarray | Unreadable:
            try:
                images = block.read(max(SMALLEST_DRAFT, 2 * max(size)) if size else None)
                if images.dtype.kind == "f":
                    if not (finite := np.isfinite(images).all(axis=(1, 2, 3))).all():
                        return Unreadable(block.names[int(finite.argmin())], "it holds NaN or infinite values")
                    images = images.astype(np.float32, copy=False)
                return match_channels(resize(images, *size) if size else images, channels)
            except Exception as error:  # Decoders raise errors of many types for a damaged file.
                return Unreadable(block.names[0], str(error) or type(error).__name__)

        for block, images in _map_ahead(read, blocks):
            if not isinstance(images, Unreadable):
                self.count += len(images)
                yield block, images
            elif self.catalog.kind == "arrays":
                raise ValueError(f"Cannot use image {images.name} of {self.source}: {images.reason}.")
            else:
                self._skip(images, block.names)
        if not self.count:
            raise ValueError(f"There are no {'readable ' if self.skipped else ''}images in {self.source}.")

    def watch_range(self, images: np.ndarray, preprocessing: Preprocessing) -> None:
        """Count, on a sample of the pixels, those that the intensity range cuts off, and note the brightest."""
        low, high = preprocessing.range_in(images.dtype)
        sample = images.reshape(-1)[::31]
        self._clipped += int(np.count_nonzero((sample < low) | (sample > high)))
        self._checked += sample.size
        self._brightest = max(self._brightest, (float(images.max()) - low) / (high - low))

    def summary(self, preprocessing: Preprocessing, native_size: bool = False) -> str:
        counts = f"Read {self.count:,} images from {self.source} and skipped {len(self.skipped):,}"
        lines = [f"{counts}: {preprocessing.describe(native_size)}."]
        lines += [f"Skipped {each.name}: {each.reason}." for each in self.skipped]
        if self._clipped > self._checked / 1000:
            lines.append(f"{self._clipped / self._checked:.1%} of the pixels lie outside that range and are clipped.")
        if self._brightest < NEARLY_BLACK:
            lines.append(f"The images are nearly black: the brightest pixel is at {self._brightest:.1%} of that range.")
        return "\n".join(lines + self.notes)

    def _skip(self, unreadable: Unreadable, names: Iterable[str] = ()) -> None:
        reason = unreadable.reason.rstrip(".")
        if not self.skip_unreadable:
            raise ValueError(
                f"Cannot read {unreadable.name} in {self.source}: {reason}. "
                "Pass --skip-unreadable to leave such files out."
            )
        self.skipped += [Unreadable(name, reason) for name in names or [unreadable.name]]


def _map_ahead(
    read: Callable[[Block], np.ndarray | Unreadable], blocks: Iterable[Block]
) -> Iterator[tuple[Block, np.ndarray | Unreadable]]:
    """Map in threads, in order and only a little ahead of the consumer, so that memory stays bounded."""
    pending: deque[Future] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for task in _tasks(blocks):
            pending.append(pool.submit(lambda task: [(block, read(block)) for block in task], task))
            if len(pending) > THREADS:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


def _tasks(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    """Bundle small files: handing one to a thread costs as much as decoding it."""
    task, values = [], 0
    for block in blocks:
        task.append(block)
        values += len(block.names) * block.shape[0] * block.shape[1] * block.shape[2]
        if values >= BLOCK_BYTES // 2:
            yield task
            task, values = [], 0
    yield task
