"""Local errors and the outlier threshold."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from experiments.sources.image_set import ImageSet
from experiments.tasks import scoring


@given(st.integers(8, 20), st.integers(8, 20), st.integers(1, 4), st.integers(1, 8))
def test_errors_match_a_direct_search_over_windows(height, width, channels, window):
    images, reconstructions = np.random.default_rng(window).random((2, 3, height, width, channels), np.float32)
    images[0, 2:7, :5] = 2
    padded = np.pad(images - reconstructions, ((0, 0), (1, 1), (1, 1), (0, 0)), mode="edge")
    squares = np.square(sliding_window_view(padded, (3, 3), (1, 2)).mean(axis=(4, 5)))
    worst = sliding_window_view(squares, (window, window), (1, 2)).mean(axis=(3, 4, 5)).max(axis=(1, 2))
    mean = np.square(images - reconstructions).mean(axis=(1, 2, 3))
    expected = np.stack([mean, np.maximum(mean, worst)], axis=1)
    np.testing.assert_allclose(scoring.errors(ImageSet.of(images), reconstructions, window), expected, rtol=1e-4)


@pytest.mark.parametrize(("count", "rate"), [(9, 0.1), (299, 0.01)])
def test_the_threshold_flags_new_good_images_at_the_stated_rate(count, rate):
    random = np.random.default_rng(0)
    new = random.random((30_000, 8, 8, 1), np.float32)
    local = scoring.errors(ImageSet.of(new), np.zeros_like(new), 3)[:, 1]
    records = [
        scoring.calibrate(np.zeros_like, [ImageSet.of(good)], 3)
        for good in random.random((200, count, 8, 8, 1), np.float32)
    ]
    assert records[0].false_alarm_rate == rate
    assert np.mean([local > record.threshold for record in records]) == pytest.approx(rate, rel=0.3)
