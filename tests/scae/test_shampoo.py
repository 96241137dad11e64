import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.linalg import fractional_matrix_power

from scae import shampoo


@pytest.mark.parametrize(("shape", "sides"), [((3, 3, 2, 4), (18, 4)), ((5, 5, 24, 3), (25, 24, 3))])
def test_a_step_is_the_momentum_whitened_along_every_axis(shape, sides):
    first, second = np.random.default_rng(0).normal(size=(2, *shape)).astype("float32")
    kernel, optimizer = keras.Variable(np.zeros(shape, "float32")), shampoo.Shampoo(0.1)
    optimizer.apply([tf.constant(first)], [kernel])
    before = kernel.numpy()
    optimizer.refresh()
    optimizer.apply([tf.constant(second)], [kernel])

    momentum = (1 - shampoo.MOMENTUM) * (shampoo.MOMENTUM * first + second)
    step = (momentum + shampoo.LOOK_AHEAD * (second - momentum)).reshape(sides).astype("float64")
    for axis, side in enumerate(sides):
        rows = np.moveaxis(first.reshape(sides), axis, 0).reshape(side, -1).astype("float64")
        covariance = rows @ rows.T
        root = fractional_matrix_power(covariance * side / covariance.trace() + shampoo.DAMPING * np.eye(side), -0.5)
        step = np.moveaxis(np.tensordot(root, step, (1, axis)), 0, axis)
    expected = 0.1 * shampoo.KERNEL_STEP * step / np.sqrt(np.square(step).mean())
    np.testing.assert_allclose(before - kernel.numpy(), expected.reshape(shape), atol=1e-4)


def test_biases_follow_adam():
    ours, adams = (keras.Variable(np.zeros(5, "float32")) for _ in range(2))
    optimizer = shampoo.Shampoo(0.1)
    adam = keras.optimizers.Adam(0.1, shampoo.MOMENTUM, shampoo.MEMORY, epsilon=1e-12)
    for gradient in tf.constant(np.random.default_rng(0).normal(size=(4, 5)), tf.float32):
        optimizer.apply([gradient], [ours])
        adam.apply([gradient], [adams])
    np.testing.assert_allclose(ours.numpy(), adams.numpy(), atol=1e-5)
