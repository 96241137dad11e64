"""The stacked convolutional autoencoder."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from types import ModuleType
from typing import Any, Self

from ..errors import UserError
from ..sources.source import Source
from .kind import Fitted, Job, Kind, for_library, judged_images
from .record import Record, Timings


@dataclass(frozen=True)
class Scae(Kind):
    """None stands for the library's or the recipe's default."""

    name = "scae"

    recipe: str = "tuned"
    epochs: tuple[int, ...] | None = None
    filters: tuple[int, ...] | None = None
    kernel_size: int = 5
    loss: str | None = None
    batch_size: int | None = None
    stock: bool = False
    strategy: str | None = None
    seed: int = 0

    def resolved(self, source: Source) -> Self:
        import scae

        return replace(
            self,
            strategy=self.strategy or scae.DEFAULT_STRATEGY,
            epochs=self.epochs or (scae.default_epochs(len(source.division.train)),),
            filters=self.filters or scae.default_filters(source.preprocessing.shape, self.kernel_size),
        )

    def fit(self, job: Job) -> Fitted:
        import scae

        if job.held_out is None:
            raise UserError("there is one training image. At least two are needed, since one is held out")
        state = scae.State.from_arrays(job.state) if job.state else None
        if state:
            job.observer.say(f"Resuming after epoch {len(state.history)}.")

        def on_epoch(state: scae.State) -> None:
            if job.on_epoch:
                job.on_epoch(state.to_arrays(), list(map(asdict, state.history)))

        result = scae.train(
            for_library(job.train),
            validation=for_library(job.held_out),
            state=state,
            on_epoch=on_epoch,
            on_progress=job.on_progress,
            **self._arguments(),
        )
        return Fitted(
            result,
            settings=asdict(self) | result.settings,
            sizes={"code_size": math.prod(result.encoder.output_shape[1:])},
            timings=Timings(result.seconds, result.tracing_seconds, result.stage_seconds),
            filters={"The first encoder's filters": result.encoder.get_layer("encoder_1").kernel.numpy()},
            history=list(map(asdict, result.history)),
        )

    @staticmethod
    def library() -> ModuleType:
        import scae

        return scae

    @staticmethod
    def title(settings: Mapping[str, Any]) -> str:
        return f"SCAE trained {settings['strategy']} with the {settings['recipe']} recipe"

    @staticmethod
    def finding(record: Record) -> str:
        error, trivial = (record.metrics[name] or 0.0 for name in ("mse", "mean_image_mse"))
        text = (
            f"After {record.timings.seconds:.1f} s of training, a code of {record.model['code_size']:,} numbers "
            f"reconstructs {judged_images(record)} with an MSE of {error:.3g}"
        )
        if has_learned(error, trivial):
            return f"{text}, against {trivial:.3g} for the mean image."
        return f"{text}, little or no better than the mean image's {trivial:.3g}: try more --epochs."

    def _arguments(self) -> dict[str, Any]:
        """The keyword arguments of `scae.train`, for which one number of epochs is a total."""
        arguments = asdict(self)
        arguments["fast"] = not arguments.pop("stock")
        arguments["epochs"] = self.epochs[0] if self.epochs and len(self.epochs) == 1 else self.epochs
        return arguments


def has_learned(error: float, mean_image_error: float) -> bool:
    return error < 0.9 * mean_image_error
