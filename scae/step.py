"""The one training step, for every strategy, stage, path and device."""

from typing import Any

import keras
import tensorflow as tf

from rcae_tf.images import as_pixels

from . import fast
from .shampoo import Shampoo

type Gradients = tuple[tf.Tensor, list[tf.Tensor], tf.Tensor | None]


class Step:
    """Takes a step on one replica's part of a batch, with the stage and optimizer that a trainer has now.

    Besides what `fit` allows, a batch may be a dictionary of "images" (B, H, W, C) and "features" (B, h w K), the
    frozen encoders' output. The features are ignored unless there is a `feature_shape` (h, w, K).
    """

    def __init__(self, trainer: Any, network: fast.Network | None, feature_shape: tuple[int, ...] | None) -> None:
        self._trainer, self._network, self._feature_shape = trainer, network, feature_shape
        self._optimizer, self._weights = trainer.optimizer, trainer.trainable_weights
        can_fuse = trainer.has_bare_loss and not any(weight.regularizer for weight in self._weights)
        self._fused = network.gradient_function(trainer.loss, self._weights) if network and can_fuse else None
        self._compiled_apply = network.compiled(self._apply) if network else self._apply

    def __call__(self, batch: Any) -> None:
        features = None
        if isinstance(batch, dict):
            features = tf.reshape(batch["features"], (-1, *self._feature_shape)) if self._feature_shape else None
            batch = batch["images"]
        images, targets, sample_weight = keras.utils.unpack_x_y_sample_weight(batch)
        loss, gradients, outputs = self._gradients(images, targets, sample_weight, features)
        self._update(loss, gradients, tf.cast(tf.shape(images)[0], tf.float32))
        if outputs is not None:
            self._trainer.compute_metrics(images, target_pixels(images, targets), outputs, sample_weight)

    def _gradients(self, images: tf.Tensor, targets: Any, sample_weight: Any, features: Any) -> Gradients:
        """The mean loss of a batch, its scaled gradients, and the outputs if any metric may need them."""
        if self._fused and sample_weight is None:
            loss, gradients = self._fused(images, targets, features)
            return loss, [self._optimizer.scale_loss(gradient) for gradient in gradients], None
        with tf.GradientTape() as tape:
            outputs = self._network.outputs(images, features) if self._network else self._trainer(images, training=True)
            loss = self._trainer.compute_loss(images, target_pixels(images, targets), outputs, sample_weight)
            # Keras has divided the loss by the number of replicas, as if their parts were equal.
            loss *= self._trainer.distribute_strategy.num_replicas_in_sync
            scaled = self._optimizer.scale_loss(loss)
        return loss, tape.gradient(scaled, self._weights, unconnected_gradients="zero"), outputs

    def _update(self, loss: tf.Tensor, gradients: list[tf.Tensor], count: tf.Tensor) -> None:
        if isinstance(inner := getattr(self._optimizer, "inner_optimizer", self._optimizer), Shampoo):
            inner.refresh()
        replicas = tf.distribute.get_replica_context()
        if replicas.num_replicas_in_sync == 1:
            self._compiled_apply(loss, gradients, count)
            return
        # The optimizer sums over replicas, whose parts of a batch may differ in size, or be empty.
        share = count / replicas.all_reduce("sum", count)
        loss, *gradients = (tf.where(count > 0, value, 0.0) for value in (loss, *gradients))
        self._apply(loss, [share * gradient for gradient in gradients], count)

    def _apply(self, loss: tf.Tensor, gradients: list[tf.Tensor], count: tf.Tensor) -> None:
        self._optimizer.apply(gradients, self._weights)
        tracker = next(metric for metric in self._trainer.metrics if metric.name == "loss")
        tracker.update_state(loss, sample_weight=count)


def target_pixels(images: tf.Tensor, targets: tf.Tensor | None) -> tf.Tensor:
    return as_pixels(images if targets is None else targets)
