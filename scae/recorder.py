"""Keeps a run's time and history, and hands its state to the caller's hooks."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import keras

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


@dataclass(frozen=True)
class Hooks:
    """Whom a run tells how it goes: the arguments of `train` of these names."""

    callbacks: list[keras.callbacks.Callback]
    on_epoch: Callable[[State], None] | None
    on_progress: Callable[[float], None] | None


class Recorder(keras.callbacks.Callback):
    """Keeps the history, refuses a diverging run, hands the state to a hook, and starts from such a state."""

    def __init__(self, clock: Clock, hooks: Hooks, built_for: str, state: State | None) -> None:
        super().__init__()
        self._clock, self._hooks, self._built_for, self._state = clock, hooks, built_for, state
        self.history = list(state.history) if state else []
        self._earlier = (self.history[-1].seconds, self.history[-1].tracing_seconds) if state else (0.0, 0.0)

    def on_train_begin(self, logs: Any = None) -> None:
        if self._state:
            self.model.stages.resume(self.history[-1].steps, self._state.stage_ends)
            self._state.restore(self.model.autoencoder, self.model.optimizer)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        # A callback such as `TerminateOnNaN` may have dealt with it.
        self._is_abandoned = self.model.stop_training and not math.isfinite(logs["loss"])
        self._check_finite(logs["loss"])
        if self._hooks.on_progress:
            share_of_epoch = min(1, (batch + 1) / self.params["steps"])
            self._hooks.on_progress((self._epoch + share_of_epoch) / self.params["epochs"])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.history.append(self._summary(logs))
        with self._clock.paused():
            variables = [variable.numpy() for variable in self.model.autoencoder.variables]
            self._check_finite(sum(float(array.sum(dtype="float64")) for array in variables))
            if self._hooks.on_epoch and not self._is_abandoned:
                optimizer = [variable.numpy() for variable in self.model.optimizer.variables]
                ends = self.model.stages.schedule.ends
                self._hooks.on_epoch(State(variables, optimizer, list(self.history), ends, self._built_for))

    def _summary(self, logs: dict[str, float]) -> Epoch:
        earlier_seconds, earlier_tracing = self._earlier
        return Epoch(
            number=self._epoch + 1,
            stage=self.model.stage or max(1, len(self.model.pairs)),
            steps=self.model.stages.steps,
            loss=logs["loss"],
            validation_mse=logs.get("val_mse"),
            seconds=earlier_seconds + self._clock.seconds - self.model.tracing_seconds,
            tracing_seconds=earlier_tracing + self.model.tracing_seconds,
        )

    def _check_finite(self, value: float) -> None:
        if not math.isfinite(value) and not self._is_abandoned:
            raise FloatingPointError(
                f"training diverged in epoch {self._epoch + 1}: the loss or a weight became {value}; "
                "try a lower learning rate or another loss"
            )
