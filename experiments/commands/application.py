"""Runs a Typer application as a process, and turns the user's mistakes into one line."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import typer

from ..errors import UserError
from .terminal import TERMINAL, silence_native_logs

type Arguments = Sequence[str | os.PathLike[str] | int | float]


def application(**options: Any) -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, **options)


def run(app: typer.Typer, arguments: Arguments, name: str | None = None) -> int:
    """Run a command in this process, and return its exit status."""
    try:
        return app([str(argument) for argument in arguments], prog_name=name, standalone_mode=False) or 0
    except typer.TyperException as misuse:
        # Typer reports a missing subcommand this way too, with the whole help as its message.
        message = misuse.format_message()
        (TERMINAL.say if message.startswith("Usage:") else TERMINAL.error)(message)
        return 2
    except Exception as error:
        cause = _explain(error)
        if cause is None or os.environ.get("CAE_DEBUG"):
            raise
        TERMINAL.error(" ".join(cause.split()))
        return 1


def main(app: typer.Typer, name: str | None = None) -> None:
    """Run the process's command line. Setting CAE_DEBUG shows tracebacks and the libraries' own logs."""
    # The user's backend and keras.json are meant for their other work.
    os.environ.update(KERAS_BACKEND="tensorflow", KERAS_HOME=os.devnull)
    if not os.environ.get("CAE_DEBUG"):
        silence_native_logs()
        logging.disable(logging.WARNING)
    sys.exit(run(app, sys.argv[1:], name))


def script(command: Callable[..., None]) -> None:
    """Run one command by itself, for ``python -m experiments.compare`` and the like."""
    app = application()
    app.command()(command)
    main(app)


def _explain(error: Exception) -> str | None:
    """The message for an error that the user can put right, or None for a fault in this program."""
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    if isinstance(error, UserError | FloatingPointError | MemoryError):
        return str(error) or "out of memory"
    # A library's errors can arise only once it has been imported, which takes seconds.
    library, tensorflow = sys.modules.get("rcae_tf"), sys.modules.get("tensorflow")
    if library and isinstance(error, library.InputValueError):
        return str(error)
    if tensorflow and isinstance(error, tensorflow.errors.ResourceExhaustedError):
        return "out of memory; try a smaller --size, --batch-size, --filters or --kernel-size"
    return None
