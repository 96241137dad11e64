"""Folders give the splits and classes that they appear to."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from experiments import UserError, read_images
from experiments.sources.loading import load_source
from experiments.sources.places import find_places

# Each folder, with the split and class of the three images in it.
LAYOUTS = {
    "a class called train": {"bus": ":bus", "train": ":train", "truck": ":truck"},
    "one of two classes": {"bus": ":bus", "train": ":train"},
    "a class called test": {"control": ":control", "test": ":test"},
    "that class in splits": {"train/bus": "train:bus", "train/train": "train:train", "val/train": "validation:train"},
    "splits in classes": {"bus/train": "train:bus", "bus/test": "test:bus", "train/train": "train:train"}
    | {"train/test": "test:train"},
    "a picture above the splits": {"": "aside:", "parts/train/a": "train:a", "parts/test/b": "test:b"},
    "a picture above the classes": {"": ":", "parts/a": ":a", "parts/b": ":b"},
    "loose images and a folder": {"": ":", "holiday": ":holiday"},
    "loose images and a test folder": {"": "train:", "test": "test:"},
    "test beside the classes": {"a": "train:a", "b": "train:b", "test/a": "test:a"},
    "train and unlabelled": {"train/a": "train:a", "train/b": "train:b", "unlabelled": "aside:"},
    "a train among photographs": {"2019": ":2019", "2020": ":2020", "trips/train": ":trips"},
    "longer names": {"training_set/a": "train:a", "test_set/b": "test:b"},
    "unpacked twice": {"seg_train/seg_train/a": "train:a", "seg_test/seg_test/b": "test:b", "seg_pred": "aside:"},
    "masks above splits": {"images/train": "train:", "images/test": "test:", "masks/train": "aside:"},
    "masks in splits": {"train/images": "train:", "train/masks": "aside:", "test/images": "test:", "test/gt": "aside:"},
    "masks by their names": {"raw": ":", "masks": "aside:"},
    "ground truth": {"train/good": "train:good", "test/crack": "test:crack", "ground_truth/crack": "aside:"},
    "classes that end like splits": {"car": ":car", "train": ":train", "blood_test": ":blood_test"},
    "classes that start like them": {"train_station": ":train_station", "test_tube": ":test_tube"},
    "one ending": {"trainA": "train:", "testA": "test:"},
    "a stray folder beside train": {"train/a": "train:a", "train/b": "train:b", "extra": "aside:"},
    "images and test": {"images": "train:images", "test": "test:"},
    "masks of each class": {"a": ":a", "b": ":b", "masks/a": "aside:"},
    "a class called masks": {"hats": ":hats", "masks": ":masks", "shoes": ":shoes"},
    "a class called mask": {"mask": ":mask", "no_mask": ":no_mask"},
}


def save(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(list(name.encode())).integers(0, 256, (9, 9), np.uint8)).save(
            folder / name
        )


@pytest.mark.parametrize("wrapper", ["", "unzipped/"])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_each_layout_gives_its_splits_and_classes(layout, wrapper):
    files = {
        os.path.normpath(f"{wrapper}{folder or '.'}/{n}.png"): layout[folder] for folder in layout for n in range(3)
    }
    assert dict(zip(files, map(":".join, find_places(list(files))), strict=True)) == files


def test_a_mask_beside_its_image_is_not_trained_on(tmp_path):
    save(tmp_path, "a.png", "a_mask.png", "face_mask.png")
    (tmp_path / "a_mask.png").write_text("damaged")
    assert read_images(tmp_path).names == ["a.png", "face_mask.png"]


@pytest.mark.parametrize(
    ("link", "target"),
    [("up", ".."), ("train/up", "../.."), ("a", "train"), ("train/more", "../test"), ("train/x.png", "../test/0.png")],
)
def test_a_link_changes_neither_split(tmp_path, link, target):
    save(tmp_path, "beside/0.png", *(f"data/{split}/{n}.png" for split in ("train", "test") for n in range(3)))
    before = load_source(tmp_path / "data")
    (tmp_path / "data" / link).symlink_to(target)
    after = load_source(tmp_path / "data")
    assert (after.train.names, after.test.names) == (before.train.names, before.test.names)


def test_neither_a_hard_link_nor_a_link_past_a_pattern_leaks_a_test_image(tmp_path):
    save(tmp_path, "train/0.png", "train/1.png", "test/2.png")
    (tmp_path / "train/more").symlink_to("../test")
    assert read_images(tmp_path, exclude="/test").names == ["train/0.png", "train/1.png"]
    (tmp_path / "train/hard.png").hardlink_to(tmp_path / "test/2.png")
    assert sorted(load_source(tmp_path).train.names) == ["train/0.png", "train/1.png"]


def test_splits_may_be_made_of_links(tmp_path):
    save(tmp_path, "all/0.png", "all/1.png")
    for split, name in ("train", "0.png"), ("test", "1.png"):
        (tmp_path / split).mkdir()
        (tmp_path / split / name).symlink_to(tmp_path / "all" / name)
    source = load_source(tmp_path)
    assert (source.train.names, source.test.names) == (["train/0.png"], ["test/1.png"])


def test_a_closed_folder_or_a_broken_link_costs_only_itself(tmp_path, monkeypatch):
    save(tmp_path, "a.png", "closed/b.png")
    (tmp_path / "gone.png").symlink_to("nowhere")
    (tmp_path / "loop.png").symlink_to("loop.png")
    scandir = os.scandir

    def refusing(path):
        if Path(path).name == "closed":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    with pytest.raises(UserError, match=r"closed/.*Permission denied.*--skip-unreadable"):
        load_source(tmp_path)
    source = load_source(tmp_path, skip_unreadable=True)
    assert (source.everything.names, len(source.skipped)) == (["a.png"], 3)
    assert read_images(tmp_path, exclude=["closed", "gone*", "loop*"]).names == ["a.png"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"include": "*.png"}, ["a.png", "old/a.png", "old/deep/b.PNG"]),
        ({"include": "/*.png"}, ["a.png"]),
        ({"include": ["old/**/b.*", "*.jpg"]}, ["new/c.jpg", "old/deep/b.PNG"]),
        ({"exclude": "old"}, ["a.png", "new/c.jpg"]),
        ({"exclude": "old/*"}, ["a.png", "new/c.jpg"]),
        ({"include": "old/", "exclude": "deep"}, ["old/a.png"]),
    ],
)
def test_patterns_match_files_and_folders_at_any_depth(tmp_path, options, expected):
    save(tmp_path, "a.png", "new/c.jpg", "old/a.png", "old/deep/b.PNG")
    assert read_images(tmp_path, **options).names == expected


def test_patterns_choose_rows_of_an_archive_and_none_is_an_error(tmp_path):
    images = np.arange(5, dtype=np.uint8).repeat(81).reshape(5, 9, 9) + 200
    np.savez(tmp_path / "a.npz", x_train=images[:2], x_test=images[2:])
    np.testing.assert_array_equal(read_images(tmp_path / "a.npz", include="test/[02]").images[..., 0], images[2::2])
    with pytest.raises(UserError, match="no images"):
        read_images(tmp_path / "a.npz", include="*.png")
