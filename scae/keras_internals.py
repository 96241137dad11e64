"""Every private name of Keras that this package uses. Any minor release of Keras may change them."""

from typing import Any

import keras
from keras import optimizers
from keras.src.trainers.compile_utils import MetricsList

DECAY_EXCLUSIONS = ("_exclude_from_weight_decay", "_exclude_from_weight_decay_pattern")


class BuiltModel(keras.Model):
    """A model whose weights exist already."""

    def _maybe_symbolic_build(self, *arguments: Any, **keywords: Any) -> None:
        """Do nothing: Keras's own fails on the batches of several workers."""

    @property
    def has_bare_loss(self) -> bool:
        """Whether it was compiled with neither metrics nor loss weights."""
        return self._compile_metrics is None and self._compile_loss._user_loss_weights is None


class Directions(MetricsList):
    """Metrics that report nothing. A callback that watches a log of the same name learns which way is better."""

    def result(self) -> dict[str, Any]:
        return {}

    def reset_state(self) -> None:
        """Do nothing, since they are never updated."""


def producer(tensor: keras.KerasTensor) -> tuple[keras.Operation, list[keras.KerasTensor]]:
    """Return what made a tensor, and from which. A layer's public `input` is ambiguous once it serves two models."""
    operation, node_index, _ = tensor._keras_history
    return operation, operation._inbound_nodes[node_index].input_tensors


def variable_index(optimizer: keras.Optimizer, variable: Any) -> int:
    """Return the place of a variable, or of a replica's copy of it, among those that an optimizer was built for."""
    return optimizer._get_variable_index(variable)


def is_profiling(callback: keras.callbacks.TensorBoard) -> bool:
    return callback._should_trace


def fresh_copy(optimizer: keras.Optimizer) -> keras.Optimizer:
    """Return an unused optimizer of the same settings. A config alone loses decay exclusions and own schedules."""
    if isinstance(optimizer, optimizers.LossScaleOptimizer):
        inner = fresh_copy(optimizer.inner_optimizer)
        return type(optimizer)(inner, optimizer.initial_scale, optimizer.dynamic_growth_steps, optimizer.name)
    if isinstance(routes := getattr(optimizer, "_optimizer_map", None), optimizers.OptimizerMap):
        copies = {pattern: fresh_copy(inner) for pattern, inner in routes.items()}
        routes = optimizers.OptimizerMap(fresh_copy(routes.default_optimizer), copies)
        return type(optimizer)(routes, optimizer.loss_scale_factor, optimizer.name)
    copy = optimizer.from_config(_config_with_live_schedule(optimizer))
    vars(copy).update({name: value for name, value in vars(optimizer).items() if name in DECAY_EXCLUSIONS})
    return copy


def _config_with_live_schedule(optimizer: keras.Optimizer) -> dict[str, Any]:
    if isinstance(optimizer._learning_rate, keras.Variable):
        return optimizer.get_config()
    # A schedule need not be serialisable, so the config comes from a stand-in that has none.
    stand_in = object.__new__(type(optimizer))
    vars(stand_in).update(vars(optimizer), _learning_rate=None)
    return stand_in.get_config() | {"learning_rate": optimizer._learning_rate}
