"""One stage's network on the fast path: its outputs, and its loss and gradients in one function."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import tensorflow as tf
from keras import activations, losses

from rcae_tf.images import as_pixels

from ..pairs import Pair, decoders, encoders
from . import matrix_kernels, native_kernels
from .matrix_kernels import Differentiable
from .translation import ELEMENTWISE, Operation, run, translate

# Parts of a batch run side by side, and this many small images keep their patches in a core's own cache.
PART_SIZE = 32


def forward(chain: Sequence[keras.Layer]) -> Operation | None:
    """Return the function of float32 tensors (B, H, W, C) that equals the layers, or None if any is not recognised."""
    operations = translate(chain, native_kernels)
    return partial(run, operations) if operations else None


class Network:
    """The network made of some pairs, of which the first `frozen` do not train.

    Its functions take `images` (B, H, W, C) and `features`: the frozen encoders' output (B, h, w, K), or None.

    Args:
        xla: compile the matrix kernels, which takes seconds and is then fastest, rather than run the native ones.
    """

    def __init__(self, pairs: list[Pair], frozen: int, xla: bool) -> None:
        self._xla, self._kernels = xla, matrix_kernels if xla else native_kernels
        self._frozen = translate(encoders(pairs[:frozen]), self._kernels) or []
        self._rest = translate(encoders(pairs[frozen:]) + decoders(pairs), self._kernels) or []
        self._activation = self._rest.pop() if self._rest[-1] in ELEMENTWISE else activations.linear
        self.compiled = tf.function(jit_compile=True, autograph=False) if xla else lambda function: function
        self.outputs = self.compiled(self._outputs)

    @staticmethod
    def supports(pairs: list[Pair]) -> bool:
        return bool(pairs) and all(forward(pair.encoder) and forward(pair.decoder) for pair in pairs)

    def gradient_function(self, loss: Any, weights: list[keras.Variable]) -> Callable[..., Any] | None:
        """Return (images, targets, features) -> (loss, gradients), or None for a loss that is not known here."""
        if _is_plain(loss, losses.MeanSquaredError, losses.mean_squared_error):
            errors = self._squared_error
        elif _is_plain(loss, losses.BinaryCrossentropy, losses.binary_crossentropy):
            errors = _crossentropy
            if self._activation is not activations.sigmoid:
                return None
        else:
            return None

        barrier = self._kernels.barrier

        @self.compiled
        def gradients(images: tf.Tensor, targets: tf.Tensor | None, features: tf.Tensor | None) -> Any:
            pixels = self._pixels(images)
            with tf.GradientTape() as tape:
                logits = barrier(self._logits(pixels, features))
                values = errors(pixels if targets is None else self._pixels(targets), logits)
            slopes = tape.gradient(values, weights, tf.fill(tf.shape(values), 1 / tf.cast(tf.size(values), tf.float32)))
            # Without the barrier XLA computes the errors inside the sum, with slower code.
            return tf.reduce_mean(barrier(values)), slopes

        def in_parts(*batch: Any) -> Any:
            parts, rest = divmod(batch[0].shape[0] or 0, PART_SIZE)
            if parts < 2 or rest or not self._xla:
                return gradients(*batch)
            pieces = [[None] * parts if tensor is None else tf.split(tensor, parts) for tensor in batch]
            return _mean(list(map(gradients, *pieces, strict=True)))

        return in_parts

    def _pixels(self, images: tf.Tensor) -> tf.Tensor:
        return self._kernels.arrange(as_pixels(images))

    def _outputs(self, images: tf.Tensor, features: tf.Tensor | None) -> tf.Tensor:
        return self._kernels.arrange(self._activation(self._logits(self._pixels(images), features)))

    def _logits(self, pixels: tf.Tensor, features: tf.Tensor | None) -> tf.Tensor:
        codes = run(self._frozen, pixels) if features is None else self._kernels.arrange(features)
        return run(self._rest, codes)

    def _squared_error(self, targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        return tf.square(self._activation(logits) - targets)


def _mean(results: list[Any]) -> Any:
    return tf.nest.map_structure(lambda *parts: tf.add_n(parts) / len(parts), *results)


def _crossentropy(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    @tf.custom_gradient
    def errors(logits: tf.Tensor) -> Differentiable:
        values = tf.nn.relu(logits) - logits * targets + tf.math.log(1 + tf.exp(-tf.abs(logits)))
        return values, lambda outer: (tf.sigmoid(logits) - targets) * outer

    return errors(logits)


def _is_plain(loss: Any, kind: type[keras.Loss], function: Callable[..., Any]) -> bool:
    """Whether a loss is this one with its default settings, given by name, as a function or as an object."""
    loss = losses.get(loss) if isinstance(loss, str) else loss
    if type(loss) is kind:
        return bool(loss.get_config() == kind(name=loss.name).get_config())
    return loss is function
