"""Runs saved at format version 1 must open, whole, in every release. Never regenerate these fixtures."""

import csv
from pathlib import Path

import numpy as np
import pytest

from experiments import cli, run_folder

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"


@pytest.mark.parametrize("kind", ["scae", "rcae"])
def test_a_saved_run_gives_what_it_gave_when_it_was_written(kind, tmp_path):
    folder, images = FIXTURES / kind, FIXTURES / "images.npy"
    expected, run = np.load(FIXTURES / f"{kind}-expected.npz"), run_folder.open_run(folder)
    assert (run.record["format_version"], run.kind) == (1, kind)

    pixels = np.load(images)[:4] / np.float32(4095)
    for outputs in run.model("autoencoder")(pixels), run.model("decoder")(run.model("encoder")(pixels)):
        np.testing.assert_allclose(outputs, expected["reconstructions"], atol=1e-4)

    for command, out in ("encode", "codes.npz"), ("score", "scores.csv"), ("reconstruct", "images"):
        assert cli.run([command, folder, "--data", images, "--out", tmp_path / out]) == 0
    np.testing.assert_allclose(np.load(tmp_path / "codes.npz")["codes"], expected["codes"], atol=1e-3)
    with (tmp_path / "scores.csv").open(encoding="utf-8", newline="") as file:
        errors = [float(row["local_error"]) for row in csv.DictReader(file)]
    np.testing.assert_allclose(errors, expected["local_errors"], rtol=1e-2)
