"""The one migration: from a record or checkpoint header of format 1, as releases 0.1 and 0.2 wrote them."""

import os
import re
from typing import Any

import msgspec

_PREPROCESSING = re.compile(r"(\d+) x (\d+) .*, intensity (\S+) to (\S+).*")


class _Old(msgspec.Struct):
    """The parts that change. A checkpoint's header has only the request."""

    kind: str = "scae"
    preprocessing: dict[str, Any] = {}
    data: dict[str, Any] = {}
    request: dict[str, Any] | None = None


def migrate(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the same content in today's format. Its runs always scaled images to cover the size, and cropped them."""
    old = msgspec.convert(fields, _Old)
    return fields | {
        "kind": old.kind,
        "preprocessing": old.preprocessing | {"geometry": "crop", "format_1": True},
        "request": old.request and _request(old.request, _address(old.data)),
    }


def _address(data: dict[str, Any]) -> str | None:
    """A relative path is marked as one, or from another folder it could be taken for the name of a data set."""
    source = data.get("source")
    return os.path.join(os.curdir, str(source)) if data.get("kind") in ("folder", "arrays") else source  # noqa: PTH118


def _request(old: dict[str, Any], source: str | None) -> dict[str, Any]:
    """Options were kept under their command-line names, and the preprocessing as a line of text."""
    match = _PREPROCESSING.fullmatch(str(old.get("the preprocessing")))
    if not match:
        raise msgspec.ValidationError("its request does not state the preprocessing")
    settings = {name[2:].replace("-", "_"): value for name, value in old.items() if name.startswith("--")}
    size = msgspec.convert(match.group(1, 2), tuple[int, int], strict=False)
    intensity = msgspec.convert(match.group(3, 4), tuple[float, float], strict=False)
    return {
        "seeds": settings.pop("seeds", None),
        "settings": settings,
        # Whether files were skipped is not known, and the fingerprint will tell if others are now.
        "reading": {
            "size": size,
            "geometry": "crop",
            "intensity": intensity,
            "skip_unreadable": True,
            "format_1": True,
        },
        "source": source,
        "images": old.get("the number of images"),
        "fingerprint": old.get("fingerprint"),
    }
