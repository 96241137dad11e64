"""What training has done so far, and all that it needs to go on."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np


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
        stage_ends: `PairwiseFreezing.ends`, which early stopping may have changed.
        built_for: the strategy that `build` was given, which decides the activations.
    """

    variables: list[np.ndarray]
    optimizer: list[np.ndarray]
    history: list[Epoch]
    stage_ends: list[int]
    built_for: str

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return plain arrays, for `numpy.savez`."""
        history = [asdict(epoch) for epoch in self.history]
        progress = {"history": history, "stage_ends": self.stage_ends, "built_for": self.built_for}
        return {
            "progress": np.array(json.dumps(progress)),
            **{f"variable_{index:04}": array for index, array in enumerate(self.variables)},
            **{f"optimizer_{index:04}": array for index, array in enumerate(self.optimizer)},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> State:
        progress = json.loads(str(arrays["progress"]))
        variables, optimizer = (
            [arrays[name] for name in sorted(arrays) if name.startswith(prefix)]
            for prefix in ("variable_", "optimizer_")
        )
        history = [Epoch(**epoch) for epoch in progress["history"]]
        # Release 0.1 saved no "built_for", and gave every model the end-to-end activations.
        return cls(variables, optimizer, history, progress["stage_ends"], progress.get("built_for", "end-to-end"))
