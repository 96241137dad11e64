"""Turns the caller's settings into a trainer and a schedule that fit the images and the memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from rcae_tf import Images, InputValueError
from rcae_tf.limits import Remedy, available_memory, check_count, require_memory, tensor_memory

from .fast import Network
from .footprint import Footprint
from .losses import check_loss
from .pairs import encoders, find_layers, find_pairs
from .recipes import check_strategy, default_epochs, find_recipe
from .schedule import Schedule, Stage, pairwise_schedule
from .trainer import Trainer

CACHE_BYTES = 2**30
# Compiling takes as long as it saves on about this many grey pixels. It saves less on a pixel of several channels,
# and it saves a fixed cost, in the same units, on each step.
WORTH_COMPILING = 40_000_000
STEP_COST = 50_000


@dataclass(frozen=True)
class Settings:
    """The arguments of `train` of these names. After `completed`, only `optimizer` may be None, for the recipe's."""

    strategy: str
    recipe: str
    epochs: Any
    seed: int
    loss: Any
    optimizer: Any
    batch_size: Any
    fast: bool

    def __post_init__(self) -> None:
        find_recipe(self.recipe)
        check_strategy(self.strategy)
        check_count(self.seed, "seed", least=0, most=math.inf)
        if self.epochs is not None:
            for count in np.ravel(self.epochs).tolist() or [self.epochs]:
                check_count(count, "epochs")
        if self.batch_size is not None:
            check_count(self.batch_size, "batch_size", most=math.inf)

    @property
    def total_epochs(self) -> int:
        return int(np.sum(self.epochs))

    def completed(self, images: Images) -> Settings:
        """Return these settings with the recipe's choices for these images in place of those not given."""
        recipe = find_recipe(self.recipe)
        loss = recipe.loss if self.loss is None else self.loss
        check_loss(loss, images.shape[-1])
        epochs = default_epochs(images.count) if self.epochs is None else np.asarray(self.epochs).tolist()
        batch_size = min(int(self.batch_size or recipe.batch_size(images.count, math.prod(images.shape))), images.count)
        try:
            optimizer = keras.optimizers.get(self.optimizer)
        except ValueError as error:
            message = f"optimizer must be a Keras optimizer, such as adam or sgd; got {self.optimizer!r}"
            raise InputValueError(message) from error
        return replace(self, loss=loss, epochs=epochs, batch_size=batch_size, optimizer=optimizer)


def plan_trainer(model: keras.Model, images: Images, settings: Settings) -> Trainer:
    """Return a trainer that compiles if that pays and the memory allows."""
    height, width, channels = images.shape
    work = settings.total_epochs * images.count * (height * width / channels + STEP_COST / settings.batch_size)
    needed = partial(training_bytes, Footprint.of(find_layers(model) or [model], images.shape))
    # The compiled path takes several times the memory for the same result, so it gives way where memory is short.
    xla = work >= WORTH_COMPILING and needed(settings.batch_size, settings.fast, xla=True) <= tensor_memory()
    return Trainer(model, fast=settings.fast, xla=xla)


def plan_schedule(pairs: int, images: Images, settings: Settings) -> Schedule:
    batches = math.ceil(images.count / settings.batch_size)
    if settings.strategy == "end-to-end":
        return Schedule((Stage(None, settings.total_epochs * batches),), batches)
    # Every stage needs a step, so a very short run goes round the images again.
    return pairwise_schedule(pairs, settings.epochs, max(batches, math.ceil(pairs / settings.total_epochs)))


def with_caching(schedule: Schedule, trainer: Trainer, images: Images) -> Schedule:
    """Return the schedule in which stages that would compute the frozen encoders' output twice keep it, if it fits."""

    def cached(stage: Stage) -> Stage:
        frozen = encoders(trainer.pairs[: (stage.pair or 1) - 1])
        if not frozen or stage.steps < 2 * schedule.epoch_steps:
            return stage
        shape = reduce(lambda shape, layer: layer.compute_output_shape(shape), frozen, (images.count, *images.shape))
        fits = tf.float32.size * math.prod(shape) <= min(CACHE_BYTES, available_memory() // 4)
        return replace(stage, feature_shape=tuple(shape[1:])) if fits else stage

    if images.array is None or not trainer.fast or schedule.splits_epochs:
        return schedule
    return replace(schedule, stages=tuple(map(cached, schedule.stages)))


def training_bytes(footprint: Footprint, batch_size: int, fast: bool, xla: bool = False) -> float:
    """Return the memory that this process needs for its own replicas' share of each batch."""
    strategy = tf.distribute.get_strategy()
    own_replicas = len(strategy.extended.worker_devices) if tf.distribute.has_strategy() else 1
    own_images = math.ceil(batch_size * own_replicas / strategy.num_replicas_in_sync)
    return footprint.training_bytes(own_images, fast, xla)


def check_model(model: keras.Model, shape: Sequence[int], settings: Settings) -> None:
    """Refuse a caller's model that does not suit images of this shape (H, W, C), or the memory."""
    for verb, model_shape in (("takes", model.input_shape), ("returns", model.output_shape)):
        if not tf.TensorShape(model_shape[1:]).is_compatible_with(shape):
            raise InputValueError(
                f"the model {verb} images shaped {model_shape[1:]}, but the images are shaped {shape}"
            )
    if not model.trainable_weights:
        raise InputValueError("the model has no trainable weights")
    fast = settings.fast and Network.supports(find_pairs(model))
    needed = partial(training_bytes, Footprint.of(find_layers(model) or [model], shape), fast=fast)
    remedy = Remedy("a batch size of at most {0}", settings.batch_size, needed)
    subject = f"batches of {settings.batch_size} images in this model"
    require_memory(subject, needed(settings.batch_size), [remedy], tensor_memory())
