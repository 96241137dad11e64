"""Takes one Keras `fit` through a schedule."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras.callbacks import Callback, EarlyStopping, SwapEMAWeights

from .schedule import Schedule


class Stages(Callback):
    """Has its trainer select each stage in turn, and makes each look like a `fit` of its own where that matters.

    A stage has a fresh optimizer and ends on its moving average. Callbacks that track a best value start again, since
    losses of two stages do not compare. A request to stop at an epoch's end ends only the stage, as the later pairs
    are still untrained; one that interrupts an epoch ends the run.

    Args:
        plan: gives the schedule, once `fit` has begun.
        make_optimizer: gives an unused optimizer for a stage of so many steps.
        callbacks: all the others of this `fit`.

    Attributes:
        steps: how many of the schedule's steps have begun.
    """

    _schedule: Schedule

    def __init__(
        self, plan: Callable[[], Schedule], make_optimizer: Callable[[int], keras.Optimizer], callbacks: list[Callback]
    ) -> None:
        super().__init__()
        self._plan, self._make_optimizer, self._callbacks = plan, make_optimizer, callbacks
        self._monitors = [(callback, callback.best) for callback in callbacks if hasattr(callback, "best")]
        self._index = self._epoch = self.steps = 0
        self._is_between_epochs = False

    def around_callbacks(self) -> list[Callback]:
        """Return what `fit` must be given: the stage changes before the others look, and ends after they have asked."""
        others = [_WarmUp(each, self) if isinstance(each, EarlyStopping) else each for each in self._callbacks]
        return [self, *others, keras.callbacks.LambdaCallback(on_epoch_end=self._decide_to_stop)]

    @property
    def schedule(self) -> Schedule:
        """The schedule, shortened by every request to stop so far."""
        is_asked = self._is_between_epochs and self.model.stop_training
        return self._schedule.cut(self.steps) if is_asked else self._schedule

    @property
    def first_epoch(self) -> int:
        """The epoch in which the current stage began."""
        return [0, *self._schedule.ends][self._index] // self._schedule.epoch_steps

    def resume(self, steps: int, ends: Sequence[int]) -> None:
        """Go to the stage in which an earlier run stood after so many steps, given the `ends` of its schedule."""
        for end in ends[:-1]:
            if end <= steps:
                self._schedule = self._schedule.cut(end)
        self.steps = steps
        if (index := self._schedule.index_at(steps - 1)) != self._index:
            self._select(index)

    def on_train_begin(self, logs: Any = None) -> None:
        self._schedule = self._plan()
        self._select(0)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch
        self.on_train_batch_begin(0)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        step = self._epoch * self._schedule.epoch_steps + batch
        self.steps = step + 1
        if (index := self._schedule.index_at(step)) != self._index:
            self._finish_stage()
            self._select(index)
            self._restart_monitors()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not self.model.stop_training:
            self._is_between_epochs = True
            self.steps = (epoch + 1) * self._schedule.epoch_steps

    def _decide_to_stop(self, epoch: int, logs: Any = None) -> None:
        if not self._is_between_epochs:
            return
        self._schedule, self._is_between_epochs = self.schedule, False
        if self.steps < self._schedule.ends[-1]:
            self.model.stop_training = False
        elif epoch + 1 < self.params["epochs"] and not self.model.stop_training:
            self._swap_averages_out()
            self.model.stop_training = True

    def _select(self, index: int) -> None:
        self._index = index
        stage = self._schedule.stages[index]
        self.model.select(stage, self._make_optimizer(stage.steps))

    def _finish_stage(self) -> None:
        """Do what Keras does at the end of a `fit`, in its order."""
        self._swap_averages_out()
        # A stage that `initial_epoch` skipped has no average yet.
        if self.model.optimizer.iterations.numpy():
            self.model.optimizer.finalize_variable_values(self.model.trainable_weights)
        for monitor, _ in self._monitors:
            monitor.on_train_end()
        self.model.reset_metrics()

    def _swap_averages_out(self) -> None:
        """`SwapEMAWeights` leaves the averages in the model until the next epoch, when the optimizer is another."""
        for callback in self._callbacks:
            if isinstance(callback, SwapEMAWeights):
                callback.on_epoch_begin(self._epoch)

    def _restart_monitors(self) -> None:
        for monitor, first_best in self._monitors:
            # `ModelCheckpoint` has no method that forgets its best value.
            monitor.best = first_best
            monitor.on_train_begin()


class _WarmUp(keras.callbacks.CallbackList):
    """Keeps the first `start_from_epoch` epochs of every stage from an `EarlyStopping`."""

    def __init__(self, stopping: EarlyStopping, stages: Stages) -> None:
        super().__init__([stopping])
        self._stopping, self._stages = stopping, stages

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if epoch - self._stages.first_epoch >= self._stopping.start_from_epoch:
            self._stopping.on_epoch_end(epoch, logs)
