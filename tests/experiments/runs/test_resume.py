import json
import shutil

import numpy as np
import pytest

from experiments import cli, load_run
from experiments.runs import checkpoints
from experiments.storage.claims import claim_folder

resource = pytest.importorskip("resource", reason="these tests need POSIX limits and signals")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_survives_kill_a_full_disk_and_ctrl_c(
    train_command, trained, tmp_path, start, interrupt_after, weights_of, logged, capsys
):
    out = tmp_path / "run"
    command, checkpoint = [*train_command, "--out", out, "--resume"], out / "checkpoint.npz"
    process = start(*command, until=checkpoint.exists)
    assert cli.run(command) == 1
    assert "another command is writing" in capsys.readouterr().err
    process.kill()
    assert all(line.startswith(("Training", "Reading")) for line in process.communicate()[1].splitlines()), "log noise"

    saved, limits = checkpoint.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved) // 2, limits[1]))
    try:
        status = cli.run(command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert f"{out}: File too large" in capsys.readouterr().err
    assert checkpoint.read_bytes() == saved

    done = len(json.loads(str(checkpoints.unpack(saved)["progress"]))["history"])
    for epochs in (4 - done, 1):
        interrupt_after(epochs)
        assert cli.run(command) == 130
        assert "--resume" in capsys.readouterr().err
    assert cli.run(command) == 0
    assert "Resuming after epoch 5" in capsys.readouterr().out
    np.testing.assert_array_equal(weights_of(out), weights_of(trained))
    for tag in ("train/loss", "held_out/mse", "test/mse"):
        assert logged(out)[tag] == logged(trained)[tag]
    assert sorted(path.name for path in out.iterdir()) == sorted(path.name for path in trained.iterdir())


def test_a_comparison_resumes_without_repeating_finished_runs(
    compare_command, compared, tmp_path, interrupt_after, weights_of, capsys
):
    reference, _ = compared
    out = shutil.copytree(reference, tmp_path / "out")
    (out / "pairwise/seed-1").rename(out / "pairwise/seed-7")
    shutil.copytree(out / "pairwise/seed-0", out / "pairwise/seed-0-kept")
    command = [*compare_command, "--out", out, "--seeds", "1"]
    old = contents(out)
    interrupt_after(5 + 2)
    assert cli.run([*command, "--overwrite"]) == 130
    assert old.items() <= contents(out).items()

    before = contents(out)
    assert cli.run([*command, "--resume", "--seeds", "2"]) == 1
    assert "--seeds was 1, not 2" in capsys.readouterr().err
    assert contents(out) == before
    assert cli.run(["compare", "--out", out, "--resume"]) == 0
    assert sorted(path.name for path in (out / "pairwise").iterdir()) == ["seed-0", "seed-0-kept"]
    assert (out / "pairwise/seed-0/run.json").read_bytes() == before[out / ".unfinished/pairwise/seed-0/run.json"]
    np.testing.assert_array_equal(weights_of(out / "end-to-end/seed-0"), weights_of(reference / "end-to-end/seed-0"))
    assert "One seed" in json.loads((out / "results.json").read_text())["claim"]["finding"]


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--seed", "1"], "--seed was 0, not 1"),
        (["--epochs", "9", "--stock"], "--epochs was 2,3, not 9; --stock was off, not on"),
        (["--size", "10"], "14 x 12"),
        (["--intensity", "0:200"], "0 to 200"),
        (["--data", "edited.npy"], "the images, or their order or split, are not the same"),
    ],
)
def test_other_settings_or_data_are_refused_by_name(
    train_command, trained, blobs_file, tmp_path, monkeypatch, capsys, finished, options, message
):
    monkeypatch.chdir(tmp_path)
    images = np.load(blobs_file)
    images[100, 3, 3] ^= 1
    np.save("edited.npy", images)
    out = shutil.copytree(trained, tmp_path / "run")
    if not finished:
        checkpoints.save(out, checkpoints.Header("scae", load_run(out).record.request), {})
        (out / "run.json").unlink()
    before = contents(out)
    assert cli.run([*train_command, "--out", out, "--resume", *options]) == 1
    assert message in capsys.readouterr().err
    assert contents(out) == before


def test_resuming_a_finished_run_from_moved_data_changes_nothing(train_command, trained, blobs_file, tmp_path, capsys):
    before = contents(trained)
    moved = shutil.copy(blobs_file, tmp_path / "moved.npy")
    assert cli.run([*train_command, "--out", trained, "--resume", "--data", moved]) == 0
    assert "already finished" in capsys.readouterr().out
    assert contents(trained) == before


@pytest.mark.parametrize(("name", "message"), [("checkpoint.npz", "damaged"), ("encoder.keras", "already exists")])
def test_resume_never_writes_over_what_it_cannot_use(train_command, tmp_path, capsys, name, message):
    (tmp_path / name).write_text("mine")
    assert cli.run([*train_command, "--out", tmp_path, "--resume"]) == 1
    assert message in capsys.readouterr().err
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_a_comparison_does_not_start_while_one_of_its_runs_is_being_written(compare_command, tmp_path, capsys):
    with claim_folder(tmp_path / "end-to-end/seed-1"):
        assert cli.run([*compare_command, "--out", tmp_path]) == 1
    assert "another command is writing" in capsys.readouterr().err


def test_an_old_run_outlives_an_interrupted_replacement_which_resumes_without_its_options(
    train_command, trained, rcae_run, tmp_path, interrupt_after, weights_of, logged
):
    out = shutil.copytree(rcae_run, tmp_path / "run")
    before = contents(out)
    interrupt_after(3)
    assert cli.run([*train_command, "--out", out, "--overwrite"]) == 130
    assert cli.run([*train_command, "--out", out, "--resume", "--seed", "1"]) == 1
    assert cli.run(["train", "rcae", "--data", "missing.npy", "--out", out, "--overwrite"]) == 1
    assert before.items() <= contents(out).items()
    assert load_run(out).kind == "rcae"
    assert cli.run(["train", "scae", "--out", out, "--resume"]) == 0
    np.testing.assert_array_equal(weights_of(out), weights_of(trained))
    assert logged(out)["train/loss"] == logged(trained)["train/loss"]
    assert sorted(path.name for path in out.iterdir()) == sorted(path.name for path in trained.iterdir())


@pytest.mark.parametrize("limit", [100, 8192, 16_000])
def test_a_full_disk_costs_no_old_run(rcae_run, stripes, tmp_path, capsys, limit):
    out = shutil.copytree(rcae_run, tmp_path / "run")
    before, limits = contents(out), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
    try:
        status = cli.run(["train", "rcae", "--data", stripes, "--out", out, "--filters", "2", "--overwrite"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert "File too large" in capsys.readouterr().err
    assert contents(out) == before
