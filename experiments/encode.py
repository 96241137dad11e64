"""``cae encode``: one vector for each image."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Overwrite, RunFolder
from .sources.options import Data, SkipUnreadable


def main(
    run: RunFolder,
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help='The file to write, with arrays "codes" and "names".')],
    skip_unreadable: SkipUnreadable = False,
    overwrite: Overwrite = False,
) -> None:
    """Write one vector for each image: an SCAE's code, or an RCAE's pooled features."""
    from . import outputs, run_folder

    opened = run_folder.open_run(run)
    with outputs.claim_file(out, ".npz", sources=[data, *opened.files], overwrite=overwrite):
        from .uses.encoding import encode

        encode(opened, data, out, skip_unreadable)


if __name__ == "__main__":
    from .cli import script

    script(main)
