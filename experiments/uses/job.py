"""A run applied to a source: the set-up that encoding, reconstruction and scoring share."""

from collections.abc import Iterable, Iterator

from .. import terminal
from ..run_folder import RECORD, Run
from ..sources.catalog import Block
from ..sources.preprocessing import Preprocessing
from ..sources.reader import Reader
from ..sources.streaming import Batch, batches


def preprocessing_of(run: Run) -> Preprocessing:
    try:
        return Preprocessing.from_json(run.record["preprocessing"])
    except TypeError as error:
        raise ValueError(f"{run.folder / RECORD} is damaged: {error}") from None


class Job:
    """Opens the source at once, so that a wrong name is reported before TensorFlow starts."""

    def __init__(self, run: Run, data: str, skip_unreadable: bool) -> None:
        self.preprocessing = preprocessing_of(run)
        self.reader = Reader(data, skip_unreadable, self.preprocessing.shape[:2])

    def batches(self, verb: str, blocks: Iterable[Block] | None = None, native_size: bool = False) -> Iterator[Batch]:
        """Yield every image under a progress bar, then print what was read and skipped."""
        with terminal.progress(verb) as update:
            for batch in batches(self.reader, self.preprocessing, blocks, native_size):
                yield batch
                update(min(1, self.reader.count / self.reader.catalog.expected))
        terminal.say(self.reader.summary(self.preprocessing, native_size))
