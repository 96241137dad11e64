"""The callback that takes one `fit` through the pair-wise stages."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import keras

from rcae_tf import InputError

# The paper's 10 + 10 + 30 epochs: the innermost pair takes this share, and the others divide the rest.
LAST_SHARE = 0.6


class PairwiseFreezing(keras.callbacks.Callback):
    """Trains the pairs of a `scae.Trainer` one after another, outermost first, freezing each when its stage ends.

    Each stage starts with a fresh optimizer. A request to stop, such as `EarlyStopping`'s, ends only the current stage,
    and callbacks that track a best value start again with each stage, since losses of two stages do not compare.

    Args:
        epochs: one number for each stage. By default the epochs of `fit` are split as in the paper, 1 : 1 : 3, and
            by steps if there are fewer epochs than stages.
        optimizers: one unused optimizer for each stage. By default each stage gets a copy of the compiled one.

    Attributes:
        ends: the epoch, or step, before which each stage ends. Stopping early brings them forward.
    """

    def __init__(
        self, epochs: Sequence[int] | None = None, optimizers: Sequence[keras.Optimizer] | None = None
    ) -> None:
        super().__init__()
        self.epochs, self.optimizers = epochs, optimizers
        self.others: list[keras.callbacks.Callback] = []
        self.ends: list[int] = []
        self._epoch = 0
        self._steps_per_epoch = 0

    def on_train_begin(self, logs: Any = None) -> None:
        if not hasattr(self.model, "select"):
            raise TypeError("PairwiseFreezing needs the fit of a scae.Trainer: use scae.Trainer(model).fit(...)")
        stages, total = count_stages(self.model.pairs), self.params["epochs"]
        by_steps = self.epochs is None and total < stages
        self._steps_per_epoch = (self.params["steps"] or 0) if by_steps else 0
        if by_steps and (self.model.steps_per_execution > 1 or total * self._steps_per_epoch < stages):
            raise InputError(
                f"{total} epochs can be split among {stages} stages only by steps, which needs at least "
                f"{stages} steps, data of known length and steps_per_execution=1; give more epochs"
            )
        lengths = stage_lengths(self.epochs or total * (self._steps_per_epoch or 1), stages)
        if not by_steps and sum(lengths) > total:
            raise InputError(f"the stages need {sum(lengths)} epochs, but fit was given {total}")
        self.ends = list(accumulate(lengths))
        self.model.stage = None

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch
        self._enter(epoch * (self._steps_per_epoch or 1))

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self._steps_per_epoch:
            self._enter(self._epoch * self._steps_per_epoch + batch)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._position_after_epoch() >= self.ends[-1]:
            self.model.stop_training = True

    def end_stage(self) -> bool:
        """End the current stage with this epoch, and return whether that ends the run."""
        index = (self.model.stage or len(self.ends)) - 1
        saved = max(0, self.ends[index] - self._position_after_epoch())
        self.ends[index:] = [end - saved for end in self.ends[index:]]
        return index == len(self.ends) - 1

    def _position_after_epoch(self) -> int:
        return (self._epoch + 1) * (self._steps_per_epoch or 1)

    def _enter(self, position: int) -> None:
        stage = 1 + sum(position >= end for end in self.ends[:-1])
        if stage == self.model.stage:
            return
        if self.model.stage is not None:
            self._restart_monitors()
            self.model.reset_metrics()
        if self.model.stage is None:
            self._configuration = keras.optimizers.serialize(self.model.optimizer)
        kind = type(self.model.optimizer)
        fresh = self.optimizers[stage - 1] if self.optimizers else kind.from_config(dict(self._configuration["config"]))
        self.model.select(stage, fresh)

    def _restart_monitors(self) -> None:
        for callback in self.others:
            if hasattr(callback, "best"):
                callback.on_train_end()
                callback.best = getattr(callback, "initial_value_threshold", None)
                callback.on_train_begin()


def count_stages(pairs: Sequence[object]) -> int:
    if not pairs:
        raise InputError(
            "pair-wise training needs a model that is one chain of layers, with decoders that start at UpSampling2D or "
            'Conv2DTranspose; wrap any branching block in a keras.Model, or use strategy="end-to-end"'
        )
    return len(pairs)


def stage_lengths(total: int | Sequence[int], stages: int) -> list[int]:
    """Split a total among the stages, giving each at least one, or check a split that is given."""
    if isinstance(total, Sequence):
        if len(total) != stages or min(total) < 1:
            raise InputError(f"epochs must be one positive number for each of the {stages} stages; got {tuple(total)}")
        return list(total)
    each = max(1, min(round(total * (1 - LAST_SHARE) / max(stages - 1, 1)), total // stages))
    return [each] * (stages - 1) + [total - each * (stages - 1)]
