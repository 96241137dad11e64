"""What `cae benchmark` times."""

from importlib import import_module

from .measurement import Measurement

# Each name is a generator of measurements in this package, imported only if it runs.
HEADLINES = {"epoch": "scae.epoch", "predict": "scae.predict", "rcae": "rcae.headline"}
EVERYTHING = HEADLINES | {
    "ten-epochs": "scae.ten_epochs",
    "other-sets": "scae.other_sets",
    "start-up": "interfaces.start_up",
    "sources": "interfaces.sources",
    "libraries": "interfaces.libraries",
    "commands": "interfaces.commands",
    "rcae-scale": "rcae.scale",
    "outliers": "uses.outliers",
    "encoding-scale": "uses.encoding_scale",
}


def measure(name: str) -> list[Measurement]:
    module, function = EVERYTHING[name].split(".")
    return list(getattr(import_module(f".{module}", __name__), function)())


def race(source: str) -> list[Measurement]:
    return list(import_module(".scae", __name__).race(source))
