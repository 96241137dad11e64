"""Adds a trainer's optimizer and its place in the schedule to a stock weights file, and reads them back."""

from pathlib import Path
from typing import Any

import h5py
import keras

# Where a compiled stock model keeps its optimizer, so that either can go on from the other's file.
OPTIMIZER = "optimizer/vars"
PLACE = "scae"


def is_extensible(path: Any) -> bool:
    """Whether this is one local weights file, rather than shards, a whole model or a remote address."""
    return str(path).endswith(".weights.h5") and Path(path).is_file()


def extend(path: Any, optimizer: keras.Optimizer, place: dict[str, Any]) -> None:
    with h5py.File(path, "r+") as file:
        # The autoencoder has written an optimizer of its own if it was ever compiled.
        file.pop("optimizer", None)
        optimizer.save_own_variables(file.create_group(OPTIMIZER))
        file.create_group(PLACE).attrs.update(place)


def read(path: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the optimizer's variables and the place, each empty if the file has none."""
    with h5py.File(path) as file:
        variables = {name: array[()] for name, array in file.get(OPTIMIZER, {}).items()}
        place = {name: value.tolist() for name, value in file[PLACE].attrs.items()} if PLACE in file else {}
    return variables, place
