"""Judges a run's features by a linear classifier, beside those of the untrained network and the raw pixels."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import UserError
from ..observer import Observer
from ..sources.blocks import spans
from ..sources.formats.arrays import label_texts
from ..sources.labels import read_labels
from ..sources.names import NameIndex
from ..sources.source import Source
from ..storage.paths import locate
from . import classification
from .classification import Features, Labelling, Probe
from .predictors import Predictor, encoder

if TYPE_CHECKING:
    import keras

CLASSES_NAMED = 20


def label(source: Source, labels: Any, homes: Sequence[str], observer: Observer) -> Labelling:
    """`labels` is the path of a table, one label for each image, or None for the source's own classes."""
    names, origin = source.everything.names, source.name
    if labels is None:
        texts = source.everything.labels.tolist()
    elif isinstance(labels, str | os.PathLike):
        # A table may well name a file that was skipped.
        index = NameIndex(names + [each.name for each in source.skipped], homes)
        texts, origin = read_labels(locate(labels), index)[: len(names)], os.fspath(labels)
    elif np.shape(labels) == (len(names),):
        texts = label_texts(np.asarray(labels))
    else:
        raise UserError(f"there are {len(names):,} images, and the labels are shaped {np.shape(labels)}")
    labelling = classification.find_labelling(texts, source.division, origin)
    _say_classes(labelling, observer)
    return labelling


def probe(
    model: keras.Model, library: ModuleType, source: Source, labelling: Labelling, controls: bool, observer: Observer
) -> Probe:
    """Judge a library's code model, and with `controls` also an untrained copy of it and the raw pixels."""

    def features_of(network: keras.Model) -> Features:
        return _features(source, encoder(library.predictor(network), source.preprocessing), own_size=source.is_tiled)

    trained = features_of(model)
    outcome, classifier = classification.evaluate("trained network", trained, labelling, observer)
    outcomes = [outcome]
    if controls:
        untrained = features_of(library.untrained(model, seed=0))
        pixels = _features(source, lambda images: images.reshape(len(images), -1), own_size=False)
        for name, features in ("untrained network", untrained), ("raw pixels", pixels):
            try:
                outcomes.append(classification.evaluate(name, features, labelling, observer)[0])
            except MemoryError as error:
                observer.warn(f"left out the {name} control: {error}")
    predictions = classification.predict_unlabelled(classifier, trained, labelling, source.everything.names, observer)
    whole = classification.as_keras(model, classifier, source.preprocessing.shape)
    return Probe(labelling, outcomes, predictions, whole)


def _features(source: Source, encode: Predictor, own_size: bool) -> Features:
    images = source.everything.images

    def features(rows: np.ndarray) -> Iterator[np.ndarray]:
        if own_size:
            return (encode(batch.images) for batch in source.whole(rows))
        return (encode(np.asarray(images[rows[span]])) for span in spans(len(rows), images[0].nbytes))

    return features


def _say_classes(labelling: Labelling, observer: Observer) -> None:
    counts = np.bincount(labelling.classes[labelling.classes >= 0])
    listed = [f"{name} ({count:,})" for name, count in zip(labelling.class_names, counts, strict=True)]
    more = f" and {len(listed) - CLASSES_NAMED:,} more" if len(listed) > CLASSES_NAMED else ""
    observer.say(
        f"{counts.sum():,} of {len(labelling.classes):,} images are labelled, in {len(listed):,} classes: "
        f"{', '.join(listed[:CLASSES_NAMED])}{more}."
    )
    spellings = Counter(name.casefold() for name in labelling.class_names)
    if alike := [name for name in labelling.class_names if spellings[name.casefold()] > 1]:
        observer.warn(f"these classes differ only in case, and are kept apart: {', '.join(alike)}")
