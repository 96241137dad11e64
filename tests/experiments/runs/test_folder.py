import json
import shutil

import keras
import pytest

from experiments import UserError, load_run


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "moved")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"format_version": 3}), "format version 3.*upgrade"),
        ('{"format_version": 1', "damaged"),
        ("[]", "not written by cae"),
        (json.dumps({"format_version": 2}), "missing required field `kind`"),
    ],
)
def test_a_record_that_cannot_be_used_is_explained(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        load_run(tmp_path)


def test_a_folder_that_is_not_a_finished_run_is_explained(tmp_path, compared):
    with pytest.raises(UserError, match=r"such as .*seed-0"):
        load_run(compared[0])
    (tmp_path / "checkpoint.npz").touch()
    with pytest.raises(ValueError, match=r"unfinished.*--resume"):
        load_run(tmp_path)


def test_a_model_that_is_cut_or_holds_code_is_refused(copy):
    (copy / "decoder.keras").write_bytes((copy / "decoder.keras").read_bytes()[:500])
    keras.Sequential([keras.Input((2,)), keras.layers.Lambda(lambda x: x + 1)]).save(copy / "encoder.keras")
    run = load_run(copy)
    with pytest.raises(ValueError, match=r"decoder\.keras is cut short"):
        run.model("decoder")
    with pytest.raises(ValueError, match="more than stock Keras layers"):
        run.model("encoder")


def test_any_edit_of_a_record_that_spoils_it_is_refused_by_its_place(copy):
    record = json.loads((copy / "run.json").read_text())
    optional = ("axes", "format_1")
    needed = [
        (part, key) for part in ("preprocessing", "calibration", "data") for key in record[part] if key not in optional
    ]
    edits = [(part, key, [1]) for part, key in needed] + [("calibration", "window", 0), ("preprocessing", "high", -1)]
    for part, key, value in edits:
        for edited in record[part] | {key: value}, {name: kept for name, kept in record[part].items() if name != key}:
            (copy / "run.json").write_text(json.dumps(record | {part: edited}))
            with pytest.raises(UserError, match=rf"run\.json is damaged.*{part}"):
                load_run(copy)
    for part in "metrics", "model", "settings":
        (copy / "run.json").write_text(json.dumps(record | {part: {}}))
        with pytest.raises(UserError, match=r"run\.json is damaged"):
            load_run(copy)
    (copy / "run.json").write_text(json.dumps(record | {"notes": "mine"}), encoding="utf-8-sig")
    assert load_run(copy).kind == "scae"
