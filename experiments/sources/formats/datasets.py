"""Image sets from TensorFlow Datasets (TFDS)."""

import math
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import downloader

from ...errors import UserError
from ..blocks import BLOCK_BYTES, Block, Catalog, Unreadable, numbered
from ..pixels import match_channels
from ..splits import SPLIT_NAMES
from .pictures import describe_picture, read_picture

DOWNLOAD_RETRIES = 3
_RECORDS_AT_ONCE = 64


def open_dataset(name: str) -> Catalog:
    """List a TFDS set, downloading it first if need be. Images are named `split/row`."""
    try:
        builder = tfds.builder(name, try_gcs=False)
    except tfds.core.DatasetNotFoundError, ValueError, TypeError:
        raise UserError(f"{name!r} is not a file, a folder, a sample or a TensorFlow Datasets name.") from None
    except AssertionError as error:  # This is how TFDS refuses a version.
        raise UserError(f"TensorFlow Datasets has no {name}: {error}") from None
    images = _find_features(builder.info, tfds.features.Image, "image")
    if not images:
        raise UserError(f"The TensorFlow Datasets set {name!r} has no image feature.")
    if not builder.is_prepared():
        _download(builder, name)
    keys = images[:1] + _find_features(builder.info, tfds.features.ClassLabel, "label")[:1]
    splits = sorted(builder.info.splits, key=lambda split: (split != "train", split))
    blocks = (block for split in splits for block in _split_blocks(builder, split, keys))
    notes = [f"Of the set's {len(images)} image features, {images[0]!r} is read."] if len(images) > 1 else []
    return Catalog("tfds", blocks, folders=[Path(builder.data_dir)], notes=notes)


def _download(builder: Any, name: str) -> None:
    # TFDS's ten retries, each waiting twice as long, take over three minutes to report that there is no connection.
    downloader.MAX_RETRIES = DOWNLOAD_RETRIES
    tfds.display_progress_bar(sys.stderr.isatty())
    try:
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    except Exception as error:  # Each set has download code of its own.
        cause = " ".join(str(error).split())[:160]
        raise UserError(
            f"Could not download {name} ({type(error).__name__}: {cause}). Check the connection, set TFDS_DATA_DIR "
            "to a folder where it is prepared, or pass a folder, an .npz file or sample:digits as --data."
        ) from None


def _find_features(info: Any, kind: Any, usual: str) -> list[str]:
    """The keys of one kind of feature: the usual one, the supervised ones, and then by name, as TFDS has no order."""
    features = dict(info.features.items()) if isinstance(info.features, tfds.features.FeaturesDict) else {}
    keys = [key for key, feature in features.items() if isinstance(feature, kind) and feature.np_dtype != np.float32]
    return sorted(keys, key=lambda key: (key != usual, key not in (info.supervised_keys or ())[:1], key))


def _split_blocks(builder: Any, split: str, keys: list[str]) -> Iterator[Block | Unreadable]:
    """`keys` name the image feature and, if there is one, the label."""
    image, *label = (builder.info.features[key] for key in keys)
    classes = dict(enumerate(label[0].names)) if label else {}
    is_uniform = None not in image.shape and image.shape[-1] in (1, 3)
    batch_size = max(1, BLOCK_BYTES // math.prod(image.shape)) if is_uniform else _RECORDS_AT_ONCE
    count, role = builder.info.splits[split].num_examples, SPLIT_NAMES.get(split, "")
    start, spool = 0, _Spool()
    for files, *columns in _records(builder, split, keys, batch_size):
        names = numbered(f"{split}/", range(start, start + len(files)), count)
        start += len(files)
        numbers = columns[0] if columns else [-1] * len(files)
        labels = [classes.get(number, str(number)) if number >= 0 else "" for number in numbers]
        if is_uniform:
            load = spool.keep(files, image.shape[-1])
            yield Block(names, image.shape, np.dtype(image.np_dtype), load, range(len(files)), labels, role)
            continue
        for file, name, own_label in zip(files, names, labels, strict=True):
            try:
                header = describe_picture(file, name)
            except (OSError, ValueError) as error:
                yield Unreadable(name, str(error))
            else:
                load = spool.keep([file], header.shape[-1])
                yield Block([name], header.shape, header.dtype, load, labels=[own_label], split=role)


def _records(builder: Any, split: str, keys: list[str], batch_size: int) -> Iterator[list[list[Any]]]:
    """Yield batches as a column for each key, with the images still encoded."""
    if builder.info.file_format not in (None, tfds.core.FileFormat.TFRECORD):
        source = builder.as_data_source(split, decoders={keys[0]: tfds.decode.SkipDecoding()})
        for examples in batched(source, batch_size, strict=False):
            yield [[example[key] for example in examples] for key in keys]
        return
    # TFDS's own reader parses TFRecords one by one, which takes several times as long as this.
    schema = {key: tf.io.FixedLenFeature([], dtype) for key, dtype in zip(keys, (tf.string, tf.int64), strict=False)}
    records = tf.data.TFRecordDataset([str(path) for path in builder.info.splits[split].filepaths])
    try:
        for batch in records.batch(batch_size):
            fields = tf.io.parse_example(batch, schema)
            yield [fields[key].numpy().tolist() for key in keys]
    except tf.errors.OpError as error:
        cause = error.message.strip()
        raise UserError(f"Cannot read {builder.data_dir} ({cause}). Delete it to fetch it anew.") from None


def _decode(file: bytes, channels: int, side: int | None) -> np.ndarray:
    # Small images are mostly plain PNGs, for which reading the header costs more than decoding.
    if imagecodecs.png_check(file) and (pixels := np.atleast_3d(imagecodecs.png_decode(file))).shape[2] == channels:
        return pixels
    return match_channels(read_picture(file, side=side), channels)[0]


class _Spool:
    """Keeps encoded images on disk between listing and decoding, since a set may be larger than memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed when the last block is dropped)
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def keep(self, files: list[bytes], channels: int) -> Callable[[Sequence[int], int | None], np.ndarray]:
        """Store files, and return a block's function that loads them."""
        lengths = [len(file) for file in files]
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.writelines(files)

        def load(rows: Sequence[int], side: int | None) -> np.ndarray:
            with self._lock:
                self._file.seek(offset)
                stored = [self._file.read(length) for length in lengths]
            return np.stack([_decode(stored[row], channels, side) for row in rows])

        return load
