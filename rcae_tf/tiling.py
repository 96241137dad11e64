"""Cuts maps into blocks whose correlations add up to those of the whole, so that working memory is bounded.

Neighbouring tiles overlap by the largest lag, so every pair of positions within that lag shares a tile. A pair inside
an overlap is counted twice; the overlaps are therefore blocks too, and are subtracted.
"""

from dataclasses import dataclass
from itertools import product


@dataclass(frozen=True)
class Blocks:
    """Blocks of one size, (height, width), at `corners`, to be added (`sign` 1) or subtracted (-1)."""

    size: tuple[int, int]
    corners: list[tuple[int, int]]
    sign: int


def cover(height: int, width: int, reach: int, longest: int) -> list[Blocks]:
    """Return blocks for a map of `height` x `width`, with sides of about `longest` at most."""
    return [
        Blocks((tall, wide), list(product(tops, lefts)), down * across)
        for (tall, down), tops in _intervals(height, reach, longest).items()
        for (wide, across), lefts in _intervals(width, reach, longest).items()
    ]


def _intervals(length: int, reach: int, longest: int) -> dict[tuple[int, int], list[int]]:
    """Return the starts of the intervals along one side, by their length and sign."""
    count = max(1, -(-(length - reach) // max(longest - reach, reach, 1)))
    step = -(-(length - reach) // count)
    intervals: dict[tuple[int, int], list[int]] = {}
    for start in range(0, length - reach, step):
        intervals.setdefault((min(step + reach, length - start), 1), []).append(start)
        if start and reach:
            intervals.setdefault((reach, -1), []).append(start)
    return intervals
