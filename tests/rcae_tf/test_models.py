import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import signal

import rcae_tf

KINDS = {
    "exact": {},
    "whitened": {"whiten": True, "rectify": True, "pool": 2, "encoder": "patches"},
    "paper": {"solver": "paper"},
    "deep": {"filters": (6, 5), "rectify": True, "pool": 1},
    "deep coordinate": {"filters": (6, 5), "solver": "coordinate", "pool": 2},
}
LOAD_WITH_KERAS_ALONE = """
import pathlib, sys
sys.modules["rcae_tf"] = None
import keras, numpy
folder = pathlib.Path(sys.argv[1])
for path in folder.glob("*.keras"):
    inputs, outputs = numpy.load(path.with_suffix(".npz")).values()
    numpy.testing.assert_allclose(keras.saving.load_model(path)(inputs), outputs, atol=1e-5)
    print(path.stem)
"""


@pytest.fixture(scope="module")
def images(crops):
    return crops(30, 14, 17)


@pytest.fixture(scope="module")
def results(images):
    return {kind: rcae_tf.train(images, **{"filters": 12, "kernel_size": 3, **more}) for kind, more in KINDS.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_the_decoder_of_the_codes_is_the_autoencoder(results, images, kind):
    result = results[kind]
    outputs = result.autoencoder(images).numpy()
    assert outputs.shape == images.shape and outputs.min() >= 0 and outputs.max() <= 1
    np.testing.assert_array_equal(result.decoder(result.encoder(images)), outputs)
    np.testing.assert_allclose(rcae_tf.predictor(result.autoencoder)(images), outputs, atol=1e-5)


@pytest.mark.parametrize("kind", ["exact", "whitened", "paper"])
def test_the_models_compute_the_solvers_function(results, images, kind):
    solution = results[kind].solutions[0]
    encoder, margin = solution.encoder, 2 * solution.encoder.pads
    prepared = encoder.preparation.apply(images[:1]).numpy()[0]
    canvas = np.pad(prepared, ((margin, margin), (margin, margin), (0, 0)), "edge" if kind == "exact" else "constant")
    codes = np.tanh(
        np.dstack([signal.correlate(canvas, encoder.kernel[..., k], "valid") for k in range(12)]) + encoder.bias
    )
    np.testing.assert_allclose(results[kind].encoder(images[:1])[0], codes, atol=1e-4)
    decoded = sum(signal.convolve(codes[..., k, None], solution.filters[..., k]) for k in range(12))
    decoded = decoded[margin:, margin:][:14, :17]
    linear = results[kind].autoencoder.get_layer(index=-1).input
    unclipped = keras.Model(results[kind].autoencoder.input, linear)(images[:1])
    np.testing.assert_allclose(encoder.preparation.apply(unclipped)[0], decoded, atol=1e-3)
    error = np.square(decoded - prepared).sum() / np.square(prepared).sum()
    assert rcae_tf.relative_errors([solution], images[:1]) == [pytest.approx(error, rel=1e-2)]


def test_every_model_loads_with_keras_alone(results, images, tmp_path):
    for kind in ("whitened", "paper", "deep"):
        result = results[kind]
        for model in result.autoencoder, result.encoder, result.decoder, result.features:
            inputs = result.encoder(images[:2]) if model is result.decoder else images[:2]
            model.save(tmp_path / f"{kind}-{model.name}.keras")
            np.savez(tmp_path / f"{kind}-{model.name}.npz", inputs, model(inputs))
    done = subprocess.run([sys.executable, "-c", LOAD_WITH_KERAS_ALONE, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.split()) == 12


@pytest.mark.parametrize("size", [(40, 31), (2, 5), (1, 1)])
def test_the_exact_model_takes_any_size_and_keeps_colour(results, crops, size):
    other = crops(4, *size, seed=1)
    assert np.square(results["exact"].autoencoder(other) - other).mean() < 1e-3


def test_the_exact_model_exports_for_any_size(results, crops, tmp_path):
    model = results["exact"].autoencoder
    model.export(tmp_path / "exported", verbose=False)
    exported = tf.saved_model.load(str(tmp_path / "exported"))
    for other in crops(2, 9, 20), crops(1, 1, 3):
        np.testing.assert_allclose(exported.serve(other), model(other), atol=1e-5)


def test_the_exact_model_reaches_no_further_than_its_kernels(results, crops):
    model, image = results["exact"].autoencoder, crops(1, 30, 30)
    np.testing.assert_allclose(model(image[:, :14, 8:])[:, :12, 2:], model(image)[:, :12, 10:], atol=1e-5)


def test_features_are_the_decoder_transposed(results, images):
    filters = results["exact"].solutions[0].filters
    maps = np.random.default_rng(0).normal(size=(12, 15, 12))
    decoded = sum(signal.convolve(maps[..., k, None], filters[..., k]) for k in range(12))
    responses = np.arctanh(results["exact"].features(images[:1])[0])
    assert np.vdot(responses, maps) == pytest.approx(np.vdot(images[0] - 0.5, decoded), rel=1e-3)


def test_rectified_features_are_both_parts_of_unit_norm_responses(images):
    result = rcae_tf.train(images, 4, 3, rectify=True)
    filters = result.solutions[0].filters
    responses = tf.nn.conv2d(images - 0.5, filters / np.sqrt(np.square(filters).sum((0, 1, 2))), 1, "VALID")
    np.testing.assert_allclose(result.features(images), np.concatenate([responses, -responses], -1).clip(0), atol=1e-5)


def test_pooled_features_have_one_size_and_say_where_things_are(crops):
    result = rcae_tf.train(crops(2, 200, 150), 4, 3, rectify=True, pool=2)
    image = np.full((1, 200, 150, 3), 0.5, np.float32)
    image[0, 120:, :50] = crops(1, 80, 50)[0]
    features = result.features(image).numpy()
    assert features.shape == (1, 2 * 2 * 8)
    assert features.reshape(4, 8).sum(axis=1).argmax() == 2


def test_a_stack_is_greedy(results, images):
    first, second = results["deep"].solutions
    alone = rcae_tf.train(images, 6, 3, rectify=True)
    np.testing.assert_array_equal(first.filters, alone.solutions[0].filters)
    below = tf.nn.avg_pool2d(alone.features(images), 2, 2, "VALID")
    signals = second.encoder.preparation.apply(below).numpy()
    np.testing.assert_allclose([signals.mean(), signals.std()], [0, 1], atol=1e-3)
    assert second.filters.shape == (3, 3, 12, 5)
    assert results["deep"].features(images).shape == (30, 10)


@pytest.mark.parametrize("kind", ["whitened", "deep"])
def test_the_untrained_control_differs_in_its_filters_alone(results, images, kind):
    features = results[kind].features
    before = features(images).numpy()
    control = rcae_tf.untrained(features, seed=1)
    for ours, theirs in zip(features.weights, control.weights, strict=True):
        assert np.array_equal(ours, theirs) != ("learned_filters" in ours.path)
        assert np.linalg.norm(np.ravel(ours)) == pytest.approx(np.linalg.norm(np.ravel(theirs)), rel=1e-4)
    np.testing.assert_array_equal(features(images), before)
    np.testing.assert_array_equal(rcae_tf.untrained(features, seed=1)(images), control(images))
    with pytest.raises(ValueError, match="not an RCAE's features"):
        rcae_tf.untrained(results[kind].encoder)
