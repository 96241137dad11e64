"""A trained run, and all that can be done with it."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import UserError
from ..kinds import KINDS, Kind
from ..kinds.record import Record
from ..observer import Observer
from ..sources.blocks import Block
from ..sources.catalogs import Data
from ..sources.formats.arrays import like_given
from ..sources.loading import load_for_run
from ..sources.preprocessing import Units
from ..sources.reader import Reader
from ..sources.reading import Reading, Selection, parse_options
from ..sources.streaming import Stream
from ..storage.claims import current
from ..storage.paths import PathName, locate
from ..tasks import predictors, probing, scoring
from ..tasks.classification import Probe
from ..tasks.predictors import Predictor
from ..tasks.reconstruction import reconstruct
from .folder import FILES, load_model, read_record

if TYPE_CHECKING:
    import keras
    import pandas as pd


class Codes(np.ndarray):
    """Float32 codes (N, D). The array that `Run.encode` returns also has the images' `names`."""

    names: list[str]


class _Warnings(Observer):
    def caution(self, text: str) -> None:
        warnings.warn(text, skip_file_prefixes=(str(Path(__file__).parents[1]),), stacklevel=2)

    warn = caution


WARNINGS = _Warnings()


class Run:
    """A trained model with its preprocessing.

    A `source` is whatever `--data` takes, an array, or a list of arrays or of paths. Arrays are of any size, in the
    data's own units. `options` are `include`, `exclude`, `axes` and `skip_unreadable`, as on the command line.

    Attributes:
        record: the content of run.json.
        folder: where it lies, or None if it has not been saved.
    """

    def __init__(self, record: Record, folder: Path | None = None, models: dict[str, Any] | None = None) -> None:
        self.record = record
        self.folder = folder
        self._models = dict(models or {})
        self._predictors: dict[str, Predictor] = {}

    def __repr__(self) -> str:
        return f"<Run: {self.traits.title(self.record.settings)}, on {self.record.data.source}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self.record, None, {name: self.model(name) for name in self.traits.models})

    @property
    def kind(self) -> str:
        return self.record.kind

    @property
    def traits(self) -> type[Kind]:
        return KINDS[self.record.kind]

    @property
    def files(self) -> list[Path]:
        """The run's own files, which a command that reads the run must not write over."""
        return [path for pattern in FILES for path in self.folder.glob(pattern)] if self.folder else []

    @property
    def takes_any_size(self) -> bool:
        return self.traits.reach(self.model("autoencoder")) is not None

    def model(self, name: str) -> keras.Model:
        """Return "autoencoder", "encoder", "decoder" or, of an RCAE, "features": a stock Keras model."""
        if name not in self.traits.models:
            raise UserError(f"the run's models are {', '.join(self.traits.models)}; got {name!r}")
        if name not in self._models and self.folder:
            model = load_model(current(self.folder, f"{name}.keras"))
            if read_record(self.folder).created != self.record.created:
                raise UserError(f"the run in {self.folder} was replaced after it was opened; open it again")
            self._models[name] = model
        return self._models[name]

    def predictor(self, name: str) -> Predictor:
        """Return a model as a quick function, which is traced once."""
        if name not in self._predictors:
            self._predictors[name] = self.traits.library().predictor(self.model(name))
        return self._predictors[name]

    def encode(self, source: Data, **options: Any) -> Codes:
        """Return one row for each image, as `cae encode` does."""
        names, parts = zip(*self.encode_stream(self._open(source, options)), strict=True)
        codes = np.concatenate(parts).view(Codes)
        codes.names = [name for part in names for name in part]
        return codes

    def reconstruct(self, source: Data, **options: Any) -> Any:
        """Return the images that `cae reconstruct` writes, in their own type and units.

        An array or a list of arrays comes back with the same axes, and the run's channels.
        Files give one array (N, H, W, C), or a list of images (H, W, C) if they differ in size or type.
        """
        stream = self._open(source, options)
        images = [image for batch in self.reconstruct_stream(stream) for _, part in batch for image in part]
        return like_given(images, stream.reader.catalog.layouts, isinstance(source, list | tuple))

    def score(self, source: Data, **options: Any) -> pd.DataFrame:
        """Return the table that `cae score` writes, worst first. Its index is the image's row in `encode`."""
        import pandas as pd

        scores, _ = self.score_stream(self._open(source, options), examples=0)
        return pd.DataFrame(scores).sort_values("local_error", ascending=False, kind="stable")

    def probe(self, source: Data, labels: Any = None, controls: bool = True, **options: Any) -> Probe:
        """Fit and judge a classifier, as `cae probe` does. `labels` is a table's path, or one label for each image."""
        return self.probe_reader(self.reader(source, parse_options(**options)), labels, controls, WARNINGS)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Return float32 images (N, H, W, C) of the run's size and in its units, from the codes (N, D) of `encoder`."""
        preprocessing = self.record.preprocessing
        return preprocessing.restore(self.predictor("decoder")(codes), Units(np.dtype("float32"), None))

    # The commands call the rest, which hold only a batch at a time and tell an observer of their progress.

    def reader(self, source: Data, selection: dict[str, Any]) -> Reader:
        if fixed := sorted(selection.keys() - vars(Selection()).keys()):
            raise UserError(f"a run's {fixed[0]} is fixed in training")
        return Reader(source, Reading(**selection), self.record.preprocessing)

    def stream(self, source: Data, selection: dict[str, Any], observer: Observer) -> Stream:
        return Stream(self.reader(source, selection), self.record.preprocessing, observer)

    def encode_stream(self, stream: Stream) -> Iterator[tuple[list[str], np.ndarray]]:
        """Yield the names and codes (n, D) of one batch after another."""
        encode = predictors.encoder(self.predictor(self.traits.code_model), self.record.preprocessing, stream.advance)
        for batch in stream.batches("Encoding", own_size=self.record.preprocessing.geometry == "tiles"):
            yield batch.names, encode(batch.images)

    def reconstruct_stream(self, stream: Stream) -> Iterator[list[tuple[Block, np.ndarray]]]:
        """Yield, for one batch after another, each block and its new images."""
        batches = stream.batches("Reconstructing", own_size=self.takes_any_size)
        return map(partial(reconstruct, self._reconstructor(stream), preprocessing=self.record.preprocessing), batches)

    def score_stream(self, stream: Stream, examples: int) -> tuple[list[scoring.Score], list[scoring.Example]]:
        """Return the scores in the source's order, and the worst examples."""
        # The threshold holds only at the scale at which it was set.
        own_size = self.takes_any_size and self.record.preprocessing.geometry in ("native", "tiles")
        batches = stream.batches("Scoring", own_size)
        return scoring.score(self._reconstructor(stream), batches, self.record.calibration, examples)

    def probe_reader(self, reader: Reader, labels: Any, controls: bool, observer: Observer) -> Probe:
        source = load_for_run(reader, self.record.preprocessing, observer)
        labelling = probing.label(source, labels, reader.catalog.homes, observer)
        model = self.model(self.traits.code_model)
        return probing.probe(model, self.traits.library(), source, labelling, controls, observer)

    def _reconstructor(self, stream: Stream) -> Predictor:
        predict, reach = self.predictor("autoencoder"), self.traits.reach(self.model("autoencoder"))
        return predictors.seamless(predict, reach, stream.advance)

    def _open(self, source: Data, options: dict[str, Any]) -> Stream:
        return self.stream(source, parse_options(**options), WARNINGS)


def load_run(folder: PathName) -> Run:
    """Open a run folder of any kind and release. Its models are loaded when they are first used."""
    path = locate(folder)
    return Run(read_record(path), path)
