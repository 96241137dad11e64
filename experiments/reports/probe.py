"""The table of a probe's accuracies."""

import math

import numpy as np

from ..tasks.classification import Outcome, Probe
from .tables import Table


def accuracy_table(probe: Probe) -> Table:
    labelling, judged = probe.labelling, probe.outcomes[0].judged_images
    has_test = len(labelling.test) > 0
    classes = labelling.classes[labelling.test if has_test else labelling.train]
    method = f"on {judged:,} test images" if has_test else f"cross-validated on {judged:,} labelled images"
    caption = (
        f"Ridge classifier accuracy and its standard error, {method}. "
        f"Always naming the commonest class scores {np.bincount(classes).max() / len(classes):.1%}."
    )
    return Table(("features", "size", "accuracy", "mean over classes"), list(map(_row, probe.outcomes)), caption)


def _row(outcome: Outcome) -> tuple[str, ...]:
    error = math.sqrt(outcome.accuracy * (1 - outcome.accuracy) / outcome.judged_images)
    accuracy = f"{outcome.accuracy:.1%} \u00b1 {error:.1%}"
    return outcome.features, f"{outcome.size:,}", accuracy, f"{outcome.balanced_accuracy:.1%}"
