"""``cae benchmark``: times this package beside the alternatives, on this machine."""

from contextlib import nullcontext
from dataclasses import asdict
from typing import Annotated

import typer

from ..errors import UserError
from ..studies import benchmarks
from ..studies.benchmarks.measurement import table
from . import options
from .terminal import TERMINAL


def main(
    everything: Annotated[
        bool, typer.Option("--all", help="Time every feature, through Python and the command. Needs the samples extra.")
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Run just this, one of: {', '.join(benchmarks.EVERYTHING)}."),
    ] = None,
    race: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="Instead, train stock Keras for the paper's 50 epochs, and time the tuned recipe to the same error.",
        ),
    ] = None,
    out: Annotated[str | None, typer.Option(metavar="FILE.json", help="Also write the rows here.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Time this package beside stock Keras and other alternatives."""
    from ..runs.folder import environment
    from ..storage.claims import claim_file
    from ..storage.files import write_json
    from ..storage.paths import locate

    for name in only or ():
        if name not in benchmarks.EVERYTHING:
            raise UserError(f"--only must be one of {', '.join(benchmarks.EVERYTHING)}; got {name!r}")
    names = ["race"] if race else only or list(benchmarks.EVERYTHING if everything else benchmarks.HEADLINES)
    path, rows = locate(out) if out else None, []
    with claim_file(path, ".json", overwrite=overwrite) if path else nullcontext():
        for name in names:
            TERMINAL.say(f"Timing {name}...")
            measurements = benchmarks.race(race) if race else benchmarks.measure(name)
            TERMINAL.show(table(measurements))
            rows += [{"benchmark": name, **asdict(row), "speedup": row.speedup} for row in measurements]
            if path:
                write_json(path, {"rows": rows, **environment()})
