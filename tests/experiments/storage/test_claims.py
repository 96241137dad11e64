import errno
import json
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from experiments import UserError
from experiments.storage.claims import claim_file, claim_folder, current
from experiments.storage.files import atomic, write_json
from experiments.storage.paths import locate


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def write(folder, text, *files):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_a_path_is_expanded_and_a_linked_file_keeps_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "", "store/5f3a")
    Path("link").symlink_to("store")
    Path("store/a.npy").symlink_to("5f3a")
    assert locate("~/link/new") == tmp_path / "store/new"
    assert locate("~/link/a.npy") == tmp_path / "store/a.npy"
    assert locate("~$notes.csv") == tmp_path / "~$notes.csv"


def test_an_existing_file_needs_overwrite(tmp_path):
    write(tmp_path, "old", "a.txt")
    with pytest.raises(UserError, match=r"a\.txt.*--overwrite"), claim_folder(tmp_path, ["*.txt"]):
        pass
    assert names(tmp_path) == ["a.txt"]


def test_a_replacement_removes_only_claimed_files_and_the_folders_that_they_leave_empty(tmp_path):
    write(tmp_path, "old", "logs/events.1", "logs/notes", "old/x[1].png", "x1.png", "mine")
    with claim_folder(tmp_path, ["logs/events.*"], overwrite=True) as claim:
        claim.add(["old/x[1].png", "x[1].png"])
        with claim.replacing() as folder:
            write(folder, "new", "logs/events.2", ".hidden")
            assert (tmp_path / "logs/events.1").exists()
    assert names(tmp_path) == [".hidden", "logs", "logs/events.2", "logs/notes", "mine", "x1.png"]


def test_a_kill_at_any_step_of_a_replacement_leaves_the_old_result_or_the_new(tmp_path, monkeypatch):
    files, seen = ["a.keras", "logs/b", "run.json"], set()
    for steps in count():
        folder, remaining = tmp_path / str(steps), [steps]
        write(folder, "old", *files)

        def dying(operation, remaining=remaining):
            def run(*arguments, **options):
                remaining[0] -= 1
                if remaining[0] < 0:
                    raise SystemExit
                return operation(*arguments, **options)

            return run

        with claim_folder(folder, files, overwrite=True) as claim, monkeypatch.context() as patch:
            write(claim.draft, "new", *files)
            for name in "rename", "unlink", "move":
                patch.setattr(Path, name, dying(getattr(Path, name)))
            try:
                claim.publish()
                break
            except SystemExit:
                (version,) = {current(folder, name).read_text() for name in files}
                seen.add(version)
        with claim_folder(folder):
            assert {(folder / name).read_text() for name in files} == {version}
    assert seen == {"old", "new"}


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize("linked", ["out", "source"])
def test_the_source_is_never_claimed_under_any_name(tmp_path, link, linked):
    real = other = tmp_path / "images.npz"
    real.touch()
    if link:
        link(other := tmp_path / "codes.npz", real)
    out, source = (other, real) if linked == "out" else (real, other)
    with pytest.raises(UserError, match="reads"), claim_file(out, ".npz", overwrite=True) as claim:
        claim.protect([source])


def test_a_place_that_cannot_be_used_is_refused(tmp_path):
    write(tmp_path, "", "file", "a.csv/inside")
    with pytest.raises(UserError, match="is a file, not a folder"), claim_folder(tmp_path / "file/new"):
        pass
    with pytest.raises(UserError, match=r"\.csv"), claim_file(tmp_path / "a.png", ".csv"):
        pass
    with pytest.raises(UserError, match="is a folder"), claim_file(tmp_path / "a.csv", ".csv", overwrite=True):
        pass


def test_there_is_one_writer_at_a_time_and_no_litter(tmp_path):
    out = tmp_path / "new" / "run"
    with claim_folder(out):
        for _ in range(2):
            with pytest.raises(UserError, match="another command is writing"), claim_folder(out, overwrite=True):
                pass
    assert names(tmp_path) == []


def test_a_failed_write_keeps_the_old_file_and_names_the_place(tmp_path):
    path = tmp_path / "a.json"
    write_json(path, {"psnr": float("inf"), "count": np.int64(3), "shape": np.arange(2)})
    with (
        pytest.raises(OSError, match=r"No space.*a\.json"),
        claim_file(path, ".json", overwrite=True),
        atomic(path) as temporary,
    ):
        temporary.write_text("half")
        raise OSError(errno.ENOSPC, "from a library")
    assert json.loads(path.read_text()) == {"psnr": None, "count": 3, "shape": [0, 1]}
    assert names(tmp_path) == ["a.json"]
