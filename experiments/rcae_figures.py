"""``cae rcae-figures``: the three figures of the frequency-domain paper, for each of the three solvers."""

from typing import Annotated

import typer

from . import options
from .sources.options import Data, Intensity, SkipUnreadable

RESULTS = "results.json"


def main(
    data: Data,
    out: options.OutFolder,
    paper_scale: Annotated[
        bool, typer.Option("--paper-scale", help="Default to the paper's 244 x 244, 300 filters and 400 + 500 images.")
    ] = False,
    size: Annotated[int | None, typer.Option(min=8, metavar="N", help="The images' side. By default 64.")] = None,
    filters: Annotated[
        int | None, typer.Option(min=2, metavar="K", help="The number of filters. By default 64.")
    ] = None,
    kernel_size: options.KernelSize = 7,
    train_images: Annotated[int, typer.Option(min=2, metavar="N", help="How many images to train on.")] = 400,
    test_images: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many to hold out. By default 100.")
    ] = None,
    seed: options.Seed = 0,
    intensity: Intensity = None,
    skip_unreadable: SkipUnreadable = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Reproduce the RCAE paper's figures: time against size, error against lambda, and the learned filters."""
    from . import outputs, run_folder

    usual_size, usual_filters, usual_test = (244, 300, 500) if paper_scale else (64, 64, 100)
    files = (RESULTS, run_folder.REPORT, f"{run_folder.LOGS}/*/events.out.tfevents.*")
    with outputs.claim_folder(out, files, sources=[data], overwrite=overwrite) as claim:
        from .reading import read_source

        source = read_source(data, str(size or usual_size), intensity, skip_unreadable)
        from . import rcae_study, rcae_study_report

        study = rcae_study.run(
            source, filters or usual_filters, kernel_size, train_images, test_images or usual_test, seed
        )
        claim.clear()
        rcae_study_report.write(out, study)
        outputs.write_json(out / RESULTS, {**study.record, **run_folder.environment()})


if __name__ == "__main__":
    from .cli import script

    script(main)
