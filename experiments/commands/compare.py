"""``cae compare``: the pair-wise paper's experiment, pair-wise against end-to-end training."""

from typing import Annotated, Literal

import typer

from . import options
from .terminal import TERMINAL


@options.with_groups(settings=options.scae_settings, reading=options.reading)
def main(
    *,
    data: options.ResumedData = None,
    out: options.OutFolder,
    epochs: Annotated[
        str | None,
        typer.Option(metavar="N[,N...]", help="Each strategy's total, by default 50, or one number for each stage."),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, max=100, metavar="N", help="How many times to train each way. By default 3.")
    ] = None,
    recipe: Annotated[
        Literal["paper", "tuned"] | None,
        typer.Option(help="By default the paper's way of training; or one that learns much sooner."),
    ] = None,
    settings: options.Given,
    reading: options.Given,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Compare pair-wise with end-to-end SCAE training."""
    options.require_data(data, resume)
    settings |= options.given(recipe=recipe, epochs=options.whole_numbers(epochs, "--epochs"))
    from ..kinds import Scae
    from ..reports.comparison import result_table
    from ..runs.folder import REPORT
    from ..runs.plans import Order
    from ..runs.workspace import Destination
    from ..storage.paths import locate
    from ..studies.comparison import compare

    results = compare(Order(Scae, data, settings, reading), Destination(out, overwrite, resume), seeds, TERMINAL)
    TERMINAL.show(result_table(results))
    TERMINAL.say(f"\n{results['claim']['finding']}\nOpen {locate(out) / REPORT} for the figures.")
