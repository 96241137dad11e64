"""Rewrites a convolution beside a pooling or an upsampling as one convolution on 2 x 2 blocks of pixels.

The four responses in a pooling window come from four shifted copies of the kernel at stride 2, and a convolution at
stride 2 is one at stride 1 on blocks. Likewise each upsampled code adds the sum of those four copies. Either way the
large, thin tensor is never made. Images here have their rows and columns on axes 1 and 2.
"""

from itertools import product

import tensorflow as tf


def pooling_kernel(kernel: tf.Tensor) -> tf.Tensor:
    """A Conv2D's (k, k, C, F) as (n, n, 4C, 4F), whose four groups of outputs are a pooling window's responses."""
    return _on_blocks(tf.concat(_shifted_copies(kernel), axis=-1))


def upsampling_kernel(kernel: tf.Tensor) -> tf.Tensor:
    """A Conv2DTranspose's (k, k, C, F) as (n, n, 4C, F), which maps codes that were not upsampled to blocks."""
    return _on_blocks(tf.add_n(_shifted_copies(kernel)))


def even_sides(images: tf.Tensor) -> tf.Tensor:
    _, height, width, _ = images.shape
    return tf.pad(images, [(0, 0), (0, height % 2), (0, width % 2), (0, 0)]) if height % 2 or width % 2 else images


def trim_pooled(pooled: tf.Tensor, images: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Drop the window that `even_sides` may have added to the images."""
    _, height, width, _ = images.shape
    return pooled[:, : (height - kernel.shape[0] + 1) // 2, : (width - kernel.shape[0] + 1) // 2]


def trim_upsampled(images: tf.Tensor, codes: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Drop the last half block, which a kernel of even side leaves empty."""
    return images[:, : 2 * codes.shape[1] + kernel.shape[0] - 1, : 2 * codes.shape[2] + kernel.shape[0] - 1]


def _shifted_copies(kernel: tf.Tensor) -> list[tf.Tensor]:
    """The kernel at each of the four offsets of a pooling window, in a frame of even side."""
    spare = 2 - kernel.shape[0] % 2
    return [
        tf.pad(kernel, [(row, spare - row), (column, spare - column), (0, 0), (0, 0)])
        for row, column in product(range(2), repeat=2)
    ]


def _on_blocks(kernel: tf.Tensor) -> tf.Tensor:
    side, _, channels, filters = kernel.shape
    kernel = tf.reshape(kernel, (side // 2, 2, side // 2, 2, channels, filters))
    return tf.reshape(tf.transpose(kernel, (0, 2, 1, 3, 4, 5)), (side // 2, side // 2, 4 * channels, filters))
