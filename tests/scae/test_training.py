import io
import json
from itertools import product

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from scipy import ndimage
from sklearn.decomposition import PCA

import scae
from scae import feed
from scae.fast import Network

SMALL = {"filters": (3, 8), "kernel_size": 3, "batch_size": 20}
STOCK = {**SMALL, "recipe": "paper", "fast": False}


def same_weights(first, second):
    return all(map(np.array_equal, first.autoencoder.get_weights(), second.autoencoder.get_weights(), strict=True))


@pytest.fixture(scope="module")
def pairwise(blobs):
    states, shares = [], []
    hooks = {"on_epoch": states.append, "on_progress": shares.append}
    return (
        scae.train(blobs, strategy="pairwise", epochs=(2, 3), validation=blobs[:30], **SMALL, **hooks),
        states,
        shares,
    )


def test_the_result_describes_the_run(pairwise, blobs):
    result, _, shares = pairwise
    images = blobs[:30] / 255
    outputs = result.autoencoder(images).numpy()
    np.testing.assert_allclose(result.decoder(result.encoder(images)), outputs, atol=1e-6)
    assert [(epoch.number, epoch.stage, epoch.steps) for epoch in result.history] == [
        (1, 1, 5),
        (2, 1, 10),
        (3, 2, 15),
        (4, 2, 20),
        (5, 2, 25),
    ]
    assert result.history[-1].validation_mse == pytest.approx(np.square(outputs - images).mean(), rel=1e-4)
    assert len(result.stage_seconds) == 2
    assert sum(result.stage_seconds) == pytest.approx(result.seconds)
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize("done", [1, 2, 5])
def test_going_on_from_a_state_gives_the_same_weights(pairwise, blobs, done):
    result, states, _ = pairwise
    file = io.BytesIO()
    np.savez(file, **states[done - 1].to_arrays())
    state = scae.State.from_arrays(np.load(io.BytesIO(file.getvalue())))
    resumed = scae.train(blobs, strategy="pairwise", epochs=(2, 3), state=state, **SMALL)
    assert same_weights(resumed, result)
    assert [epoch.loss for epoch in resumed.history] == [epoch.loss for epoch in result.history]


def test_a_state_from_release_0_1_goes_on_with_the_activations_that_it_was_trained_with(pairwise, blobs):
    result, states, _ = pairwise
    assert result.autoencoder.get_layer("decoder_2").activation is keras.activations.linear
    arrays = states[2].to_arrays()
    progress = json.loads(str(arrays["progress"]))
    arrays["progress"] = np.array(json.dumps({"history": progress["history"], "stage_ends": [2, 5]}))
    later, state = [], scae.State.from_arrays(arrays)
    resumed = scae.train(blobs, strategy="pairwise", epochs=(2, 3), state=state, on_epoch=later.append, **SMALL)
    assert resumed.autoencoder.get_layer("decoder_2").activation is keras.activations.silu
    assert [each.built_for for each in later] == ["end-to-end"] * 2


def test_cached_features_change_nothing(blobs, monkeypatch):
    given, logits = [], Network._logits
    monkeypatch.setattr(Network, "_logits", lambda *inputs: given.append(inputs[2]) or logits(*inputs))
    settings = {**STOCK, "strategy": "pairwise", "epochs": (1, 2)}
    ours, stock = scae.train(blobs, **{**settings, "fast": True}), scae.train(blobs, **settings)
    assert given[0] is None
    assert given[-1].shape[1:] == (7, 7, 3)
    for actual, expected in zip(ours.autoencoder.get_weights(), stock.autoencoder.get_weights(), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_the_seed_decides_the_result_and_both_strategies_start_alike(blobs):
    starts = []
    spy = keras.callbacks.LambdaCallback(on_train_begin=lambda _: starts.append(spy.model.get_weights()))
    runs = [("end-to-end", 1), ("end-to-end", 1), ("pairwise", 1), ("end-to-end", 2)]
    first, again, _, other = (
        scae.train(blobs, strategy=strategy, seed=seed, epochs=1, callbacks=[spy], fast=False, **SMALL)
        for strategy, seed in runs
    )
    assert same_weights(first, again)
    assert not same_weights(first, other)
    assert all(map(np.array_equal, starts[0], starts[2], strict=True))


def test_a_shift_is_one_of_the_nine_and_all_occur():
    image = np.arange(5 * 4 * 2).reshape(5, 4, 2)
    nine = {
        ndimage.shift(image, (*move, 0), order=0, mode="nearest").tobytes() for move in product((-1, 0, 1), repeat=2)
    }
    assert {each.tobytes() for each in feed.shifted(np.stack([image] * 200), np.random.default_rng(0))} == nine


def test_digits_are_shifted_but_aligned_shots_of_one_thing_are_not(digits):
    assert feed.shifts_are_typical(digits[:300] / 255)
    assert not feed.shifts_are_typical(digits[0] / 255 + np.random.default_rng(0).normal(0, 0.02, (300, 28, 28, 1)))


def test_early_stopping_ends_the_stage(blobs):
    stopping = keras.callbacks.EarlyStopping(min_delta=1, patience=1, restore_best_weights=True)
    result = scae.train(blobs, strategy="pairwise", epochs=(5, 5), validation=blobs, callbacks=[stopping], **STOCK)
    assert [epoch.stage for epoch in result.history] == [1, 1, 2, 2]


def test_pixel_types_mean_the_same(blobs):
    forms = [blobs[..., 0], (blobs.astype("uint16") * 257).astype(">u2"), blobs / 255]
    losses = [scae.train(images, epochs=1, **STOCK).history[0].loss for images in forms]
    assert losses == pytest.approx([losses[0]] * 3, rel=1e-5)


@pytest.mark.parametrize("batched", [False, True])
def test_datasets_train_like_arrays(blobs, batched):
    dataset = tf.data.Dataset.from_tensor_slices((blobs, np.arange(len(blobs))))
    settings = {**STOCK, "batch_size": 96, "epochs": 2}
    streamed = scae.train(dataset.batch(7) if batched else dataset, validation=dataset, **settings).history[-1]
    expected = scae.train(blobs, validation=blobs, **settings).history[-1]
    assert (streamed.loss, streamed.validation_mse) == pytest.approx((expected.loss, expected.validation_mse), rel=1e-5)


def test_frozen_batch_statistics_stay_frozen(blobs):
    normalization = layers.BatchNormalization()
    model = keras.Sequential(
        [
            keras.Input((16, 16, 1)),
            *(layers.Conv2D(3, 3), normalization, layers.MaxPooling2D()),
            *(layers.Conv2D(4, 3), layers.Conv2DTranspose(3, 3)),
            *(layers.UpSampling2D(), layers.Conv2DTranspose(1, 3, activation="sigmoid")),
        ]
    )
    means = []
    hook = lambda _: means.append(normalization.moving_mean.numpy())  # noqa: E731
    result = scae.train(blobs, model=model, strategy="pairwise", epochs=2, optimizer="adam", on_epoch=hook)
    assert not result.fast
    assert means[0].any()
    assert np.array_equal(*means)


def test_a_branching_model_trains_end_to_end_only(blobs):
    inputs = keras.Input((16, 16, 1))
    model = keras.Model(inputs, inputs + layers.Conv2D(1, 1, bias_initializer="ones")(inputs))
    history = scae.train(blobs, model=model, epochs=2, optimizer="sgd", validation=blobs).history
    assert history[1].validation_mse < history[0].validation_mse
    with pytest.raises(ValueError, match="one chain of layers"):
        scae.train(blobs, model=model, strategy="pairwise")


@pytest.mark.parametrize("count", [300, 4000])
def test_the_defaults_beat_pca_on_digits(digits, count):
    images, held_out = digits[:count], digits[4000:]
    error = np.square(scae.predict(scae.train(images).autoencoder, held_out) - held_out / 255).mean()
    pca, flat = PCA(120, random_state=0).fit(images.reshape(count, -1) / 255), held_out.reshape(1000, -1) / 255
    assert error < np.square(pca.inverse_transform(pca.transform(flat)).clip(0, 1) - flat).mean()


def test_divergence_is_an_error(blobs):
    with pytest.raises(FloatingPointError, match="diverged in epoch 1"):
        scae.train(blobs, loss=lambda true, predicted: keras.ops.log(predicted - 2), **STOCK)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"images": np.full((2, 8, 8), np.nan)}, "NaN"),
        ({"images": np.full((2, 8, 8), 255.0)}, r"\[0, 1\]"),
        ({"images": np.zeros((8, 8))}, r"\(N, H, W\)"),
        ({"images": np.zeros((0, 8, 8))}, "no images"),
        ({"images": np.zeros((2, 8, 8), "int64")}, "int64"),
        ({"images": tf.data.Dataset.from_tensors(np.zeros((8, 8, 1))).take(0)}, "no images"),
        ({"images": tf.data.Dataset.from_tensors(np.zeros((8, 8, 1))).repeat()}, "never ends"),
        ({"validation": np.zeros((2, 9, 8))}, "validation images are shaped"),
        ({"strategy": "greedy"}, "strategy"),
        ({"epochs": 0}, "epochs"),
        ({"epochs": 1.5}, "epochs"),
        ({"batch_size": 0}, "batch_size"),
        ({"loss": "mean_silly_error"}, "loss must be"),
        ({"loss": "categorical_crossentropy"}, "one channel"),
        ({"model": scae.build((9, 8, 1), (1,))}, "the model takes"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        scae.train(**{"images": np.zeros((2, 8, 8)), **arguments})
