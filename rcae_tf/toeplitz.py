"""Solves the exact solver's normal equations, whose matrix is `M[(s, k), (s', j)] = lags[s - s', k, j]`.

A float32 Cholesky factor, several times quicker than a float64 one, preconditions conjugate gradients in float64.
"""

import numpy as np
import tensorflow as tf

ROUNDING = 1e-7
# Plain images leave nothing to round, and a matrix of low rank. This share of its diagonal counts as rounded anyway.
LEAST_ROUNDED = 1e-3
RIDGE_ATTEMPTS = 8
ITERATIONS = 8
TOLERANCE = 1e-9

_MATRIX = tf.TensorSpec([None, None])


def solve(lags: np.ndarray, right: np.ndarray, rounded: float | None = None) -> np.ndarray:
    """Return the u that minimises `u.M u - 2 u.right`, with a ridge the size of M's rounding.

    Args:
        lags: float64 (2w - 1, 2w - 1, K, K).
        right: float64 (w, w, C, K), as is the result.
        rounded: how much of M's mean diagonal comes from float32 products. None is all of it.
    """
    size, _, _, filters = right.shape
    powers, axes = map(np.asarray, tf.linalg.eigh(lags[size - 1, size - 1]))
    diagonal = powers.mean()
    if diagonal <= 0 or not right.any():
        return np.zeros_like(right)
    rounded = diagonal if rounded is None else max(rounded, LEAST_ROUNDED * diagonal)
    # Along the codes' principal axes, each at its own scale, a strong plain level cannot drown faint detail in the
    # factor's rounding. A ridge of one size then covers that rounding on the strong axes and M's own on the weak.
    basis = axes / np.sqrt(np.maximum(powers, 0) + rounded)
    scaled = tf.matmul(basis, tf.matmul(lags, basis), transpose_a=True)
    scaled_right = tf.matmul(right.transpose(2, 0, 1, 3), basis).numpy()
    # Independent errors grow as the root of the number of unknowns, and shared ones with M's largest eigenvalue.
    growth = max(size * np.sqrt(filters), size**2 * powers.max() / diagonal / 2)
    for attempt in range(RIDGE_ATTEMPTS):
        ridge = ROUNDING * growth * 4**attempt
        if factor := _cholesky(scaled, size, ridge):
            solution = _conjugate_gradients(scaled, ridge, factor, scaled_right)
            return tf.matmul(solution, basis, transpose_b=True).numpy().transpose(1, 2, 0, 3)
    raise FloatingPointError("the normal equations are not positive definite: the statistics are damaged")


def multiply(lags: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Return M times each of `filters` (C, w, w, K), in float64."""
    return tf.nn.conv2d(tf.cast(filters, tf.float64), lags, 1, "SAME").numpy()


def _cholesky(lags: tf.Tensor, size: int, ridge: float) -> list[tf.Tensor]:
    """Return the factor's w block columns, from the diagonal down, or none if M + ridge is not positive definite.

    TensorFlow factors on one core and needs the whole matrix twice; by blocks, the work is in matrix products.
    """
    block = size * lags.shape[2]
    differences = np.subtract.outer(np.arange(size), np.arange(size)) + size - 1
    first = tf.gather(tf.cast(lags[size - 1 :], tf.float32), differences, axis=1)
    first = tf.reshape(tf.transpose(first, (0, 1, 3, 2, 4)), (-1, block)) + ridge * tf.eye(size * block, block)
    factor: list[tf.Tensor] = []
    for index in range(size):
        column = first[: (size - index) * block]
        for earlier in factor:
            column = _eliminate(column, earlier)
        factor.append(_finish(column))
        if not np.isfinite(factor[-1][block - 1, block - 1]):
            return []
    return factor


@tf.function(input_signature=[_MATRIX, _MATRIX], autograph=False)
def _eliminate(column: tf.Tensor, earlier: tf.Tensor) -> tf.Tensor:
    rows = earlier[-tf.shape(column)[0] :]
    return column - tf.matmul(rows, rows[: tf.shape(column)[1]], transpose_b=True)


@tf.function(input_signature=[_MATRIX], autograph=False)
def _finish(column: tf.Tensor) -> tf.Tensor:
    block = tf.shape(column)[1]
    top = tf.linalg.cholesky(column[:block])
    return tf.concat([top, tf.transpose(tf.linalg.triangular_solve(top, tf.transpose(column[block:])))], axis=0)


def _substitute(factor: list[tf.Tensor], right: np.ndarray) -> np.ndarray:
    """Solve L L' u = right, for each of `right` (C, w, w, K)."""
    block = factor[0].shape[1]
    scale = np.abs(right).max() or 1.0
    values = (right / scale).reshape(len(right), -1).T.astype(np.float32)
    steps = [(index * block, (index + 1) * block, column) for index, column in enumerate(factor)]
    for start, end, column in steps:
        values[start:end] = tf.linalg.triangular_solve(column[:block], values[start:end])
        values[end:] -= tf.matmul(column[block:], values[start:end]).numpy()
    for start, end, column in reversed(steps):
        values[start:end] -= tf.matmul(column[block:], values[end:], transpose_a=True).numpy()
        values[start:end] = tf.linalg.triangular_solve(column[:block], values[start:end], adjoint=True)
    return scale * values.T.reshape(right.shape).astype(np.float64)


def _conjugate_gradients(lags: tf.Tensor, ridge: float, factor: list[tf.Tensor], right: np.ndarray) -> np.ndarray:
    solution, direction, residual = np.zeros_like(right), np.zeros_like(right), right
    previous = np.inf
    for _ in range(ITERATIONS):
        preconditioned = _substitute(factor, residual)
        # This estimates how far the objective is above its least value.
        gap = np.vdot(residual, preconditioned)
        if gap <= TOLERANCE * np.vdot(solution, right):
            break
        direction = preconditioned + gap / previous * direction
        product = multiply(lags, direction) + ridge * direction
        if (curvature := np.vdot(direction, product)) <= 0:
            break
        solution, residual = solution + gap / curvature * direction, residual - gap / curvature * product
        previous = gap
    return solution
