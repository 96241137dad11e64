"""Refuses impossible settings before any work starts."""

import math
import os
from bisect import bisect_right
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any


def check_contraction(contraction: Any) -> float:
    if not isinstance(contraction, Real) or not 0 <= float(contraction) < math.inf:
        raise ValueError(f"contraction must be a finite number, 0 or more; got {contraction!r}")
    return float(contraction)


def check_count(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more; got {value!r}")
    return int(value)


def check_shape(shape: tuple[int, ...], expected: tuple[int | None, ...]) -> None:
    if any(side not in (None, got) for side, got in zip(expected, shape, strict=True)):
        wanted = ", ".join("any" if side is None else str(side) for side in expected)
        raise ValueError(f"the images must be shaped ({wanted}), like those that were trained on; got {shape}")


def check_kernel(shape: tuple[int, ...], kernel_size: int, subject: str) -> None:
    if kernel_size > (side := min(shape[:2])):
        remedy = f"a kernel size of at most {side} would fit" if side > 0 else "fewer layers would fit"
        raise ValueError(
            f"a {kernel_size} x {kernel_size} kernel is larger than the {shape[0]} x {shape[1]} {subject}; {remedy}"
        )


def check_memory(
    bytes_needed: Callable[[tuple[int, ...], int, int], int],
    shape: tuple[int, ...],
    filters: int,
    kernel_size: int,
    limit: float | None,
) -> None:
    """Raise a MemoryError that says what would fit in `limit` bytes (None: the machine's memory), if this does not."""
    limit = _physical_memory() if limit is None else limit
    if (needed := bytes_needed(shape, filters, kernel_size)) <= limit:
        return
    choices: list[tuple[str, int, Callable[[int], int]]] = [
        ("at most {0} filters", filters, lambda count: bytes_needed(shape, count, kernel_size)),
        ("a kernel size of at most {0}", kernel_size, lambda size: bytes_needed(shape, filters, size)),
        (
            "images of at most {0} x {0}",
            max(shape[:2]),
            lambda side: bytes_needed((side, side, shape[2]), filters, kernel_size),
        ),
    ]
    fitting = [
        text.format(most) for text, now, cost in choices if (most := bisect_right(range(1, now), limit, key=cost))
    ]
    raise MemoryError(
        f"{filters} filters of {kernel_size} x {kernel_size} on {shape[0]} x {shape[1]} images need about "
        f"{needed / 2**30:,.1f} GiB of memory, and there is {limit / 2**30:,.1f} GiB; "
        + (f"{', or '.join(fitting)} would fit" if fitting else "no one setting can be lowered enough to fit")
    )


def _physical_memory() -> float:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else math.inf
