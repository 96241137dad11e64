"""``cae benchmark``: times this package beside the alternatives, on this machine."""

import importlib
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from . import options, outputs, terminal
from .benchmarks.measurement import table

# Each name is a generator of measurements in `benchmarks`, imported only if it runs.
HEADLINES = {"epoch": "scae.epoch", "predict": "scae.predict", "rcae": "rcae.headline"}
EVERYTHING = HEADLINES | {
    "ten-epochs": "scae.ten_epochs",
    "other-sets": "scae.other_sets",
    "start-up": "interfaces.start_up",
    "sources": "interfaces.sources",
    "libraries": "interfaces.libraries",
    "commands": "interfaces.commands",
    "rcae-scale": "rcae.scale",
    "outliers": "uses.outliers",
    "encoding-scale": "uses.encoding_scale",
}


def main(
    everything: Annotated[
        bool, typer.Option("--all", help="Time every feature, through Python and the command. Needs the samples extra.")
    ] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"Run just this, one of: {', '.join(EVERYTHING)}.")
    ] = None,
    race: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="Instead, train stock Keras for the paper's 50 epochs, and time the tuned recipe to the same error.",
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.json", help="Also write the rows here.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Time this package beside stock Keras and other alternatives."""
    for name in only or ():
        if name not in EVERYTHING:
            raise ValueError(f"--only must be one of {', '.join(EVERYTHING)}; got {name!r}")
    chosen = {name: EVERYTHING[name] for name in only} if only else EVERYTHING if everything else HEADLINES
    with outputs.claim_file(out, ".json", overwrite=overwrite) if out else nullcontext():
        from .run_folder import environment

        rows = []
        for name, path in ({"race": "scae.race"} if race else chosen).items():
            terminal.say(f"Timing {name}...")
            module, function = path.split(".")
            measure = getattr(importlib.import_module(f".benchmarks.{module}", __package__), function)
            measurements = list(measure(race) if race else measure())
            terminal.show(table(measurements))
            rows += [{"benchmark": name, **asdict(row), "speedup": row.speedup} for row in measurements]
            if out:
                outputs.write_json(out, {"rows": rows, **environment()})


if __name__ == "__main__":
    from .cli import script

    script(main)
