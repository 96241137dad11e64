import json
import shutil
import subprocess
import sys

import keras
import pytest

from experiments import run_folder

ONLY_KERAS = """
import sys
sys.modules.update(dict.fromkeys(["scae", "rcae_tf", "experiments", "cae_experiments"]))
import keras, numpy as np
whole, encoder, decoder = (keras.saving.load_model(f"{name}.keras") for name in ("autoencoder", "encoder", "decoder"))
images = np.random.default_rng(0).random((3, 14, 12, 1), "float32")
assert not whole.compiled
np.testing.assert_allclose(decoder(encoder(images)), whole(images), atol=1e-6)
"""


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "moved")


def test_a_moved_run_loads_in_a_process_without_this_package(copy):
    finished = subprocess.run([sys.executable, "-c", ONLY_KERAS], cwd=copy, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"format_version": 2}), "format version 2.*upgrade"),
        ('{"format_version": 1', "damaged"),
        ("[]", "not written by cae"),
        (json.dumps({"format_version": 1}), "has no 'kind'"),
    ],
)
def test_a_record_that_cannot_be_used_is_explained(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        run_folder.open_run(tmp_path)


def test_a_folder_that_is_not_a_finished_run_is_explained(tmp_path, compared):
    with pytest.raises(FileNotFoundError, match=r"such as .*seed-0"):
        run_folder.open_run(compared[0])
    (tmp_path / "checkpoint.npz").touch()
    with pytest.raises(ValueError, match=r"unfinished.*--resume"):
        run_folder.open_run(tmp_path)


def test_a_model_that_is_cut_or_holds_code_is_refused(copy):
    (copy / "decoder.keras").write_bytes((copy / "decoder.keras").read_bytes()[:500])
    keras.Sequential([keras.Input((2,)), keras.layers.Lambda(lambda x: x + 1)]).save(copy / "encoder.keras")
    run = run_folder.open_run(copy)
    with pytest.raises(ValueError, match=r"decoder\.keras is cut short"):
        run.model("decoder")
    with pytest.raises(ValueError, match="more than stock Keras layers"):
        run.model("encoder")
