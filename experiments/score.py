"""``cae score``: find the images that are unlike the training images."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Overwrite, RunFolder
from .sources.options import Data, SkipUnreadable


def main(
    run: RunFolder,
    data: Data,
    out: Annotated[
        Path, typer.Option(metavar="FILE.csv", help="The table to write. A page of the worst images goes in FILE.html.")
    ],
    skip_unreadable: SkipUnreadable = False,
    overwrite: Overwrite = False,
) -> None:
    """Rank images by reconstruction error, worst first, and flag the outliers."""
    from . import outputs, run_folder

    opened = run_folder.open_run(run)
    with outputs.claim_file(out, ".csv", sources=[data, *opened.files], overwrite=overwrite) as claim:
        page = out.with_suffix(".html")
        claim.add([page.name])
        from .uses.scoring import score

        score(opened, data, out, page, skip_unreadable)


if __name__ == "__main__":
    from .cli import script

    script(main)
