"""What training has done so far, and all that it needs to go on."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import keras
import numpy as np

from rcae_tf import InputValueError

from . import migration


@dataclass(frozen=True)
class Epoch:
    """One finished epoch. Counts and times are totals since training began.

    Attributes:
        number: from 1, rising across the stages.
        stage: the number of pairs in the network that was trained.
        loss: the mean training loss of the epoch.
        validation_mse: the mean squared error of that network on the validation images, if any were given.
        seconds: training time. Initialisation and caching count; tracing, evaluation and hooks do not.
        tracing_seconds: the time of each stage's first step, which traces and compiles.
    """

    number: int
    stage: int
    steps: int
    loss: float
    validation_mse: float | None
    seconds: float
    tracing_seconds: float


@dataclass(frozen=True)
class State:
    """A snapshot after an epoch. Shuffling depends only on the seed and the epoch, so it needs no state.

    Attributes:
        variables: the model's weights, and the random state of layers such as Dropout.
        optimizer: the variables of the optimizer of the last epoch's stage.
        stage_ends: the step before which each stage ends, which early stopping may have brought forward.
        built_for: the strategy that `build` was given, which decides the activations.
    """

    variables: list[np.ndarray]
    optimizer: list[np.ndarray]
    history: list[Epoch]
    stage_ends: list[int]
    built_for: str

    @property
    def is_finished(self) -> bool:
        return self.history[-1].steps >= self.stage_ends[-1]

    def restore(self, model: keras.Model, optimizer: keras.Optimizer) -> None:
        """Give a model, and the built optimizer of the last epoch's stage, their saved values."""
        variables = [*model.variables, *migration.saved_variables(optimizer, len(self.optimizer))]
        arrays = [*self.variables, *self.optimizer]
        if [tuple(variable.shape) for variable in variables] != [array.shape for array in arrays]:
            raise InputValueError("the state comes from a run with another model or optimizer")
        for variable, array in zip(variables, arrays, strict=True):
            variable.assign(array)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return plain arrays, for `numpy.savez`."""
        history = [asdict(epoch) for epoch in self.history]
        progress = {"history": history, "stage_end_steps": self.stage_ends, "built_for": self.built_for}
        return {
            "progress": np.array(json.dumps(progress)),
            **{f"variable_{index:04}": array for index, array in enumerate(self.variables)},
            **{f"optimizer_{index:04}": array for index, array in enumerate(self.optimizer)},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> State:
        progress = migration.upgraded(json.loads(str(arrays["progress"])))
        variables, optimizer = (
            [arrays[name] for name in sorted(arrays) if name.startswith(prefix)]
            for prefix in ("variable_", "optimizer_")
        )
        history = [Epoch(**epoch) for epoch in progress["history"]]
        return cls(variables, optimizer, history, progress["stage_end_steps"], progress["built_for"])
