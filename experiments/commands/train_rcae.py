"""``cae train rcae``: solve one random-encoder contractive autoencoder, and write its run folder."""

import math
from typing import Annotated, Literal

import typer

from ..errors import UserError
from . import options


@options.with_groups(reading=options.reading)
def main(
    *,
    data: options.Data,
    out: options.OutFolder,
    filters: Annotated[
        str | None,
        typer.Option(metavar="K[,K...]", help="The number of filters, by default 64. Several train deep features."),
    ] = None,
    kernel_size: options.KernelSize = None,
    contraction: Annotated[
        str | None,
        typer.Option(
            metavar="L|auto",
            help="The weight of the penalty; auto suits the noise in the images, to train a denoiser. "
            "By default 0.001 for the exact solver, and 16.5 for the others.",
        ),
    ] = None,
    solver: Annotated[
        Literal["exact", "paper", "coordinate"] | None,
        typer.Option(help="The optimum (the default), the paper's update, or coordinate descent on its objective."),
    ] = None,
    whiten: Annotated[
        bool | None,
        typer.Option(help="Whiten the images, which fixes their size. By default, all but the exact solver do."),
    ] = None,
    encoder: Annotated[
        Literal["gaussian", "patches"] | None,
        typer.Option(help="The random filters: Gaussian (the default) reconstruct better; patches classify better."),
    ] = None,
    cycles: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Cycles of coordinate descent: by default 1 (paper) or 10 (coordinate)."),
    ] = None,
    rectify: Annotated[
        bool | None,
        typer.Option(
            help="Features are each response's positive and negative parts (the default), or the paper's tanh."
        ),
    ] = None,
    pool: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="Average the features over an N x N grid, by default 2; 0 keeps the maps."
        ),
    ] = None,
    max_images: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Train on a random N images or tiles. The filters settle within hundreds."
        ),
    ] = None,
    seed: options.Seed = None,
    reading: options.Given,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a random-encoder contractive autoencoder, without gradient descent."""
    settings = options.given(
        filters=options.whole_numbers(filters, "--filters"),
        kernel_size=kernel_size,
        contraction=_parse_contraction(contraction),
        solver=solver,
        whiten=whiten,
        encoder=encoder,
        cycles=cycles,
        rectify=rectify,
        pool=pool,
        max_images=max_images,
        seed=seed,
    )
    from ..kinds import Rcae
    from .training import Destination, Order, train_and_tell

    train_and_tell(Order(Rcae, data, settings, reading), Destination(out, overwrite))


def _parse_contraction(text: str | None) -> float | str | None:
    if text is None or text == "auto":
        return text
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise UserError(f"--contraction must be auto or a finite number, 0 or more; got {text!r}")
    return value
