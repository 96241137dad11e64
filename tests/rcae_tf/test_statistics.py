import pickle

import numpy as np
import pytest
import tensorflow as tf

import rcae_tf
from rcae_tf import coordinate, exact, paper, toeplitz, transforms

every_solver = pytest.mark.parametrize("solver", rcae_tf.SOLVERS)


def assert_same(found, expected):
    assert found.count == expected.count
    for one, other in zip(found.sums, expected.sums, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5 * np.abs(other).max())


@every_solver
def test_batches_single_images_and_merged_parts_agree(crops, solver):
    images = crops(7, 10, 13)
    whole = rcae_tf.gather(images, 4, 3, solver)
    singly = whole.empty()
    for image in images:
        singly.update(image[None])
    assert_same(singly, whole)
    elsewhere = pickle.loads(pickle.dumps(whole.empty().update(images[2:])))
    assert_same(whole.empty().update(images[:2]).merge(elsewhere), whole)
    assert [part.nbytes for part in singly.sums] == [part.nbytes for part in whole.empty().sums]


@pytest.mark.parametrize(
    "form",
    [
        lambda images: images[..., 0],
        lambda images: images / 255,
        lambda images: (images.astype(np.uint16) * 257).astype(">u2"),
        lambda images: tf.data.Dataset.from_tensor_slices(images),
        lambda images: tf.data.Dataset.from_tensor_slices(images[..., 0]).batch(2),
        lambda images: tf.data.Dataset.from_tensor_slices((images, np.arange(5))).batch(3),
        lambda images: tf.data.Dataset.from_tensor_slices({"image": images, "label": np.arange(5)}),
    ],
)
def test_every_form_of_the_images_gives_the_same_statistics(crops, form):
    images = (crops(5)[..., :1] * 255).astype(np.uint8)
    assert_same(rcae_tf.gather(form(images), 4, 3), rcae_tf.gather(images, 4, 3))


def test_exact_statistics_take_images_of_other_sizes(crops):
    first, second = crops(2, 8, 8), crops(3, 11, 15)
    assert_same(rcae_tf.gather(first, 4, 3).update(second), rcae_tf.gather(second, 4, 3).update(first))


@every_solver
def test_solving_leaves_the_statistics_as_they_were(crops, solver):
    statistics = rcae_tf.gather(crops(6), 4, 3, solver)
    first, other, again = (statistics.solve(contraction).filters for contraction in (0.1, 5, 0.1))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_nothing_is_traced_again_for_a_batch_a_size_or_a_lambda(crops):
    for solver in rcae_tf.SOLVERS:
        for count in (2, 5):
            rcae_tf.gather(crops(count, 8 + count, 9), count, 3, solver).solve(count / 7, cycles=count)
    modules = coordinate, exact, paper, toeplitz, transforms
    functions = [each for module in modules for each in vars(module).values() if hasattr(each, "get_concrete_function")]
    assert {function.experimental_get_tracing_count() for function in functions} == {1}


@every_solver
@pytest.mark.parametrize("whiten", [False, True])
def test_singular_problems_give_finite_filters(crops, solver, whiten):
    for images in np.zeros((3, 8, 8)), np.full((3, 8, 8), 0.3), crops(1, 8, 8), crops(1, 3, 3):
        statistics = rcae_tf.gather(images, 12, 3, solver, whiten=whiten)
        for contraction in (0, None, 1e12):
            assert np.isfinite(statistics.solve(contraction).uncropped).all()


def test_misuse_is_refused(crops):
    statistics = rcae_tf.gather(crops(2), 4, 3, "paper")
    for other in rcae_tf.gather(crops(2), 4, 3, "coordinate"), rcae_tf.gather(crops(3), 4, 3, "paper"):
        with pytest.raises(ValueError, match="same solver, encoder and whitening"):
            statistics.merge(other)
    with pytest.raises(ValueError, match=r"shaped \(12, 12, 3\)"):
        statistics.update(crops(1, 9, 9))
    with pytest.raises(ValueError, match="no images"):
        statistics.empty().solve()
    with pytest.raises(ValueError, match="0 or more"):
        statistics.solve(-1)
    assert statistics.count == 2
