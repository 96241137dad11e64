"""The paper's two solvers against its equations, written out in NumPy."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import signal

import rcae_tf


def spectra(encoder, images):
    """X (n, H, W), and H and D (n, K, H, W), of the paper's equation 2."""
    grey = images.sum(axis=-1, dtype=np.float64)
    size = grey.shape[1:]
    raw = np.fft.fft2(grey - grey.mean())
    power = np.mean(np.abs(raw) ** 2, axis=0)
    whitened = np.fft.ifft2(raw / np.sqrt(power + 0.001 * power.mean())).real
    whitened /= whitened.std()
    filters = encoder.kernel[::-1, ::-1, 0].transpose(2, 0, 1)
    responses = np.array([[signal.convolve2d(image, each, "valid") for each in filters] for image in whitened])
    codes = np.tanh(responses + encoder.bias.transpose(2, 0, 1))
    return np.fft.fft2(whitened), np.fft.fft2(codes, size), np.fft.fft2(1 - codes**2, size) * np.fft.fft2(filters, size)


def solved_spectra(solution):
    return np.fft.fft2(solution.uncropped[:, :, 0].transpose(2, 0, 1).astype(np.float64))


@pytest.mark.parametrize(
    ("height", "width", "contraction", "cycles"), [(10, 10, 16.5, 1), (9, 12, 0.3, 3), (8, 7, 0, 1)]
)
def test_the_paper_solver_is_equation_3(crops, height, width, contraction, cycles):
    images = crops(5, height, width)
    solution = rcae_tf.gather(images, 4, 3, "paper").solve(contraction, cycles)
    x, h, d = (each.sum(axis=0) for each in spectra(solution.encoder, images))
    w = np.zeros_like(h)
    for k in [*range(4)] * cycles:
        others = sum(w[i] * (h[i] * h[k].conj() + contraction * d[i] * d[k].conj()) for i in range(4) if i != k)
        w[k] = (h[k].conj() * x - others) / (h[k] * h[k].conj() + contraction * d[k] * d[k].conj())
    np.testing.assert_allclose(solved_spectra(solution), w, atol=1e-3 * np.abs(w).max())


def test_the_papers_set_up_is_the_default(crops):
    solution = rcae_tf.gather(crops(3, 20, 24), 40, 5, "paper").solve()
    assert solution.contraction == 16.5
    assert solution.encoder.bias.shape == (16, 20, 40)
    assert solution.encoder.kernel.std() == pytest.approx(0.1, rel=0.1)
    assert solution.encoder.bias.std() == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("contraction", [0, 0.5])
def test_coordinate_descent_never_rises_and_reaches_the_direct_solution(crops, contraction):
    images = crops(30, 8, 9)
    statistics = rcae_tf.gather(images, 3, 3, "coordinate")
    x, h, d = spectra(statistics.encoder, images)

    def objective(w):
        return np.sum(np.abs((w * h).sum(1) - x) ** 2 + contraction * np.abs((w * d).sum(1)) ** 2)

    values = [objective(0), *(objective(solved_spectra(statistics.solve(contraction, n))) for n in range(1, 8))]
    assert all(later <= earlier * (1 + 1e-7) for earlier, later in pairwise(values))
    assert values[-1] < values[1]
    direct = np.zeros(h.shape[1:], complex)
    for at in np.ndindex(8, 9):
        rows = np.vstack([h[(..., *at)], contraction**0.5 * d[(..., *at)]])
        direct[(..., *at)] = np.linalg.lstsq(rows, np.pad(x[(..., *at)], (0, len(x))))[0]
    converged = solved_spectra(statistics.solve(contraction, 5000))
    np.testing.assert_allclose(converged, direct, atol=2e-3 * np.abs(direct).max())


def test_errors_before_and_after_cropping(crops):
    images = crops(20, 10, 11)
    statistics = rcae_tf.gather(images, 4, 3, "coordinate")
    solutions = [statistics.solve(contraction) for contraction in (0, 1)]
    x, h, _ = spectra(statistics.encoder, images)
    for cropped in (True, False):
        filters = [(each.filters if cropped else each.uncropped)[:, :, 0].transpose(2, 0, 1) for each in solutions]
        errors = [np.sum(np.abs((np.fft.fft2(each, (10, 11)) * h).sum(1) - x) ** 2) for each in filters]
        found = rcae_tf.relative_errors(solutions, images, cropped)
        np.testing.assert_allclose(found, errors / np.sum(np.abs(x) ** 2), rtol=1e-3)
