"""The block-wise ridge classifier, against scikit-learn's dense one."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge as DenseRidge

from experiments.tasks import ridge


def problem(count, size, seed=0, signal=1.0):
    random = np.random.default_rng(seed)
    classes = np.arange(count) % 3
    features = random.normal(size=(count, size)) + signal * random.normal(size=(3, size))[classes]
    return (features * random.uniform(0.1, 9, size) + 5).astype(np.float32), classes


@pytest.mark.parametrize(("count", "size"), [(90, 20), (30, 70)])
@given(seed=st.integers(0, 99), strength=st.sampled_from([0.01, 1.0, 100.0]))
def test_any_rows_in_any_order_of_fits_match_a_dense_solve(count, size, seed, strength):
    features, classes = problem(count, size, seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ridge, "_BLOCK_BYTES", 1000)
        solver = ridge.Ridge(features, classes, 3)
        standard = (features.astype(float) - solver.mean) / solver.scale
        for rows in np.arange(0, count, 2), np.arange(count), np.arange(5, count):
            dense = DenseRidge(alpha=strength * len(rows)).fit(standard[rows], np.eye(3)[classes[rows]])
            np.testing.assert_allclose(solver.fit(rows, strength).scores(features), dense.predict(standard), atol=1e-3)


@pytest.mark.parametrize(("count", "size"), [(200, 20), (60, 100), (5000, 150)])
def test_the_strength_is_the_one_that_dense_cross_validation_picks(count, size):
    features, classes = problem(count, size, signal=0.3 if count < 1000 else 0.05)
    solver, rows, targets = ridge.Ridge(features, classes, 3), np.arange(count), np.eye(3)[classes]
    standard = (features.astype(float) - solver.mean) / solver.scale

    def error(strength, fitted, judged):
        dense = DenseRidge(alpha=strength * len(fitted)).fit(standard[fitted], targets[fitted])
        return np.square(dense.predict(standard[judged]) - targets[judged]).sum()

    best = min(ridge.STRENGTHS, key=lambda each: sum(error(each, *fold) for fold in ridge.folds(rows, classes)))
    assert min(ridge.STRENGTHS) < best < max(ridge.STRENGTHS)
    assert solver.fit(rows).strength == best


@pytest.mark.parametrize("size", [4, 40])
def test_constant_features_predict_the_commonest_class(size):
    features, classes = np.full((9, size), 7, np.uint8), np.array([0, 1, 1] * 3)
    scores = ridge.Ridge(features, classes, 2).fit(np.arange(9)).scores(features)
    np.testing.assert_allclose(scores, [[1 / 3, 2 / 3]] * 9, atol=1e-6)


@given(st.integers(2, 300))
def test_few_rows_are_each_judged_once_by_a_fit_without_them(count):
    rows = np.arange(count)
    folds = ridge.folds(rows, rows % 2)
    assert sorted(np.concatenate([judged for _, judged in folds])) == list(rows)
    assert all(sorted([*fitted, *judged]) == list(rows) for fitted, judged in folds)


def test_a_problem_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=800_000_000))
    with pytest.raises(MemoryError, match="at most 10,000"):
        ridge.check_memory(50_000, 15_000)
