import keras
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from experiments import read_images
from experiments.sources.image_set import ImageSet
from experiments.tasks import baselines, metrics


@given(st.integers(11, 160), st.integers(11, 160), st.integers(1, 4))
@example(106, 107, 1)
def test_ssim_equals_scikit_images(height, width, channels):
    first, noise = np.random.default_rng(height).random((2, 2, height, width, channels), "float32")
    second = 0.6 * first + 0.3 * noise
    options = {"channel_axis": -1, "gaussian_weights": True, "use_sample_covariance": False, "data_range": 1}
    expected = [structural_similarity(*pair, **options) for pair in zip(first, second, strict=True)]
    np.testing.assert_allclose(metrics.ssim(first, second), expected, atol=1e-5)


def test_ssim_takes_images_smaller_than_its_window():
    images = np.random.default_rng(0).random((3, 8, 9, 1), "float32")
    np.testing.assert_allclose(metrics.ssim(images, images), 1, atol=1e-5)
    assert (metrics.ssim(images, 1 - images) < 0).all()


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_evaluate_equals_independent_figures_across_chunks(dtype):
    pixels = np.random.default_rng(0).choice([0, 0.2, 0.6, 1], (701, 12, 12, 1)).astype("float32")
    images = pixels if dtype == "float32" else np.rint(pixels * np.iinfo(dtype).max).astype(dtype)
    outputs = pixels[:, ::-1] * 0.7
    found = metrics.evaluate(lambda chunk: outputs, ImageSet.of(images))

    def accuracy(guess):
        return np.mean(keras.metrics.binary_accuracy(pixels, guess))

    assert found == pytest.approx(
        {
            "mse": np.mean((pixels - outputs) ** 2),
            "psnr": peak_signal_noise_ratio(pixels, outputs, data_range=1),
            "ssim": metrics.ssim(pixels, outputs).mean(),
            "accuracy": accuracy(outputs),
            "accuracy_floor": accuracy(0 * pixels),
            "accuracy_ceiling": accuracy(pixels),
        },
        rel=1e-4,
    )


def test_reconstructions_that_are_not_finite_are_an_error():
    with pytest.raises(FloatingPointError):
        metrics.evaluate(lambda chunk: chunk * np.nan, ImageSet.of(np.ones((2, 8, 8, 1), "float32")))


@pytest.mark.parametrize("count", [30, 300])
def test_pca_equals_a_dense_svd_and_leaves_the_images_alone(count):
    images = np.random.default_rng(0).random((count, 8, 8, 1), "float32")
    rows = images.reshape(count, -1).astype("float64")
    basis = np.linalg.svd(rows - rows.mean(0))[2][:5]
    expected = ((rows - rows.mean(0)) @ basis.T @ basis + rows.mean(0)).clip(0, 1)
    np.testing.assert_allclose(baselines.fit_pca(images, 5)(images).reshape(count, -1), expected, atol=1e-3)
    assert baselines.mean_image_mse(*[ImageSet.of(images)] * 2) == pytest.approx(rows.var(0).mean(), rel=1e-5)


@pytest.mark.parametrize(("count", "rank"), [(200, 3), (20, 3), (20, 0), (1, 0)])
def test_pca_is_capped_at_the_rank(count, rank):
    generator = np.random.default_rng(0)
    rows = 0.5 + 0.1 * generator.random((count, rank)) @ generator.random((rank, 64))
    images = rows.reshape(count, 8, 8, 1).astype("float32")
    pca = baselines.fit_pca(images, 120)
    assert len(pca.basis) == rank
    np.testing.assert_allclose(pca(images), images, atol=1e-5)


def test_padding_counts_in_no_figure():
    images = read_images(list(np.random.default_rng(0).integers(0, 256, (3, 12, 20), np.uint8)), size=20)
    outputs = images.pixels / 2
    inside = ImageSet.of(images.images[:, 4:16])
    outputs[:, :4] = outputs[:, 16:] = 1
    assert metrics.evaluate(lambda _: outputs, images) == metrics.evaluate(lambda _: outputs[:, 4:16], inside)
    assert baselines.mean_image_mse(images, images) == pytest.approx(baselines.mean_image_mse(inside, inside))
