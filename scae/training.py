"""From images to a trained autoencoder in one call."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import Any

import keras
import numpy as np

from rcae_tf import Images, InputValueError
from rcae_tf.keras_defaults import keras_defaults

from .architecture import build, check_size, connect, default_filters
from .feed import Batching, Feed, shifts_are_typical
from .listening import TRAIN_HOOKS, listens
from .losses import loss_name
from .pairs import decoders, encoders
from .planning import Settings, check_model, plan_schedule, plan_trainer, training_bytes, with_caching
from .recipes import find_recipe
from .recorder import Clock, Hooks, Recorder
from .schedule import Schedule
from .state import Epoch, State
from .trainer import Trainer
from .validation import Validation

DEFAULT_STRATEGY = "end-to-end"
VALUES_PER_EXECUTION = 2**22


@dataclass(frozen=True)
class Result:
    """A trained model of stock layers, and how the training went.

    Attributes:
        encoder, decoder: the halves of `autoencoder`, sharing its weights; None if it is not one chain of layers.
        fast: whether the fast path was used.
        settings: every setting that was used, defaults included, as JSON types.
    """

    autoencoder: keras.Model
    encoder: keras.Model
    decoder: keras.Model
    history: list[Epoch]
    fast: bool
    settings: dict[str, Any]

    @property
    def seconds(self) -> float:
        """Training time, with initialisation and caching, and without tracing or evaluation."""
        return self.history[-1].seconds if self.history else 0.0

    @property
    def tracing_seconds(self) -> float:
        return self.history[-1].tracing_seconds if self.history else 0.0

    @property
    def stage_seconds(self) -> list[float]:
        """`seconds` by stage. An epoch that spans stages counts for the last of them."""
        ends = [list(epochs)[-1].seconds for _, epochs in groupby(self.history, lambda epoch: epoch.stage)]
        return np.diff([0, *ends]).tolist()


@keras_defaults(allow_mixed=True)
def train(
    images: Any,
    *,
    strategy: str = DEFAULT_STRATEGY,
    recipe: str = "tuned",
    epochs: int | Sequence[int] | None = None,
    seed: int = 0,
    validation: Any = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    model: keras.Model | None = None,
    loss: Any = None,
    optimizer: keras.Optimizer | str | None = None,
    batch_size: int | None = None,
    fast: bool = True,
    filters: Sequence[int] | None = None,
    kernel_size: int = 5,
    state: State | None = None,
    on_epoch: Callable[[State], None] | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> Result:
    """Train a stacked convolutional autoencoder, under the current `tf.distribute` strategy if there is one.

    Args:
        images: uint8, uint16, or float in [0, 1], shaped (N, H, W) or (N, H, W, C): an array, a memory map or a
            `tf.data.Dataset`. Several workers all pass the same images.
        strategy: "pairwise" or "end-to-end".
        recipe: "tuned" or "paper". It supplies whichever of `model`, `loss`, `optimizer` and `batch_size` is not given.
        epochs: the total over all stages, or one number for each stage. Fewer epochs than stages are split by steps.
            By default 10, and up to 100 for under 3,000 images.
        seed: decides the initial weights and the order of the images.
        validation: images on which `val_loss` and `val_mse` are measured after each epoch.
        callbacks: ordinary Keras callbacks. Early stopping ends the current stage, and a stop in mid-epoch the run.
        model: an autoencoder to train in place, instead of a new one of `filters` and `kernel_size`.
        optimizer: each stage trains with a fresh copy of it. Giving one turns off the recipe's regularisation.
        fast: False runs stock layers and caches nothing.
        filters: the filters of each pair; by default the paper's, with more pairs for a larger image.
        state: go on from a state that `on_epoch` received in a call with the same arguments.
        on_epoch: called with the whole state after each epoch.
        on_progress: called with the share of the work that is done.

    Raises:
        InputValueError: for images or settings that cannot be used.
        MemoryError: for a model or batch that is too large, before any of it is allocated.
        FloatingPointError: if training diverges, and no callback has stopped it for that.
    """
    clock = Clock()
    settings = Settings(strategy, recipe, epochs, seed, loss, optimizer, batch_size, fast)
    hooks = Hooks(keras.tree.flatten(list(callbacks or ())), on_epoch, on_progress)
    source, held_out = _checked_images(images, validation, model)
    settings = settings.completed(source)
    sample = cache(partial(source.random_sample, seed))
    built_for = state.built_for if state else strategy
    if model is None:
        filters = default_filters(source.shape, kernel_size) if filters is None else filters
        check_size(source.shape, filters, kernel_size, partial(training_bytes, fast=fast), settings.batch_size)
        fitted_to = sample() if find_recipe(recipe).fits_sample else None
        model = build(
            source.shape, filters, kernel_size, recipe=recipe, strategy=built_for, seed=seed, sample=fitted_to
        )
    else:
        check_model(model, source.shape, settings)

    shift = optimizer is None and source.count < find_recipe(recipe).shift_below and shifts_are_typical(sample())
    job = _Job.plan(model, source, settings, shift)
    recorder = Recorder(clock, hooks, built_for, state)
    validators = [Validation(held_out, settings.batch_size, hooks.callbacks, clock)] if held_out else []
    job.compile(is_watched=listens(hooks.callbacks, TRAIN_HOOKS))
    job.fit([*validators, *hooks.callbacks, recorder], state)
    return job.result(recorder.history)


def _checked_images(images: Any, validation: Any, model: keras.Model | None) -> tuple[Images, Images | None]:
    source = Images.of(images, None if model is None else tuple(model.input_shape[1:]))
    held_out = None if validation is None else Images.of(validation, source.shape, "validation images")
    if held_out and held_out.shape != source.shape:
        raise InputValueError(f"validation images are shaped {held_out.shape}, but training images {source.shape}")
    return source, held_out


@dataclass(frozen=True)
class _Job:
    """A trainer, and what it is to do with which images."""

    trainer: Trainer
    images: Images
    settings: Settings
    schedule: Schedule
    shift: bool

    @classmethod
    def plan(cls, model: keras.Model, images: Images, settings: Settings, shift: bool) -> _Job:
        trainer = plan_trainer(model, images, settings)
        schedule = plan_schedule(len(trainer.pairs), images, settings)
        # Shifted images differ in every epoch, and so would their features.
        return cls(trainer, images, settings, schedule if shift else with_caching(schedule, trainer, images), shift)

    def compile(self, is_watched: bool) -> None:
        """Compile for many steps to a call, unless a callback or a change of stage may come between any two."""
        batch_values = self.settings.batch_size * math.prod(self.images.shape)
        steps = 1 if is_watched or self.schedule.splits_epochs else max(1, VALUES_PER_EXECUTION // batch_values)
        optimizer = self.settings.optimizer or find_recipe(self.settings.recipe).optimizer(self.schedule.ends[0])
        self.trainer.compile(optimizer, self.settings.loss, steps_per_execution=steps, jit_compile=False)

    def fit(self, callbacks: list[keras.callbacks.Callback], state: State | None) -> None:
        feed = Feed(self.images, Batching(self.settings.batch_size, self.settings.seed, self.shift), self.schedule)
        done = state.history[-1].number if state else 0
        self.trainer.fit(
            feed.dataset,
            schedule=self.schedule,
            make_optimizer=None if self.settings.optimizer else find_recipe(self.settings.recipe).optimizer,
            initial_epoch=done,
            epochs=done if state and state.is_finished else self.settings.total_epochs,
            shuffle=False,
            verbose=int(any(isinstance(each, keras.callbacks.ProgbarLogger) for each in callbacks)),
            callbacks=[*callbacks, feed],
        )

    def result(self, history: list[Epoch]) -> Result:
        trainer, settings, pairs = self.trainer, self.settings, self.trainer.pairs
        stage_epochs = [stage.steps / self.schedule.epoch_steps for stage in self.schedule.stages]
        used = {
            "strategy": settings.strategy,
            "recipe": settings.recipe,
            "epochs": settings.total_epochs,
            "stage_epochs": stage_epochs if self.schedule.splits_epochs else list(map(int, stage_epochs)),
            "seed": settings.seed,
            "filters": [pair.code_shape[-1] for pair in pairs],
            "loss": loss_name(settings.loss),
            "optimizer": type(getattr(trainer.optimizer, "inner_optimizer", trainer.optimizer)).__name__,
            "batch_size": settings.batch_size,
            "shift": self.shift,
            "fast": trainer.fast,
        }
        encoder = connect(encoders(pairs), self.images.shape, "encoder") if pairs else None
        decoder = connect(decoders(pairs), pairs[-1].code_shape, "decoder") if pairs else None
        return Result(trainer.autoencoder, encoder, decoder, history, trainer.fast, used)
