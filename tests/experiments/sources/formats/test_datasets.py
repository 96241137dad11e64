"""Real TensorFlow Datasets folders, prepared from made-up images. No test opens a connection."""

import io
from unittest import mock

import numpy as np
import pytest
import requests
import tensorflow_datasets as tfds
from PIL import Image
from tensorflow_datasets.core import constants

from experiments import UserError
from experiments.sources.loading import load_source


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "DATA_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path.parent)
    with mock.patch.object(requests.Session, "send", side_effect=requests.ConnectionError("no\nroute")):
        yield


def prepare(name, **splits):
    builder = tfds.builder(name, try_gcs=False)
    generators = {split: enumerate(examples) for split, examples in splits.items()}
    with mock.patch.object(type(builder), "_split_generators", lambda self, dl_manager: generators):
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    return builder


def digits(count):
    images = np.random.default_rng(count).integers(0, 256, (count, 28, 28, 1), np.uint8)
    return [{"image": image, "label": index % 10} for index, image in enumerate(images)]


def test_images_and_labels_are_those_that_tfds_gives():
    builder = prepare("mnist", train=digits(12), test=digits(5))
    source = load_source("mnist")
    for split, images in ("train", source.train), ("test", source.test):
        expected = tfds.as_numpy(builder.as_dataset(split=split, batch_size=-1))
        np.testing.assert_array_equal(images.images, expected["image"])
        np.testing.assert_array_equal(images.labels.astype(int), expected["label"])
    assert source.everything.names[11:13] == ["train/11", "test/0"]


def test_photographs_of_mixed_sizes_with_one_split():
    def photo(index):
        file = io.BytesIO()
        Image.new("RGB" if index else "L", (40 + 9 * index, 30), (20 * index,) * 3 if index else 0).save(file, "JPEG")
        return io.BytesIO(file.getvalue())

    prepare("tf_flowers", train=[{"image": photo(index), "label": index % 5} for index in range(10)])
    source = load_source("tf_flowers", size=16)
    assert (source.train.images.shape, len(source.test)) == ((9, 16, 16, 3), 1)
    assert sorted(source.everything.images.mean(axis=(1, 2, 3))) == pytest.approx(range(0, 200, 20), abs=1)
    assert "daisy" in source.everything.labels


def test_a_cut_record_file_is_an_error(tmp_path):
    prepare("mnist", train=digits(12), test=digits(5))
    (record,) = tmp_path.glob("mnist/*/*train.tfrecord*")
    record.write_bytes(record.read_bytes()[:3000])
    with pytest.raises(UserError, match=r"Cannot read .*mnist"):
        load_source("mnist")


def test_a_failed_download_is_one_line_that_says_what_to_do(capsys):
    with pytest.raises(UserError, match=r"^Could not download cifar10 .*no route.*TFDS_DATA_DIR.*$"):
        load_source("cifar10")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", ["mnsit", "photos/holiday", "./missing", "missing.npz", "huggingface:mnist", ""])
def test_an_unknown_name_is_refused(name):
    with pytest.raises((ValueError, FileNotFoundError), match="TensorFlow Datasets name"):
        load_source(name)


def test_a_set_without_images_is_refused_before_any_download():
    with pytest.raises(ValueError, match="no image feature"):
        load_source("iris")


def test_an_unknown_version_is_refused():
    with pytest.raises(UserError, match=r"no mnist:9\.9\.9"):
        load_source("mnist:9.9.9")


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_the_first_image_feature_by_name_is_read_in_any_format(tmp_path, file_format):
    images = np.random.default_rng(0).integers(0, 256, (3, 9, 9, 1), np.uint8)
    features = dict.fromkeys("zcamx", tfds.features.Image(shape=(9, 9, 1))) | {
        "kind": tfds.features.ClassLabel(names="pq")
    }
    rows = [(0, dict.fromkeys("zcmx", images[0]) | {"a": images[1], "kind": 1})]
    offline = tfds.download.DownloadConfig(try_download_gcs=False)
    options = {"data_dir": tmp_path, "download_config": offline, "file_format": file_format}
    tfds.dataset_builders.store_as_tfds_dataset(
        "views", "1.0.0", tfds.features.FeaturesDict(features), {"train": rows}, **options
    )
    everything = load_source("views").everything
    np.testing.assert_array_equal(everything.images, images[1:2])
    assert everything.labels.tolist() == ["q"]
