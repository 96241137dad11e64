"""The stack's four kinds of layer, each as one matrix product for XLA.

Tensors here are (channels, height, width, batch). With the batch last, every shift copies long contiguous runs, and a
convolution is `weights @ patches` with no transposition of the large operand.
"""

from collections.abc import Callable
from itertools import product

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

Differentiable = tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]


def convolve(images: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """A valid Conv2D: (C, H, W, B) and a kernel (k, k, C, F) give (F, H - k + 1, W - k + 1, B)."""
    size, _, _, filters = kernel.shape
    return _mix(tf.transpose(tf.reshape(kernel, (-1, filters))), _patches(images, size))


def convolve_transposed(codes: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """A valid Conv2DTranspose: (F, H, W, B) and a kernel (k, k, C, F) give (C, H + k - 1, W + k - 1, B)."""
    size, _, _, filters = kernel.shape
    return _overlap_add(_mix(tf.reshape(kernel, (-1, filters)), codes), size)


def convolve_and_pool(images: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`convolve`, then 2 x 2 max-pooling.

    The four responses in a pooling window come from four shifted copies of the kernel at stride 2, and a convolution
    at stride 2 is one at stride 1 on 2 x 2 blocks of pixels.
    """
    channels, height, width, _ = images.shape
    images = tf.pad(images, [(0, 0), (0, height % 2), (0, width % 2), (0, 0)])
    blocks = tf.reshape(images, (channels, (height + 1) // 2, 2, (width + 1) // 2, 2, -1))
    blocks = tf.reshape(tf.transpose(blocks, (2, 4, 0, 1, 3, 5)), (4 * channels, *blocks.shape[1:5:2], -1))
    responses = convolve(blocks, _on_blocks(tf.concat(_shifted_copies(kernel), axis=-1)))
    pooled = _first_maximum(tf.reshape(responses, (4, kernel.shape[-1], *responses.shape[1:3], -1)))
    return pooled[:, : (height - kernel.shape[0] + 1) // 2, : (width - kernel.shape[0] + 1) // 2]


def upsample_and_convolve(codes: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """2 x 2 nearest upsampling, then `convolve_transposed`: each code adds the sum of the four shifted kernels."""
    size, _, channels, _ = kernel.shape
    blocks = convolve_transposed(codes, _on_blocks(tf.add_n(_shifted_copies(kernel))))
    _, height, width, _ = blocks.shape
    images = tf.transpose(tf.reshape(blocks, (2, 2, channels, height, width, -1)), (2, 3, 0, 4, 1, 5))
    images = tf.reshape(images, (channels, 2 * height, 2 * width, -1))
    return images[:, : 2 * codes.shape[1] + size - 1, : 2 * codes.shape[2] + size - 1]


@tf.custom_gradient
def barrier(tensor: tf.Tensor) -> Differentiable:
    """The identity, across which XLA may not rearrange, in either pass."""
    return _fence(tensor), _fence


def _fence(tensor: tf.Tensor) -> tf.Tensor:
    return tf.ensure_shape(xla.optimization_barrier(tensor)[0], tensor.shape)


def _mix(weights: tf.Tensor, tensor: tf.Tensor) -> tf.Tensor:
    """(F, C) times (C, H, W, B). Without the barriers XLA folds the reshapes in and leaves its fast matmul kernel."""
    flat = barrier(tf.reshape(barrier(tensor), (tensor.shape[0], -1)))
    return barrier(tf.reshape(barrier(barrier(weights) @ flat), (weights.shape[0], *tensor.shape[1:3], -1)))


def _shifted_copies(kernel: tf.Tensor) -> list[tf.Tensor]:
    """The kernel at each of the four offsets of a pooling window, in a frame of even side."""
    spare = 2 - kernel.shape[0] % 2
    return [
        tf.pad(kernel, [(row, spare - row), (column, spare - column), (0, 0), (0, 0)])
        for row, column in product(range(2), repeat=2)
    ]


def _on_blocks(kernel: tf.Tensor) -> tf.Tensor:
    """(2n, 2n, C, F) as the (n, n, 4C, F) kernel that acts on 2 x 2 blocks of pixels."""
    side, _, channels, filters = kernel.shape
    kernel = tf.reshape(kernel, (side // 2, 2, side // 2, 2, channels, filters))
    return tf.reshape(tf.transpose(kernel, (0, 2, 1, 3, 4, 5)), (side // 2, side // 2, 4 * channels, filters))


def _patches(images: tf.Tensor, size: int) -> tf.Tensor:
    return _adjoint_pair(_gather, _scatter, images, size)


def _overlap_add(patches: tf.Tensor, size: int) -> tf.Tensor:
    return _adjoint_pair(_scatter, _gather, patches, size)


def _adjoint_pair(
    forward: Callable[[tf.Tensor, int], tf.Tensor],
    backward: Callable[[tf.Tensor, int], tf.Tensor],
    tensor: tf.Tensor,
    size: int,
) -> tf.Tensor:
    """Apply a linear map whose gradient is its adjoint, which XLA fuses better than the automatic gradient."""
    return tf.custom_gradient(lambda value: (forward(value, size), lambda gradient: backward(gradient, size)))(tensor)


def _gather(images: tf.Tensor, size: int) -> tf.Tensor:
    """(C, H, W, B) to every patch, (size * size * C, H - size + 1, W - size + 1, B)."""
    channels, height, width, _ = images.shape
    rows, columns = height - size + 1, width - size + 1
    if rows == columns == 1:
        return tf.reshape(tf.transpose(images, (1, 2, 0, 3)), (size * size * channels, 1, 1, -1))
    shifts = product(range(size), repeat=2)
    return tf.concat([images[:, row : row + rows, column : column + columns] for row, column in shifts], axis=0)


def _scatter(patches: tf.Tensor, size: int) -> tf.Tensor:
    """The adjoint of `_gather`: adds each patch back where it came from."""
    length, rows, columns, _ = patches.shape
    if rows == columns == 1:
        return tf.transpose(tf.reshape(patches, (size, size, length // size**2, -1)), (2, 0, 1, 3))
    return tf.add_n(
        [
            tf.pad(part, [(0, 0), (row, size - 1 - row), (column, size - 1 - column), (0, 0)])
            for part, (row, column) in zip(tf.split(patches, size * size), product(range(size), repeat=2), strict=True)
        ]
    )


@tf.custom_gradient
def _first_maximum(groups: tf.Tensor) -> Differentiable:
    """The maximum over a first axis of four. A tie sends the gradient to the first, as max-pooling does."""
    first, second, third, fourth = tf.unstack(groups)
    upper, lower = tf.maximum(first, second), tf.maximum(third, fourth)

    def backward(gradient: tf.Tensor) -> tf.Tensor:
        winner = tf.where(upper >= lower, tf.where(first >= second, 0, 1), tf.where(third >= fourth, 2, 3))
        return tf.stack([tf.where(winner == index, gradient, 0.0) for index in range(4)])

    return tf.maximum(upper, lower), backward
