"""The ``cae`` command: lists the subcommands, and turns their errors into one line."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import typer

from . import benchmark, compare, encode, probe, rcae_figures, reconstruct, score, terminal, train_rcae, train_scae

EXPECTED_ERRORS = (ValueError, OSError, FloatingPointError, MemoryError)


def _application(**options: Any) -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, **options)


app = _application(help="Train convolutional autoencoders, and use them on your own images.", no_args_is_help=True)
train = _application(help="Train a model and write a run folder.", no_args_is_help=True)
app.add_typer(train, name="train")
train.command("scae")(train_scae.main)
train.command("rcae")(train_rcae.main)
app.command("compare")(compare.main)
app.command("rcae-figures")(rcae_figures.main)
app.command("encode")(encode.main)
app.command("reconstruct")(reconstruct.main)
app.command("score")(score.main)
app.command("probe")(probe.main)
app.command("benchmark")(benchmark.main)


def run(arguments: Sequence[str | os.PathLike[str] | int | float], application: typer.Typer = app) -> int:
    """Run a command in this process, and return its exit status."""
    try:
        name = "cae" if application is app else None
        return application([str(argument) for argument in arguments], prog_name=name, standalone_mode=False) or 0
    except typer.TyperException as misuse:
        # Typer reports a missing subcommand this way too, with the whole help as its message.
        message = misuse.format_message()
        (terminal.say if message.startswith("Usage:") else terminal.error)(message)
        return 2
    except Exception as error:
        cause = _explain(error)
        if cause is None or os.environ.get("CAE_DEBUG"):
            raise
        terminal.error(" ".join(cause.split()))
        return 1


def main(application: typer.Typer = app) -> None:
    """Run the process's command line. Setting CAE_DEBUG shows tracebacks and the libraries' own logs."""
    if not os.environ.get("CAE_DEBUG"):
        terminal.silence_native_logs()
        logging.disable(logging.WARNING)
    sys.exit(run(sys.argv[1:], application))


def script(command: Callable[..., None]) -> None:
    """Run one command by itself, for ``python -m experiments.compare`` and the like."""
    application = _application()
    application.command()(command)
    main(application)


def _explain(error: Exception) -> str | None:
    """The message for an error that the user can put right, or None for a fault in this program."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    tensorflow = sys.modules.get("tensorflow")
    if tensorflow and isinstance(error, tensorflow.errors.ResourceExhaustedError):
        return "out of memory; try a smaller --size, --batch-size, --filters or --kernel-size"
    if isinstance(error, EXPECTED_ERRORS):
        return str(error) or ("out of memory" if isinstance(error, MemoryError) else type(error).__name__)
    return None
