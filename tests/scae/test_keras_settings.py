"""Both libraries, under a user's own Keras settings."""

import builtins
import runpy
from contextlib import contextmanager

import keras
import numpy as np
import pytest

import rcae_tf
import scae
from rcae_tf.keras_defaults import keras_defaults


def settings():
    return keras.config.floatx(), keras.config.dtype_policy().name, keras.config.image_data_format()


@contextmanager
def users_settings(floatx, image_data_format):
    with keras_defaults():
        keras.config.set_floatx(floatx)
        keras.config.set_dtype_policy(floatx)
        keras.config.set_image_data_format(image_data_format)
        yield
        assert settings() == (floatx, floatx, image_data_format)


def everything(images):
    """The outputs of each public function that touches Keras."""
    trained = scae.train(images, filters=(2, 3), kernel_size=3, epochs=1, validation=images)
    trainer = scae.Trainer(scae.build(images.shape[1:], (2,), 3), fast=False)
    trainer.compile("sgd", "mse")
    trainer.fit(images, shuffle=False, verbose=0)
    solved = rcae_tf.train(images, (3, 2), 3, whiten=True, rectify=True, pool=2)
    solution = rcae_tf.gather(images, 3, 3, "paper").update(images).solve()
    return [
        trained.history[-1].validation_mse,
        trained.autoencoder(images / np.float32(255)),
        scae.predict(trained.autoencoder, images),
        scae.predict(scae.untrained(trained.encoder), images),
        trainer.evaluate(images, verbose=0),
        trainer.predict(images, verbose=0),
        rcae_tf.predictor(solved.autoencoder)(images),
        rcae_tf.predictor(rcae_tf.untrained(solved.features))(images),
        rcae_tf.predictor(solution.models()[0])(images),
        rcae_tf.relative_errors([solution], images),
    ]


@pytest.fixture(scope="module")
def colours(blobs):
    return np.concatenate(np.split(blobs[:24], 3), axis=-1)


@pytest.fixture(scope="module")
def expected(colours):
    return everything(colours)


@pytest.mark.parametrize("own", [("float64", "channels_last"), ("float16", "channels_first")])
def test_results_do_not_depend_on_the_settings(colours, expected, own):
    with users_settings(*own):
        actual = everything(colours)
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_a_refusal_restores_the_settings():
    with users_settings("float64", "channels_first"), pytest.raises(scae.InputValueError):
        scae.train([])


def test_another_backend_is_refused(monkeypatch):
    monkeypatch.setattr(keras.config, "backend", lambda: "jax")
    with pytest.raises(ImportError, match=r"jax.*KERAS_BACKEND=tensorflow"):
        runpy.run_path(rcae_tf.backend.__file__)


def test_a_backend_that_is_not_installed_is_refused():
    def without_torch(name, *_):
        raise ModuleNotFoundError("No module named 'torch'", name="torch")

    with pytest.raises(ImportError, match=r"torch.*KERAS_BACKEND=tensorflow"):
        runpy.run_path(rcae_tf.backend.__file__, {"__builtins__": vars(builtins) | {"__import__": without_torch}})


def test_a_mixed_policy_is_honoured_by_the_scae_only(blobs):
    with keras_defaults():
        keras.config.set_dtype_policy("mixed_float16")
        trained = scae.train(blobs[:16], filters=(2,), kernel_size=3, epochs=2, validation=blobs[:16])
        solved = rcae_tf.train(blobs[:16], 2, 3)
        assert keras.config.dtype_policy().name == "mixed_float16"
    assert trained.autoencoder.get_layer("encoder_1").compute_dtype == "float16"
    assert trained.history[1].validation_mse < trained.history[0].validation_mse
    assert scae.predict(trained.autoencoder, blobs).dtype == "float32"
    assert {layer.compute_dtype for layer in solved.autoencoder.layers} == {"float32"}
