"""The callback that asks one's own `fit` for the pair-wise stages."""

from collections.abc import Sequence
from typing import Any

import keras

from rcae_tf import InputValueError

from .schedule import Schedule, pairwise_schedule

# For data of unknown length. Stages then change only between epochs, so any length that no epoch reaches will do.
LONGEST_EPOCH = 2**32


class PairwiseFreezing(keras.callbacks.Callback):
    """Has a `scae.Trainer` train its pairs one after another, outermost first, freezing each when its stage ends.

    Args:
        epochs: one number for each stage. By default the epochs of `fit` are split as in the paper, 1 : 1 : 3, and
            by steps if there are fewer epochs than stages.
    """

    def __init__(self, epochs: Sequence[int] | None = None) -> None:
        super().__init__()
        self.epochs = None if epochs is None else tuple(epochs)

    def on_train_begin(self, logs: Any = None) -> None:
        if not hasattr(self.model, "pairs"):
            raise TypeError("PairwiseFreezing needs the fit of a scae.Trainer: use scae.Trainer(model).fit(...)")

    def schedule(self) -> Schedule:
        """Return the schedule for the `fit` that has begun."""
        stages, total, steps = len(self.model.pairs), int(self.params["epochs"]), self.params["steps"]
        if self.epochs and sum(self.epochs) > total:
            raise InputValueError(f"the stages need {sum(self.epochs)} epochs, but fit was given {total}")
        can_split = steps and total * steps >= stages and self.model.steps_per_execution == 1
        if not self.epochs and total < stages and not can_split:
            raise InputValueError(
                f"{total} epochs can be split among {stages} stages only by steps, which needs at least "
                f"{stages} steps, data of known length and steps_per_execution=1; give more epochs"
            )
        return pairwise_schedule(stages, self.epochs or total, steps or LONGEST_EPOCH)
