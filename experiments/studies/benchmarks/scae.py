"""The SCAE beside stock Keras: an epoch, prediction, the time to the same error, and other images."""

import math
import time
from collections.abc import Iterator
from statistics import median

import keras
import numpy as np

import scae
from scae.recipes import RECIPES

from ...sources.image_set import ImageSet
from ...sources.loading import load_source
from ...sources.pixels import to_unit
from ...tasks.baselines import fit_pca
from ...tasks.metrics import evaluate
from .measurement import Measurement, seconds_of
from .simple_sets import simple_sets

DATA_SHAPES = {"MNIST": (60_000, 28, 28, 1), "CIFAR": (50_000, 32, 32, 3)}
PAPER_EPOCHS = 50
TRAINING_IMAGES, TEST_IMAGES = (300, 4000), 1000
# Each attempt in a race trains on every n-th image for some epochs, and does about twice the work of the one before.
ATTEMPTS = ((16, 1), (8, 1), (4, 1), (2, 1), (1, 1), (1, 2), (1, 4), (1, 8), (1, 16), (1, 32), (1, PAPER_EPOCHS))


def epoch(epochs: int = 4) -> Iterator[Measurement]:
    """The paper recipe on random images, which take as long as real ones."""
    for name, shape in DATA_SHAPES.items():
        images = np.random.default_rng(0).integers(256, size=shape, dtype="uint8")
        _, theirs = stock_fit(images, epochs)
        history = scae.train(images, strategy="end-to-end", recipe="paper", epochs=epochs).history
        ours = np.diff([0, *(each.seconds + each.tracing_seconds for each in history)]).tolist()
        for what, part in (f"{epochs} epochs", slice(None)), ("first epoch", slice(1)):
            title = f"{name} shape, {what}, with start-up and tracing"
            yield Measurement(title, sum(ours[part]), "stock fit", sum(theirs[part]))
        yield Measurement(f"{name} shape, median later epoch", median(ours[1:]), "stock fit", median(theirs[1:]))


def ten_epochs() -> Iterator[Measurement]:
    """As long as a default run, over which tracing is spread more thinly."""
    return epoch(10)


def predict() -> Iterator[Measurement]:
    """Encode and reconstruct a whole training set, tracing included."""
    for name, shape in DATA_SHAPES.items():
        images = np.random.default_rng(0).integers(256, size=shape, dtype="uint8")
        yield from predictions(f"{name} shape", scae.build(shape[1:]), images)


def race(name: str) -> Iterator[Measurement]:
    """Stock Keras trains by the paper recipe, and the tuned recipe starts afresh with more work until it is as good.

    Initialisation and tracing count on both sides. The second row also counts the attempts that fell short.
    """
    source = load_source(name)
    images, test = source.train.images, source.test
    model, theirs = stock_fit(images, PAPER_EPOCHS)
    target, ours = evaluate(scae.predictor(model), test)["mse"], []
    for stride, epochs in ATTEMPTS:
        result = scae.train(images[::stride], epochs=epochs)
        ours.append(result.seconds + result.tracing_seconds)
        error = evaluate(scae.predictor(result.autoencoder), test)["mse"]
        if error <= target:
            break
    verdict = "" if error <= target else "NOT REACHED; "
    note = f"{verdict}test MSE {error:.3g} after {epochs / stride:g} tuned epochs, against {target:.3g}"
    title = f"{name}, to the error of {PAPER_EPOCHS} paper epochs"
    yield Measurement(title, ours[-1], "stock fit", sum(theirs), note=note)
    yield Measurement("the same, with every attempt", sum(ours), "stock fit", sum(theirs))


def other_sets() -> Iterator[Measurement]:
    """The library's defaults beside PCA with as many components, on sets that the recipe was not tuned on."""
    for name, images in simple_sets(TEST_IMAGES + max(TRAINING_IMAGES), np.random.default_rng(0)):
        test = ImageSet.of(images[:TEST_IMAGES])
        for count in TRAINING_IMAGES:
            train = images[TEST_IMAGES:][:count]
            result = scae.train(train)
            pca = fit_pca(train, math.prod(result.encoder.output_shape[1:]))
            ours, theirs = (evaluate(predict, test)["mse"] for predict in (scae.predictor(result.autoencoder), pca))
            note = f"test MSE {ours:.3g}; PCA-{len(pca.basis)} {theirs:.3g}"
            yield Measurement(f"{count:,} {name}", result.seconds + result.tracing_seconds, note=note)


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
