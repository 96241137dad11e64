"""``cae probe``: a linear classifier on a run's features."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from .options import Overwrite, RunFolder
from .sources.options import Data, SkipUnreadable

FILES = ("classifier.keras", "predictions.csv", "probe.json")


def main(
    run: RunFolder,
    data: Data,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="A table of name,label. By default, folders or the source give classes."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to save classifier.keras and predictions for the unlabelled images."),
    ] = None,
    controls: Annotated[
        bool, typer.Option(help="Also classify raw pixels and the untrained network's features.")
    ] = True,
    skip_unreadable: SkipUnreadable = False,
    overwrite: Overwrite = False,
) -> None:
    """Fit a linear classifier to the run's features, and compare it with two controls."""
    from . import outputs, run_folder

    opened = run_folder.open_run(run)
    if labels and not labels.is_file():
        raise FileNotFoundError(f"there is no labels file {labels}")
    sources: outputs.Sources = [data, labels, *opened.files]
    with outputs.claim_folder(out, FILES, sources=sources, overwrite=overwrite) if out else nullcontext():
        from .uses.probing import probe

        probe(opened, data, labels, out, controls, skip_unreadable)


if __name__ == "__main__":
    from .cli import script

    script(main)
