"""``cae score``: find the images that are unlike the training images."""

from typing import Annotated

import typer

from ..reports.tables import Table
from . import options
from .terminal import TERMINAL

WORST_PRINTED = 5


@options.with_groups(selection=options.selection)
def main(
    run: options.RunFolder,
    data: options.Data,
    out: Annotated[
        str, typer.Option(metavar="FILE.csv", help="The table to write. A page of the worst images goes in FILE.html.")
    ],
    selection: options.Given,
    overwrite: options.Overwrite = False,
) -> None:
    """Rank images by reconstruction error, worst first, and flag the outliers."""
    from ..reports import scores as report
    from ..runs.run import load_run
    from ..storage.claims import claim_file
    from ..storage.paths import locate
    from ..storage.tables import write_table
    from ..tasks.scoring import EXAMPLES, Score

    opened, table = load_run(run), locate(out)
    calibration = opened.record.calibration
    with claim_file(table, ".csv", overwrite=overwrite) as claim:
        page = table.with_suffix(".html")
        claim.add([page.name])
        stream = opened.stream(data, selection, TERMINAL)
        claim.protect([*stream.reader.catalog.files, *opened.files])
        scores, worst = opened.score_stream(stream, EXAMPLES)
        scores.sort(key=lambda score: -score.local_error)
        with claim.replacing() as folder:
            write_table(folder / table.name, Score._fields, scores)
            report.write(folder / page.name, stream.reader.name, scores, worst, calibration)
    TERMINAL.show(Table(Score._fields, scores[:WORST_PRINTED]))
    TERMINAL.say(f"{report.finding(scores, calibration)}\nWrote {table} and {page}.")
