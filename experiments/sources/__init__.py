"""Images from folders, array files, TensorFlow Datasets and offline samples, through one input path."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .image_set import ImageSet, to_unit
    from .loading import load_source
    from .preprocessing import Preprocessing
    from .source import Source

__all__ = ["ImageSet", "Preprocessing", "Source", "load_source", "to_unit"]
_MODULES = {
    "ImageSet": ".image_set",
    "Preprocessing": ".preprocessing",
    "Source": ".source",
    "load_source": ".loading",
    "to_unit": ".image_set",
}


def __getattr__(name: str) -> Any:
    # `cae --help` imports the options in this package, and must not wait for NumPy and the decoders.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
