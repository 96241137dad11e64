"""From images to a trained autoencoder in one call."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from rcae_tf import Images, InputError
from rcae_tf.keras_defaults import keras_defaults
from rcae_tf.limits import Remedy, check_count, require_memory, tensor_memory

from .architecture import build, check_size, connect, default_filters
from .feed import Feed, shifts_are_typical
from .footprint import Footprint
from .freezing import PairwiseFreezing, count_stages, stage_lengths
from .losses import check_loss, loss_name
from .monitoring import Clock, Recorder, Validation, assign
from .pairs import decoders, encoders, find_layers
from .recipes import check_strategy, default_epochs, find_recipe
from .state import Epoch, State
from .trainer import Trainer

DEFAULT_STRATEGY = "end-to-end"
VALUES_PER_EXECUTION = 2**22
# Compiling takes as long as it saves on about this many grey pixels. It saves less on a pixel of several channels,
# and it saves a fixed cost, in the same units, on each step.
WORTH_COMPILING = 40_000_000
STEP_COST = 50_000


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
        return self.history[-1].seconds

    @property
    def tracing_seconds(self) -> float:
        return self.history[-1].tracing_seconds

    @property
    def stage_seconds(self) -> list[float]:
        """`seconds` by stage. An epoch that spans stages counts for the last of them."""
        ends = [list(epochs)[-1].seconds for _, epochs in groupby(self.history, lambda epoch: epoch.stage)]
        return np.diff([0, *ends]).tolist()


@keras_defaults()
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
        callbacks: ordinary Keras callbacks. Early stopping ends the current stage.
        model: an autoencoder to train in place, instead of a new one of `filters` and `kernel_size`.
        optimizer: each stage trains with a fresh copy of it. Giving one turns off the recipe's regularisation.
        fast: False runs stock layers and caches nothing.
        filters: the filters of each pair; by default the paper's, with more pairs for a larger image.
        state: go on from a state that `on_epoch` received in a call with the same arguments.
        on_epoch: called with the whole state after each epoch.
        on_progress: called with the share of the work that is done.

    Raises:
        InputError: for images or settings that cannot be used.
        MemoryError: for a model or batch that is too large, before any of it is allocated.
        FloatingPointError: if training diverges.
    """
    clock = Clock()
    defaults = find_recipe(recipe)
    check_strategy(strategy)
    _check_counts(epochs, batch_size, seed)
    source = Images.of(images, None if model is None else tuple(model.input_shape[1:]))
    held_out = None if validation is None else Images.of(validation, source.shape, "validation images")
    if held_out and held_out.shape != source.shape:
        raise InputError(f"validation images are shaped {held_out.shape}, but training images {source.shape}")
    loss = defaults.loss if loss is None else loss
    check_loss(loss, source.shape[-1])
    epochs = default_epochs(source.count) if epochs is None else epochs
    values = math.prod(source.shape)
    batch_size = min(int(batch_size or defaults.batch_size(source.count, values)), source.count)
    draw_sample = cache(lambda: source.random_sample(seed))
    built_for = state.built_for if state else strategy
    is_given = model is not None
    if model is None:
        filters = default_filters(source.shape, kernel_size) if filters is None else filters
        check_size(source.shape, filters, kernel_size, partial(_training_bytes, fast=fast), batch_size)
        sample = draw_sample() if defaults.fits_sample else None
        model = build(source.shape, filters, kernel_size, recipe=recipe, strategy=built_for, seed=seed, sample=sample)
    _check_model(model, source.shape)

    total = int(np.sum(epochs))
    work = total * (
        source.count * math.prod(source.shape[:2]) / source.shape[2] + STEP_COST * source.count / batch_size
    )
    footprint = Footprint.of(find_layers(model) or [model], source.shape)
    # The compiled path takes several times the memory for the same result, so it gives way where memory is short.
    xla = work >= WORTH_COMPILING and _training_bytes(footprint, batch_size, fast, xla=True) <= tensor_memory()
    trainer = Trainer(model, fast=fast, xla=xla)
    if is_given:
        _check_memory(footprint, batch_size, trainer.fast)
    stages = count_stages(trainer.pairs) if strategy == "pairwise" else 1
    steps = max(math.ceil(source.count / batch_size), math.ceil(stages / total))
    by_steps = np.ndim(epochs) == 0 and total < stages
    split = (
        np.ravel(epochs).tolist() if np.ndim(epochs) and strategy == "pairwise" else total * (steps if by_steps else 1)
    )
    lengths = stage_lengths(split, stages)
    optimizers = [
        defaults.optimizer(length if by_steps else length * steps) if optimizer is None else _copy(optimizer)
        for length in lengths
    ]
    steps_per_execution = 1 if by_steps else max(1, VALUES_PER_EXECUTION // (batch_size * values))
    trainer.compile(optimizers[0], loss, steps_per_execution=steps_per_execution, jit_compile=False)

    freezing = PairwiseFreezing(None if by_steps else lengths, optimizers) if strategy == "pairwise" else None
    shift = optimizer is None and source.count < defaults.shift_below and shifts_are_typical(draw_sample())
    feed = Feed(source, batch_size, steps, seed, lengths if freezing and not by_steps else [], shift)
    recorder = Recorder(clock, freezing, built_for, state, on_epoch, on_progress)
    if state:
        assign(model.variables, state.variables)
    done = len(recorder.history)
    if state is None or done * (steps if by_steps else 1) < state.stage_ends[-1]:
        ordered = [freezing, feed, held_out and Validation(held_out, clock), *callbacks, recorder]
        trainer.fit(
            feed.dataset, epochs=total, initial_epoch=done, shuffle=False, verbose=0, callbacks=[*filter(None, ordered)]
        )

    pairs = trainer.pairs
    settings = {
        "strategy": strategy,
        "recipe": recipe,
        "epochs": total,
        "stage_epochs": [length / steps for length in lengths] if by_steps else lengths,
        "seed": seed,
        "filters": [pair.code_shape[-1] for pair in pairs],
        "loss": loss_name(loss),
        "optimizer": type(optimizers[0]).__name__,
        "batch_size": batch_size,
        "shift": shift,
        "fast": trainer.fast,
    }
    encoder = connect(encoders(pairs), source.shape, "encoder") if pairs else None
    decoder = connect(decoders(pairs), pairs[-1].code_shape, "decoder") if pairs else None
    return Result(model, encoder, decoder, recorder.history, trainer.fast, settings)


def _copy(optimizer: keras.Optimizer | str) -> keras.Optimizer:
    try:
        found = keras.optimizers.get(optimizer)
    except ValueError as error:
        raise InputError(f"optimizer must be a Keras optimizer, such as adam or sgd; got {optimizer!r}") from error
    return found.from_config(found.get_config())


def _check_counts(epochs: Any, batch_size: Any, seed: Any) -> None:
    if epochs is not None:
        for count in np.ravel(epochs).tolist() or [epochs]:
            check_count(count, "epochs")
    if batch_size is not None:
        check_count(batch_size, "batch_size", most=math.inf)
    check_count(seed, "seed", least=0, most=math.inf)


def _training_bytes(footprint: Footprint, batch_size: int, fast: bool, xla: bool = False) -> float:
    """The memory that this process needs for its own replicas' share of each batch."""
    strategy = tf.distribute.get_strategy()
    own_replicas = len(strategy.extended.worker_devices) if tf.distribute.has_strategy() else 1
    own_images = math.ceil(batch_size * own_replicas / strategy.num_replicas_in_sync)
    return footprint.training_bytes(own_images, fast, xla)


def _check_memory(footprint: Footprint, batch_size: int, fast: bool) -> None:
    needed = partial(_training_bytes, footprint, fast=fast)
    remedy = Remedy("a batch size of at most {0}", batch_size, needed)
    require_memory(f"batches of {batch_size} images in this model", needed(batch_size), [remedy], tensor_memory())


def _check_model(model: keras.Model, shape: tuple[int, ...]) -> None:
    for verb, model_shape in (("takes", model.input_shape), ("returns", model.output_shape)):
        if not tf.TensorShape(model_shape[1:]).is_compatible_with(shape):
            raise InputError(f"the model {verb} images shaped {model_shape[1:]}, but the images are shaped {shape}")
    if not model.trainable_weights:
        raise InputError("the model has no trainable weights")
