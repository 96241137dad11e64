"""The random-encoder contractive autoencoder."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ..sources.geometry import Needs
from ..sources.image_set import ImageSet
from .kind import Fitted, Job, Kind, Reach, for_library, judged_images
from .record import Figures, Record, Timings

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True)
class Rcae(Kind):
    """The settings of `rcae_tf.train`, where a `pool` of 0 keeps the maps, and how many images to take."""

    name = "rcae"
    models = (*Kind.models, "features")
    code_model = "features"

    filters: tuple[int, ...] = (64,)
    kernel_size: int = 5
    contraction: float | str | None = None
    solver: str = "exact"
    whiten: bool | None = None
    encoder: str = "gaussian"
    cycles: int | None = None
    rectify: bool = True
    pool: int = 2
    seed: int = 0
    max_images: int | None = None

    @property
    def needs(self) -> Needs:
        is_local = self.solver == "exact" and not self.whiten
        return Needs(is_local, own_resolution=self.contraction == "auto", enough_images=self.max_images or 0)

    def choose(self, images: ImageSet) -> ImageSet:
        if not self.max_images or self.max_images >= len(images):
            return images
        return images.take(np.random.default_rng(self.seed).choice(len(images), self.max_images, replace=False))

    def fit(self, job: Job) -> Fitted:
        import rcae_tf

        arguments: dict[str, Any] = asdict(self) | {"pool": self.pool or None}
        del arguments["max_images"]
        result = rcae_tf.train(for_library(job.train), **arguments, on_progress=job.on_progress)
        solution = result.solutions[0]
        metrics: Figures = {}
        if self.solver != "exact":
            for name, cropped in ("relative_error", True), ("relative_error_uncropped", False):
                (metrics[name],) = rcae_tf.relative_errors([solution], job.test.images, cropped=cropped)
        return Fitted(
            result,
            settings=result.settings | {"max_images": self.max_images},
            sizes={"feature_size": math.prod(result.features.compute_output_shape((1, *job.test.images.shape[1:])))},
            timings=Timings(result.seconds),
            filters={"The learned decoder": solution.filters, "The random encoder": solution.encoder.kernel},
            metrics=metrics,
        )

    @staticmethod
    def reach(autoencoder: keras.Model) -> Reach | None:
        if autoencoder.input_shape[1] is not None:
            return None
        return Reach(sum(max(layer.kernel_size) - 1 for layer in autoencoder.layers if hasattr(layer, "kernel_size")))

    @staticmethod
    def library() -> ModuleType:
        import rcae_tf

        return rcae_tf

    @staticmethod
    def title(settings: Mapping[str, Any]) -> str:
        return f"RCAE from the {settings['solver']} solver"

    @staticmethod
    def finding(record: Record) -> str:
        settings, quality = record.settings, record.metrics
        sentences = [
            f"Solved in {record.timings.seconds:.1f} s, {settings['filters'][0]:,} filters reconstruct "
            f"{judged_images(record)} at {quality['psnr'] or math.inf:.1f} dB. The code is larger than the image, so "
            "that is not compression."
        ]
        if settings["noise_variance"] is not None:
            sentences.append(
                f"The noise has an estimated deviation of {math.sqrt(settings['noise_variance']):.3g}, so the "
                f"contraction is {settings['contraction']:.3g}; the noise that is removed counts as error here."
            )
        if "relative_error" in quality:
            sentences.append(
                "This solver's model is grey. As a share of the prepared images' energy, its error is "
                f"{quality['relative_error_uncropped']:.3g} with filters as large as the image, as solved, and "
                f"{quality['relative_error']:.3g} with the cropped filters that are saved."
            )
        return " ".join(sentences)
