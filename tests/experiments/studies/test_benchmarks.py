import numpy as np

from experiments.studies.benchmarks import scae as benchmarks
from experiments.studies.benchmarks.simple_sets import simple_sets


def test_a_race_that_is_lost_says_so_and_counts_every_attempt(tmp_path, monkeypatch):
    np.save(tmp_path / "images.npy", np.random.default_rng(0).integers(256, size=(40, 8, 8), dtype="uint8"))
    errors = iter([0.1, 0.3, 0.2])
    monkeypatch.setattr(benchmarks, "evaluate", lambda *_: {"mse": next(errors)})
    monkeypatch.setattr(benchmarks, "PAPER_EPOCHS", 1)
    monkeypatch.setattr(benchmarks, "ATTEMPTS", ((4, 1), (2, 1)))
    last, every = benchmarks.race(str(tmp_path / "images.npy"))
    assert last.note == "NOT REACHED; test MSE 0.2 after 0.5 tuned epochs, against 0.1"
    assert every.seconds > last.seconds


def test_the_simple_sets_hold_distinct_pictures_that_are_not_blank():
    for _, images in simple_sets(20, np.random.default_rng(0)):
        assert (images.dtype, images.ndim) == (np.uint8, 4)
        assert len(np.unique(images, axis=0)) == 20
        assert np.ptp(images, axis=(1, 2, 3)).min() > 50
