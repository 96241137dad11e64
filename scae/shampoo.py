"""The tuned recipe's optimizer."""

import math
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from .keras_internals import variable_index

MOMENTUM = 0.9
# The share of the newest gradient that is mixed into a kernel's momentum, as in Nesterov's method, to damp its swings.
LOOK_AHEAD = 0.2
MEMORY = 0.98
DAMPING = 1e-3
KERNEL_STEP = 0.25
LARGEST_FACTOR = 512
WARM_STEPS = 10
UNDECAYED = ("bias", "gamma", "beta")


class Shampoo(keras.optimizers.Optimizer):
    """Steps along each kernel's momentum, whitened on both sides; biases follow Adam.

    With a kernel's gradient G as a matrix (patch values, filters), L and R are running means of G G' and G' G, and the
    step is L^(-1/2) M R^(-1/2) for the momentum M, scaled to a fixed root mean square. Neighbouring pixels are nearly
    equal, so an autoencoder is badly conditioned in just the way that L undoes.

    The inverse roots need an eigendecomposition, which XLA does slowly, so the step calls `refresh` outside XLA.

    Args:
        learning_rate: the peak rate. It is a variable rather than a schedule, so that callbacks can set it.
        steps: if given, the rate rises to its peak over a twentieth of these, and then falls linearly to zero.
        kernel_decay: weight decay that follows that rise and fall, as Keras's `weight_decay` would not.
    """

    def __init__(
        self, learning_rate: Any = 0.01, steps: int | None = None, kernel_decay: float = 0.0, **keywords: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **{"name": "shampoo", **keywords})
        self.steps, self.kernel_decay = steps, kernel_decay

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"steps": self.steps, "kernel_decay": self.kernel_decay}

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self._decays = [not any(name in variable.name for name in UNDECAYED) for variable in variables]
        self._momenta, self._squares, self._covariances, self._roots = [], [], [], []
        for variable in variables:
            sides = _factor_sides(tuple(variable.shape))
            self._momenta.append(self.add_variable_from_reference(variable, "momentum"))
            self._squares.append(self.add_variable(() if sides else variable.shape))
            self._covariances.append([self.add_variable((side, side)) for side in sides])
            self._roots.append([self.add_variable((side, side), "identity") for side in sides])

    def update_step(self, gradient: tf.Tensor, variable: keras.Variable, learning_rate: tf.Tensor) -> None:
        index = variable_index(self, variable)
        # TensorFlow would regroup plain products, and training amplifies such rounding into other weights.
        ramped = partial(tf.math.multiply_no_nan, y=self._share_of_peak())
        if self._decays[index]:
            self.assign_sub(variable, variable * ramped(self.kernel_decay * learning_rate))
        momentum = _average(self._momenta[index], gradient, MOMENTUM)
        if sides := _factor_sides(tuple(variable.shape)):
            gradient = tf.reshape(gradient, sides)
            step = (1 - LOOK_AHEAD) * tf.reshape(momentum, sides) + LOOK_AHEAD * gradient
            for axis, (covariance, root) in enumerate(zip(self._covariances[index], self._roots[index], strict=True)):
                others = [other for other in range(len(sides)) if other != axis]
                rows = tf.reshape(tf.transpose(gradient, [axis, *others]), (sides[axis], -1))
                _average(covariance, tf.matmul(rows, rows, transpose_b=True), MEMORY)
                # Each pass acts on the first axis and moves it last, which restores the order in the end.
                step = tf.transpose(root.value @ tf.reshape(step, (sides[axis], -1)))
            step = tf.reshape(KERNEL_STEP * step * tf.math.rsqrt(tf.reduce_mean(step**2) + 1e-30), variable.shape)
        else:
            count = tf.cast(self.iterations + 1, tf.float32)
            square = _average(self._squares[index], gradient**2, MEMORY) / (1 - MEMORY**count)
            step = momentum / (1 - MOMENTUM**count) / (tf.sqrt(square) + 1e-9)
        self.assign_sub(variable, ramped(learning_rate) * step)

    def _share_of_peak(self) -> tf.Tensor | float:
        if self.steps is None:
            return 1.0
        step = tf.cast(self.iterations, tf.float32)
        rising = (step + 1) / max(self.steps / 20, WARM_STEPS)
        falling = tf.nn.relu(self.steps - step) / (0.95 * self.steps)
        return tf.minimum(rising, falling)

    def refresh(self) -> None:
        """Recompute the inverse roots after steps 1, 4, 9, 16, ...: ever more rarely, as the statistics settle."""

        def recompute() -> None:
            for covariances, roots in zip(self._covariances, self._roots, strict=True):
                for covariance, root in zip(covariances, roots, strict=True):
                    root.value.assign(_inverse_root(covariance.value))

        count = tf.cast(self.iterations, tf.float64)
        tf.cond((count > 0) & (tf.round(tf.sqrt(count)) ** 2 == count), recompute, lambda: None)


def _factor_sides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape in which a weight is whitened along every axis, or () if it follows Adam."""
    if len(shape) < 2:
        return ()
    choices = ((math.prod(shape[:-1]), shape[-1]), (math.prod(shape[:-2]), *shape[-2:]))
    return next((sides for sides in choices if max(sides) <= LARGEST_FACTOR), ())


def _average(mean: keras.Variable, value: tf.Tensor, memory: float) -> tf.Tensor:
    updated = memory * mean + (1 - memory) * value
    mean.assign(updated)
    return updated


def _inverse_root(covariance: tf.Tensor) -> tf.Tensor:
    """(C / mean eigenvalue + DAMPING) ^ (-1/2). Damping makes it continuous, so that rounding is not amplified."""
    scaled = tf.math.divide_no_nan(covariance, tf.reduce_mean(tf.linalg.diag_part(covariance)))
    # A diverged run must reach the check that names the cause, rather than fail here.
    values, vectors = tf.linalg.eigh(
        tf.where(tf.math.is_finite(scaled), scaled, 0.0) + DAMPING * tf.eye(scaled.shape[0])
    )
    return tf.matmul(vectors * tf.math.rsqrt(tf.maximum(values, DAMPING)), vectors, transpose_b=True)
