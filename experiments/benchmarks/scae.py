"""The SCAE beside stock Keras: an epoch, prediction, and the time to the same error."""

import time
from collections.abc import Iterator
from itertools import count
from statistics import median

import keras
import numpy as np

import scae
from scae.recipes import RECIPES

from ..metrics import evaluate
from ..reading import read_source
from ..sources import to_unit
from .measurement import Measurement, seconds_of

DATA_SHAPES = {"MNIST": (60_000, 28, 28, 1), "CIFAR": (50_000, 32, 32, 3)}
PAPER_EPOCHS = 50


def epoch() -> Iterator[Measurement]:
    """Four epochs of the paper recipe on random images, which take as long as real ones."""
    for name, shape in DATA_SHAPES.items():
        images = np.random.default_rng(0).integers(256, size=shape, dtype="uint8")
        _, theirs = stock_fit(images, 4)
        history = scae.train(images, strategy="end-to-end", recipe="paper", epochs=4).history
        ours = np.diff([0, *(each.seconds + each.tracing_seconds for each in history)]).tolist()
        yield Measurement(f"{name} shape, first epoch, with start-up and tracing", ours[0], "stock fit", theirs[0])
        yield Measurement(f"{name} shape, median later epoch", median(ours[1:]), "stock fit", median(theirs[1:]))


def predict() -> Iterator[Measurement]:
    """Encode and reconstruct a whole training set, tracing included."""
    for name, shape in DATA_SHAPES.items():
        images = np.random.default_rng(0).integers(256, size=shape, dtype="uint8")
        yield from predictions(f"{name} shape", scae.build(shape[1:]), images)


def race(name: str) -> Iterator[Measurement]:
    """Stock Keras trains by the paper recipe, and the tuned recipe gets 1, 2, 4, ... epochs until it is as good.

    Initialisation and tracing count on both sides, and so do the tuned attempts that fell short.
    """
    source = read_source(name, None, None, False)
    images, test = source.train.images, source.test.images
    model, theirs = stock_fit(images, PAPER_EPOCHS)
    target, ours = evaluate(scae.predictor(model), test)["mse"], 0.0
    for epochs in (2**power for power in count()):
        result = scae.train(images, epochs=epochs)
        ours += result.seconds + result.tracing_seconds
        error = evaluate(scae.predictor(result.autoencoder), test)["mse"]
        if error <= target or epochs >= PAPER_EPOCHS:
            break
    verdict = "" if error <= target else "NOT REACHED; "
    note = f"{verdict}test MSE {error:.3g} after {epochs} tuned epochs, against {target:.3g}"
    yield Measurement(f"{name}, to the error of {PAPER_EPOCHS} paper epochs", ours, "stock fit", sum(theirs), note=note)


def predictions(name: str, autoencoder: keras.Model, images: np.ndarray) -> Iterator[Measurement]:
    code = [layer for layer in autoencoder.layers if layer.name.startswith("encoder_")][-1].output
    floats = to_unit(images)
    for job, model in ("encode", keras.Model(autoencoder.input, code)), ("reconstruct", autoencoder):
        theirs = seconds_of(model.predict, floats, verbose=0)
        yield Measurement(f"{name}, {job}", seconds_of(scae.predict, model, images), "stock predict", theirs)


def stock_fit(images: np.ndarray, epochs: int) -> tuple[keras.Model, list[float]]:
    """Train by the paper recipe with nothing but Keras's own `fit`, and return the model and each epoch's seconds.

    The first epoch includes building and tracing, but not converting the images to floats.
    """
    floats, recipe = to_unit(images), RECIPES["paper"]
    times = [time.perf_counter()]
    model = scae.build(images.shape[1:], scae.default_filters(images.shape[1:]))
    model.compile(recipe.optimizer(epochs), recipe.loss)
    stopwatch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: times.append(time.perf_counter()))
    model.fit(floats, floats, recipe.batch_size(len(images), images[0].size), epochs, verbose=0, callbacks=[stopwatch])
    return model, np.diff(times).tolist()
