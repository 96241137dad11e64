"""``cae train scae``: train one stacked convolutional autoencoder, and write its run folder."""

from contextlib import nullcontext
from typing import Annotated, Literal

import typer

from . import options
from .sources.options import Data, Intensity, Size, SkipUnreadable


def main(
    data: Data,
    out: options.OutFolder,
    strategy: Annotated[
        Literal["pairwise", "end-to-end"] | None,
        typer.Option(help="Train one pair at a time, or all at once. By default, the one that measures best."),
    ] = None,
    recipe: options.Recipe = "tuned",
    epochs: Annotated[
        str | None,
        typer.Option(
            metavar="N[,N...]",
            help="The total, or one number for each stage. By default 10, and up to 100 for under 3,000 images.",
        ),
    ] = None,
    seed: options.Seed = 0,
    filters: options.Filters = None,
    kernel_size: options.KernelSize = 5,
    loss: options.Loss = None,
    batch_size: options.BatchSize = None,
    stock: options.Stock = False,
    size: Size = None,
    intensity: Intensity = None,
    skip_unreadable: SkipUnreadable = False,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a stacked convolutional autoencoder."""
    from . import devices
    from .scae_settings import Settings, claim_run

    settings = Settings.parse(
        strategy=strategy,
        recipe=recipe,
        epochs=epochs,
        seed=seed,
        filters=filters,
        kernel_size=kernel_size,
        loss=loss,
        batch_size=batch_size,
        stock=stock,
    )
    with (
        devices.join() as team,
        claim_run(out, data, overwrite=overwrite, resume=resume) if team.is_chief else nullcontext() as claim,
    ):
        from .reading import read_source

        source = read_source(data, size, intensity, skip_unreadable)
        from .scae_run import train_alone

        train_alone(claim, source, settings, team, resume)


if __name__ == "__main__":
    from .cli import script

    script(main)
