"""The `cae` command, and all that it does as Python: `load_run`, `read_images` and `estimators`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import UserError

if TYPE_CHECKING:
    from .runs.run import Run, load_run
    from .sources.loading import read_images

__all__ = ["Run", "UserError", "load_run", "read_images"]
_MODULES = {"Run": ".runs.run", "load_run": ".runs.run", "read_images": ".sources.loading"}


def __getattr__(name: str) -> Any:
    # `cae --help` imports this package, and must not wait for NumPy and the decoders.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
