"""Which pairs train when, as a plain value."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from rcae_tf import InputValueError

# The paper's 10 + 10 + 30 epochs: the innermost pair takes this share, and the others divide the rest.
LAST_SHARE = 0.6


@dataclass(frozen=True)
class Stage:
    """A run of steps with one optimizer.

    Attributes:
        pair: the pair that trains, from 1, with those outside it frozen and those inside it left out; None for all.
        feature_shape: (h, w, K) of the frozen encoders' output, if the batches bring it along.
    """

    pair: int | None = None
    steps: int = 0
    feature_shape: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Schedule:
    """Stages that follow one another. Steps are counted from the start of the first."""

    stages: tuple[Stage, ...]
    epoch_steps: int

    @property
    def ends(self) -> list[int]:
        return list(accumulate(stage.steps for stage in self.stages))

    @property
    def splits_epochs(self) -> bool:
        return any(stage.steps % self.epoch_steps for stage in self.stages)

    def index_at(self, step: int) -> int:
        """Return the index of the stage that takes this step."""
        return bisect_right(self.ends[:-1], step)

    def cut(self, end: int) -> Schedule:
        """Return the schedule in which the stage that has reached `end` stops there. Later ones keep their lengths."""
        index = self.index_at(end - 1)
        spared = max(0, self.ends[index] - end)
        stages = list(self.stages)
        stages[index] = replace(stages[index], steps=stages[index].steps - spared)
        return replace(self, stages=tuple(stages))


def pairwise_schedule(pairs: int, epochs: int | Sequence[int], epoch_steps: int) -> Schedule:
    """Return one stage for each pair, from a total of epochs or from one number of them for each."""
    if pairs == 0:
        raise InputValueError(
            "pair-wise training needs a model that is one chain of layers, with decoders that start at UpSampling2D or "
            'Conv2DTranspose; wrap any branching block in a keras.Model, or use strategy="end-to-end"'
        )
    if isinstance(epochs, int) and epochs < pairs:
        steps = stage_lengths(epochs * epoch_steps, pairs)
    else:
        stage_epochs = stage_lengths(epochs, pairs) if isinstance(epochs, int) else epochs
        if len(stage_epochs) != pairs or min(stage_epochs) < 1:
            raise InputValueError(f"epochs must be one positive number for each of the {pairs} stages; got {epochs}")
        steps = [count * epoch_steps for count in stage_epochs]
    return Schedule(tuple(Stage(pair, count) for pair, count in enumerate(steps, start=1)), epoch_steps)


def stage_lengths(total: int, stages: int) -> list[int]:
    """Split a total among the stages in the paper's proportions, giving each at least one."""
    outer_share = round(total * (1 - LAST_SHARE) / max(stages - 1, 1))
    each = max(1, min(outer_share, total // stages))
    return [each] * (stages - 1) + [total - each * (stages - 1)]
