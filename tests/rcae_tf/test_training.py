import json
import re

import numpy as np
import pytest
import tensorflow as tf

import rcae_tf

GOOD = np.full((2, 8, 10, 1), 0.25, np.float32)


def test_the_seed_decides_the_model_and_progress_rises_to_one(crops, capsys):
    shares = []
    first = rcae_tf.train(crops(5), (4, 3), 3, seed=1, on_progress=shares.append)
    again, other = (rcae_tf.train(crops(5), (4, 3), 3, seed=seed) for seed in (1, 2))
    np.testing.assert_array_equal(first.solutions[1].filters, again.solutions[1].filters)
    assert not np.allclose(first.solutions[0].filters, other.solutions[0].filters)
    assert shares == sorted(shares) and shares[-1] == 1
    assert json.loads(json.dumps(first.settings))["contraction"] == 0.001
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("images", "settings", "message"),
    [
        (GOOD, {"contraction": -1}, "0 or more; got -1"),
        (GOOD, {"contraction": float("nan")}, "finite"),
        (GOOD, {"contraction": "strong"}, "got 'strong'"),
        (GOOD, {"contraction": "auto", "solver": "paper"}, "exact solver without whitening"),
        (GOOD, {"contraction": "auto", "encoder": "patches"}, "Gaussian encoder"),
        (GOOD, {"kernel_size": 9}, "larger than the 8 x 10 images; a kernel size of at most 8"),
        (GOOD, {"kernel_size": 0}, "kernel_size"),
        (GOOD, {"filters": (4, 4), "kernel_size": 5}, "4 x 6 maps below layer 2"),
        (GOOD, {"filters": 2.5}, "filters must be a whole number"),
        (GOOD, {"filters": ()}, "filters must be a whole number"),
        (GOOD, {"pool": 5}, "pool must be at most 4"),
        (GOOD, {"solver": "adam"}, "exact, paper, coordinate"),
        (GOOD, {"cycles": 3}, "exact solver has no cycles"),
        (GOOD, {"seed": -1}, "seed"),
        (GOOD * np.nan, {}, "NaN"),
        (GOOD * 255, {}, r"in \[0, 1\]"),
        (GOOD.astype(np.int64), {}, "int64"),
        (GOOD[:0], {}, "no images"),
        (GOOD[0, :, :, 0], {}, "shaped"),
        (lambda: tf.data.Dataset.from_tensor_slices(np.concatenate([GOOD, GOOD * np.nan])), {}, "NaN"),
        (lambda: tf.data.Dataset.from_tensor_slices(GOOD).take(0), {}, "no images"),
        (lambda: tf.data.Dataset.range(8, 10).map(lambda side: tf.zeros((side, side, 1))), {}, "one shape"),
    ],
)
def test_bad_input_is_refused_before_the_work(images, settings, message):
    with pytest.raises(ValueError, match=message):
        rcae_tf.train(images() if callable(images) else images, **settings, on_progress=pytest.fail)


@pytest.mark.parametrize(("solver", "filters"), [("exact", 50_000), ("coordinate", 3000), ("paper", 10**7)])
def test_a_problem_too_large_is_refused_with_what_would_fit(solver, filters):
    images = np.zeros((1, 244, 244), np.uint8)
    with pytest.raises(MemoryError, match=r"GiB.*at most \d+ filters"):
        rcae_tf.train(images, filters, 7, solver=solver, on_progress=pytest.fail)
    with pytest.raises(MemoryError) as refusal:
        rcae_tf.gather(images, filters, 7, solver, memory_limit=2**32)
    most = int(re.search(r"at most (\d+) filters", str(refusal.value))[1])
    needed = [rcae_tf.SOLVERS[solver].bytes_needed((244, 244, 1), count, 7) for count in (most, most + 1)]
    assert needed[0] <= 2**32 < needed[1]


@pytest.mark.parametrize("deviation", [0.03, 0.08])
def test_noisy_images_alone_train_a_denoiser(crops, deviation):
    clean = 0.2 + 0.6 * crops(60, 32, 32)
    noisy = (clean + np.random.default_rng(0).normal(0, deviation, clean.shape)).clip(0, 1)
    result = rcae_tf.train(noisy[:50], 24, 5, "auto")
    assert result.settings["noise_variance"] ** 0.5 == pytest.approx(deviation, rel=0.15)
    assert np.square(result.autoencoder(noisy[50:]) - clean[50:]).mean() < 0.6 * deviation**2


def test_smooth_images_have_no_noise():
    ramps = np.linspace(0, 1, 20)[:, None] * np.linspace(0, 1, 30) * np.linspace(0.5, 1, 4)[:, None, None]
    assert rcae_tf.noise_variance(ramps) < 1e-10
    assert rcae_tf.noise_variance(np.zeros((1, 2, 2))) == 0
