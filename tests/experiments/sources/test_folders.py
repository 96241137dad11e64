"""Folders: what is listed, how it is divided, and the size and intensity range that it gets."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from experiments import read_images
from experiments.observer import QUIET, Observer
from experiments.sources import image_set
from experiments.sources.loading import load_for_run, load_source
from experiments.sources.pixels import to_unit
from experiments.sources.preprocessing import Preprocessing, Units
from experiments.sources.reader import Reader
from experiments.sources.reading import Reading
from experiments.sources.streaming import Stream


def save(folder, *names, shape=(10, 12), top=256, dtype=np.uint8):
    random = np.random.default_rng(len(names))
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = random.integers(0, top, shape).astype(dtype)
        tifffile.imwrite(folder / name, pixels) if name.endswith(".tif") else Image.fromarray(pixels).save(
            folder / name
        )


class Told(Observer):
    text = ""

    def say(self, text):
        self.text += text + "\n"


def summary(path, **options):
    load_source(path, told := Told(), **options)
    return told.text


def for_run(path, preprocessing, observer=QUIET):
    return load_for_run(Reader(path, Reading(), preprocessing), preprocessing, observer)


def test_hidden_and_other_files_are_passed_over(tmp_path):
    save(tmp_path, "b/deep/er.png", "a.png", ".hidden.png", ".cache/a.png", "__MACOSX/a.png")
    for name in ("._a.png", "Thumbs.db", "clip.MOV"):
        (tmp_path / name).write_text("not an image")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    source = load_source(tmp_path)
    assert source.everything.names == ["a.png", "b/deep/er.png"]
    assert "1 .db, 1 .mov" in summary(tmp_path)


def test_a_name_that_is_not_utf8_is_spelled_out(tmp_path):
    save(tmp_path, os.fsdecode(b"caf\xe9.png"))
    assert load_source(tmp_path).everything.names == ["caf\\xe9.png"]


@pytest.mark.parametrize("wrapper", ["", "unzipped/"])
def test_splits_and_classes_come_from_folders(tmp_path, wrapper):
    names = ["Train/cat/1.png", "Train/dog/2020/2.png", "Train/unlabelled/3.png", "test/cat/4.png", "masks/cat/5.png"]
    save(tmp_path, *(wrapper + name for name in names))
    source = load_source(tmp_path)
    assert sorted(source.train.labels) == ["", "cat", "dog"]
    assert (source.test.names, list(source.test.labels)) == ([f"{wrapper}test/cat/4.png"], ["cat"])
    assert len(source.everything) == 4


def test_the_hold_out_is_seeded_shuffled_and_disjoint(tmp_path):
    save(tmp_path, *(f"{label}/{index}.png" for label in "ab" for index in range(40)))
    source, again = load_source(tmp_path), load_source(tmp_path)
    assert (len(source.train), len(source.test)) == (72, 8)
    assert sorted(source.train.names + source.test.names) == source.everything.names
    assert set(source.test.labels) == set(source.train.labels[:10]) == {"a", "b"}
    assert source.test.names == again.test.names
    row = source.everything.names.index(source.test.names[3])
    np.testing.assert_array_equal(source.test.images[3], source.everything.images[row])


def test_the_threshold_is_never_set_on_a_given_test_split(tmp_path):
    save(tmp_path, *(f"train/good/{index}.png" for index in range(20)), "test/scratched/0.png")
    source = load_source(tmp_path)
    train, held_out = map(source.take, source.calibration_split())
    assert (len(train), len(held_out)) == (18, 2)
    assert len({name for name in train.names + held_out.names if name.startswith("train/")}) == 20


def test_the_fingerprint_follows_the_pixels_and_not_the_path(tmp_path):
    save(tmp_path / "first", "a.png", "b.png")
    shutil.copytree(tmp_path / "first", tmp_path / "moved")
    before = load_source(tmp_path / "first").fingerprint
    assert load_source(tmp_path / "moved").fingerprint == before
    save(tmp_path / "moved", "a.png")
    assert load_source(tmp_path / "moved").fingerprint != before


@pytest.mark.parametrize("extension", ["png", "jpg", "tif", "webp", "bmp", "gif"])
@pytest.mark.parametrize("share", [0, 0.7])
def test_an_unreadable_file_stops_the_load_unless_skipped(tmp_path, extension, share):
    bad = tmp_path / f"b.{extension}"
    save(tmp_path, "a.png", bad.name, "c.png", shape=(40, 40))
    bad.write_bytes(bad.read_bytes()[: int(share * bad.stat().st_size)])
    with pytest.raises(ValueError, match=rf"b\.{extension}.*--skip-unreadable"):
        load_source(tmp_path)
    source = load_source(tmp_path, skip_unreadable=True)
    assert (source.everything.names, [each.name for each in source.skipped]) == (["a.png", "c.png"], [bad.name])
    np.testing.assert_array_equal(source.everything.images[1, ..., 0], Image.open(tmp_path / "c.png"))


def test_a_folder_without_images_says_what_it_holds(tmp_path):
    (tmp_path / "scan.czi").touch()
    with pytest.raises(ValueError, match=r"No images.*1 \.czi"):
        load_source(tmp_path)


def test_mixed_sizes_get_a_printed_default_without_distortion(tmp_path):
    for index, (width, height) in enumerate([(400, 200), (200, 300), (260, 260)]):
        image, radius = Image.new("L", (width, height)), min(width, height) // 4
        ImageDraw.Draw(image).circle((width / 2, height / 2), radius, fill=255)
        image.save(tmp_path / f"{index}.png")
    source = load_source(tmp_path, crop=True)
    assert "128 x 128" in summary(tmp_path, crop=True)
    for disc in source.everything.images[..., 0] > 127:
        assert (disc.any(axis=0).sum(), disc.any(axis=1).sum()) == pytest.approx((64, 64), abs=1)


def test_mixed_sizes_of_one_shape_keep_their_proportions(tmp_path):
    save(tmp_path, "a.png", shape=(300, 400))
    save(tmp_path, "b.png", shape=(150, 200, 3))
    assert load_source(tmp_path).preprocessing.shape == (96, 128, 3)
    assert load_source(tmp_path, size="20x30").preprocessing.shape == (20, 30, 3)


def test_a_size_past_the_limit_is_refused_with_one_that_fits(tmp_path):
    Image.new("L", (4000, 3000)).save(tmp_path / "a.jpg")
    with pytest.raises(ValueError, match="--size, such as 192x256"):
        load_source(tmp_path)


@pytest.mark.parametrize(
    "options", [{"size": "0"}, {"size": "3x"}, {"intensity": "9:1"}, {"intensity": "nan"}, {"intensity": "1:2:3"}]
)
def test_bad_options_are_named(tmp_path, options):
    with pytest.raises(ValueError, match=f"--{next(iter(options))} must be"):
        load_source(tmp_path, **options)


@pytest.mark.parametrize(("top", "white"), [(900, 1023), (3000, 4095), (16384, 16383), (20000, 65535)])
def test_one_range_is_inferred_for_all_images(tmp_path, top, white):
    save(tmp_path, "bright.tif", top=top, dtype=np.uint16)
    save(tmp_path, "dim.tif", top=100, dtype=np.uint16)
    source = load_source(tmp_path)
    assert f"intensity 0 to {white}" in summary(tmp_path)
    expected = [tifffile.imread(tmp_path / name) / white for name in source.everything.names]
    np.testing.assert_allclose(to_unit(source.everything.images[..., 0]), expected, atol=1e-5)


def test_a_hot_pixel_does_not_darken_the_run(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 1500, (200, 200), np.uint16)
    pixels[5, 5] = 65535
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    assert load_source(tmp_path).preprocessing.high == 4095


def test_the_range_comes_from_the_training_images_and_clipping_is_reported(tmp_path):
    save(tmp_path, "train/a.tif", top=4096, dtype=np.uint16)
    save(tmp_path, "test/a.tif", top=65536, dtype=np.uint16)
    source = load_source(tmp_path)
    assert source.preprocessing.high == 4095
    assert "clipped" in summary(tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.int32])
def test_measurements_in_their_own_units_get_a_range(tmp_path, dtype):
    values = np.linspace(-200, 1023, 120).reshape(10, 12).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", values)
    source = load_source(tmp_path)
    np.testing.assert_allclose(source.everything.images[0, ..., 0], (values + 200) / 1223, atol=1e-6)


def test_nan_in_a_file_is_refused_by_name(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.full((9, 9), np.nan, np.float32))
    with pytest.raises(ValueError, match=r"a\.tif.*NaN"):
        load_source(tmp_path)


def test_a_run_applies_its_range_to_another_depth_as_a_share(tmp_path):
    save(tmp_path / "eight", "a.png")
    pixels = np.asarray(Image.open(tmp_path / "eight" / "a.png"))
    tifffile.imwrite(tmp_path / "sixteen.tif", pixels.astype(np.uint16) * 257)
    remembered = load_source(tmp_path / "eight", intensity="20:200").preprocessing
    images = for_run(tmp_path / "sixteen.tif", remembered).everything.images
    np.testing.assert_allclose(to_unit(images[0, ..., 0]), ((pixels - 20.0) / 180).clip(0, 1), atol=1e-5)


def test_data_that_a_runs_range_leaves_nearly_black_is_reported(tmp_path):
    save(tmp_path / "eight", "a.png")
    save(tmp_path / "twelve", "a.tif", top=4096, dtype=np.uint16)
    assert "nearly black" not in summary(tmp_path / "eight")
    for_run(tmp_path / "twelve", load_source(tmp_path / "eight").preprocessing, told := Told())
    assert "nearly black" in told.text


@given(st.sampled_from(["uint8", "uint16"]), st.integers(0, 100), st.integers(1, 155))
def test_restoring_undoes_rescaling(dtype, low, span):
    preprocessing = Preprocessing(1, 1, 1, low, low + span, np.iinfo(dtype).max, "fit")
    units = Units(np.dtype(dtype), np.iinfo(dtype).max)
    values = np.arange(low, low + span + 1, dtype=dtype)
    restored = preprocessing.restore(to_unit(preprocessing.rescale(values, units, values.dtype)), units)
    np.testing.assert_array_equal(restored, values, strict=True)


def test_streaming_gives_what_training_saw(tmp_path):
    save(tmp_path, "a.png", "c.png", shape=(30, 20, 3))
    save(tmp_path, "b.tif", top=65536, dtype=np.uint16)
    source = load_source(tmp_path, size=9)
    streamed = list(Stream(Reader(tmp_path, Reading()), source.preprocessing, QUIET).batches("", own_size=False))
    assert [name for batch in streamed for name in batch.names] == source.everything.names
    images = np.concatenate([to_unit(batch.images) for batch in streamed])
    np.testing.assert_allclose(images, to_unit(source.everything.images), atol=1e-6)


def test_large_data_goes_to_a_mapped_file_if_the_disk_has_room(tmp_path, monkeypatch):
    save(tmp_path, *(f"{index}.tif" for index in range(20)), top=4096, dtype=np.uint16)
    in_memory = load_source(tmp_path).train.images
    monkeypatch.setattr(image_set, "LARGEST_IN_MEMORY", 100)
    mapped = load_source(tmp_path).train.images
    assert isinstance(mapped, np.memmap)
    np.testing.assert_array_equal(mapped, in_memory)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=10))
    with pytest.raises(ValueError, match="TMPDIR"):
        load_source(tmp_path)


@pytest.mark.parametrize("deviation", [0.6, 1, 3])
def test_a_sparse_spot_is_not_a_hot_pixel_even_beside_one(tmp_path, deviation):
    rows, columns = np.ogrid[:400, :400]
    pixels = 100 + 5000 * np.exp(-((rows - 90) ** 2 + (columns - 300) ** 2) / (2 * deviation**2))
    tifffile.imwrite(tmp_path / "a.tif", pixels.astype(np.uint16))
    assert load_source(tmp_path).preprocessing.high == 8191
    pixels[5, 5] = 65535
    tifffile.imwrite(tmp_path / "a.tif", pixels.astype(np.uint16))
    assert load_source(tmp_path).preprocessing.high >= 8191


@given(st.integers(1, 90), st.integers(1, 90), st.integers(8, 40), st.integers(8, 40))
def test_the_whole_frame_is_scaled_unstretched_and_padded_with_its_edge(height, width, tall, wide):
    image = np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)
    read = read_images([image], size=(tall, wide), intensity=255)
    expected = np.asarray(Image.fromarray(image).resize(read.frames[0, ::-1].tolist()))
    zoom = min(tall / height, wide / width)
    assert expected.shape == pytest.approx((height * zoom, width * zoom), abs=1)
    top, left = (tall - expected.shape[0]) // 2, (wide - expected.shape[1]) // 2
    nearest = np.ix_(
        (np.arange(tall) - top).clip(0, len(expected) - 1), (np.arange(wide) - left).clip(0, expected.shape[1] - 1)
    )
    np.testing.assert_array_equal(read.images[0, ..., 0], expected[nearest])
