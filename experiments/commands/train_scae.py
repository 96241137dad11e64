"""``cae train scae``: train one stacked convolutional autoencoder, and write its run folder."""

from typing import Annotated, Literal

import typer

from . import options


@options.with_groups(settings=options.scae_settings, reading=options.reading)
def main(
    *,
    data: options.ResumedData = None,
    out: options.OutFolder,
    strategy: Annotated[
        Literal["pairwise", "end-to-end"] | None,
        typer.Option(help="Train one pair at a time, or all at once. By default, the one that measures best."),
    ] = None,
    recipe: Annotated[
        Literal["paper", "tuned"] | None,
        typer.Option(help="The paper's way of training, or by default one that learns much sooner."),
    ] = None,
    epochs: Annotated[
        str | None,
        typer.Option(
            metavar="N[,N...]",
            help="The total, or one number for each stage. By default 10, and up to 100 for under 3,000 images.",
        ),
    ] = None,
    seed: options.Seed = None,
    settings: options.Given,
    reading: options.Given,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a stacked convolutional autoencoder."""
    options.require_data(data, resume)
    lengths = options.whole_numbers(epochs, "--epochs")
    settings |= options.given(strategy=strategy, recipe=recipe, epochs=lengths, seed=seed)
    from ..kinds import Scae
    from .training import Destination, Order, train_and_tell

    train_and_tell(Order(Scae, data, settings, reading), Destination(out, overwrite, resume))
