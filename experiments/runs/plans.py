"""From what the user asked for, and what a stored run says of the rest, to a model that is ready to train."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import msgspec

from ..errors import UserError
from ..kinds.kind import Kind
from ..kinds.record import Request
from ..observer import Observer
from ..sources.catalogs import Data
from ..sources.loading import load_for_training
from ..sources.reader import Reader
from ..sources.reading import Reading
from ..sources.source import Source
from ..storage.claims import Claim
from ..storage.files import to_json


@dataclass(frozen=True)
class Order:
    """What the user gave: a source, and only those of the kind's settings and of `Reading`'s fields that they named."""

    kind: type[Kind]
    data: Data | None
    settings: dict[str, Any] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """A model to train, with every default filled in.

    Attributes:
        address: finds the source again.
        seeds: those of the comparison that it is part of. It then trains on all the training images, and is calibrated
            on the test images.
    """

    kind: Kind
    source: Source
    reading: Reading
    address: str | None
    seeds: int | None = None

    @property
    def request(self) -> Request:
        source = self.source
        settings = msgspec.json.decode(to_json(self.kind))
        return Request(settings, self.reading, self.address, source.count, source.fingerprint, self.seeds)


def make_plan(order: Order, observer: Observer, stored: Request | None = None, claim: Claim | None = None) -> Plan:
    """Read the source. Whatever the order omits comes from a `stored` request, or else from the defaults."""
    data = stored.source if order.data is None and stored else order.data
    if data is None:
        raise UserError("pass --data: there is no run here that names its source")
    try:
        kind = replace(msgspec.convert(stored.settings if stored else {}, order.kind), **order.settings)
    except msgspec.ValidationError as error:
        raise UserError(f"the request in the stored run.json or checkpoint is damaged: {error}") from error
    reading = replace(stored.reading if stored else Reading(), **order.reading)
    reader = Reader(data, reading)
    if claim:
        claim.protect(reader.catalog.files)
    source = load_for_training(reader, kind.needs, observer)
    made = source.preprocessing
    explicit = replace(reading, size=(made.height, made.width), geometry=made.geometry, intensity=(made.low, made.high))
    return Plan(kind.resolved(source), source, explicit, reader.address)


def differences(earlier: Request, now: Request) -> list[str]:
    """Name each way in which two requests differ, such as "--epochs was 10, not 20"."""
    first, second = _named(earlier), _named(now)
    found = [f"{name} was {text}, not {second.get(name)}" for name, text in first.items() if text != second.get(name)]
    if earlier.fingerprint != now.fingerprint:
        found.append("the images, or their order or split, are not the same")
    return found


def _named(request: Request) -> dict[str, str]:
    options = {f"--{name.replace('_', '-')}": value for name, value in request.settings.items()}
    reading = asdict(request.reading)
    return {name: _text(value) for name, value in (options | {"--seeds": request.seeds}).items()} | {
        "--size": " x ".join(map(str, reading["size"] or ())),
        "the geometry": reading["geometry"],
        "--intensity": " to ".join(f"{value:g}" for value in reading["intensity"] or ()),
        "the number of images": str(request.images),
    }


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "unset" if value is None else str(value)
