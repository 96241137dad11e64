"""What every kind of source gives: a list of what it holds, which is decoded later and in parallel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

MAXIMUM_PIXELS = 150_000_000
BLOCK_BYTES = 2 << 20
TRAIN, TEST, VALIDATION = "train", "test", "validation"
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["test", "testing"], TEST),
    **dict.fromkeys(["validation", "valid", "val"], VALIDATION),
}


@dataclass(slots=True)
class Block:
    """Images of one shape and type that are decoded together: a file, or part of an array or a stack.

    `read(side)` returns them as (N, H, W, C) in their own units. Given a `side`, it may return them
    smaller, with no side below that, where the format makes this cheaper.
    """

    names: Sequence[str]
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[int | None], np.ndarray]
    labels: Sequence[str] | None = None
    split: str = ""


@dataclass(frozen=True)
class Unreadable:
    """An image that could not be read, and why."""

    name: str
    reason: str


@dataclass
class Catalog:
    """A source's blocks, produced as they are asked for."""

    kind: str
    blocks: Iterable[Block | Unreadable]
    expected: int  # for progress bars only: a stack counts as one until it is opened
    notes: list[str] = field(default_factory=list)


def check_pixels(height: int, width: int) -> None:
    if height * width > MAXIMUM_PIXELS:
        raise ValueError(f"{height} x {width} is over the limit of {MAXIMUM_PIXELS:,} pixels; cut it into tiles")


def spans(count: int, bytes_each: int, limit: int = BLOCK_BYTES) -> Iterator[slice]:
    """Cut `count` items into runs of about `limit` bytes."""
    step = max(1, limit // max(1, bytes_each))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def numbered(prefix: str, span: slice, count: int) -> list[str]:
    """Names that sort as their numbers do."""
    digits = len(str(count - 1))
    return [f"{prefix}{index:0{digits}d}" for index in range(span.start, span.stop)]
