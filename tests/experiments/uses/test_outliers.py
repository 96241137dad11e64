"""Local errors and the outlier threshold."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from experiments import outliers


@given(st.integers(8, 20), st.integers(8, 20), st.integers(1, 4), st.integers(1, 8))
def test_errors_match_a_direct_search_over_windows(height, width, channels, window):
    images, reconstructions = np.random.default_rng(window).random((2, 3, height, width, channels), np.float32)
    squares = np.square(images - reconstructions)
    worst = sliding_window_view(squares, (window, window), (1, 2)).mean(axis=(3, 4, 5)).max(axis=(1, 2))
    expected = np.stack([squares.mean(axis=(1, 2, 3)), worst], axis=1)
    np.testing.assert_allclose(outliers.errors(images, reconstructions, window), expected, rtol=1e-4)


@pytest.mark.parametrize(("count", "rate"), [(9, 0.1), (299, 0.01)])
def test_the_threshold_flags_new_good_images_at_the_stated_rate(count, rate):
    random = np.random.default_rng(0)
    new = random.random((2000, 8, 8, 1), np.float32)
    local = outliers.errors(new, np.zeros_like(new), 3)[:, 1]
    records = [outliers.calibrate(np.zeros_like, random.random((count, 8, 8, 1), np.float32)) for _ in range(200)]
    assert records[0]["false_alarm_rate"] == rate
    assert np.mean([local > record["threshold"] for record in records]) == pytest.approx(rate, rel=0.3)
