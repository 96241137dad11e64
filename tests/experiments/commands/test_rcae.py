import json

import numpy as np
import pytest
from skimage import data
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rcae_tf
from experiments import cli, load_run
from experiments.studies import rcae_study
from experiments.studies.benchmarks import rcae as benchmarks

SMALL = ["--filters", "8", "--kernel-size", "3"]


@pytest.fixture(scope="module")
def images():
    return data.astronaut()[::4, ::4].reshape(8, 16, 8, 16, 3).swapaxes(1, 2).reshape(-1, 16, 16, 3)


@pytest.fixture(scope="module")
def source(images, tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "images.npy"
    np.save(path, images)
    return str(path)


def train(source, out, *options):
    return cli.run(["train", "rcae", "--data", source, "--out", str(out), *SMALL, *options])


def test_training_writes_a_run_that_is_not_overwritten_by_accident(source, images, tmp_path):
    assert train(source, tmp_path, "--filters", "8,4", "--max-images", "20", "--contraction", "auto") == 0
    run = load_run(tmp_path)
    assert run.record.data.train_images == 20
    assert run.record.settings["contraction"] > run.record.settings["noise_variance"] > 0
    assert run.record.metrics["psnr"] > 25
    assert run.model("features")(images / 255).shape == (64, run.record.model["feature_size"]) == (64, 32)
    assert {"filters", "reconstructions"} <= set(EventAccumulator(str(tmp_path / "logs")).Reload().Tags()["images"])
    assert "estimated deviation" in (tmp_path / "report.html").read_text()

    assert train(source, tmp_path) == 1
    assert train(source, tmp_path, "--overwrite", "--kernel-size", "17") == 1
    assert load_run(tmp_path).record == run.record
    assert train(source, tmp_path, "--overwrite", "--solver", "coordinate", "--contraction", "0") == 0
    quality = load_run(tmp_path).record.metrics
    assert quality["relative_error_uncropped"] < quality["relative_error"] < 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--contraction", "-1"], "0 or more"),
        (["--contraction", "nan"], "finite"),
        (["--filters", "8,x"], "--filters"),
        (["--filters", "900000"], "would fit"),
    ],
)
def test_bad_options_are_named_and_leave_nothing(source, tmp_path, capsys, options, cause):
    assert train(source, tmp_path / "run", *options) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_the_figures_cover_every_solver(source, tmp_path, monkeypatch):
    monkeypatch.setattr(
        rcae_study, "MOST_COORDINATE_BYTES", rcae_tf.SOLVERS["coordinate"].bytes_needed((12, 12, 1), 8, 3)
    )
    counts = ["--size", "16", "--train-images", "30", "--test-images", "20"]
    assert cli.run(["rcae-figures", "--data", source, "--out", str(tmp_path), *SMALL, *counts]) == 0
    results = json.loads((tmp_path / "results.json").read_text())
    solvers = results["solvers"]
    assert (results["settings"]["train_images"], results["settings"]["test_images"]) == (30, 20)
    assert {name: solver["size"] for name, solver in solvers.items()} == {"paper": 16, "coordinate": 12, "exact": 16}
    assert solvers["exact"]["best_error"] < 0.2 * solvers["paper"]["best_error"]
    assert solvers["paper"]["convergence"]["images"] == list(range(2, 31))
    for name, solver in solvers.items():
        assert all(np.isfinite(sweep["exponent"]) for sweep in solver["scaling"].values())
        assert "change/smoothed" in EventAccumulator(str(tmp_path / "logs" / name)).Reload().Tags()["scalars"]
    assert (tmp_path / "report.html").read_text().count("data:image/png") == 2 + 3 * 3


def test_a_power_law_is_fitted_and_kept_by_smoothing():
    counts = np.geomspace(1, 1000, 31)
    assert rcae_study.exponent(counts, 3 * counts**1.5) == pytest.approx(1.5)
    assert rcae_study.exponent([4], [1.0]) is None
    np.testing.assert_allclose(rcae_study.smoothed(counts, counts**-2)[8:-8], counts[8:-8] ** -2, rtol=1e-3)


def test_the_benchmarks_peers_solve_the_same_problems(images):
    adam = {"steps": 1500, "rate": 0.05, "batch_size": 8, "momentum": 0.9}
    assert "lower bound" not in benchmarks.exact_against_adam(images[:16, :8, :8], 3, 2, adam).note
    assert float(benchmarks.paper_against_numpy(images[:16], 4, 3).note.split()[-1]) < 1e-3
