"""A linear classifier on a run's features, judged beside raw pixels and the untrained network."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .. import outputs, terminal
from ..metrics import Predictor
from ..run_folder import Run
from ..sources import Source, load_source
from ..sources.catalog import spans
from ..sources.image_set import allocate
from .job import preprocessing_of
from .labels import read_labels
from .ridge import Classifier, Ridge, check_memory, folds
from .spreadsheets import write_table

if TYPE_CHECKING:
    import keras

CLASSES_PRINTED = 20
SLOW_FIT_OPERATIONS = 1e12


@dataclass(frozen=True)
class Task:
    """The labelled rows of a source. Without labelled `test` rows, `train` is cross-validated."""

    class_names: list[str]
    classes: np.ndarray  # for every image: the class number, or -1
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Outcome:
    """`balanced_accuracy` is the mean over classes."""

    features: str
    size: int
    accuracy: float
    balanced_accuracy: float
    judged_images: int
    strength: float


def probe(
    run: Run, data: str, labels: Path | None, out: Path | None, controls: bool = True, skip_unreadable: bool = False
) -> list[Outcome]:
    with terminal.progress("Reading") as update:
        source = load_source(
            data, preprocessing=preprocessing_of(run), skip_unreadable=skip_unreadable, on_progress=update
        )
    terminal.say(source.summary)
    task = find_task(source, labels)
    _say_classes(task)
    from . import networks

    images, model = source.everything.images, networks.feature_model(run)
    encode = networks.encoder(run, model)
    outcome, classifier = evaluate("trained network", encode, images, task)
    outcomes = [outcome]
    if controls:
        fresh = networks.encoder(run, networks.untrained(run, model))
        for name, control in ("untrained network", fresh), ("raw pixels", lambda batch: batch.reshape(len(batch), -1)):
            try:
                outcomes.append(evaluate(name, control, images, task)[0])
            except MemoryError as error:
                terminal.warn(f"left out the {name} control: {error}")
    _show(outcomes, task)
    if out is None:
        terminal.say("Pass --out DIR to save the classifier and its predictions for unlabelled images.")
        return outcomes
    unlabelled = np.flatnonzero(task.classes < 0)
    predictions = []
    for rows, scores in _map_rows("Predicting", lambda batch: classifier.scores(encode(batch)), images, unlabelled):
        margins = np.diff(np.sort(scores)[:, -2:])[:, 0].tolist()
        for row, best, margin in zip(rows, scores.argmax(axis=1), margins, strict=True):
            predictions.append((source.everything.names[row], task.class_names[best], margin))
    with outputs.atomic(out / "classifier.keras") as temporary:
        _keras_classifier(model, classifier, images.shape[1:]).save(temporary.resolve())
    write_table(out / "predictions.csv", ("name", "label", "margin"), predictions)
    record = {"classes": task.class_names, "preprocessing": source.preprocessing.to_json()}
    outputs.write_json(out / "probe.json", record | {"results": [asdict(each) for each in outcomes]})
    terminal.say(f"Wrote classifier.keras, probe.json and predictions.csv ({len(predictions):,} images) to {out}.")
    return outcomes


def find_task(source: Source, table: Path | None) -> Task:
    names = source.everything.names
    # A table may well name a file that was skipped.
    listed = names + [each.name for each in source.skipped]
    labels = read_labels(table, listed)[: len(names)] if table else source.everything.labels.tolist()
    class_names = sorted(
        set(labels) - {""}, key=lambda name: (0, int(name), name) if name.isdecimal() else (1, 0, name)
    )
    numbers = {name: number for number, name in enumerate(class_names)}
    classes = np.array([numbers.get(label, -1) for label in labels])
    labelled = np.flatnonzero(classes >= 0)
    test = np.intersect1d(labelled, source.division.test) if source.division.given else labelled[:0]
    train = np.setdiff1d(labelled, test)
    counts = Counter(classes[train].tolist())
    if len(counts) < 2:
        found = f"only {class_names[next(iter(counts))]!r}" if counts else "none"
        raise ValueError(
            f"a classifier needs training images of two classes or more, and {table or source.name} has {found}; "
            "put the images in a folder for each class, or pass --labels with a CSV file of name,label"
        )
    if not len(test) and max(counts.values()) < 2:
        raise ValueError(f"each class in {table or source.name} has one image, so no accuracy can be measured")
    return Task(class_names, classes, train, test)


def evaluate(name: str, encode: Predictor, images: np.ndarray, task: Task) -> tuple[Outcome, Classifier]:
    """Fit on all training rows, and judge on images that had no part in the fit or in choosing its strength."""
    first = encode(images[:1])
    check_memory(len(task.train), first.shape[1])
    features = allocate((len(task.train), first.shape[1]), first.dtype)
    for rows, codes in _map_rows(f"Features: {name}", encode, images, task.train):
        features[np.searchsorted(task.train, rows)] = codes
    classes, everything = task.classes[task.train], np.arange(len(task.train))
    if features.size * min(features.shape) > SLOW_FIT_OPERATIONS:
        terminal.say(f"Fitting to the {features.shape[1]:,} features of the {name}.")
    ridge = Ridge(features, classes, len(task.class_names))
    classifier = ridge.fit(everything)
    if len(task.test):
        scored = _map_rows(f"Testing: {name}", lambda batch: classifier.scores(encode(batch)), images, task.test)
    else:
        scored = (
            (task.train[judged], ridge.fit(fitted).scores(features)[judged])
            for fitted, judged in folds(everything, classes)
        )
    truth, guesses = np.hstack([(task.classes[rows], scores.argmax(axis=1)) for rows, scores in scored])
    correct = truth == guesses
    balanced = np.mean([correct[truth == each].mean() for each in np.unique(truth)])
    outcome = Outcome(name, first.shape[1], float(correct.mean()), float(balanced), len(truth), classifier.strength)
    return outcome, classifier


def _map_rows(
    verb: str, function: Predictor, images: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    with terminal.progress(verb) as update:
        for span in spans(len(rows), images[0].nbytes):
            yield rows[span], function(np.asarray(images[rows[span]]))
            update(span.stop / len(rows))


def _keras_classifier(model: keras.Model, classifier: Classifier, shape: tuple[int, ...]) -> keras.Model:
    import keras

    inputs = keras.Input(shape, name="image")
    head = keras.layers.Dense(len(classifier.bias), name="class_scores")
    scores = head(keras.layers.Flatten()(model(inputs)))
    head.set_weights([classifier.weights, classifier.bias])
    return keras.Model(inputs, scores, name="classifier")


def _say_classes(task: Task) -> None:
    counts = np.bincount(task.classes[task.classes >= 0])
    listed = [f"{name} ({count:,})" for name, count in zip(task.class_names, counts, strict=True)]
    more = f" and {len(listed) - CLASSES_PRINTED:,} more" if len(listed) > CLASSES_PRINTED else ""
    terminal.say(
        f"{counts.sum():,} of {len(task.classes):,} images are labelled, in {len(listed):,} classes: "
        f"{', '.join(listed[:CLASSES_PRINTED])}{more}."
    )
    spellings = Counter(name.casefold() for name in task.class_names)
    if alike := [name for name in task.class_names if spellings[name.casefold()] > 1]:
        terminal.warn(f"these classes differ only in case, and are kept apart: {', '.join(alike)}")


def _show(outcomes: list[Outcome], task: Task) -> None:
    judged = outcomes[0].judged_images
    rows = [
        (
            each.features,
            f"{each.size:,}",
            f"{each.accuracy:.1%} \u00b1 {math.sqrt(each.accuracy * (1 - each.accuracy) / judged):.1%}",
            f"{each.balanced_accuracy:.1%}",
        )
        for each in outcomes
    ]
    classes = task.classes[task.test if len(task.test) else task.train]
    method = f"on {judged:,} test images" if len(task.test) else f"cross-validated on {judged:,} labelled images"
    caption = (
        f"Ridge classifier accuracy and its standard error, {method}. "
        f"Always naming the commonest class scores {np.bincount(classes).max() / len(classes):.1%}."
    )
    terminal.show(terminal.Table(("features", "size", "accuracy", "mean over classes"), rows, caption))
