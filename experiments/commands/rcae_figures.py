"""``cae rcae-figures``: the three figures of the frequency-domain paper, for each of the three solvers."""

from dataclasses import replace
from typing import Annotated

import typer

from . import options
from .terminal import TERMINAL


@options.with_groups(selection=options.selection)
def main(
    *,
    data: options.Data,
    out: options.OutFolder,
    paper_scale: Annotated[
        bool, typer.Option("--paper-scale", help="Default to the paper's 244 x 244, 300 filters and 400 + 500 images.")
    ] = False,
    size: Annotated[int | None, typer.Option(min=8, metavar="N", help="The images' side. By default 64.")] = None,
    filters: Annotated[
        int | None, typer.Option(min=2, metavar="K", help="The number of filters. By default 64.")
    ] = None,
    kernel_size: Annotated[
        int | None, typer.Option(min=1, metavar="W", help="The side of every kernel. By default 7.")
    ] = None,
    train_images: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="How many images to train on. By default 400.")
    ] = None,
    test_images: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many to hold out. By default 100.")
    ] = None,
    seed: options.Seed = None,
    intensity: options.Intensity = None,
    selection: options.Given,
    overwrite: options.Overwrite = False,
) -> None:
    """Reproduce the RCAE paper's figures: time against size, error against lambda, and the learned filters."""
    from ..reports import rcae_study as report
    from ..runs.folder import EVENTS, LOGS, REPORT, RESULTS
    from ..sources.reader import Reader
    from ..sources.reading import Reading, parse_options
    from ..storage.claims import claim_folder
    from ..storage.files import write_json

    with claim_folder(out, (RESULTS, REPORT, f"{LOGS}/*/{EVENTS}"), overwrite=overwrite) as claim:
        from ..studies import rcae_study

        counts = options.given(train_images=train_images, test_images=test_images)
        chosen = options.given(size=size, filters=filters, kernel_size=kernel_size, seed=seed) | counts
        settings = replace(rcae_study.PAPER_SCALE if paper_scale else rcae_study.Settings(), **chosen)
        # The study's errors cover the whole square, so there must be no padding in it.
        reader = Reader(data, Reading(**selection, **parse_options(size=settings.size, crop=True, intensity=intensity)))
        claim.protect(reader.catalog.files)
        results, examples = rcae_study.run(reader, settings, TERMINAL)
        with claim.replacing() as folder:
            report.write(folder / REPORT, folder / LOGS, results, examples)
            write_json(folder / RESULTS, results)
    solvers = results["solvers"]
    TERMINAL.show(report.claims_table(solvers))
    TERMINAL.say(f"{report.finding(solvers)} {report.linearity(solvers)}\nOpen {claim.folder / REPORT}.")
