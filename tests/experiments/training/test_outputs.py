import errno
import json
from pathlib import Path

import numpy as np
import pytest

from experiments import outputs


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_an_existing_file_needs_overwrite(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(FileExistsError, match=r"a\.txt.*--overwrite"), outputs.claim_folder(tmp_path, ["*.txt"]):
        pass
    assert names(tmp_path) == ["a.txt"]


def test_clear_removes_only_claimed_files_and_the_folders_that_they_leave_empty(tmp_path):
    for name in ("logs/events.1", "logs/notes", "old/x[1].png", "x1.png", "mine"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with outputs.claim_folder(tmp_path, ["logs/events.*"], overwrite=True) as claim:
        claim.add(["old/x[1].png", "x[1].png"])
        assert (tmp_path / "logs/events.1").exists()
        claim.clear()
    assert names(tmp_path) == ["logs", "logs/notes", "mine", "x1.png"]


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_the_source_is_never_claimed_under_any_name(tmp_path, link):
    out = source = tmp_path / "images.npz"
    source.touch()
    if link:
        link(out := tmp_path / "codes.npz", source)
    with pytest.raises(ValueError, match="reads"), outputs.claim_file(out, ".npz", sources=[source], overwrite=True):
        pass


@pytest.mark.parametrize(
    ("out", "message"),
    [("photos", "is what this command reads"), ("photos/new", "lies inside"), ("file/new", "is a file, not a folder")],
)
def test_a_folder_that_cannot_be_used_is_refused(tmp_path, out, message):
    (tmp_path / "photos").mkdir()
    (tmp_path / "file").touch()
    claim = outputs.claim_folder(tmp_path / out, sources=[tmp_path / "photos"], overwrite=True, outside_sources=True)
    with pytest.raises((ValueError, OSError), match=message), claim:
        pass
    assert names(tmp_path) == ["file", "photos"]


def test_a_file_must_have_its_suffix_and_not_be_a_folder(tmp_path):
    with pytest.raises(ValueError, match=r"\.csv"), outputs.claim_file(tmp_path / "a.png", ".csv"):
        pass
    (tmp_path / "a.csv").mkdir()
    with pytest.raises(IsADirectoryError), outputs.claim_file(tmp_path / "a.csv", ".csv", overwrite=True):
        pass


def test_there_is_one_writer_at_a_time_and_no_litter(tmp_path):
    out = tmp_path / "new" / "run"
    with outputs.claim_folder(out):
        for _ in range(2):
            with pytest.raises(OSError, match="another command is writing"), outputs.claim_folder(out, overwrite=True):
                pass
    assert names(tmp_path) == []


def test_a_failed_write_keeps_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "a.json"
    outputs.write_json(path, {"psnr": float("inf"), "count": np.int64(3), "shape": np.arange(2)})
    with pytest.raises(OSError, match=r"No space.*a\.json"), outputs.atomic(path) as temporary:
        temporary.write_text("half")
        raise OSError(errno.ENOSPC, "from a library")
    assert json.loads(path.read_text()) == {"psnr": None, "count": 3, "shape": [0, 1]}
    assert names(tmp_path) == ["a.json"]
