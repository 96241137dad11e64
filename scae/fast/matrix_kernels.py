"""The stack's four kinds of layer, each as one matrix product: the fastest way, once XLA has compiled it.

Tensors here are (channels, height, width, batch). With the batch last, every shift copies long contiguous runs, and a
convolution is `weights @ patches` with no transposition of the large operand.
"""

from collections.abc import Callable

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from . import native_kernels
from .blocks import even_sides, pooling_kernel, trim_pooled, trim_upsampled, upsampling_kernel

type Differentiable = tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]
ROWS, COLUMNS = 1, 2


def arrange(images: tf.Tensor) -> tf.Tensor:
    """(B, H, W, C) to (C, H, W, B), or back."""
    return tf.transpose(images, (3, 1, 2, 0))


def by_channel(values: object) -> tf.Tensor:
    return tf.reshape(tf.cast(values, tf.float32), (-1, 1, 1, 1))


def convolve(images: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    if images.shape[1:3] == kernel.shape[:2]:
        return _dense(native_kernels.convolve, images, kernel, bias)
    return _convolve(images, kernel) + by_channel(bias)


def convolve_transposed(codes: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    if codes.shape[1:3] == (1, 1):
        return _dense(native_kernels.convolve_transposed, codes, kernel, bias)
    return _convolve_transposed(codes, kernel) + by_channel(bias)


def convolve_and_pool(images: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    channels, height, width, _ = images.shape
    blocks = tf.reshape(even_sides(images), (channels, (height + 1) // 2, 2, (width + 1) // 2, 2, -1))
    blocks = tf.reshape(tf.transpose(blocks, (2, 4, 0, 1, 3, 5)), (4 * channels, *blocks.shape[1:5:2], -1))
    responses = _convolve(blocks, pooling_kernel(kernel))
    pooled = _first_maximum(tf.reshape(responses, (4, kernel.shape[-1], *responses.shape[1:3], -1)))
    return trim_pooled(pooled, images, kernel) + by_channel(bias)


def upsample_and_convolve(codes: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    channels = kernel.shape[2]
    blocks = _convolve_transposed(codes, upsampling_kernel(kernel))
    _, height, width, _ = blocks.shape
    images = tf.transpose(tf.reshape(blocks, (2, 2, channels, height, width, -1)), (2, 3, 0, 4, 1, 5))
    images = tf.reshape(images, (channels, 2 * height, 2 * width, -1))
    return trim_upsampled(images, codes, kernel) + by_channel(bias)


def _dense(layer: Callable[..., tf.Tensor], tensor: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """A layer with one position. Its kernel is the large operand, so the batch goes first to spare transposing that."""
    rows = barrier(arrange(barrier(tensor)))
    return barrier(arrange(barrier(layer(rows, barrier(kernel), bias))))


def _convolve(images: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """A valid Conv2D: (C, H, W, B) and a kernel (k, k, C, F) give (F, H - k + 1, W - k + 1, B)."""
    size, _, _, filters = kernel.shape
    patches = _unfold(_unfold(images, size, COLUMNS), size, ROWS)
    return _mix(tf.transpose(tf.reshape(kernel, (-1, filters))), patches)


def _convolve_transposed(codes: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """A valid Conv2DTranspose: (F, H, W, B) and a kernel (k, k, C, F) give (C, H + k - 1, W + k - 1, B)."""
    size, _, channels, filters = kernel.shape
    if channels >= 2 * filters:
        # The codes are much the thinner side, so it moves less memory to shift their columns than the output's.
        strips = _unfold(tf.pad(codes, [(0, 0), (0, 0), (size - 1, size - 1), (0, 0)]), size, COLUMNS)
        weights = tf.reshape(tf.transpose(kernel[:, ::-1], (0, 2, 1, 3)), (size * channels, -1))
        return _fold(_mix(weights, strips), size, ROWS)
    patches = _mix(tf.reshape(kernel, (-1, filters)), codes)
    return _fold(_fold(patches, size, ROWS), size, COLUMNS)


def _mix(weights: tf.Tensor, tensor: tf.Tensor) -> tf.Tensor:
    """(F, C) times (C, H, W, B). Without the barriers XLA folds the reshapes in and leaves its fast matmul kernel."""
    flat = barrier(tf.reshape(barrier(tensor), (tensor.shape[0], -1)))
    mixed = barrier(_product(barrier(weights), flat))
    return barrier(tf.reshape(mixed, (weights.shape[0], *tensor.shape[1:3], -1)))


@tf.custom_gradient
def _product(weights: tf.Tensor, flat: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tuple[tf.Tensor, ...]]]:
    """A matrix product whose gradients transpose only the smaller operand, since XLA repacks what it transposes."""

    def backward(gradient: tf.Tensor) -> tuple[tf.Tensor, ...]:
        if weights.shape[0] < weights.shape[1]:
            of_weights = tf.transpose(_fence(tf.matmul(flat, gradient, transpose_b=True)))
        else:
            of_weights = tf.matmul(gradient, flat, transpose_b=True)
        return of_weights, _fence(tf.transpose(weights)) @ gradient

    return weights @ flat, backward


@tf.custom_gradient
def barrier(tensor: tf.Tensor) -> Differentiable:
    """The identity, across which XLA may not rearrange, in either pass."""
    return _fence(tensor), _fence


def _fence(tensor: tf.Tensor) -> tf.Tensor:
    return tf.ensure_shape(xla.optimization_barrier(tensor)[0], tensor.shape)


def _unfold(tensor: tf.Tensor, size: int, axis: int) -> tf.Tensor:
    """Stack `size` shifted views along the channels, which shortens `axis` by size - 1."""
    length = tensor.shape[axis] - size + 1

    @tf.custom_gradient
    def unfold(tensor: tf.Tensor) -> Differentiable:
        views = [tensor[(slice(None),) * axis + (slice(shift, shift + length),)] for shift in range(size)]
        return tf.concat(views, axis=0), lambda gradient: _fold(gradient, size, axis)

    return unfold(tensor)


def _fold(tensor: tf.Tensor, size: int, axis: int) -> tf.Tensor:
    """Add each view back where it came from. As each other's gradients, the two fuse better than automatic ones."""
    margins = [[(shift, size - 1 - shift) if each == axis else (0, 0) for each in range(4)] for shift in range(size)]

    @tf.custom_gradient
    def fold(tensor: tf.Tensor) -> Differentiable:
        shifted = map(tf.pad, tf.split(tensor, size), margins, strict=True)
        return tf.add_n(list(shifted)), lambda gradient: _unfold(gradient, size, axis)

    return fold(tensor)


@tf.custom_gradient
def _first_maximum(groups: tf.Tensor) -> Differentiable:
    """The maximum over a first axis of four. A tie sends the gradient to the first, as max-pooling does."""
    first, second, third, fourth = tf.unstack(groups)
    upper, lower = tf.maximum(first, second), tf.maximum(third, fourth)

    def backward(gradient: tf.Tensor) -> tf.Tensor:
        winner = tf.where(upper >= lower, tf.where(first >= second, 0, 1), tf.where(third >= fourth, 2, 3))
        return tf.stack([tf.where(winner == index, gradient, 0.0) for index in range(4)])

    return tf.maximum(upper, lower), backward
