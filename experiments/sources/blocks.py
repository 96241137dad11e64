"""What every kind of source gives: a list of what it holds, which is decoded later and in parallel."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import UserError
from .axes import Layout

if TYPE_CHECKING:
    from .formats.stacks import Stack

MAXIMUM_PIXELS = 150_000_000
BLOCK_BYTES = 2 << 20


@dataclass(slots=True)
class Block:
    """Images of one shape and type that are decoded together: a file, or part of an array or a stack.

    Attributes:
        shape: (H, W, C) of one image.
        load: takes `rows` and a side, and returns those images (N, H, W, C) in their own units. Given a side, it may
            return them smaller, with no side below that, where the format makes this cheaper.
        rows: the images' positions in their file.
        labels: each image's class, or "".
        stack: how to write the TIFF that they came from.
        counts: whether floats are known not to be on a [0, 1] scale.
    """

    names: Sequence[str]
    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[Sequence[int], int | None], np.ndarray]
    rows: Sequence[int] = (0,)
    labels: Sequence[str] = ()
    split: str = ""
    stack: Stack | None = None
    counts: bool = False

    def __post_init__(self) -> None:
        check_pixels(*self.shape[:2])
        self.labels = self.labels or [""] * len(self)

    def __len__(self) -> int:
        return len(self.names)

    def take(self, indices: Sequence[int]) -> Block:
        """Return the block of some of these images."""
        names, rows, labels = ([each[index] for index in indices] for each in (self.names, self.rows, self.labels))
        return replace(self, names=names, rows=rows, labels=labels)  # type: ignore[arg-type]

    def singles(self) -> list[Block]:
        return [self.take([index]) for index in range(len(self))]

    def parts(self, limit: int = BLOCK_BYTES) -> Iterator[Block]:
        """Cut the block into ones of about `limit` bytes."""
        for span in spans(len(self), math.prod(self.shape) * self.dtype.itemsize, limit):
            yield replace(self, names=self.names[span], rows=self.rows[span], labels=self.labels[span])


@dataclass(frozen=True)
class Unreadable:
    """An image or folder that could not be read, and why."""

    name: str
    reason: str
    split: str = ""


@dataclass
class Catalog:
    """A source's blocks, produced as they are asked for.

    Attributes:
        files, folders: all that is read, which no command may write to.
        homes: the paths by which the folder that holds the images is known.
        layouts: those of the arrays that were given in memory.
    """

    kind: str
    blocks: Iterable[Block | Unreadable]
    files: Sequence[Path] = ()
    folders: Sequence[Path] = ()
    homes: Sequence[str] = ()
    layouts: Sequence[Layout] = ()
    notes: list[str] = field(default_factory=list)


def check_pixels(height: int, width: int) -> None:
    if height * width > MAXIMUM_PIXELS:
        raise UserError(f"{height} x {width} is over the limit of {MAXIMUM_PIXELS:,} pixels; cut it into parts")


def spans(count: int, size_each: int, limit: int = BLOCK_BYTES) -> Iterator[slice]:
    """Cut `count` items into runs whose sizes add up to about `limit`."""
    step = max(1, limit // max(1, size_each))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def numbered(prefix: str, rows: Iterable[int], count: int) -> list[str]:
    """Return names that sort as their numbers, all below `count`, do."""
    digits = len(str(count - 1))
    return [f"{prefix}{row:0{digits}d}" for row in rows]
