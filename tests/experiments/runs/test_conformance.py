"""What every kind of run must do. A new kind joins by adding its options to `TRAINING` in conftest.py."""

import csv
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
import tifffile

from experiments import UserError, cli, load_run, read_images
from experiments.kinds import KINDS
from experiments.tasks import predictors

ONLY_KERAS = """
import pathlib, sys
sys.modules.update(dict.fromkeys(["scae", "rcae_tf", "experiments", "cae_experiments"]))
import keras, numpy
for path in pathlib.Path().glob("*/*.keras"):
    model = keras.saving.load_model(path)
    inputs, outputs = numpy.load(path.with_suffix(".npz")).values()
    assert not model.compiled
    numpy.testing.assert_allclose(model(inputs), outputs, atol=1e-5)
    print(path)
"""


@pytest.fixture(scope="module")
def files(stripes, tmp_path_factory):
    """12-bit images of the run's size, of other sizes and proportions, and in a stack; and the same as arrays."""
    folder, image = tmp_path_factory.mktemp("files"), tifffile.imread(stripes / "down/00.tif")
    arrays = [image, np.tile(image, (1, 3)), image[:11, :9], image.T, image[::-1]]
    for number, array in enumerate([*arrays[:3], np.stack(arrays[3:])]):
        tifffile.imwrite(folder / f"{number}.tif", array)
    return folder, arrays


def test_every_kind_loads_from_a_moved_folder_in_plain_keras(run_of, stripes, tmp_path):
    pixels, count = read_images(stripes).pixels[:3], 0
    for kind in KINDS:
        run = load_run(shutil.copytree(run_of(kind), tmp_path / kind))
        for name in run.traits.models:
            inputs = run.predictor("encoder")(pixels) if name == "decoder" else pixels
            np.savez(run.folder / name, inputs, run.predictor(name)(inputs))
            count += 1
    finished = subprocess.run([sys.executable, "-c", ONLY_KERAS], cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert len(finished.stdout.split()) == count


@pytest.mark.filterwarnings("ignore::DeprecationWarning:gast")
def test_the_models_export(run, stripes, tmp_path):
    opened, pixels = load_run(run), read_images(stripes).pixels[:3]
    for name in "autoencoder", opened.traits.code_model:
        opened.model(name).export(tmp_path / name, verbose=False)
        served = tf.saved_model.load(str(tmp_path / name))
        np.testing.assert_allclose(served.serve(pixels), opened.predictor(name)(pixels), atol=1e-5)


def test_python_equals_the_command(run, files, tmp_path):
    (folder, arrays), opened = files, load_run(run)
    for command, out in ("encode", "codes.npz"), ("reconstruct", "images"), ("score", "scores.csv"):
        assert cli.run([command, run, "--data", folder, "--out", tmp_path / out]) == 0
    codes = np.load(tmp_path / "codes.npz")
    *singles, stack = map(tifffile.imread, sorted((tmp_path / "images").iterdir()))
    with (tmp_path / "scores.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert opened.encode(folder).names == codes["names"].tolist()
    assert opened.score(folder)["name"].tolist() == [row["name"] for row in rows]

    for source in folder, sorted(folder.iterdir()), arrays, [array.astype(float) for array in arrays]:
        np.testing.assert_allclose(opened.encode(source), codes["codes"], atol=5e-3)
        for found, expected in zip(opened.reconstruct(source), [*singles, *stack], strict=True):
            np.testing.assert_allclose(np.squeeze(found), expected, atol=2)
        table = opened.score(source)
        assert list(table) == list(rows[0])
        np.testing.assert_allclose(table["local_error"], [float(row["local_error"]) for row in rows], rtol=0.02)


@pytest.mark.parametrize("shape", [(16, 16), (2, 16, 16), (16, 16, 1), (2, 16, 16, 1), (2, 1, 16, 16)])
def test_an_array_comes_back_with_its_axes_and_type(run, files, shape):
    opened, image = load_run(run), files[1][0]
    found = opened.reconstruct(np.resize(image, shape))
    np.testing.assert_array_equal(found, np.resize(opened.reconstruct([image])[0], shape), strict=True)


def test_a_run_that_was_replaced_after_opening_is_not_mixed_with_the_new_one(run, trained, files, tmp_path):
    opened = load_run(shutil.copytree(run, tmp_path / "run"))
    shutil.copytree(trained, tmp_path / "run", dirs_exist_ok=True)
    with pytest.raises(UserError, match="replaced"):
        opened.reconstruct(files[1])


def test_a_dark_float_file_has_the_units_of_its_neighbours(run, files, tmp_path):
    arrays = [np.full((16, 16), 1, np.uint16), files[1][0]]
    for number, array in enumerate(arrays):
        tifffile.imwrite(tmp_path / f"{number}.tif", array.astype(np.float32))
    np.testing.assert_allclose(load_run(run).encode(tmp_path), load_run(run).encode(arrays), atol=5e-3)


def test_a_pickled_run_needs_no_folder(run, files, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    content = pickle.dumps(load_run(copy))
    shutil.rmtree(copy)
    np.testing.assert_array_equal(pickle.loads(content).encode(files[1]), load_run(run).encode(files[1]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_kill_while_it_is_replaced_leaves_a_whole_run(kind, run_of, command_of, files, tmp_path, start):
    out = shutil.copytree(run_of(kind), tmp_path / "run")
    expected = load_run(out).encode(files[1])
    process = start(*command_of(kind), "--out", out, "--overwrite", until=(out / ".unfinished").exists)
    process.kill()
    process.wait()
    np.testing.assert_allclose(load_run(out).encode(files[1]), expected, atol=1e-4)
    way_on = "--resume" if load_run(out).record.history else "--overwrite"
    assert cli.run([*command_of(kind), "--out", out, way_on]) == 0
    np.testing.assert_allclose(load_run(out).encode(files[1]), expected, atol=1e-4)
    assert not list(out.glob(".*"))


def test_tiles_equal_the_whole_image(run, monkeypatch):
    opened = load_run(run)
    if not opened.takes_any_size:
        pytest.skip("this kind declares no reach")
    image = np.random.default_rng(0).integers(0, 4096, (45, 31), np.uint16)
    whole = opened.model("autoencoder")(image[None, ..., None] / np.float32(4095))[0, ..., 0] * 4095
    monkeypatch.setattr(predictors, "TILE_SIDE", 11)
    np.testing.assert_allclose(opened.reconstruct(image), whole, atol=0.6)


def test_images_that_do_not_suit_the_run_are_refused_or_warned_of(run):
    opened = load_run(run)
    with pytest.warns(UserWarning, match="clipped"):
        opened.encode(np.full((16, 16), 60_000, np.uint16))
    for source, cause in ([], "no images"), (np.zeros(9), "shaped"), (np.zeros((1, 16, 16, 2)), "2 channels"):
        with pytest.raises(UserError, match=cause):
            opened.encode(source)
