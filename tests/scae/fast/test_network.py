"""The fast path against the stock layers."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import layers

import scae
from scae import planning
from scae.fast import Network
from scae.inference import chain_predictor
from scae.pairs import encoders, find_pairs, in_order


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max() + 1e-10)


def with_random_biases(model):
    generator = np.random.default_rng(0)
    model.set_weights([w if w.ndim > 1 else generator.normal(0.05, 0.1, w.shape) for w in model.get_weights()])
    return model


def assert_same_gradients(model, images, loss, stage=None):
    pairs = find_pairs(model)[:stage]
    weights = [w for layer in (pairs[-1].layers if stage else in_order(pairs)) for w in layer.trainable_weights]
    with tf.GradientTape() as tape:
        outputs = targets = tf.constant(images / 255, tf.float32)
        for layer in in_order(pairs):
            outputs = layer(outputs)
        expected = tf.reduce_mean(keras.losses.get(loss)(targets, outputs))
    expected_gradients = tape.gradient(expected, weights)
    for xla in True, False:
        network, features = Network(pairs, frozen=(stage or 1) - 1, xla=xla), None
        if stage:
            features = chain_predictor(encoders(pairs[:-1]), images.shape[1:])(images)
        value, gradients = network.gradient_function(loss, weights)(images, None, features)
        assert_close(value, expected)
        for actual, wanted in zip(gradients, expected_gradients, strict=True):
            assert_close(actual, wanted)
        assert_close(network.outputs(images, features), outputs)


@settings(max_examples=5)
@given(st.integers(8, 30), st.integers(8, 30), st.integers(1, 4), st.integers(1, 3), st.integers(2, 4), st.booleans())
def test_random_shapes(height, width, channels, depth, kernel_size, tuned):
    images = np.random.default_rng(0).integers(256, size=(3, height, width, channels), dtype="uint8")
    recipe, loss = ("tuned", "mse") if tuned else ("paper", "binary_crossentropy")
    model = scae.build(images.shape[1:], (3, 4, 5)[:depth], kernel_size, recipe=recipe, sample=images / 255)
    assert_same_gradients(with_random_biases(model), images, loss)


@pytest.mark.parametrize("stage", [None, 3])
def test_real_digits_whose_blank_regions_tie(digits, stage):
    assert_same_gradients(with_random_biases(scae.build((28, 28, 1))), digits[:64], "binary_crossentropy", stage)


def test_colour_with_the_papers_filters():
    images = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype="uint8")
    assert_same_gradients(with_random_biases(scae.build((32, 32, 3))), images, "mse")


def test_a_tie_between_different_patches_goes_to_the_first():
    model = scae.build((10, 10, 1), (1, 2), 3)
    model.get_layer("encoder_1").kernel.assign(np.ones((3, 3, 1, 1)))
    images = 255 * np.random.default_rng(0).integers(2, size=(4, 10, 10, 1), dtype="uint8")
    assert_same_gradients(with_random_biases(model), images, "mse")


@pytest.mark.parametrize(
    "layer",
    [
        layers.Conv2D(2, 3, strides=2),
        layers.Conv2D(2, 3, padding="same"),
        layers.Conv2D(2, 3, dilation_rate=2),
        layers.Conv2D(2, (3, 2)),
        layers.Conv2D(2, 3, use_bias=False),
        layers.Conv2D(2, 3, activation="softmax"),
        layers.Conv2D(2, 3, kernel_regularizer="l2"),
        layers.Conv2D(2, 3, dtype="mixed_float16"),
        type("Subclass", (layers.Conv2D,), {})(2, 3),
        layers.BatchNormalization(),
    ],
)
def test_other_layers_run_stock(layer):
    def trainer(first):
        return scae.Trainer(keras.Sequential([keras.Input((8, 8, 1)), first, layers.Conv2DTranspose(1, 3)]))

    assert not trainer(layer).fast
    assert trainer(layers.Conv2D(2, 3)).fast


@pytest.mark.parametrize(
    "loss", ["mae", keras.losses.BinaryCrossentropy(label_smoothing=0.1), keras.losses.MeanSquaredError("sum")]
)
def test_other_losses_are_not_fused(loss):
    model = scae.build((8, 8, 1), (2,))
    assert Network(find_pairs(model), 0, True).gradient_function(loss, model.weights) is None


@pytest.mark.parametrize("loss", ["binary_crossentropy", lambda true, predicted: keras.ops.abs(true - predicted) ** 3])
@pytest.mark.parametrize("threshold", [0, 10**9], ids=["compiled", "native"])
def test_training_equals_stock_fit(blobs, loss, threshold, monkeypatch):
    monkeypatch.setattr(planning, "WORTH_COMPILING", threshold)
    ours, stock = (scae.build((16, 16, 1), (3, 8), 3) for _ in range(2))
    optimizer = keras.optimizers.SGD(0.5, loss_scale_factor=8)
    result = scae.train(blobs, model=ours, loss=loss, optimizer=optimizer, batch_size=96, epochs=3)
    stock.compile(optimizer, loss)
    history = stock.fit(blobs / 255, blobs / 255, batch_size=96, epochs=3, verbose=0)
    assert result.fast
    assert_close([epoch.loss for epoch in result.history], history.history["loss"])
    for actual, expected in zip(ours.get_weights(), stock.get_weights(), strict=True):
        assert_close(actual, expected)


def test_predict_equals_stock():
    images = np.random.default_rng(0).integers(65536, size=(400, 37, 22, 2), dtype="uint16")
    model = with_random_biases(scae.build((37, 22, 2)))
    assert_close(scae.predict(model, images), model(images / 65535))
    with pytest.raises(ValueError, match=r"takes images shaped \(37, 22, 2\)"):
        scae.predict(model, images[:, 1:])
