"""The callbacks with which `train` validates, keeps time, and saves and restores its state."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np

from rcae_tf import InputError
from rcae_tf.images import Images, as_pixels

from .freezing import PairwiseFreezing
from .inference import chain_predictor
from .pairs import in_order
from .state import Epoch, State


class Clock:
    """Counts the seconds since it was made, except while paused."""

    def __init__(self) -> None:
        self._origin = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._origin

    @contextmanager
    def paused(self) -> Iterator[None]:
        seconds = self.seconds
        yield
        self._origin = time.perf_counter() - seconds


class Validation(keras.callbacks.Callback):
    """Adds `val_loss` and `val_mse` of the current stage's network to each epoch's logs, off the clock."""

    def __init__(self, images: Images, clock: Clock) -> None:
        super().__init__()
        self._images, self._clock = images, clock
        self._predictors: dict[int | None, Callable[[Any], np.ndarray]] = {}

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        stage = self.model.stage
        with self._clock.paused():
            if stage not in self._predictors:
                chain = in_order(self.model.pairs[:stage]) or [self.model.autoencoder]
                self._predictors[stage] = chain_predictor(chain, self._images.shape)
            loss = keras.losses.get(self.model.loss)
            totals = np.zeros(2)
            for chunk in self._images.in_order(self._images.chunk_size):
                targets, outputs = as_pixels(chunk), self._predictors[stage](chunk)
                means = (
                    np.mean(loss(targets, keras.ops.convert_to_tensor(outputs))),
                    np.square(outputs - targets).mean(),
                )
                totals += len(chunk) * np.array(means, "float64")
            logs["val_loss"], logs["val_mse"] = (totals / self._images.count).tolist()


class Recorder(keras.callbacks.Callback):
    """Keeps the history, stops a diverging run, hands the state to a hook, and starts from such a state."""

    def __init__(
        self,
        clock: Clock,
        freezing: PairwiseFreezing | None,
        built_for: str,
        state: State | None,
        on_epoch: Callable[[State], None] | None,
        on_progress: Callable[[float], None] | None,
    ) -> None:
        super().__init__()
        self._clock, self._freezing, self._built_for, self._state = clock, freezing, built_for, state
        self._on_epoch, self._on_progress = on_epoch, on_progress
        self.history = list(state.history) if state else []
        self._earlier = (self.history[-1].seconds, self.history[-1].tracing_seconds) if state else (0.0, 0.0)

    def on_train_begin(self, logs: Any = None) -> None:
        if self._state and self._freezing:
            self._freezing.ends = list(self._state.stage_ends)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._state and self._stage() == self.history[-1].stage:
            assign(self.model.optimizer.variables, self._state.optimizer)
        self._state = None

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._check_finite(logs["loss"])
        if self._on_progress:
            share_of_epoch = min(1, (batch + 1) / self.params["steps"])
            self._on_progress((len(self.history) + share_of_epoch) / self.params["epochs"])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        tracing = self.model.tracing_seconds
        times = self._earlier[0] + self._clock.seconds - tracing, self._earlier[1] + tracing
        with self._clock.paused():
            variables = [variable.numpy() for variable in self.model.autoencoder.variables]
            self._check_finite(sum(float(array.sum(dtype="float64")) for array in variables))
            steps = (epoch + 1) * self.params["steps"]
            self.history.append(Epoch(epoch + 1, self._stage(), steps, logs["loss"], logs.get("val_mse"), *times))
            if self._on_epoch:
                optimizer = [variable.numpy() for variable in self.model.optimizer.variables]
                ends = self._freezing.ends if self._freezing else [self.params["epochs"]]
                self._on_epoch(State(variables, optimizer, list(self.history), list(ends), self._built_for))

    def _stage(self) -> int:
        return self.model.stage or max(1, len(self.model.pairs))

    def _check_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise FloatingPointError(
                f"training diverged in epoch {len(self.history) + 1}: the loss or a weight became {value}; "
                "try a lower learning rate or another loss"
            )


def assign(variables: list[keras.Variable], arrays: list[np.ndarray]) -> None:
    if [tuple(variable.shape) for variable in variables] != [array.shape for array in arrays]:
        raise InputError("the state comes from a run with another model or optimizer")
    for variable, array in zip(variables, arrays, strict=True):
        variable.assign(array)
