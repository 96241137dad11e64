"""Statistics that release 0.2.0 pickled give the answers that they gave then."""

import pickle
from pathlib import Path

import numpy as np
import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1" / "statistics"

pytestmark = pytest.mark.parametrize("name", ["exact", "exact-whitened", "paper", "coordinate"])


@pytest.fixture
def images():
    return np.load(FIXTURES / "images.npy")


@pytest.fixture
def statistics(name):
    return pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())


def assert_reconstructs(statistics, images, key):
    with np.load(FIXTURES / "expected.npz") as expected:
        np.testing.assert_allclose(statistics.solve(0.1).models()[0](images / 255), expected[key], atol=1e-4)


def test_they_solve_before_and_after_another_pickling(statistics, images, name):
    assert statistics.count == 8
    assert_reconstructs(statistics, images, name)
    assert_reconstructs(pickle.loads(pickle.dumps(statistics)), images, name)


def test_they_update(statistics, images, name):
    assert_reconstructs(statistics.update(images[8:]), images, f"{name}-updated")


def test_they_merge_either_way(statistics, images, name):
    rest = statistics.empty().update(images[8:])
    assert_reconstructs(rest.empty().merge(rest).merge(statistics), images, f"{name}-updated")
    assert_reconstructs(statistics.merge(rest), images, f"{name}-updated")
    assert statistics.count == len(images)
