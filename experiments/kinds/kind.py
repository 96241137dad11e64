"""What the one training path, and a trained run, need to know of a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from ..observer import Observer, Progress
from ..sources.geometry import Needs
from ..sources.image_set import ImageSet
from ..sources.source import Source
from .record import Figures, Record, Timings

if TYPE_CHECKING:
    import keras

type Arrays = Mapping[str, np.ndarray]


class Reach(NamedTuple):
    """An output depends on inputs at most `margin` pixels away, and shifts by a multiple of `stride` only shift it."""

    margin: int
    stride: int = 1


@dataclass(frozen=True)
class Job:
    """The images of one model, and the hooks of its training.

    Attributes:
        held_out: like the training images, and not among them. A lone image has none.
        state: what `on_epoch` was last given, to go on from.
        on_epoch: takes the whole state and the history so far.
    """

    train: ImageSet
    held_out: ImageSet | None
    test: ImageSet
    observer: Observer
    on_progress: Progress
    state: Arrays | None = None
    on_epoch: Callable[[Arrays, list[Figures]], None] | None = None


@dataclass(frozen=True)
class Fitted:
    """What training gave.

    Attributes:
        result: has each of the kind's `models` as an attribute.
        sizes: figures of the model besides its number of parameters.
        filters: kernels (h, w, channels, filters) to show, by caption.
        metrics: figures on the test images, besides those that every kind gets.
    """

    result: Any
    settings: dict[str, Any]
    sizes: dict[str, int]
    timings: Timings
    filters: dict[str, np.ndarray]
    metrics: Figures = field(default_factory=dict)
    history: list[Figures] = field(default_factory=list)


@dataclass(frozen=True)
class Kind(ABC):
    """A kind of model. An instance's fields are its settings, named as the command's options are.

    TensorFlow takes seconds to import, so a kind imports its library only where it uses it.
    """

    name: ClassVar[str]
    models: ClassVar[tuple[str, ...]] = ("autoencoder", "encoder", "decoder")
    code_model: ClassVar[str] = "encoder"

    @property
    def needs(self) -> Needs:
        return Needs()

    def resolved(self, source: Source) -> Self:
        """Return the settings with the defaults that depend on the images filled in."""
        return self

    def choose(self, images: ImageSet) -> ImageSet:
        """Return those of the training images to train on."""
        return images

    @staticmethod
    def reach(autoencoder: keras.Model) -> Reach | None:
        """Return the reach of a model that takes any size, and None for one that does not."""
        return None

    @abstractmethod
    def fit(self, job: Job) -> Fitted: ...

    @staticmethod
    @abstractmethod
    def library() -> ModuleType:
        """Return the library whose `predictor` and `untrained` suit this kind's models."""

    @staticmethod
    @abstractmethod
    def title(settings: Mapping[str, Any]) -> str:
        """Return a name for the model, such as "SCAE trained pairwise"."""

    @staticmethod
    @abstractmethod
    def finding(record: Record) -> str:
        """Return how well it did, in a sentence or two."""


def for_library(images: ImageSet) -> Any:
    """Return images whose axes a library will not doubt, however thin they are."""
    import rcae_tf

    return rcae_tf.Images(images.images, shape=images.images.shape[1:])


def judged_images(record: Record) -> str:
    """Return words for the images that the record's figures come from."""
    if record.data.test_split == "none":
        return "the training image itself"
    return f"{record.data.test_images:,} unseen {'tiles' if record.preprocessing.geometry == 'tiles' else 'images'}"
