"""Runs saved at format version 1 must open, whole, in every release. Never regenerate these fixtures."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from experiments import cli, load_run

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format-1"


@pytest.mark.parametrize("kind", ["scae", "rcae"])
def test_a_saved_run_gives_what_it_gave_when_it_was_written(kind, tmp_path):
    folder, images = FIXTURES / kind, FIXTURES / "images.npy"
    expected, run = np.load(FIXTURES / f"{kind}-expected.npz"), load_run(folder)
    assert (run.record.format_version, run.kind) == (1, kind)

    pixels = np.load(images)[:4] / np.float32(4095)
    for outputs in run.model("autoencoder")(pixels), run.model("decoder")(run.model("encoder")(pixels)):
        np.testing.assert_allclose(outputs, expected["reconstructions"], atol=1e-4)

    for command, out in ("encode", "codes.npz"), ("score", "scores.csv"), ("reconstruct", "images"):
        assert cli.run([command, folder, "--data", images, "--out", tmp_path / out]) == 0
    np.testing.assert_allclose(np.load(tmp_path / "codes.npz")["codes"], expected["codes"], atol=1e-3)
    with (tmp_path / "scores.csv").open(encoding="utf-8", newline="") as file:
        errors = [float(row["local_error"]) for row in csv.DictReader(file)]
    np.testing.assert_allclose(errors, expected["local_errors"], rtol=1e-2)


def test_a_run_that_cropped_still_crops():
    expected = np.load(FIXTURES / "cropped-expected.npz")
    codes = load_run(FIXTURES / "cropped").encode(FIXTURES / "vehicles")
    assert codes.names == expected["names"].tolist()
    np.testing.assert_allclose(codes, expected["codes"], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "command", "run"),
    [
        # Release 0.2 took the class train/ for a split.
        ("cropped", ["train", "scae", "--data", FIXTURES / "vehicles", "--size", "12"], "."),
        # Its checkpoint holds only six digits of the intensity range.
        ("floats", ["train", "scae", "--data", FIXTURES / "ratios.tif"], "."),
        ("comparison", ["compare", "--data", FIXTURES / "images.npy"], "end-to-end/seed-0"),
    ],
)
def test_an_unfinished_run_ends_as_it_would_have(name, command, run, tmp_path, weights_of, interrupt_after):
    out = shutil.copytree(FIXTURES / f"unfinished-{name}", tmp_path / "out")
    interrupt_after(1)
    assert cli.run([*command, "--out", out, "--resume"]) == 130
    assert cli.run([*command, "--out", out, "--resume"]) == 0
    np.testing.assert_allclose(weights_of(out / run), np.load(FIXTURES / "unfinished-expected.npz")[name], atol=1e-3)


def test_resuming_a_finished_run_leaves_it_alone(tmp_path, capsys):
    out = shutil.copytree(FIXTURES / "cropped", tmp_path / "out")
    assert cli.run(["train", "scae", "--data", FIXTURES / "vehicles", "--out", out, "--resume"]) == 0
    assert "already finished" in capsys.readouterr().out
    assert (out / "run.json").read_bytes() == (FIXTURES / "cropped/run.json").read_bytes()


def test_a_run_sees_12_bit_netpbm_as_it_did_in_training(tmp_path):
    counts = np.load(FIXTURES / "images.npy")[0, ..., 0] // 16
    (tmp_path / "a.pgm").write_bytes(b"P5 14 12 4095\n" + counts.astype(">u2").tobytes())
    stretched = np.rint(counts / 4095 * 65535).astype(np.uint16)
    run = load_run(FIXTURES / "rcae")
    np.testing.assert_allclose(run.encode(tmp_path), run.encode(stretched), atol=1e-3)
