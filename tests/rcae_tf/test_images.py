import itertools

import numpy as np
import pytest
import tensorflow as tf

import rcae_tf
from rcae_tf import Images, InputValueError

GREY = np.random.default_rng(0).integers(256, size=(24, 12, 12), dtype="uint8")
slices = tf.data.Dataset.from_tensor_slices


@tf.autograph.experimental.do_not_convert
def keep(*_):
    return True


def generated(elements, shape):
    return tf.data.Dataset.from_generator(elements, output_signature=tf.TensorSpec(shape, "uint8"))


def read(images):
    return np.concatenate(list(images.in_order(5)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: slices(GREY).batch(8, drop_remainder=True),
        lambda: slices(GREY).batch(12, drop_remainder=True, num_parallel_calls=2).prefetch(1),
        lambda: slices((GREY, np.arange(24))).batch(4, drop_remainder=True).filter(keep).cache(),
        lambda: slices({"image": GREY, "label": np.arange(24)}).batch(7),
        lambda: slices(GREY[..., None]).batch(8).unbatch(),
        lambda: slices(GREY).repeat().filter(keep).take(24),
        lambda: generated(lambda: iter(GREY), (None, None)).padded_batch(8),
        lambda: tf.data.Dataset.zip(slices(GREY).filter(keep), tf.data.Dataset.counter()),
    ],
)
def test_a_dataset_gives_the_images_that_it_was_made_of(make):
    np.testing.assert_array_equal(read(Images(make())), GREY[..., None])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: slices(GREY).repeat().filter(keep), "never ends"),
        (lambda: slices(GREY).filter(keep).repeat(), "never ends"),
        (lambda: slices(GREY).concatenate(slices(GREY).repeat().filter(keep)).batch(2), "never ends"),
        (lambda: generated(lambda: iter(GREY), (12, 12)).repeat(), "never ends"),
        (lambda: slices(GREY.reshape(3, 8, 12, 12)), r"dataset.unbatch\(\)"),
        (lambda: generated(lambda: [GREY[:8, :10]], (8, 10, 12)), r"dataset.unbatch\(\)"),
        (lambda: slices(np.zeros((2, 3, 12, 16))), "channels last"),
        (lambda: slices({"picture": GREY}), "picture"),
        (lambda: np.zeros((20, 30, 3)), r"images\[None\]"),
        (lambda: np.zeros((5, 3, 20, 30)), "moveaxis"),
        (lambda: [np.zeros((4, 4)), np.zeros((5, 5))], "one shape"),
    ],
)
def test_what_would_hang_or_be_misread_is_refused(make, message):
    with pytest.raises(InputValueError, match=message):
        Images(make())


def test_only_a_dataset_that_may_be_endless_has_a_limit(monkeypatch):
    monkeypatch.setattr(rcae_tf.images, "MOST_UNCOUNTED_IMAGES", 10)
    endless = generated(lambda: itertools.cycle(GREY), (12, 12))
    with pytest.raises(InputValueError, match=r"may never end; pass dataset.take\(n\)"):
        Images(endless)
    assert Images(endless.take(30)).count == 30
    assert Images(slices(GREY).filter(keep)).count == 24


@pytest.mark.parametrize("shape", [(20, 24, 200), (3, 3, 200), (1, 1, 1), (3, 500, 3), (3, 500, 16), (500, 3, 1)])
def test_unusual_images_are_accepted(shape):
    images = np.zeros((10, *shape), "uint8")
    assert Images(images).shape == Images(slices(images)).shape == shape


def test_a_stated_shape_settles_the_doubt():
    strips = np.zeros((2, 3, 20, 30), "uint8")
    assert Images(strips, shape=(None, None, 30)).shape == (3, 20, 30)
    assert rcae_tf.gather(Images(strips, shape=(3, 20, 30)), 2, 3).count == 2


def test_a_predictor_takes_tiles_of_any_size_with_its_channels():
    result = rcae_tf.train(np.zeros((2, 12, 12, 12), "uint8"), 2, 3)
    predict = rcae_tf.predictor(result.autoencoder)
    for sides in [(1, 1), (3, 12), (3, 500)]:
        assert predict(np.zeros((2, *sides, 12))).shape == (2, *sides, 12)
    with pytest.raises(InputValueError, match="too small"):
        rcae_tf.predictor(result.features)(np.zeros((2, 1, 1, 12)))


def test_orders_and_samples_are_those_that_stored_runs_used():
    images = Images(GREY)
    order = np.random.default_rng([3, 1]).permutation(24)
    chunks = [chunk for chunk, _ in images.shuffled(30, 10, [3, 1])]
    np.testing.assert_array_equal(np.concatenate(chunks)[..., 0], GREY[[*order, *order[:6]]])
    np.testing.assert_allclose(images.sample(values=1)[..., 0], GREY[::3] / 255, rtol=1e-6)
    drawn = GREY[np.random.default_rng([3]).permutation(24)]
    np.testing.assert_allclose(images.random_sample(3)[..., 0], drawn / 255, rtol=1e-6)


@pytest.mark.parametrize("whiten", [False, True])
def test_a_decoder_takes_codes(crops, whiten):
    images = crops(6)
    result = rcae_tf.train(images, 4, 3, whiten=whiten)
    codes, decode = 3 * rcae_tf.predictor(result.encoder)(images), rcae_tf.predictor(result.decoder)
    assert codes.min() < 0
    np.testing.assert_allclose(decode(codes), result.decoder(codes), atol=1e-4)
    if whiten:
        np.testing.assert_array_equal(decode(codes.reshape(6, -1)), decode(codes))
    else:
        with pytest.raises(InputValueError, match="flat rows"):
            decode(codes.reshape(6, -1))
