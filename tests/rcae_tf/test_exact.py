"""The exact solver against the objective written out in space, with the Jacobian from automatic differentiation."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import signal

import rcae_tf
from rcae_tf import exact, toeplitz


def canvases_and_codes(encoder, images):
    reach = encoder.kernel_size - 1
    signals = encoder.preparation.apply(images).numpy().astype(np.float64)
    edges = np.concatenate([signals[:, [0, -1]], signals[:, :, [0, -1]].swapaxes(1, 2)], axis=2)
    levels = edges.mean(axis=(1, 2), keepdims=True) if encoder.repeats_edges else 0
    canvases = np.pad(signals - levels, ((0, 0), (reach, reach), (reach, reach), (0, 0))) + levels
    responses = [signal.correlate(canvases, kernel[None], "valid") for kernel in np.moveaxis(encoder.kernel, -1, 0)]
    return canvases, np.tanh(np.concatenate(responses, axis=-1) + encoder.bias)


def shifted(maps, size):
    """The matrix that takes one channel's filters, (w, w, K), to the full convolution of maps (n, h, w, K)."""
    shifts = [np.pad(maps, ((0, 0), (y, size - 1 - y), (x, size - 1 - x), (0, 0))) for y, x in np.ndindex(size, size)]
    return np.stack(shifts, axis=3).reshape(-1, size * size * maps.shape[-1])


def pixel_rows(encoder, canvases, codes):
    """`shifted` codes, which go on beyond the canvas as its margin's if the encoder repeats edges."""
    size = encoder.kernel_size
    if not encoder.repeats_edges:
        return shifted(codes, size)
    plain = np.tanh(np.einsum("nc,yxck->nk", canvases[:, 0, 0], encoder.kernel) + encoder.bias)
    everywhere = np.repeat(np.tile(plain, size * size), canvases[0, ..., 0].size, axis=0)
    return shifted(codes - plain[:, None, None], size) + everywhere


def dense_problem(encoder, images, contraction):
    """The rows and targets of an ordinary least-squares problem: one row for each pixel and each Jacobian entry."""
    canvases, codes = canvases_and_codes(encoder, images)
    impulses = np.eye(canvases[0].size).reshape(-1, *canvases.shape[1:])
    responses = tf.nn.conv2d(impulses, encoder.kernel.astype(np.float64), 1, "VALID").numpy()
    tangents = np.concatenate([(1 - code**2) * responses for code in codes])
    rows = np.vstack([pixel_rows(encoder, canvases, codes), contraction**0.5 * shifted(tangents, encoder.kernel_size)])
    targets = canvases.reshape(-1, canvases.shape[-1])
    return rows, np.pad(targets, ((0, len(rows) - len(targets)), (0, 0)))


def columns(filters):
    return filters.transpose(0, 1, 3, 2).reshape(-1, filters.shape[2])


@pytest.mark.parametrize(
    ("count", "shape", "filters", "size", "contraction", "whiten"),
    [
        (3, (6, 8, 3), 4, 3, 0.05, False),
        (3, (7, 5, 1), 3, 2, 2.0, True),
        (1, (6, 6, 3), 4, 3, 0.0, False),
        (2, (4, 4, 1), 2, 4, 0.01, False),
        (4, (5, 5, 3), 2, 1, 0.01, True),
    ],
)
def test_the_optimum_is_that_of_a_dense_solve(crops, count, shape, filters, size, contraction, whiten):
    images = crops(count, *shape[:2])[..., : shape[2]]
    statistics = rcae_tf.gather(images, filters, size, whiten=whiten)
    rows, targets = dense_problem(statistics.encoder, images, contraction)
    least = np.square(rows @ np.linalg.lstsq(rows, targets)[0] - targets).sum()
    found = statistics.solve(contraction).filters
    reached = np.square(rows @ columns(found) - targets).sum()
    assert reached == pytest.approx(least, abs=1e-5 * np.square(targets).sum())
    assert statistics.count * statistics.objective(found, contraction) == pytest.approx(
        reached, abs=1e-5 * np.square(targets).sum()
    )


@pytest.mark.parametrize(("lowest", "span"), [(0.99, 0.01), (0, 0.01)], ids=["pale", "dim"])
def test_the_sums_are_precise_to_a_share_of_the_detail_not_of_the_level(crops, lowest, span):
    images = lowest + span * crops(40, 20, 20)
    statistics = rcae_tf.gather(images, 6, 3)
    canvases, codes = canvases_and_codes(statistics.encoder, images)
    rows, targets = pixel_rows(statistics.encoder, canvases, codes), canvases.reshape(-1, 3)
    filters = statistics.solve(0).filters.astype(np.float64)
    error = np.square(rows @ columns(filters) - targets).sum()
    objective = statistics.objective(filters, 0)
    # Float32 products of whole canvases are uncertain by a ten-millionth of their energy.
    assert statistics.count * objective == pytest.approx(error, abs=1e-9 * np.square(targets).sum())


def test_the_objective_has_the_autodiff_jacobian(crops):
    images = crops(1, 5, 4)
    statistics = rcae_tf.gather(images, 4, 3, whiten=True)
    encoder = statistics.encoder
    filters = np.random.default_rng(0).normal(size=encoder.kernel.shape)
    canvas = tf.constant(canvases_and_codes(encoder, images)[0])
    with tf.GradientTape() as tape:
        tape.watch(canvas)
        codes = tf.tanh(tf.nn.conv2d(canvas, encoder.kernel.astype(np.float64), 1, "VALID") + encoder.bias)
        output = tf.nn.conv2d(
            tf.pad(codes, [(0, 0), (2, 2), (2, 2), (0, 0)]), filters[::-1, ::-1].swapaxes(2, 3), 1, "VALID"
        )
    error, penalty = np.square(output - canvas).sum(), np.square(tape.jacobian(output, canvas)).sum()
    assert statistics.objective(filters, 0) == pytest.approx(error, rel=1e-5)
    assert statistics.objective(filters, 3) == pytest.approx(error + 3 * penalty, rel=1e-5)


def test_a_planted_decoder_is_recovered():
    random = np.random.default_rng(0)
    images = random.random((6, 10, 9, 3), np.float32)
    statistics = rcae_tf.gather(images, 3, 3, whiten=True)
    rows = shifted(canvases_and_codes(statistics.encoder, images)[1], 3)
    planted = random.normal(size=statistics.encoder.kernel.shape)
    statistics.sums[2] = (rows.T @ (rows @ columns(planted))).reshape(3, 3, 3, 3).swapaxes(2, 3)
    np.testing.assert_allclose(statistics.solve(0).filters, planted, atol=1e-3)


@pytest.mark.parametrize("longest", [5, 9])
def test_tiles_give_the_statistics_of_whole_images(crops, monkeypatch, longest):
    images = crops(3, 23, 14)
    whole = rcae_tf.gather(images, 4, 3)
    monkeypatch.setattr(exact, "LONGEST_BLOCK", longest)
    for tiled, expected in zip(rcae_tf.gather(images, 4, 3).sums, whole.sums, strict=True):
        np.testing.assert_allclose(tiled, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("level", [0.0, 0.5, 0.8])
def test_constant_images_are_reconstructed_without_a_penalty(level):
    images = np.full((2, 9, 9, 1), level, np.float32)
    result = rcae_tf.train(images, 16, 3, contraction=0)
    np.testing.assert_allclose(result.autoencoder(images), images, atol=0.01)


def test_statistics_that_rounding_left_indefinite_get_a_larger_ridge():
    lags = np.array([[[[1, 1 + 1e-5], [1 + 1e-5, 1]]]])
    np.testing.assert_allclose(toeplitz.solve(lags, np.ones((1, 1, 1, 2))), 0.5, atol=1e-3)
    with pytest.raises(FloatingPointError, match="positive definite"):
        toeplitz.solve(np.array([[[[1.0, 9], [9, 1]]]]), np.ones((1, 1, 1, 2)))


def test_cifar_is_reconstructed_and_denoised_best_at_the_noise_variance(shared_data):
    with np.load(shared_data / "cifar10-part.npz") as data:
        random = np.random.default_rng(0)
        train, clean = random.permutation(data["x_train"])[:400], random.permutation(data["x_test"])[:100] / 255
    statistics = rcae_tf.gather(train, 64, 5)
    noisy = clean + random.normal(0, 0.1, clean.shape)

    def psnr(contraction, inputs):
        return -10 * np.log10(np.square(statistics.solve(contraction).models()[0](inputs).numpy() - clean).mean())

    assert psnr(0, clean) >= 65
    denoised = {contraction: psnr(contraction, noisy) for contraction in (0.003, 0.01, 0.03)}
    assert denoised[0.01] == max(denoised.values()) >= 26.5
