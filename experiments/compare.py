"""``cae compare``: the pair-wise paper's experiment, pair-wise against end-to-end training."""

from typing import Annotated

import typer

from . import options
from .sources.options import Data, Intensity, Size, SkipUnreadable


def main(
    data: Data,
    out: options.OutFolder,
    epochs: Annotated[
        str, typer.Option(metavar="N[,N...]", help="Each strategy's total, or one number for each pair-wise stage.")
    ] = "50",
    seeds: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="How many times to train each way.")] = 3,
    recipe: options.Recipe = "paper",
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
    """Compare pair-wise with end-to-end SCAE training."""
    from .scae_settings import Settings, claim_comparison

    settings = Settings.parse(
        recipe=recipe,
        epochs=epochs,
        filters=filters,
        kernel_size=kernel_size,
        loss=loss,
        batch_size=batch_size,
        stock=stock,
    )
    with claim_comparison(out, data, seeds, overwrite=overwrite, resume=resume) as claim:
        from .reading import read_source

        source = read_source(data, size, intensity, skip_unreadable)
        from .comparison import compare

        compare(claim, source, settings, seeds, resume)


if __name__ == "__main__":
    from .cli import script

    script(main)
