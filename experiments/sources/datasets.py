"""Image sets from TensorFlow Datasets (TFDS)."""

import math
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from functools import partial
from typing import Any

import imagecodecs
import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import downloader

from .catalog import BLOCK_BYTES, SPLIT_NAMES, Block, Catalog, Unreadable, numbered
from .pictures import describe_picture, read_picture
from .preprocessing import match_channels

DOWNLOAD_RETRIES = 3
_RECORDS_AT_ONCE = 64


def open_dataset(name: str) -> Catalog:
    """List a TFDS set, downloading it first if need be. Images are named `split/row`."""
    try:
        builder = tfds.builder(name, try_gcs=False)
    except tfds.core.DatasetNotFoundError, ValueError, TypeError:
        raise ValueError(f"{name!r} is not a file, a folder, a sample or a TensorFlow Datasets name.") from None
    image_key = _find_feature(builder.info, tfds.features.Image, "image")
    if image_key is None:
        raise ValueError(f"The TensorFlow Datasets set {name!r} has no image feature.")
    if not builder.is_prepared():
        _download(builder, name)
    splits = sorted(builder.info.splits, key=lambda split: (split != "train", split))
    blocks = (block for split in splits for block in _split_blocks(builder.info, split, image_key))
    return Catalog("tfds", blocks, builder.info.splits.total_num_examples)


def _download(builder: Any, name: str) -> None:
    # TFDS's ten retries, each waiting twice as long, take over three minutes to report that there is no connection.
    downloader.MAX_RETRIES = DOWNLOAD_RETRIES
    tfds.display_progress_bar(sys.stderr.isatty())
    try:
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    except Exception as error:  # Each set has download code of its own.
        cause = " ".join(str(error).split())[:160]
        raise OSError(
            f"Could not download {name} ({type(error).__name__}: {cause}). Check the connection, set TFDS_DATA_DIR "
            "to a folder where it is prepared, or pass a folder, an .npz file or sample:digits as --data."
        ) from None


def _find_feature(info: Any, kind: Any, usual: str) -> str | None:
    features = dict(info.features.items()) if isinstance(info.features, tfds.features.FeaturesDict) else {}
    keys = [key for key, feature in features.items() if isinstance(feature, kind) and feature.np_dtype != np.float32]
    return usual if usual in keys else next(iter(keys), None)


def _split_blocks(info: Any, split: str, image_key: str) -> Iterator[Block | Unreadable]:
    """Parse records in batches: `as_dataset` parses and decodes them one by one, which takes several times as long."""
    shape, dtype = info.features[image_key].shape, np.dtype(info.features[image_key].np_dtype)
    label_key = _find_feature(info, tfds.features.ClassLabel, "label")
    classes = dict(enumerate(info.features[label_key].names)) if label_key else {}
    schema = {image_key: tf.io.FixedLenFeature([], tf.string)}
    if label_key:
        schema[label_key] = tf.io.FixedLenFeature([], tf.int64)
    uniform = None not in shape and shape[-1] in (1, 3)
    batch_size = max(1, BLOCK_BYTES // math.prod(shape)) if uniform else _RECORDS_AT_ONCE
    count, start, spool = info.splits[split].num_examples, 0, _Spool()
    records = tf.data.TFRecordDataset([str(path) for path in info.splits[split].filepaths])
    try:
        for batch in records.batch(batch_size):
            fields = tf.io.parse_example(batch, schema)
            files = fields[image_key].numpy().tolist()
            names = numbered(f"{split}/", slice(start, start := start + len(files)), count)
            numbers = fields[label_key].numpy().tolist() if label_key else [-1] * len(files)
            labels = [classes.get(number, str(number)) if number >= 0 else "" for number in numbers]
            role = SPLIT_NAMES.get(split, "")
            if uniform:
                yield Block(names, shape, dtype, partial(_decode, spool.keep(files), shape[-1]), labels, role)
                continue
            for file, name, label in zip(files, names, labels, strict=True):
                try:
                    header = describe_picture(file, name)
                except (OSError, ValueError) as error:
                    yield Unreadable(name, str(error))
                    continue
                read = partial(_decode, spool.keep([file]), header.shape[-1])
                yield Block([name], header.shape, header.dtype, read, [label], role)
    except tf.errors.OpError as error:
        raise OSError(f"Cannot read {info.data_dir} ({error.message.strip()}). Delete it to fetch it anew.") from None


def _decode(load: Any, channels: int, side: int | None) -> np.ndarray:
    def decode(file: bytes) -> np.ndarray:
        # Small images are mostly plain PNGs, for which reading the header costs more than decoding.
        if imagecodecs.png_check(file) and (pixels := np.atleast_3d(imagecodecs.png_decode(file))).shape[2] == channels:
            return pixels
        return match_channels(read_picture(file, side=side), channels)[0]

    return np.stack([decode(file) for file in load()])


class _Spool:
    """Keeps encoded images on disk between listing and decoding, since a set may be larger than memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed when the last block is dropped)
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def keep(self, files: list[bytes]) -> Any:
        """Store files, and return the function that loads them."""
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.writelines(files)
        return partial(self._load, offset, [len(file) for file in files])

    def _load(self, offset: int, lengths: list[int]) -> list[bytes]:
        with self._lock:
            self._file.seek(offset)
            return [self._file.read(length) for length in lengths]
