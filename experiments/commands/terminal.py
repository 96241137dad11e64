"""All that the commands print: lines, tables and progress bars."""

import faulthandler
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.box
import rich.console
import rich.progress
import rich.table

from ..observer import Observer, Progress
from ..reports.tables import Table, cell_text

SECONDS_BETWEEN_LOG_LINES = 15

# Markup is off because file names may hold brackets and colons.
_output = rich.console.Console(markup=False, emoji=False, highlight=False)
_status = rich.console.Console(markup=False, emoji=False, highlight=False, stderr=True)


class Terminal(Observer):
    def say(self, text: str) -> None:
        _output.print(_printable(text), soft_wrap=True)

    def warn(self, text: str) -> None:
        _status.print(f"warning: {_printable(text)}", style="yellow", soft_wrap=True)

    def error(self, text: str) -> None:
        _status.print(f"error: {_printable(text)}", style="red", soft_wrap=True)

    def show(self, table: Table) -> None:
        drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False)
        for column in table.columns:
            drawn.add_column(_printable(column), overflow="fold")
        for row in table.rows:
            drawn.add_row(*(_printable(cell_text(value)) for value in row))
        _output.print(drawn)
        if table.caption:
            self.say(table.caption)

    @contextmanager
    def progress(self, title: str) -> Iterator[Progress]:
        """Show a bar with the time remaining, and yield a function that takes the share done, from 0 to 1.

        Where the output is a log file, a long job prints a line now and then instead.
        """
        columns = (
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TimeRemainingColumn(),
            rich.progress.TextColumn("left"),
        )
        drawn = _status.is_terminal
        logged = time.monotonic()
        with rich.progress.Progress(
            *columns, console=_status, transient=True, refresh_per_second=4, disable=not drawn, redirect_stdout=drawn
        ) as bar:
            task = bar.add_task(_printable(title), total=1)

            def update(share: float) -> None:
                nonlocal logged
                bar.update(task, completed=share)
                if not drawn and time.monotonic() - logged > SECONDS_BETWEEN_LOG_LINES:
                    logged, remaining = time.monotonic(), bar.tasks[0].time_remaining
                    left = "" if remaining is None else f", {remaining:.0f} s left"
                    _status.print(f"{_printable(title)}: {share:.0%}{left}", soft_wrap=True)

            yield update


TERMINAL = Terminal()


def silence_native_logs() -> None:
    """For the rest of the process, drop what C libraries write to standard error, and keep what Python writes.

    TensorFlow prints some banners whatever its log level.
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stderr.flush()
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    # A crash in native code must not be silent.
    faulthandler.enable(sys.stderr, all_threads=False)


def _printable(text: str) -> str:
    """Escape control characters and undecodable bytes, which file names may hold, and what the terminal lacks."""
    text = "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)
    return text.encode(_output.encoding, "backslashreplace").decode(_output.encoding)
