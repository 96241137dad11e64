"""The division of a source into images to train on and images to test on."""

from dataclasses import dataclass

import numpy as np

TRAIN, TEST, VALIDATION = "train", "test", "validation"
# Masks, and whatever lies outside the splits of a source that has them.
ASIDE = "aside"
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["test", "testing"], TEST),
    **dict.fromkeys(["validation", "valid", "val"], VALIDATION),
}
HOLD_OUT_SHARE = 0.1
MOST_HELD_OUT = 10_000


@dataclass(frozen=True)
class Division:
    """The images to train on and to test on, by number, and whether the source itself named a test split."""

    train: np.ndarray
    test: np.ndarray
    given: bool


def divide(splits: np.ndarray, shuffle: bool) -> Division:
    """Follow each image's split, or hold out a tenth. The seed is fixed, so that all runs share one test set."""
    train = np.flatnonzero(splits == TRAIN)
    test = np.flatnonzero(splits == (TEST if TEST in splits else VALIDATION))
    if not len(train) or not len(test):
        pool = train if len(train) else np.flatnonzero(splits != ASIDE)
        return Division(*hold_out(pool, MOST_HELD_OUT), given=False)
    if shuffle:
        random = np.random.default_rng(0)
        train, test = random.permutation(train), random.permutation(test)
    return Division(train, test, given=True)


def hold_out(rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return shuffled rows to keep, and a tenth to hold out: at least one, unless it is the only one."""
    rows = np.random.default_rng(0).permutation(rows)
    count = min(most, max(1, round(len(rows) * HOLD_OUT_SHARE)), len(rows) - 1)
    return rows[count:], rows[:count]
