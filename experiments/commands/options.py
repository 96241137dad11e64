"""Options that several commands share, in groups.

An option that is omitted is None, and is left out of its group, so that `--resume` can tell it from one that is given.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from ..errors import UserError
from ..sources.reading import parse_options

type Given = dict[str, Any]
type Command = Callable[..., Any]

_DATA = typer.Option(
    "--data",
    metavar="SOURCE",
    help="A folder of images, one image or stack, an .npy or .npz file, a TensorFlow Datasets name such as mnist, "
    "sample:digits or sample:photos.",
)
Data = Annotated[str, _DATA]
ResumedData = Annotated[str | None, _DATA]
RunFolder = Annotated[str, typer.Argument(metavar="RUN", help="A run folder, written by cae train or cae compare.")]
OutFolder = Annotated[str, typer.Option("--out", metavar="DIR", help="The folder to write.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what this command wrote in --out before. Other files are kept.")
]
Resume = Annotated[
    bool, typer.Option("--resume", help="Go on from the last finished epoch in --out, with that run's options.")
]
Seed = Annotated[
    int | None,
    typer.Option(min=0, max=2**31 - 1, metavar="N", help="The same seed gives the same model. By default 0."),
]
Intensity = Annotated[
    str | None,
    typer.Option(
        metavar="LOW:HIGH", help="The pixel values that stand for black and white, such as 0:4095. Inferred by default."
    ),
]
KernelSize = Annotated[int | None, typer.Option(min=1, metavar="W", help="The side of every kernel. By default 5.")]


def with_groups(**groups: Callable[..., Given]) -> Callable[[Command], Command]:
    """Give a command each group's options in place of the parameter of that name, which gets the group's result."""

    def decorate(command: Any) -> Any:
        members = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @functools.wraps(command)
        def grouped(**values: Any) -> Any:
            for name, group in groups.items():
                values[name] = group(**{option: values.pop(option) for option in members[name]})
            return command(**values)

        parameters = [
            option.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name, parameter in inspect.signature(command).parameters.items()
            for option in (members[name].values() if name in members else [parameter])
        ]
        grouped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return grouped

    return decorate


def selection(
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Read only the files or folders that match, such as '*.tif'. Repeatable."),
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Leave out the files or folders that match. Repeatable.")
    ] = None,
    axes: Annotated[
        str | None,
        typer.Option(
            metavar="LETTERS", help="The axes of an array or TIFF that does not say, such as ZYX, YXC or NCYX."
        ),
    ] = None,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="Leave out images that cannot be read, instead of stopping.")
    ] = False,
) -> Given:
    return parse_options(include=include, exclude=exclude, axes=axes, skip_unreadable=skip_unreadable)


@with_groups(chosen=selection)
def reading(
    size: Annotated[
        str | None,
        typer.Option(metavar="N|HxW", help="Scale each image to fit this size. Images of one size keep it by default."),
    ] = None,
    crop: Annotated[
        bool, typer.Option("--crop", help="Fill the size and cut off what sticks out, in place of padding.")
    ] = False,
    tiles: Annotated[
        bool, typer.Option("--tiles", help="Scale nothing, and train on tiles of --size. For a model of any size.")
    ] = False,
    intensity: Intensity = None,
    *,
    chosen: Given,
) -> Given:
    return chosen | parse_options(size=size, crop=crop, tiles=tiles, intensity=intensity)


def scae_settings(
    filters: Annotated[
        str | None,
        typer.Option(
            metavar="K[,K...]",
            help="The filters of each pair. By default 6,16,120, with more pairs for a larger image.",
        ),
    ] = None,
    kernel_size: KernelSize = None,
    loss: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A Keras loss, such as mse or binary_crossentropy. By default the recipe's."),
    ] = None,
    batch_size: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Images in a step, over all devices. By default the recipe's."),
    ] = None,
    stock: Annotated[
        bool, typer.Option("--stock", help="Run stock Keras layers and cache nothing, as the paper did.")
    ] = False,
) -> Given:
    numbers = whole_numbers(filters, "--filters")
    return given(filters=numbers, kernel_size=kernel_size, loss=loss, batch_size=batch_size, stock=stock or None)


def given(**values: Any) -> Given:
    return {name: value for name, value in values.items() if value is not None}


def whole_numbers(text: str | None, option: str) -> tuple[int, ...] | None:
    """Read an option such as ``--filters 6,16,120``."""
    if text is None:
        return None
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise UserError(f"{option} must be positive whole numbers separated by commas; got {text!r}")
    return tuple(map(int, parts))


def require_data(data: str | None, resume: bool) -> None:
    if data is None and not resume:
        raise typer.BadParameter("it is needed, except with --resume.", param_hint="--data")
