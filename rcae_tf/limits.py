"""Refuses impossible settings before any work starts."""

import math
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple

import psutil
import tensorflow as tf

from . import cgroups
from .errors import InputValueError

# TensorFlow holds sizes in 32 bits.
LARGEST_COUNT = 2**31 - 1


class Remedy(NamedTuple):
    """A setting that could be lowered: a phrase with {0} for its value, its value now, and the bytes for any value."""

    phrase: str
    value: int
    cost: Callable[[int], float]


def check_contraction(contraction: Any) -> float:
    if not isinstance(contraction, Real) or not 0 <= float(contraction) < math.inf:
        raise InputValueError(f"contraction must be a finite number, 0 or more; got {contraction!r}")
    return float(contraction)


def check_count(value: Any, name: str, least: int = 1, most: float = LARGEST_COUNT) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputValueError(f"{name} must be a whole number, {least} or more; got {value!r}")
    if int(value) > most:
        raise InputValueError(f"{name} must be at most {most:,}; got {value}")
    return int(value)


def check_shape(shape: tuple[int, ...], expected: tuple[int | None, ...]) -> None:
    if any(side not in (None, got) for side, got in zip(expected, shape, strict=True)):
        wanted = ", ".join("any" if side is None else str(side) for side in expected)
        raise InputValueError(
            f"the model takes images shaped ({wanted}), like those that it was trained on; got {shape}"
        )


def check_kernel(shape: tuple[int, ...], kernel_size: int, subject: str) -> None:
    if kernel_size > (side := min(shape[:2])):
        remedy = f"a kernel size of at most {side} would fit" if side > 0 else "fewer layers would fit"
        raise InputValueError(
            f"a {kernel_size} x {kernel_size} kernel is larger than the {shape[0]} x {shape[1]} {subject}; {remedy}"
        )


def check_memory(
    bytes_needed: Callable[[tuple[int, ...], int, int], int],
    shape: tuple[int, ...],
    filters: int,
    kernel_size: int,
    limit: float | None,
) -> None:
    """Refuse an RCAE layer that does not fit in `limit` bytes (None: `available_memory`)."""
    remedies = [
        Remedy("at most {0} filters", filters, lambda count: bytes_needed(shape, count, kernel_size)),
        Remedy("a kernel size of at most {0}", kernel_size, lambda size: bytes_needed(shape, filters, size)),
        Remedy(
            "images of at most {0} x {0}",
            max(shape[:2]),
            lambda side: bytes_needed((side, side, shape[2]), filters, kernel_size),
        ),
    ]
    subject = f"{filters} filters of {kernel_size} x {kernel_size} on {shape[0]} x {shape[1]} images"
    require_memory(subject, bytes_needed(shape, filters, kernel_size), remedies, limit)


def require_memory(subject: str, needed: float, remedies: Iterable[Remedy], limit: float | None = None) -> None:
    """Raise a MemoryError that says what would fit, if `needed` bytes exceed `limit` (None: `available_memory`)."""
    limit = available_memory() if limit is None else limit
    if needed <= limit:
        return
    fitting = [
        phrase.format(most)
        for phrase, value, cost in remedies
        if (most := bisect_right(range(1, value), limit, key=cost))
    ]
    advice = f"{', or '.join(fitting)} would fit" if fitting else "no one setting can be lowered enough to fit"
    raise MemoryError(
        f"{subject} need about {needed / 2**30:,.1f} GiB of memory, and there is {limit / 2**30:,.1f} GiB; {advice}"
    )


def images_at_once(count: int, shape: tuple[int, ...], working_bytes: int, output_bytes: int) -> int:
    """Return how many images (H, W, C) a model can work on at a time, beside the outputs of all `count` of them.

    Both sizes are for one image. If not even one fits, this raises a MemoryError.
    """

    def needed(number: int, side: float | None = None) -> float:
        share = 1 if side is None else side**2 / math.prod(shape[:2])
        return share * (working_bytes + number * output_bytes)

    available = tensor_memory()
    remedies = [
        Remedy("at most {0} images in a call", count, needed),
        Remedy("images of at most {0} x {0}", max(shape[:2]), lambda side: needed(count, side)),
    ]
    require_memory(f"the outputs for {count:,} images of {shape[0]} x {shape[1]}", needed(count), remedies, available)
    return (available - count * output_bytes) // working_bytes


def available_memory() -> int:
    """Return the bytes that this process can still take: the least that the machine, ulimit and cgroups allow.

    Cached files count as free, and swap does not.
    """
    return max(0, min([psutil.virtual_memory().available, *_ulimit_headrooms(), *cgroups.headrooms()]))


def tensor_memory() -> int:
    """Return the bytes that new tensors can take. TensorFlow keeps what earlier ones took, and uses it again."""
    try:
        pool = tf.config.experimental.get_memory_info("CPU:0")
    except ValueError:
        # Only oneDNN's allocator keeps a pool, and figures about it.
        return available_memory()
    return available_memory() + pool["peak"] - pool["current"]


def _ulimit_headrooms() -> list[int]:
    """The bytes left under `ulimit -v` and `ulimit -d`, which other systems than Linux do not enforce."""
    if sys.platform != "linux":
        return []
    process = psutil.Process()
    memory = process.memory_info()
    headrooms = []
    for resource, used in ((psutil.RLIMIT_AS, memory.vms), (psutil.RLIMIT_DATA, memory.data)):
        limit, _ = process.rlimit(resource)
        if limit != psutil.RLIM_INFINITY:
            headrooms.append(limit - used)
    return headrooms
