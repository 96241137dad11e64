"""Models of finite reach train on tiles and samples, and are used at the images' own size."""

import numpy as np
import pytest
import tifffile
from skimage import data

from experiments import cli, load_run
from experiments.observer import QUIET
from experiments.sources import geometry, sampling
from experiments.sources.geometry import Needs
from experiments.sources.loading import load_for_training
from experiments.sources.reader import Reader
from experiments.sources.reading import Reading

SMALL = ["--filters", "12", "--kernel-size", "3"]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(geometry, "LARGEST_WHOLE", 40 * 40)
    monkeypatch.setattr(geometry, "TILE_SIDE", 24)
    monkeypatch.setattr(sampling, "MOST_TILED_PIXELS", 30 * 24 * 24)
    monkeypatch.setattr(sampling, "MOST_PIXELS", 20 * 16 * 16)


@pytest.mark.parametrize(("side", "expected"), [(32, "native"), (200, "tiles")])
def test_one_noisy_image_trains_its_own_denoiser(tmp_path, side, expected):
    clean = 128 + 60 * np.sin(np.arange(side) / 8) * np.ones((side, 1))
    tifffile.imwrite(tmp_path / "a.tif", np.random.default_rng(0).normal(clean, 15).astype(np.uint8))
    command = ["train", "rcae", "--data", tmp_path / "a.tif", "--out", tmp_path / "run", *SMALL]
    assert cli.run([*command, "--contraction", "auto"]) == 0
    run = load_run(tmp_path / "run")
    assert (run.record.preprocessing.geometry, run.record.data.test_split) == (expected, "none")
    assert np.std(run.reconstruct(tmp_path / "a.tif")[0, ..., 0] - clean) < 11


def test_a_tiled_run_scores_encodes_and_classifies_whole_images(tmp_path):
    images = [picture[top : top + 60, :70] for picture in (data.brick(), data.grass()) for top in range(0, 420, 60)]
    np.save(tmp_path / "images.npy", images)
    assert cli.run(["train", "rcae", "--data", tmp_path / "images.npy", "--out", tmp_path / "run", *SMALL]) == 0
    run = load_run(tmp_path / "run")
    assert np.isclose(run.score(images)["local_error"], run.record.calibration.threshold, rtol=1e-3).any()
    image = images[0][:48, :48]
    tiles = [image[top : top + 24, left : left + 24] for top in (0, 24) for left in (0, 24)]
    np.testing.assert_allclose(run.encode(image)[0], run.encode(tiles).mean(axis=0), atol=1e-5)
    assert run.probe(images, ["brick"] * 7 + ["grass"] * 7, controls=False).outcomes[0].accuracy == 1


@pytest.mark.parametrize(("side", "kept"), [(16, 20), (50, 30)])
def test_a_sample_keeps_the_range_of_all_images_and_apart_from_the_test_images(side, kept):
    images = np.arange(200, dtype=np.uint16)[:, None, None] * np.ones((side, side), np.uint16)
    images[123, :2, :2] = 3000
    source = load_for_training(Reader(images, Reading()), Needs(local=True, enough_images=0), QUIET)
    assert (source.count, len(source.everything), source.preprocessing.high) == (200, kept, 4095)
    assert not set(source.train.names) & set(source.test.names)
    np.testing.assert_array_equal(np.rint(source.train.pixels[:, -1, -1, 0] * 4095), list(map(int, source.train.names)))


def test_a_model_of_one_size_refuses_tiles_and_a_lone_image(tmp_path, capsys):
    tifffile.imwrite(tmp_path / "a.tif", data.camera()[:30, :30])
    for options, cause in (["--tiles"], "--tiles needs"), ([], "At least two"):
        assert cli.run(["train", "scae", "--data", tmp_path / "a.tif", "--out", tmp_path / "run", *options]) == 1
        assert cause in capsys.readouterr().err
