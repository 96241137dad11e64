"""Sets aside the user's Keras settings while the libraries work."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from keras import config

_lock = Lock()
# What each call in progress found, on any thread. Only the first entry can hold the user's settings.
_found: list[tuple[str, str]] = []


@contextmanager
def keras_defaults(allow_mixed: bool = False) -> Iterator[None]:
    """Run a block, or a decorated function, in float32 with the channels last, and then restore the user's settings.

    Args:
        allow_mixed: leave a mixed-precision policy in force. Its weights are float32 too, and `floatx` never implies
            one. It suits gradient descent, but would round away the accuracy of a closed-form solution.
    """
    with _lock:
        # The policy belongs to this thread, and the other two settings to the whole process.
        policy = config.dtype_policy()
        _found.append((config.floatx(), config.image_data_format()))
        is_kept = allow_mixed and policy.name.startswith("mixed_")
        config.set_dtype_policy(policy if is_kept else "float32")
        _apply("float32", "channels_last")
    try:
        yield
    finally:
        with _lock:
            config.set_dtype_policy(policy)
            _apply(*_found.pop())


def _apply(floatx: str, image_data_format: str) -> None:
    config.set_floatx(floatx)
    config.set_image_data_format(image_data_format)
