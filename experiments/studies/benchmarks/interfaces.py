"""Every feature through Python and through the command, on inputs that nothing was tuned on, at two sizes."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import keras
import numpy as np
import tensorflow as tf
from PIL import Image
from skimage import data

import rcae_tf
import scae

from ...reports import training as report
from ...runs.run import load_run
from ...sources.loading import load_source, read_images
from .measurement import Measurement, seconds_of
from .processes import measure
from .scae import predictions, stock_fit

SHAPES = ((37, 53, 1), (128, 128, 3))
COUNTS = (200, 2000)
EPOCHS = 10
OUTPUTS = {"encode": "codes.npz", "reconstruct": "images", "score": "scores.csv", "probe": "probe"}


def start_up() -> Iterator[Measurement]:
    def importing(name: str) -> float:
        return seconds_of(subprocess.run, [sys.executable, "-c", f"import {name}"], check=True, capture_output=True)

    seconds, peak = measure("--help")
    yield Measurement("cae --help", seconds, peak_bytes=peak)
    for name in "scae", "rcae_tf":
        yield Measurement(f"import {name}", importing(name), "import keras", importing("keras"))


def sources() -> Iterator[Measurement]:
    """Read each kind of source but TFDS, which might start a download."""
    for name in "sample:digits", "sample:photos":
        yield Measurement(f"read {name}", seconds_of(load_source, name))
    for name, images, folder in _cases(SHAPES[-1:]):
        np.save(folder / "images.npy", images)
        np.savez_compressed(folder / "images.npz", images=images)
        for kind in "npy", "npz":
            yield Measurement(f"read {name}, .{kind}", seconds_of(load_source, str(folder / f"images.{kind}")))
        for kind in "png", "jpg", "tif":
            (folder / kind).mkdir()
            for index, image in enumerate(images):
                Image.fromarray(image).save(folder / kind / f"{index}.{kind}")
            ours = Measurement(f"read {name}, .{kind} files", seconds_of(load_source, str(folder / kind)))
            if kind == "tif":
                yield ours
            else:
                theirs = seconds_of(_read_with_keras, folder / kind, images.shape[1:3])
                yield Measurement(ours.name, ours.seconds, "image_dataset_from_directory", theirs)


def libraries() -> Iterator[Measurement]:
    for name, images, _ in _cases(SHAPES):
        # The stock layers need minutes for ten epochs of the largest case.
        epochs = EPOCHS if images.size < 2**25 else 2
        model, theirs = stock_fit(images, epochs)
        ours = seconds_of(scae.train, images, strategy="end-to-end", recipe="paper", epochs=epochs)
        yield Measurement(f"{name}, {epochs} paper epochs", ours, "stock fit", sum(theirs))
        yield from predictions(name, model, images)
        yield Measurement(f"{name}, rcae_tf.train", seconds_of(rcae_tf.train, images))


def commands() -> Iterator[Measurement]:
    """Run each command at its defaults in a fresh process, and note how long it takes when called from Python."""
    for name, images, folder in _cases(SHAPES):
        brightness = images.mean(axis=(1, 2, 3))
        np.savez(folder / "images.npz", images=images, labels=(brightness > np.median(brightness)).astype(int))
        source, run = folder / "images.npz", folder / "scae"
        for kind in "scae", "rcae":
            # `libraries` times training from Python.
            seconds, peak = measure("train", kind, "--data", source, "--out", folder / kind)
            yield Measurement(f"{name}, cae train {kind}", seconds, peak_bytes=peak)
        for command, out in OUTPUTS.items():
            seconds, peak = measure(command, run, "--data", source, "--out", folder / out)
            note = f"{seconds_of(getattr(load_run(run), command), source):.2f} s from Python"
            yield Measurement(f"{name}, cae {command}", seconds, peak_bytes=peak, note=note)
        opened = load_run(run)
        pictures = report.illustrate(read_images(source), opened.predictor("autoencoder"), {})
        yield Measurement(f"{name}, report", seconds_of(report.write, folder / "r.html", opened.record, pictures))


def _cases(shapes: tuple[tuple[int, int, int], ...]) -> Iterator[tuple[str, np.ndarray, Path]]:
    """Crops of a photograph in each shape and count, each with a name and an empty folder."""
    photograph, random = data.astronaut(), np.random.default_rng(0)
    for height, width, channels in shapes:
        for count in COUNTS:
            corners = random.integers(np.subtract(photograph.shape[:2], (height, width)), size=(count, 2))
            images = np.stack([photograph[top : top + height, left : left + width, :channels] for top, left in corners])
            with TemporaryDirectory() as folder:
                yield f"{count:,} of {height} x {width} x {channels}", images, Path(folder)


def _read_with_keras(folder: Path, size: tuple[int, ...]) -> None:
    tf.concat(list(keras.utils.image_dataset_from_directory(folder, None, image_size=size, verbose=False)), axis=0)
