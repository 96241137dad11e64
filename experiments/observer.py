"""How long work tells its caller what it is doing, without printing."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager

type Progress = Callable[[float], None]


def ignore(share: float) -> None:
    """Follow no progress."""


class Observer:
    """Ignores everything. The command's terminal shows it instead."""

    def say(self, text: str) -> None:
        """Receive a line about the work."""

    def caution(self, text: str) -> None:
        """Receive a line about images that do not suit their preprocessing."""
        self.say(text)

    def warn(self, text: str) -> None:
        """Receive a line about something that went amiss."""

    @contextmanager
    def progress(self, title: str) -> Iterator[Progress]:
        """Yield the function that receives the share of a step that is done, from 0 to 1."""
        yield ignore

    def watch[Part: Sized](self, title: str, parts: Iterable[Part], total: int) -> Iterator[Part]:
        """Yield parts whose lengths add up to `total`, and report the progress through them."""
        done = 0
        with self.progress(title) as progress:
            for part in parts:
                yield part
                done += len(part)
                progress(done / total)


QUIET = Observer()
