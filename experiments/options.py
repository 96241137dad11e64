"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, written by cae train or cae compare.")]
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what this command wrote in --out before. Other files are kept.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="The same seed gives the same model.")]
Resume = Annotated[
    bool, typer.Option("--resume", help="Go on from the last finished epoch in --out. Repeat the other options too.")
]

# The options of the two commands that train an SCAE.
Recipe = Annotated[
    Literal["paper", "tuned"], typer.Option(help="The paper's way of training, or one that learns much sooner.")
]
Filters = Annotated[
    str | None,
    typer.Option(
        metavar="K[,K...]", help="The filters of each pair. By default 6,16,120, with more pairs for a larger image."
    ),
]
KernelSize = Annotated[int, typer.Option(min=1, metavar="W", help="The side of every kernel.")]
Loss = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="A Keras loss, such as mse, mae or binary_crossentropy. By default the recipe's."
    ),
]
BatchSize = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Images in a step, over all devices. By default the recipe's.")
]
Stock = Annotated[bool, typer.Option("--stock", help="Run stock Keras layers and cache nothing, as the paper did.")]


def whole_numbers(text: str, option: str) -> tuple[int, ...]:
    """Read an option such as ``--filters 6,16,120``."""
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise ValueError(f"{option} must be positive whole numbers separated by commas; got {text!r}")
    return tuple(map(int, parts))
