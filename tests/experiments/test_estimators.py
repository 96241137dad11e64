import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline

from experiments import UserError, cli, load_run
from experiments.estimators import Autoencoder

ROWS, LABELS = load_digits(return_X_y=True)
SMALL = {"kernel_size": 3, "epochs": 2, "batch_size": 32}


@pytest.fixture(scope="module")
def fitted():
    return Autoencoder(filters=(6, 16), **SMALL | {"epochs": 6}).fit(ROWS[:1200])


def test_a_search_through_a_pipeline_prefers_the_larger_code():
    pipeline = make_pipeline(Autoencoder(**SMALL), RidgeClassifier())
    grid = {"autoencoder__filters": [(2, 1), (6, np.int64(16))]}
    search = GridSearchCV(pipeline, grid, cv=ShuffleSplit(1, random_state=0), refit=False, error_score="raise")
    search.fit(ROWS[:600].reshape(-1, 8, 8), LABELS[:600])
    assert search.best_index_ == 1
    assert search.best_score_ > 0.7


def test_codes_decode_to_the_rows_units_and_the_score_is_their_error(fitted):
    codes = fitted.transform(ROWS[1200:])
    assert codes.shape == (597, len(fitted.get_feature_names_out()))
    error = np.square((fitted.inverse_transform(codes) - ROWS[1200:]) / 16).mean()
    assert fitted.score(ROWS[1200:]) == pytest.approx(-error, rel=1e-3)
    assert error < ROWS.var(axis=0).mean() / 16**2


def test_a_pickle_is_fitted_and_a_clone_is_not(fitted):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).transform(ROWS[:9]), fitted.transform(ROWS[:9]))
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).transform(ROWS)


def test_a_saved_estimator_is_a_run_for_the_commands(fitted, tmp_path):
    pickle.loads(pickle.dumps(fitted)).save(tmp_path / "run")
    np.save(tmp_path / "images.npy", ROWS[:9].reshape(9, 8, 8))
    assert (
        cli.run(["encode", tmp_path / "run", "--data", tmp_path / "images.npy", "--out", tmp_path / "codes.npz"]) == 0
    )
    np.testing.assert_allclose(np.load(tmp_path / "codes.npz")["codes"], fitted.transform(ROWS[:9]), atol=1e-5)
    with pytest.raises(UserError, match="already exists"):
        fitted.save(tmp_path / "run")
    fitted.save(tmp_path / "run", overwrite=True)
    assert load_run(tmp_path / "run").record == fitted.run_.record


def test_rows_of_another_length_are_refused(fitted):
    with pytest.raises(ValueError, match="expecting 64 features"):
        fitted.transform(ROWS[:, :49])


def test_rows_of_no_known_shape_are_refused():
    with pytest.raises(UserError, match="image_shape"):
        Autoencoder().fit(ROWS[:, :60])
