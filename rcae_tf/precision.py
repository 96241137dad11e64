"""Keeps float32 products at float32's precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import tensorflow as tf

_lock = Lock()
# What each open block found. Threads may leave in any order, so only the last to leave restores the first's finding.
_found: list[bool] = []


@contextmanager
def full_float32() -> Iterator[None]:
    """Turn TensorFloat-32 off inside the block, and restore the caller's setting afterwards.

    GPUs use it by default. It keeps 10 bits of each factor, and TensorFlow has only one switch, for the whole process.
    """
    with _lock:
        _found.append(tf.config.experimental.tensor_float_32_execution_enabled())
        tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        with _lock:
            setting = _found.pop()
            if not _found:
                tf.config.experimental.enable_tensor_float_32_execution(setting)
