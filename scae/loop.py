"""Runs many training steps in one call."""

import time
from collections.abc import Callable, Generator
from typing import Any

import keras
import tensorflow as tf

type Logs = dict[str, tf.Tensor]


class Loop:
    """A model's `train_function`. Unlike Keras's, it reads the metrics once a call, and times its first step apart.

    Args:
        on_traced: receives the seconds of the first step, which traces and compiles.
    """

    def __init__(self, model: keras.Model, on_traced: Callable[[float], None]) -> None:
        self._model, self._on_traced = model, on_traced
        self._is_traced = False
        trace = (lambda function: function) if model.run_eagerly else tf.function(autograph=False)
        self._traced_step, self._traced_steps = trace(self._step), trace(self._steps)

    def __call__(self, batches: Any) -> Logs:
        # `train_on_batch` passes its one batch in a generator.
        if isinstance(batches, Generator):
            self._traced_step(next(batches))
            return self._model.get_metrics_result()
        first = 0 if self._is_traced else self._first_step(batches)
        # Asked to stop before an epoch's first batch, Keras still takes that one.
        most = 1 if self._model.stop_training else self._model.steps_per_execution
        taken, logs = self._traced_steps(batches, tf.constant(most - first))
        if first + int(taken) == 0:
            raise StopIteration
        return logs

    def _first_step(self, batches: Any) -> int:
        started = time.perf_counter()
        taken = int(self._traced_steps(batches, tf.constant(1))[0])
        self._on_traced(time.perf_counter() - started)
        self._is_traced = True
        return taken

    def _step(self, batch: Any) -> None:
        self._model.distribute_strategy.run(self._model.train_step, (batch,))

    def _steps(self, batches: Any, most: tf.Tensor) -> tuple[tf.Tensor, Logs]:
        """Take at most so many steps, and return how many there were batches for."""

        def body(taken: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            batch = batches.get_next_as_optional()
            tf.cond(batch.has_value(), lambda: self._step(batch.get_value()), lambda: None)
            return taken + tf.cast(batch.has_value(), tf.int32), batch.has_value()

        taken, _ = tf.while_loop(lambda taken, more: more & (taken < most), body, (0, True), parallel_iterations=1)
        return taken, self._model.get_metrics_result()
