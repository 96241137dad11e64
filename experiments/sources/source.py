"""A loaded source and its division into training and held-out images."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .catalog import TEST, TRAIN, VALIDATION, Unreadable
from .image_set import ImageSet
from .preprocessing import Preprocessing

HOLD_OUT_SHARE = 0.1
MOST_HELD_OUT = 10_000
MOST_FOR_CALIBRATION = 1000


@dataclass(frozen=True)
class Division:
    """The rows to train on and to test on, and whether the source itself named a test split."""

    train: np.ndarray
    test: np.ndarray
    given: bool


def divide(splits: np.ndarray, shuffle: bool) -> Division:
    """Follow the source's splits, or hold out a tenth. The seed is fixed, so that all runs share one test set."""
    train = np.flatnonzero(splits == TRAIN)
    if not len(train):
        return Division(*_hold_out(np.arange(len(splits)), MOST_HELD_OUT), given=False)
    test = np.flatnonzero(splits == (TEST if TEST in splits else VALIDATION))
    if not len(test):
        return Division(*_hold_out(train, MOST_HELD_OUT), given=False)
    if shuffle:
        random = np.random.default_rng(0)
        train, test = random.permutation(train), random.permutation(test)
    return Division(train, test, given=True)


def _hold_out(rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    rows = np.random.default_rng(0).permutation(rows)
    count = min(most, max(1, round(len(rows) * HOLD_OUT_SHARE)), len(rows) - 1)
    return rows[count:], rows[:count]


@dataclass(frozen=True)
class Source:
    """Every image of a source in its own order, preprocessed. `summary` is the text that a command prints."""

    name: str
    kind: str
    everything: ImageSet
    division: Division
    preprocessing: Preprocessing
    skipped: list[Unreadable]
    summary: str

    @cached_property
    def train(self) -> ImageSet:
        return self.everything.take(self.division.train)

    @cached_property
    def test(self) -> ImageSet:
        return self._held_out(self.division.test)

    def calibration_split(self) -> tuple[ImageSet, ImageSet]:
        """Images to train on, and others like them on which to set the outlier threshold.

        A source's own test split will not do for the latter: it may be where the defective parts are.
        """
        if not self.division.given:
            return self.train, self.test
        train, held_out = _hold_out(self.division.train, MOST_FOR_CALIBRATION)
        return self.everything.take(train), self._held_out(held_out)

    @cached_property
    def description(self) -> dict[str, Any]:
        """The source as `run.json` records it. The fingerprint covers the pixels and the split, but not the path."""
        digest = hashlib.sha256(self.everything.images.data)
        digest.update(np.concatenate([self.division.train, [-1], self.division.test]).astype("<i8").data)
        return {
            "source": self.name,
            "kind": self.kind,
            "images": len(self.everything),
            "train_images": len(self.division.train),
            "test_images": len(self.division.test),
            "test_split": "given" if self.division.given else "held out",
            "skipped": len(self.skipped),
            "fingerprint": digest.hexdigest()[:32],
        }

    def _held_out(self, rows: np.ndarray) -> ImageSet:
        if not len(rows):
            raise ValueError(f"{self.name} has one training image. At least two are needed, since one is held out.")
        return self.everything.take(rows)
