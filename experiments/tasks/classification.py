"""Fits a linear classifier to some features of labelled images, and judges it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import UserError
from ..observer import Observer
from ..sources.image_set import allocate
from ..sources.splits import Division
from .ridge import Classifier, Ridge, check_memory, folds

if TYPE_CHECKING:
    import keras

# Takes the numbers of some images, and yields their features (n, D) a batch at a time.
type Features = Callable[[np.ndarray], Iterator[np.ndarray]]


@dataclass(frozen=True)
class Labelling:
    """The labelled images of a source, by number. Without labelled `test` images, `train` is cross-validated.

    Attributes:
        classes: (N,) each image's number among `class_names`, or -1.
    """

    class_names: list[str]
    classes: np.ndarray
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Outcome:
    """How well one kind of features did. `balanced_accuracy` is the mean over classes."""

    features: str
    size: int
    accuracy: float
    balanced_accuracy: float
    judged_images: int
    strength: float


class Prediction(NamedTuple):
    """One row of predictions.csv. The margin is the lead over the next class."""

    name: str
    label: str
    margin: float


@dataclass(frozen=True)
class Probe:
    """The outcomes, the trained network's first; its predictions for the unlabelled images; and it as a Keras model."""

    labelling: Labelling
    outcomes: list[Outcome]
    predictions: list[Prediction]
    classifier: keras.Model


def find_labelling(labels: Sequence[str], division: Division, origin: str) -> Labelling:
    """Number the classes of `labels`, which come from `origin`, and refuse ones that no classifier can be judged on."""
    class_names = sorted(
        set(labels) - {""}, key=lambda name: (0, int(name), name) if name.isdecimal() else (1, 0, name)
    )
    numbers = {name: number for number, name in enumerate(class_names)}
    classes = np.array([numbers.get(label, -1) for label in labels])
    labelled = np.flatnonzero(classes >= 0)
    test = np.intersect1d(labelled, division.test) if division.given else labelled[:0]
    train = np.setdiff1d(labelled, test)
    counts = Counter(labels[row] for row in train.tolist())
    if len(counts) < 2:
        found = f"only {next(iter(counts))!r}" if counts else "none"
        raise UserError(
            f"a classifier needs training images of two classes or more, and {origin} has {found}; "
            "put the images in a folder for each class, or pass --labels with a CSV file of name,label"
        )
    if not len(test) and max(counts.values()) < 2:
        raise UserError(f"each class in {origin} has one image, so no accuracy can be measured")
    return Labelling(class_names, classes, train, test)


def evaluate(name: str, features: Features, labelling: Labelling, observer: Observer) -> tuple[Outcome, Classifier]:
    """Fit on all training images, and judge on images that had no part in the fit or in choosing its strength."""
    matrix = _gather(f"Features: {name}", features, labelling.train, observer)
    classes, rows = labelling.classes[labelling.train], np.arange(len(matrix))
    with observer.progress(f"Fitting: {name}"):
        ridge = Ridge(matrix, classes, len(labelling.class_names))
        classifier = ridge.fit(rows)
    if len(labelling.test):
        truth = labelling.classes[labelling.test]
        scores = _scores(f"Testing: {name}", classifier, features, labelling.test, observer)
    else:
        splits = folds(rows, classes)
        truth = np.concatenate([classes[judged] for _, judged in splits])
        scores = np.concatenate([ridge.fit(fitted).scores(matrix[judged]) for fitted, judged in splits])
    correct = truth == scores.argmax(axis=1)
    balanced = np.mean([correct[truth == each].mean() for each in np.unique(truth)])
    outcome = Outcome(name, matrix.shape[1], float(correct.mean()), float(balanced), len(truth), classifier.strength)
    return outcome, classifier


def predict_unlabelled(
    classifier: Classifier, features: Features, labelling: Labelling, names: Sequence[str], observer: Observer
) -> list[Prediction]:
    rows = np.flatnonzero(labelling.classes < 0)
    if not len(rows):
        return []
    scores = _scores("Predicting", classifier, features, rows, observer)
    second, first = np.sort(scores)[:, -2:].T
    return [
        Prediction(names[row], labelling.class_names[best], margin)
        for row, best, margin in zip(rows.tolist(), scores.argmax(axis=1), (first - second).tolist(), strict=True)
    ]


def as_keras(model: keras.Model, classifier: Classifier, shape: tuple[int, ...]) -> keras.Model:
    """Return the model from images of a shape to class scores."""
    import keras

    inputs = keras.Input(shape, dtype="float32", name="image")
    head = keras.layers.Dense(len(classifier.bias), dtype="float32", name="class_scores")
    scores = head(keras.layers.Flatten("channels_last", dtype="float32")(model(inputs)))
    head.set_weights([classifier.weights, classifier.bias])
    return keras.Model(inputs, scores, name="classifier")


def _gather(title: str, features: Features, rows: np.ndarray, observer: Observer) -> np.ndarray:
    first = next(features(rows[:1]))
    check_memory(len(rows), first.shape[1])
    matrix, done = allocate((len(rows), first.shape[1]), first.dtype), 0
    for part in observer.watch(title, features(rows), len(rows)):
        matrix[done : done + len(part)] = part
        done += len(part)
    return matrix


def _scores(title: str, classifier: Classifier, features: Features, rows: np.ndarray, observer: Observer) -> np.ndarray:
    return np.concatenate([classifier.scores(part) for part in observer.watch(title, features(rows), len(rows))])
