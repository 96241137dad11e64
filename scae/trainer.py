"""The one training step, for every strategy, stage, path and device."""

import time
from typing import Any

import keras
import tensorflow as tf

from rcae_tf.images import as_pixels
from rcae_tf.keras_defaults import keras_defaults

from . import fast, native_kernels
from .fast_network import FastNetwork
from .freezing import PairwiseFreezing
from .pairs import Pair, find_pairs, in_order
from .shampoo import Shampoo

type Gradients = tuple[tf.Tensor, list[tf.Tensor], tf.Tensor | None]


class Trainer(keras.Model):
    """Trains an autoencoder in place, whole or one pair at a time, with the usual `compile` and `fit`.

    `fit` takes images alone, or images and targets. Saving a trainer saves the autoencoder that it trains.

    Args:
        autoencoder: a built Keras model whose output has the shape of its input.
        fast: use the fast path if it computes the same function as this model's layers.
        xla: let the fast path compile each stage, which takes seconds and repays them in a few hundred steps.

    Attributes:
        stage: None while the whole model trains, or the number of the pair in training, from 1. The pairs outside it
            are frozen, and the pairs inside it are left out.
        fast: whether the fast path is in use.
        tracing_seconds: the time so far spent on each stage's first step, which traces and compiles.
    """

    train_function: Any
    compile = keras_defaults()(keras.Model.compile)
    evaluate = keras_defaults()(keras.Model.evaluate)
    predict = keras_defaults()(keras.Model.predict)

    @keras_defaults()
    def __init__(self, autoencoder: keras.Model, fast: bool = True, xla: bool = True) -> None:
        # Keras scales the loss only if the model that it compiles has a mixed policy.
        is_mixed = autoencoder.compute_dtype != autoencoder.variable_dtype
        super().__init__(name="trainer", dtype=autoencoder.dtype_policy if is_mixed else None)
        self.autoencoder = autoencoder
        # In a closure, because Keras would track the layers of an attribute a second time.
        pairs = find_pairs(autoencoder)
        self._pairs = lambda: pairs
        self.fast = fast and _recognised(pairs)
        self._xla = xla
        self.stage: int | None = None
        self.tracing_seconds = 0.0
        self.built = True

    @property
    def pairs(self) -> list[Pair]:
        return self._pairs()

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        if self.stage is None:
            return list(self.autoencoder.trainable_weights)
        return [weight for layer in self.pairs[self.stage - 1].layers for weight in layer.trainable_weights]

    @property
    def stop_training(self) -> bool:
        return self._stop_training

    @stop_training.setter
    def stop_training(self, stop: bool) -> None:
        # Stopping before the last stage would leave untrained pairs in the model, so it ends the stage instead.
        freezing = getattr(self, "_freezing", None)
        self._stop_training = stop and (freezing is None or freezing.end_stage())

    def select(self, stage: int | None, optimizer: keras.Optimizer) -> None:
        """Go on with this pair, or with the whole model for None, and with an optimizer that has not been used."""
        self.stage, self.optimizer = stage, optimizer
        self.test_function = self.predict_function = None
        self.make_train_function(force=True)

    @keras_defaults()
    def fit(self, *arguments: Any, callbacks: Any = None, **keywords: Any) -> keras.callbacks.History:
        others = [callback for callback in callbacks or () if not isinstance(callback, PairwiseFreezing)]
        freezing = [callback for callback in callbacks or () if isinstance(callback, PairwiseFreezing)]
        self._freezing = freezing[0] if freezing else None
        if self._freezing:
            self._freezing.others = others
        try:
            # The stage must change before any other callback looks at the model or its optimizer.
            return super().fit(*arguments, callbacks=[*freezing, *others], **keywords)
        finally:
            self._freezing = None
            if freezing:
                self.select(None, self.optimizer.from_config(self.optimizer.get_config()))

    def save(self, *arguments: Any, **keywords: Any) -> None:
        self.autoencoder.save(*arguments, **keywords)

    def save_weights(self, *arguments: Any, **keywords: Any) -> None:
        self.autoencoder.save_weights(*arguments, **keywords)

    def load_weights(self, *arguments: Any, **keywords: Any) -> None:
        self.autoencoder.load_weights(*arguments, **keywords)

    def __call__(self, images: Any, **keywords: Any) -> tf.Tensor:
        # Keras casts the inputs of `call` to float, after which their scale is unknown.
        return super().__call__(as_pixels(images), **keywords)

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Return the output of the current stage's network, computed by stock layers."""
        if self.stage is None:
            return self.autoencoder(images, training=training)
        active = self.pairs[self.stage - 1].layers
        for layer in in_order(self.pairs[: self.stage]):
            # Frozen layers infer, so that their batch statistics stay frozen too.
            images = layer(images, training=training and layer in active)
        return images

    def train_step(self, data: Any) -> None:
        """Take one step on this replica's part of a batch.

        Besides what `fit` allows, `data` may be a dictionary of "images" and "features", the flattened outputs of the
        frozen encoders; with no columns they are computed here.
        """
        features = None
        if isinstance(data, dict):
            data, features = data["images"], data["features"]
        images, targets, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        count = tf.cast(tf.shape(images)[0], tf.float32)
        loss, gradients, outputs = self._gradients(images, targets, sample_weight, features)
        if isinstance(self.optimizer, Shampoo):
            self.optimizer.refresh()
        replicas = tf.distribute.get_replica_context()
        if replicas.num_replicas_in_sync > 1:
            # The optimizer sums over replicas, whose parts of a batch may differ in size, or be empty.
            share = count / replicas.all_reduce("sum", count)
            loss, *gradients = (tf.where(count > 0, value, 0.0) for value in (loss, *gradients))
            self._apply(loss, [share * gradient for gradient in gradients], count)
        else:
            self._compiled_apply(loss, gradients, count)
        if outputs is not None:
            self.compute_metrics(images, as_pixels(images if targets is None else targets), outputs, sample_weight)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        images, targets, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        return super().test_step((images, as_pixels(images if targets is None else targets), sample_weight))

    def make_train_function(self, force: bool = False) -> None:
        """Prepare the function that takes `steps_per_execution` steps, for the current stage and optimizer."""
        if self.train_function is not None and not force:
            return
        with self.distribute_strategy.scope():
            if not self.optimizer.built:
                self.optimizer.build(self.trainable_weights)
        self.network = self._fused_gradients = None
        self._compiled_apply = self._apply
        if self.fast:
            self.network = FastNetwork(self.pairs[: self.stage], frozen=(self.stage or 1) - 1, xla=self._xla)
            if self._compile_metrics is None and self._compile_loss._user_loss_weights is None:
                self._fused_gradients = self.network.gradient_function(self.loss, self.trainable_weights)
            self._compiled_apply = self.network.compiled(self._apply)

        def run(batch: Any) -> None:
            self.distribute_strategy.run(self.train_step, (batch,))

        def take_steps(iterator: Any, steps: tf.Tensor) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
            def step(taken: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                batch = iterator.get_next_as_optional()
                tf.cond(batch.has_value(), lambda: run(batch.get_value()), lambda: None)
                return taken + tf.cast(batch.has_value(), tf.int32), batch.has_value()

            taken, _ = tf.while_loop(lambda taken, more: more & (taken < steps), step, (0, True), parallel_iterations=1)
            return taken, self.get_metrics_result()

        graph = take_steps if self.run_eagerly else tf.function(take_steps, autograph=False)
        traced = False

        def train_function(iterator: Any) -> dict[str, tf.Tensor]:
            nonlocal traced
            first = 0
            if not traced:
                started = time.perf_counter()
                first = int(graph(iterator, tf.constant(1))[0])
                self.tracing_seconds += time.perf_counter() - started
                traced = True
            taken, logs = graph(iterator, tf.constant(self.steps_per_execution - first))
            if first + int(taken) == 0:
                raise StopIteration
            return logs

        self.train_function = train_function

    def _maybe_symbolic_build(self, *arguments: Any, **keywords: Any) -> None:
        """Do nothing: Keras's own fails on the batches of several workers, and the weights exist already."""

    def _apply(self, loss: tf.Tensor, gradients: list[tf.Tensor], count: tf.Tensor) -> None:
        self.optimizer.apply(gradients, self.trainable_weights)
        next(metric for metric in self.metrics if metric.name == "loss").update_state(loss, sample_weight=count)

    def _gradients(self, images: tf.Tensor, targets: Any, sample_weight: Any, features: Any) -> Gradients:
        """The mean loss of a batch, its gradients, and the outputs if any metric may need them."""
        if self._fused_gradients and sample_weight is None:
            loss, gradients = self._fused_gradients(images, targets, features)
            return loss, [self.optimizer.scale_loss(gradient) for gradient in gradients], None
        with tf.GradientTape() as tape:
            outputs = self.network.outputs(images, features) if self.network else self(images, training=True)
            loss = self.compute_loss(images, as_pixels(images if targets is None else targets), outputs, sample_weight)
            # Keras has divided the loss by the number of replicas, as if their parts were equal.
            loss *= self.distribute_strategy.num_replicas_in_sync
            scaled = self.optimizer.scale_loss(loss)
        return loss, tape.gradient(scaled, self.trainable_weights, unconnected_gradients="zero"), outputs


def _recognised(pairs: list[Pair]) -> bool:
    return bool(pairs) and all(
        fast.translate(half, native_kernels) for pair in pairs for half in (pair.encoder, pair.decoder)
    )
