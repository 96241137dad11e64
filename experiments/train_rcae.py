"""``cae train rcae``: solve one random-encoder contractive autoencoder, and write its run folder."""

import math
from contextlib import nullcontext
from typing import Annotated, Literal

import typer

from . import options
from .sources.options import Data, Intensity, Size, SkipUnreadable


def main(
    data: Data,
    out: options.OutFolder,
    filters: Annotated[
        str, typer.Option(metavar="K[,K...]", help="The number of filters; several train a deep features model.")
    ] = "64",
    kernel_size: options.KernelSize = 5,
    contraction: Annotated[
        str | None,
        typer.Option(
            metavar="L|auto",
            help="The weight of the penalty; auto suits the noise in the images, to train a denoiser. "
            "By default 0.001 for the exact solver, and 16.5 for the others.",
        ),
    ] = None,
    solver: Annotated[
        Literal["exact", "paper", "coordinate"],
        typer.Option(help="The optimum, the paper's update as printed, or coordinate descent on its objective."),
    ] = "exact",
    whiten: Annotated[
        bool | None,
        typer.Option(help="Whiten the images, which fixes their size. By default, all but the exact solver do."),
    ] = None,
    encoder: Annotated[
        Literal["gaussian", "patches"],
        typer.Option(help="Where the random filters come from. Gaussian reconstructs better; patches classify better."),
    ] = "gaussian",
    cycles: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Cycles of coordinate descent: by default 1 (paper) or 10 (coordinate)."),
    ] = None,
    rectify: Annotated[
        bool, typer.Option(help="Make features of each response's positive and negative parts, not the paper's tanh.")
    ] = True,
    pool: Annotated[
        int, typer.Option(min=0, metavar="N", help="Average the features over an N x N grid; 0 keeps the whole maps.")
    ] = 2,
    max_images: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Train on a random N of the images. The filters settle within hundreds."),
    ] = None,
    seed: options.Seed = 0,
    size: Size = None,
    intensity: Intensity = None,
    skip_unreadable: SkipUnreadable = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a random-encoder contractive autoencoder, without gradient descent."""
    from . import devices, outputs, run_folder

    settings = {
        "filters": options.whole_numbers(filters, "--filters"),
        "kernel_size": kernel_size,
        "contraction": _parse_contraction(contraction),
        "solver": solver,
        "whiten": whiten,
        "encoder": encoder,
        "cycles": cycles,
        "rectify": rectify,
        "pool": pool or None,
        "seed": seed,
    }
    claiming = outputs.claim_folder(out, run_folder.FILES, sources=[data], overwrite=overwrite)
    with devices.join() as team, claiming if team.is_chief else nullcontext() as claim:
        from .reading import read_source

        source = read_source(data, size, intensity, skip_unreadable)
        from .rcae_run import train

        train(claim, source, settings, max_images, team)


def _parse_contraction(text: str | None) -> float | str | None:
    if text is None or text == "auto":
        return text
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise ValueError(f"--contraction must be auto or a finite number, 0 or more; got {text!r}")
    return value


if __name__ == "__main__":
    from .cli import script

    script(main)
