"""Reads the images that a training command was given, and tells the user what was found."""

from . import terminal
from .sources import Source, load_source


def read_source(data: str, size: str | None, intensity: str | None, skip_unreadable: bool) -> Source:
    with terminal.progress(f"Reading {data}") as update:
        source = load_source(data, size=size, intensity=intensity, skip_unreadable=skip_unreadable, on_progress=update)
    terminal.say(source.summary)
    return source
