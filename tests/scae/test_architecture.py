import math

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import layers

import scae
from scae.pairs import find_pairs


def test_parameter_counts_are_the_papers():
    mnist = scae.build((28, 28, 1))
    assert [sum(layer.count_params() for layer in pair.layers) for pair in find_pairs(mnist)] == [307, 4822, 96136]
    assert mnist.count_params() == 101_265
    assert scae.build((32, 32, 3)).count_params() == 101_867


def test_the_tuned_recipe_keeps_the_papers_shapes(digits):
    tuned = scae.build((28, 28, 1), recipe="tuned", sample=digits[:200] / 255)
    assert [weight.shape for weight in tuned.weights] == [weight.shape for weight in scae.build((28, 28, 1)).weights]
    assert find_pairs(tuned)[-1].code_shape == (1, 1, 120)


def test_kernels_start_glorot_uniform():
    kernel = scae.build((28, 28, 1)).get_layer("encoder_3").kernel.numpy()
    limit = math.sqrt(6 / (25 * (16 + 120)))
    assert np.abs(kernel).max() == pytest.approx(limit, rel=0.01)
    assert kernel.std() == pytest.approx(limit / math.sqrt(3), rel=0.02)


@given(st.integers(8, 70), st.integers(8, 70), st.integers(1, 5), st.integers(1, 4), st.integers(1, 6))
def test_any_shape_comes_back_with_the_least_padding(height, width, channels, depth, kernel_size):
    model = scae.build((height, width, channels), (2,) * depth, kernel_size)
    assert model.output_shape == model.input_shape == (None, height, width, channels)
    assert len(find_pairs(model)) == depth

    def maps_exactly(side):
        for _ in range(depth - 1):
            side = (side - kernel_size + 1) / 2
        return side == int(side) and side >= kernel_size

    for given_side, padded in zip((height, width), model.get_layer("encoder_1").input.shape[1:3], strict=True):
        assert padded == next(side for side in range(given_side, 1000) if maps_exactly(side))


def test_the_seed_decides_the_weights():
    first, again, other = (scae.build((12, 12, 1), seed=seed).get_weights()[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("shape", [(37, 53, 1), (64, 64, 3), (128, 128, 3), (512, 512, 1), (100, 700, 3)])
def test_the_default_code_stays_much_smaller_than_the_image(shape):
    code = find_pairs(scae.build(shape, scae.default_filters(shape)))[-1].code_shape
    assert math.prod(shape[:2]) / 40 <= math.prod(code) <= math.prod(shape[:2]) / 8


def test_the_default_for_the_papers_images_is_the_papers():
    assert scae.default_filters((28, 28, 1)) == scae.default_filters((32, 32, 3)) == (6, 16, 120)
    assert [len(scae.default_filters((side, side, 3))) for side in (64, 128, 256, 512)] == [4, 4, 5, 6]


def test_the_untrained_copy_shares_nothing():
    model = scae.build((12, 12, 1), (2, 3))
    model.set_weights([np.ones_like(weight) for weight in model.get_weights()])
    assert all(np.abs(weight).max() < 1 for weight in scae.untrained(model).get_weights())
    assert all((weight == 1).all() for weight in model.get_weights())


def test_pairs_are_found_in_nested_models_of_other_layers():
    encoder = keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            layers.Conv2D(4, 3, padding="same", name="a"),
            layers.MaxPooling2D(name="b"),
            layers.Conv2D(5, 3, strides=2, padding="same", name="c"),
        ]
    )
    decoder = [
        layers.Conv2DTranspose(4, 3, strides=2, padding="same", name="d"),
        layers.UpSampling2D(name="e"),
        layers.Conv2D(1, 3, padding="same", name="f"),
    ]
    pairs = find_pairs(keras.Sequential([keras.Input((8, 8, 1)), encoder, *decoder]))
    assert ["".join(layer.name for layer in pair.layers) for pair in pairs] == ["abef", "cd"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"input_shape": (8,)}, "input_shape"),
        ({"filters": ()}, "filters"),
        ({"filters": (4, 0)}, "filters"),
        ({"kernel_size": 0}, "kernel_size"),
        ({"recipe": "best"}, "recipe"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        scae.build(**{"input_shape": (8, 8, 1), **arguments})
