"""``cae probe``: a linear classifier on a run's features."""

from contextlib import nullcontext
from typing import Annotated

import typer

from ..errors import UserError
from . import options
from .terminal import TERMINAL

FILES = CLASSIFIER, PREDICTIONS, RECORD = "classifier.keras", "predictions.csv", "probe.json"


@options.with_groups(selection=options.selection)
def main(
    run: options.RunFolder,
    data: options.Data,
    labels: Annotated[
        str | None,
        typer.Option(metavar="FILE.csv", help="A table of name,label. By default, folders or the source give classes."),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Where to save classifier.keras and predictions for the unlabelled images."),
    ] = None,
    controls: Annotated[
        bool, typer.Option(help="Also classify raw pixels and the untrained network's features.")
    ] = True,
    *,
    selection: options.Given,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a linear classifier to the run's features, and compare it with two controls."""
    from ..reports.probe import accuracy_table
    from ..runs.folder import save_model
    from ..runs.run import load_run
    from ..storage.claims import claim_folder
    from ..storage.files import write_json
    from ..storage.paths import locate
    from ..storage.tables import write_table
    from ..tasks.classification import Prediction

    opened, table = load_run(run), locate(labels) if labels else None
    if table and not table.is_file():
        raise UserError(f"there is no labels file {labels}")
    with claim_folder(out, FILES, overwrite=overwrite) if out else nullcontext() as claim:
        reader = opened.reader(data, selection)
        if claim:
            claim.protect([*reader.catalog.files, *opened.files, *filter(None, [table])])
        probe = opened.probe_reader(reader, table, controls, TERMINAL)
        TERMINAL.show(accuracy_table(probe))
        if not claim:
            TERMINAL.say("Pass --out DIR to save the classifier and its predictions for unlabelled images.")
            return
        record = {"classes": probe.labelling.class_names, "preprocessing": opened.record.preprocessing}
        with claim.replacing() as folder:
            save_model(probe.classifier, folder / CLASSIFIER)
            write_table(folder / PREDICTIONS, Prediction._fields, probe.predictions)
            write_json(folder / RECORD, record | {"results": probe.outcomes})
    TERMINAL.say(
        f"Wrote {CLASSIFIER}, {RECORD} and {PREDICTIONS} ({len(probe.predictions):,} images) to {claim.folder}."
    )
