import numpy as np
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import signal

from rcae_tf import tiling, transforms

sides = st.integers(1, 12)


@given(sides, sides, st.integers(1, 3), st.integers(0, 4))
@example(1, 1, 1, 0)
@example(2, 9, 2, 4)
def test_correlations_equal_scipys(height, width, count, reach):
    blocks = np.random.default_rng(0).normal(size=(height, width, count, 3)).astype(np.float32)
    found = transforms.Correlations(reach).add(tf.constant(blocks)).total()
    padded = np.pad(blocks, ((reach, reach), (reach, reach), (0, 0), (0, 0)))
    for k, j in np.ndindex(3, 3):
        expected = signal.correlate(padded[..., j], blocks[..., k], "valid")[..., 0]
        np.testing.assert_allclose(found[:, :, k, j], expected, atol=1e-5 * blocks.size)


@given(sides, sides, st.integers(1, 3), st.integers(0, 4))
@example(1, 1, 1, 0)
@example(2, 9, 2, 4)
def test_correlations_with_targets_equal_scipys(height, width, count, reach):
    maps = np.random.default_rng(0).normal(size=(height, width, count, 5)).astype(np.float32)
    blocks, targets = maps[..., :3], maps[..., 3:]
    found = transforms.Correlations(reach).add(tf.constant(blocks), targets=targets).with_targets()
    padded = np.pad(targets, ((reach, reach), (reach, reach), (0, 0), (0, 0)))
    for channel, k in np.ndindex(2, 3):
        expected = signal.correlate(padded[..., channel], blocks[..., k], "valid")[..., 0]
        np.testing.assert_allclose(found[:, :, channel, k], expected, atol=1e-5 * blocks.size)


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 4), st.integers(1, 12))
@example(30, 17, 3, 8)
@example(21, 30, 4, 2)
def test_blocks_count_every_near_pair_of_positions_once(height, width, reach, longest):
    height, width = height + reach, width + reach
    counts = np.zeros((height, width, height, width), int)
    for blocks in tiling.cover(height, width, reach, longest):
        for top, left in blocks.corners:
            assert top + blocks.size[0] <= height and left + blocks.size[1] <= width
            inside = np.s_[top : top + blocks.size[0], left : left + blocks.size[1]]
            counts[inside + inside] += blocks.sign
    y, x, other_y, other_x = np.indices(counts.shape, sparse=True)
    assert (counts[(abs(y - other_y) <= reach) & (abs(x - other_x) <= reach)] == 1).all()
