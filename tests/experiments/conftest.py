"""Tiny data sets, and runs that are trained on them once for all the tests."""

import contextlib
import functools
import io
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from experiments import cli, load_run
from experiments.kinds import KINDS
from experiments.runs import checkpoints

NETWORK = ["--filters", "4,6", "--kernel-size", "3"]


@pytest.fixture(scope="session")
def blobs_file(tmp_path_factory):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(201, 14, 12)), (0, 2.5, 2.5))
    path = tmp_path_factory.mktemp("blobs") / "blobs.npy"
    np.save(path, (255 * (0.5 + 4 * noise).clip(0, 1)).astype("uint8"))
    return path


@pytest.fixture(scope="session")
def train_command(blobs_file):
    # An odd batch size leaves two workers with uneven shards.
    options = ["--strategy", "pairwise", "--epochs", "2,3", "--batch-size", "7"]
    return ["train", "scae", "--data", str(blobs_file), *NETWORK, *options]


@pytest.fixture(scope="session")
def compare_command(blobs_file):
    options = ["--epochs", "2,3", "--seeds", "2", "--batch-size", "4", "--stock"]
    return ["compare", "--data", str(blobs_file), *NETWORK, *options]


@pytest.fixture(scope="session")
def trained(train_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "run"
    assert cli.run([*train_command, "--out", folder]) == 0
    return folder


@pytest.fixture(scope="session")
def compared(compare_command, tmp_path_factory):
    """A comparison's folder, and what the command printed."""
    folder = tmp_path_factory.mktemp("compared") / "out"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert cli.run([*compare_command, "--out", folder]) == 0
    return folder, printed.getvalue()


@pytest.fixture(scope="session")
def weights_of():
    def read(folder):
        weights = load_run(folder).model("autoencoder").get_weights()
        return np.concatenate([array.ravel() for array in weights])

    return read


@pytest.fixture(scope="session")
def logged():
    """Return the (step, value) events of each tag, exactly as written: TensorBoard's own reader hides repeats."""

    def read(folder):
        tags = {}
        for path in sorted((folder / "logs").glob("events.*")):
            for event in LegacyEventFileLoader(str(path)).Load():
                for value in event.summary.value:
                    tags.setdefault(value.tag, []).append((event.step, value.simple_value))
        return tags

    return read


@pytest.fixture
def interrupt_after(monkeypatch):
    """Press Ctrl-C once some more checkpoints have been saved, before the last one's events are."""
    save = checkpoints.save

    def arm(count):
        remaining = iter(range(count - 1, -1000, -1))

        def save_then_interrupt(*arguments):
            save(*arguments)
            if next(remaining) == 0:
                raise KeyboardInterrupt

        monkeypatch.setattr(checkpoints, "save", save_then_interrupt)

    return arm


@pytest.fixture
def start():
    """Start `cae` as a real process, which does not outlive the test."""
    processes = []

    def launch(*arguments, until=None, **environment):
        process = subprocess.Popen(
            [sys.executable, "-c", "from experiments.cli import main; main()", *map(str, arguments)],
            cwd=Path(cli.__file__).parents[1],
            env={**os.environ, **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        processes.append(process)
        deadline = time.monotonic() + 300
        while until and not until():
            assert process.poll() is None, process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return process

    yield launch
    for process in processes:
        process.kill()
        process.communicate()


TRAINING = {
    "scae": ["--filters", "4,8", "--kernel-size", 3, "--epochs", 12, "--batch-size", 16, "--stock"],
    "rcae": ["--filters", 12, "--kernel-size", 3, "--contraction", 0.01],
}


@pytest.fixture(scope="session")
def stripes(tmp_path_factory):
    """12-bit TIFFs of stripes that run across or, brighter, down."""
    folder, random = tmp_path_factory.mktemp("stripes"), np.random.default_rng(0)
    for label in "across", "down":
        (folder / label).mkdir()
        for index in range(40):
            wave = 2000 + 1000 * np.sin(np.arange(16) * random.uniform(0.4, 0.7) + random.uniform(0, 7))
            image = wave[:, None] if label == "across" else wave[None] + 600
            tifffile.imwrite(folder / label / f"{index:02d}.tif", random.normal(image, 20, (16, 16)).astype(np.uint16))
    return folder


@pytest.fixture(scope="session")
def command_of(stripes):
    return lambda kind: ["train", kind, "--data", stripes, *TRAINING[kind]]


@pytest.fixture(scope="session")
def run_of(command_of, tmp_path_factory):
    @functools.cache
    def train(kind):
        out = tmp_path_factory.mktemp(kind)
        assert cli.run([*command_of(kind), "--out", out]) == 0
        return out

    return train


@pytest.fixture(scope="session")
def scae_run(run_of):
    return run_of("scae")


@pytest.fixture(scope="session")
def rcae_run(run_of):
    return run_of("rcae")


@pytest.fixture(params=KINDS)
def run(request, run_of):
    return run_of(request.param)
