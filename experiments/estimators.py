"""The models as scikit-learn estimators, which take images in their own units and of any size."""

import math
import numbers
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .errors import UserError
from .kinds import Kind, Scae
from .runs.devices import Team
from .runs.fitting import Trained, fit
from .runs.plans import Order, make_plan
from .runs.run import WARNINGS
from .runs.training import save
from .runs.workspace import Destination
from .sources.catalogs import Data
from .sources.reading import parse_options
from .storage.paths import PathName


class RunEstimator(BaseEstimator, ABC):
    """Trains a run of some `kind` in memory. A subclass names its parameters, and turns them into settings.

    `X` is whatever `Run.encode` takes, or a table with one flattened image in each row, as other estimators pass on.
    Such a row is an image of `image_shape`, or by default a square one, grey or else in colour.

    Attributes:
        run_: the trained `Run`.
    """

    kind: ClassVar[type[Kind]]
    image_shape: tuple[int, ...] | None
    size: Any
    crop: bool
    intensity: Any

    def fit(self, X: Data, y: Any = None) -> Self:
        """Train as the command does. Labels are ignored."""
        reading = parse_options(size=self.size, crop=self.crop, intensity=self.intensity)
        settings = {name: value for name, value in self._settings().items() if value is not None}
        trained = fit(
            make_plan(Order(self.kind, self._images(X, reset=True), settings, reading), WARNINGS), Team(), WARNINGS
        )
        self.run_, self._illustrations = trained.run, trained.illustrations
        self._is_flat = _is_table(X)
        return self

    def save(self, folder: PathName, overwrite: bool = False) -> None:
        """Write a run folder, for `load_run` and the commands."""
        check_is_fitted(self)
        save(Trained(self.run_, self._illustrations), Destination(folder, overwrite))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """Return the kind's settings, with None for a default."""

    def _images(self, X: Any, reset: bool = False) -> Data:
        if not _is_table(X):
            return X if isinstance(X, str | list | tuple) or np.ndim(X) != 1 else list(X)
        rows = validate_data(self, X, reset=reset)
        return rows.reshape(len(rows), *_unflattened(rows.shape[1], self.image_shape))


class Autoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, RunEstimator):
    """The SCAE as a transformer from images to codes. The parameters are the options of ``cae train scae``."""

    kind = Scae

    def __init__(
        self,
        *,
        recipe: str | None = None,
        strategy: str | None = None,
        epochs: int | tuple[int, ...] | None = None,
        filters: int | tuple[int, ...] | None = None,
        kernel_size: int | None = None,
        loss: str | None = None,
        batch_size: int | None = None,
        size: int | tuple[int, int] | None = None,
        crop: bool = False,
        intensity: tuple[float, float] | None = None,
        image_shape: tuple[int, ...] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.recipe = recipe
        self.strategy = strategy
        self.epochs = epochs
        self.filters = filters
        self.kernel_size = kernel_size
        self.loss = loss
        self.batch_size = batch_size
        self.size = size
        self.crop = crop
        self.intensity = intensity
        self.image_shape = image_shape
        self.random_state = random_state

    def transform(self, X: Data) -> np.ndarray:
        """Return the codes (N, D)."""
        check_is_fitted(self)
        return np.asarray(self.run_.encode(self._images(X)))

    def inverse_transform(self, X: np.ndarray) -> np.ndarray:
        """Return the images of codes (N, D) in the training images' units: (N, H, W, C), or rows if those were."""
        check_is_fitted(self)
        images = self.run_.decode(X)
        return images.reshape(len(images), -1) if self._is_flat else images

    def score(self, X: Data, y: Any = None) -> float:
        """Return the mean squared error on a [0, 1] scale, negated so that higher is better."""
        check_is_fitted(self)
        return -float(self.run_.score(self._images(X))["error"].mean())

    @property
    def _n_features_out(self) -> int:
        return self.run_.record.model["code_size"]

    def _settings(self) -> dict[str, Any]:
        state = self.random_state
        return {
            "recipe": self.recipe,
            "strategy": self.strategy,
            "epochs": _numbers(self.epochs),
            "filters": _numbers(self.filters),
            "kernel_size": self.kernel_size,
            "loss": self.loss,
            "batch_size": self.batch_size,
            "seed": state if isinstance(state, numbers.Integral) else check_random_state(state).randint(2**31),
        }


def _numbers(value: Any) -> tuple[int, ...] | None:
    return None if value is None else tuple(np.ravel(value).tolist())


def _is_table(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return bool(X) and np.ndim(X[0]) == 1
    return np.ndim(X) == 2


def _unflattened(length: int, image_shape: tuple[int, ...] | None) -> tuple[int, ...]:
    """The shape (H, W, C) of an image of this many values."""
    squares = [(math.isqrt(length // channels),) * 2 + (channels,) for channels in (1, 3)]
    for shape in [(*image_shape, 1)[:3]] if image_shape else squares:
        if math.prod(shape) == length:
            return shape
    raise UserError(f"rows of {length:,} values are not images of {image_shape or 'a square shape'}; set image_shape")
