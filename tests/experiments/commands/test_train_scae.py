import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import scae
from experiments import cli, load_run
from experiments.kinds import Scae
from experiments.sources.loading import load_source

RUN = ["autoencoder.keras", "decoder.keras", "encoder.keras", "logs", "report.html", "run.json"]


def test_the_record_describes_the_saved_model(trained, blobs_file):
    run = load_run(trained)
    assert sorted(path.name for path in trained.iterdir()) == RUN
    expected = {"recipe": "tuned", "strategy": "pairwise", "filters": [4, 6], "kernel_size": 3, "batch_size": 7}
    assert run.record.settings.items() >= (expected | {"stage_epochs": [2, 3], "fast": True}).items()
    assert (run.record.format_version, run.record.workers) == (2, 1)
    test = load_source(blobs_file).test.images / 255
    mse = np.mean((run.model("autoencoder")(test).numpy() - test) ** 2)
    assert run.record.metrics["mse"] == pytest.approx(mse, rel=1e-4)
    assert mse < run.record.metrics["mean_image_mse"]
    assert run.record.calibration.images == len(test)


def test_tensorboard_steps_rise_across_stages(trained, logged):
    tags = logged(trained)
    assert tags["train/stage"] == [(26, 1), (52, 1), (78, 2), (104, 2), (130, 2)]
    assert {"train/loss", "held_out/mse", "test/ssim", "reconstructions", "filters"} <= set(tags)
    assert "_hparams_/session_start_info" in tags


def test_the_defaults_follow_the_library_and_the_data(blobs_file):
    settings = Scae().resolved(load_source(blobs_file))
    assert (settings.strategy, settings.epochs) == (scae.DEFAULT_STRATEGY, (100,))


def test_overwrite_replaces_the_run_and_keeps_the_users_files(trained, blobs_file, tmp_path, capsys):
    out = shutil.copytree(trained, tmp_path / "run")
    for name in ("notes.txt", "logs/mine.txt", "features.keras"):
        (out / name).touch()
    command = ["train", "scae", "--data", blobs_file, "--out", out, "--filters", "2", "--epochs", "1", "--stock"]
    assert cli.run(command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert cli.run([*command, "--overwrite", "--loss", "mae"]) == 0
    assert sorted(path.name for path in out.iterdir()) == sorted([*RUN, "notes.txt"])
    assert sorted(path.name[:6] for path in (out / "logs").iterdir()) == ["events", "mine.t"]
    assert load_run(out).record.settings.items() >= {"loss": "mae", "fast": False}.items()


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        (np.full((9, 8, 8), np.nan), [], "NaN"),
        (np.full((9, 8, 8), 2.0), [], "[0, 1]"),
        (np.zeros(9), [], "(9,)"),
        (np.zeros((0, 8, 8)), [], "no images"),
        (np.zeros((9, 8, 8)), ["--loss", "nonsense"], "nonsense"),
        (np.zeros((9, 8, 8)), ["--filters", "4,x"], "--filters"),
        (np.zeros((9, 8, 8)), ["--epochs", "0"], "--epochs"),
        (np.zeros((9, 8, 8)), ["--epochs", "1,1", "--strategy", "pairwise"], "stage"),
        (np.zeros((9, 8, 8)), ["--recipe", "best"], "--recipe"),
    ],
)
def test_bad_input_is_one_line_and_costs_no_earlier_run(tmp_path, capsys, images, options, message):
    np.save(tmp_path / "images.npy", images)
    (record := tmp_path / "run" / "run.json").parent.mkdir()
    record.write_text("earlier")
    assert cli.run(
        ["train", "scae", "--data", tmp_path / "images.npy", "--out", record.parent, "--overwrite", *options]
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert message in line
    assert list(record.parent.iterdir()) == [record]
    assert record.read_text() == "earlier"


def test_a_diverging_loss_is_one_line(blobs_file, tmp_path, capsys, monkeypatch):
    train = scae.train
    monkeypatch.setattr(scae, "train", lambda images, **given: train(images, **given | {"loss": lambda _, y: y / 0}))
    options = ["--filters", "2", "--stock"]
    assert cli.run(["train", "scae", "--data", blobs_file, "--out", tmp_path / "run", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "diverged" in line
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("entry", [["-c", "from experiments.cli import main; main()"], ["-m", "experiments.compare"]])
def test_help_imports_nothing_heavy(entry):
    command = [sys.executable, "-X", "importtime", *entry, "--help"]
    root = Path(cli.__file__).parents[1]
    finished = subprocess.run(command, cwd=root, env={"CAE_DEBUG": "1"}, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "Compare pair-wise" in finished.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "tensorflow", "keras", "matplotlib", "sklearn", "PIL"}


def test_a_fault_of_ours_is_not_passed_off_as_the_users(blobs_file, tmp_path, monkeypatch):
    monkeypatch.setattr(scae, "train", lambda *_, **__: int("x"))
    with pytest.raises(ValueError, match="invalid literal"):
        cli.run(["train", "scae", "--data", blobs_file, "--out", tmp_path])


def test_the_command_ignores_the_users_keras_settings(start, blobs_file, tmp_path):
    (tmp_path / "keras.json").write_text(
        '{"backend": "jax", "floatx": "float64", "image_data_format": "channels_first"}'
    )
    command = ["train", "rcae", "--data", blobs_file, "--out", tmp_path / "run", "--filters", "4"]
    process = start(*command, KERAS_HOME=str(tmp_path), KERAS_BACKEND="torch")
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
