"""The stack's four kinds of layer, on TensorFlow's own convolutions, which need no compiling.

Tensors here are (batch, height, width, channels), as in Keras.
"""

import tensorflow as tf

from .blocks import even_sides, pooling_kernel, trim_pooled, trim_upsampled, upsampling_kernel


def arrange(images: tf.Tensor) -> tf.Tensor:
    return images


def barrier(tensor: tf.Tensor) -> tf.Tensor:
    return tensor


def by_channel(values: object) -> tf.Tensor:
    return tf.cast(values, tf.float32)


def convolve(images: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    if images.shape[1:3] != kernel.shape[:2]:
        return tf.nn.bias_add(tf.nn.conv2d(images, kernel, 1, "VALID"), bias)
    weights = tf.reshape(kernel, (-1, kernel.shape[3]))
    return (tf.reshape(images, (-1, weights.shape[0])) @ weights + bias)[:, None, None]


def convolve_transposed(codes: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    size, _, channels, filters = kernel.shape
    if codes.shape[1:3] == (1, 1):
        patches = tf.matmul(codes[:, 0, 0], tf.reshape(kernel, (-1, filters)), transpose_b=True)
        return tf.nn.bias_add(tf.reshape(patches, (-1, size, size, channels)), bias)
    shape = (tf.shape(codes)[0], codes.shape[1] + size - 1, codes.shape[2] + size - 1, channels)
    return tf.nn.bias_add(tf.nn.conv2d_transpose(codes, kernel, shape, 1, "VALID"), bias)


def convolve_and_pool(images: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    responses = tf.nn.conv2d(tf.nn.space_to_depth(even_sides(images), 2), pooling_kernel(kernel), 1, "VALID")
    _, rows, columns, _ = responses.shape
    # With the four groups side by side, stock pooling takes their maximum, and breaks ties as it always does.
    pooled = tf.nn.max_pool2d(tf.reshape(responses, (-1, rows, 4 * columns, kernel.shape[3])), (1, 4), (1, 4), "VALID")
    return tf.nn.bias_add(trim_pooled(pooled, images, kernel), bias)


def upsample_and_convolve(codes: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    blocks = convolve_transposed(codes, upsampling_kernel(kernel), tf.tile(bias, [4]))
    return trim_upsampled(tf.nn.depth_to_space(blocks, 2), codes, kernel)
