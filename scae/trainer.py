"""The Keras model that trains an autoencoder, whole or a pair at a time."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from keras.optimizers import LossScaleOptimizer

from rcae_tf import InputValueError
from rcae_tf.images import as_pixels
from rcae_tf.keras_defaults import keras_defaults

from . import weights_file
from .fast import Network
from .freezing import PairwiseFreezing
from .keras_internals import BuiltModel, Directions, fresh_copy
from .loop import Loop
from .pairs import Pair, find_pairs, in_order
from .schedule import Schedule, Stage
from .stages import Stages
from .step import Step, target_pixels

with_defaults = keras_defaults(allow_mixed=True)


class Trainer(BuiltModel):
    """Trains an autoencoder in place, whole or one pair at a time, with the usual `compile` and `fit`.

    `fit` takes images alone, or images and targets. Saving a trainer saves the autoencoder that it trains.

    Args:
        autoencoder: a built Keras model whose output has the shape of its input.
        fast: use the fast path if it computes the same function as this model's layers.
        xla: let the fast path compile each stage, which takes seconds and repays them in a few hundred steps.

    Attributes:
        fast: whether the fast path is in use.
        stages: during a `fit` that follows a schedule, the callback that knows how far it is.
        tracing_seconds: the time so far spent on each stage's first step, which traces and compiles.
    """

    train_function: Any
    optimizer: keras.Optimizer
    compile = with_defaults(keras.Model.compile)
    evaluate = with_defaults(keras.Model.evaluate)
    predict = with_defaults(keras.Model.predict)
    train_on_batch = with_defaults(keras.Model.train_on_batch)
    test_on_batch = with_defaults(keras.Model.test_on_batch)
    predict_on_batch = with_defaults(keras.Model.predict_on_batch)

    @with_defaults
    def __init__(self, autoencoder: keras.Model, fast: bool = True, xla: bool = True) -> None:
        # Keras scales the loss only if the model that it compiles has a mixed policy.
        is_mixed = autoencoder.compute_dtype != autoencoder.variable_dtype
        super().__init__(name="trainer", dtype=autoencoder.dtype_policy if is_mixed else "float32")
        self.autoencoder = autoencoder
        # In a closure, because Keras would track the layers of an attribute a second time.
        pairs = find_pairs(autoencoder)
        self._pairs = lambda: pairs
        self.fast = fast and Network.supports(pairs)
        self._xla, self._stage = xla, Stage()
        # For callbacks that watch the `val_mse` of `train`.
        self._directions = Directions([keras.metrics.MeanSquaredError("mse")])
        self.stages: Stages | None = None
        self.tracing_seconds = 0.0
        self.built = True

    @property
    def pairs(self) -> list[Pair]:
        return self._pairs()

    @property
    def stage(self) -> int | None:
        """None while the whole model trains, or the number of the pair in training, from 1."""
        return self._stage.pair

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        layers = self.pairs[self.stage - 1].layers if self.stage else [self.autoencoder]
        return [weight for layer in layers for weight in layer.trainable_weights]

    @property
    def metrics_names(self) -> list[str]:
        return [metric.name for metric in self.metrics if metric is not self._directions]

    @with_defaults
    def fit(
        self,
        *arguments: Any,
        callbacks: Any = None,
        schedule: Schedule | None = None,
        make_optimizer: Callable[[int], keras.Optimizer] | None = None,
        **keywords: Any,
    ) -> keras.callbacks.History:
        """Keras's `fit`, which follows a `schedule`, or that of a `PairwiseFreezing` among the callbacks.

        Each stage's optimizer is a copy of the compiled one, unless `make_optimizer` gives it from the stage's steps.
        """
        listed = [] if callbacks is None else keras.tree.flatten(getattr(callbacks, "callbacks", callbacks))
        freezing = next((each for each in listed if isinstance(each, PairwiseFreezing)), None)
        if schedule and freezing:
            raise InputValueError(
                'this fit has a schedule already; ask train for strategy="pairwise", not PairwiseFreezing'
            )
        plan = (lambda: schedule) if schedule else freezing and freezing.schedule
        if plan is None or not self.compiled:
            return super().fit(*arguments, callbacks=callbacks, **keywords)
        compiled = self.optimizer
        self.stages = Stages(plan, make_optimizer or (lambda _: fresh_copy(compiled)), listed)
        try:
            return super().fit(*arguments, callbacks=self.stages.around_callbacks(), **keywords)
        finally:
            self.stages, self._stage, self.optimizer = None, Stage(), compiled
            self.train_function = self.test_function = self.predict_function = None

    def select(self, stage: Stage, optimizer: keras.Optimizer) -> None:
        """Go on with this stage, and with an optimizer that has not been used."""
        if isinstance(self.optimizer, LossScaleOptimizer) and not isinstance(optimizer, LossScaleOptimizer):
            optimizer = LossScaleOptimizer(optimizer)
        self._stage, self.optimizer = stage, optimizer
        self.test_function = self.predict_function = None
        self.make_train_function(force=True)

    def save(self, *arguments: Any, **keywords: Any) -> None:
        self.autoencoder.save(*arguments, **keywords)

    def save_weights(self, filepath: Any, *arguments: Any, **keywords: Any) -> None:
        """Save a file that the autoencoder can load, with the optimizer and the stage beside its weights."""
        self.autoencoder.save_weights(filepath, *arguments, **keywords)
        if self.compiled and self.optimizer.built and weights_file.is_extensible(filepath):
            place = {"steps": self.stages.steps, "ends": self.stages.schedule.ends} if self.stages else {}
            weights_file.extend(filepath, self.optimizer, place if self.stage else {})

    def load_weights(self, filepath: Any, *arguments: Any, **keywords: Any) -> None:
        self.autoencoder.load_weights(filepath, *arguments, **keywords)
        if not self.compiled or not weights_file.is_extensible(filepath):
            return
        variables, place = weights_file.read(filepath)
        if place and self.stages and self.stage:
            self.stages.resume(**place)
        # A pair's optimizer is of no use to the whole model, nor the reverse.
        if variables and bool(place) == bool(self.stage):
            self._build_optimizer()
            self.optimizer.load_own_variables(variables)

    def __call__(self, images: Any, **keywords: Any) -> tf.Tensor:
        # Keras casts the inputs of `call` to float, after which their scale is unknown.
        return super().__call__(as_pixels(images), **keywords)

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Return the output (B, H, W, C) of the current stage's network, computed by stock layers."""
        if self.stage is None:
            return self.autoencoder(images, training=training)
        active = self.pairs[self.stage - 1].layers
        for layer in in_order(self.pairs[: self.stage]):
            # Frozen layers infer, so that their batch statistics stay frozen too.
            images = layer(images, training=training and layer in active)
        return images

    def train_step(self, data: Any) -> None:
        self._step(data)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        images, targets, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        return super().test_step((images, target_pixels(images, targets), sample_weight))

    def make_train_function(self, force: bool = False) -> None:
        # Under a schedule only `select` forces one, so the compiled optimizer is never built in vain.
        if not force and (self.train_function or self.stages):
            return
        self._build_optimizer()
        frozen = (self.stage or 1) - 1
        network = Network(self.pairs[: self.stage], frozen, self._xla) if self.fast else None
        self._step = Step(self, network, self._stage.feature_shape)
        self.train_function = Loop(self, self._count_tracing)

    def _build_optimizer(self) -> None:
        if not self.optimizer.built:
            with self.distribute_strategy.scope():
                self.optimizer.build(self.trainable_weights)

    def _count_tracing(self, seconds: float) -> None:
        self.tracing_seconds += seconds
