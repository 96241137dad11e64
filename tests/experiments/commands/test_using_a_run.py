"""encode, reconstruct, score and probe, checked against the saved models in plain Keras."""

import csv
import json
import shutil

import imagecodecs
import keras
import numpy as np
import pytest
import tifffile
from PIL import Image

from experiments import cli
from experiments.sources import streaming

OUTPUTS = {"encode": "codes.npz", "reconstruct": "clean", "score": "scores.csv", "probe": "probe"}


def plain(path, files):
    pixels = np.stack([tifffile.imread(file) for file in files])[..., None] / 4095
    return keras.saving.load_model(path)(pixels.astype(np.float32)).numpy()


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def images(stripes, tmp_path):
    return shutil.copytree(stripes, tmp_path / "images")


def test_encode_gives_each_name_its_code(run, stripes, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(streaming, "BLOCK_BYTES", 30 * 16 * 16)
    assert cli.run(["encode", run, "--data", stripes, "--out", tmp_path / "codes.npz"]) == 0
    assert f"Read 80 images from {stripes} and skipped 0" in capsys.readouterr().out
    with np.load(tmp_path / "codes.npz") as saved:
        codes, names = saved["codes"], saved["names"]
    model = run / ("features.keras" if (run / "features.keras").exists() else "encoder.keras")
    assert len(set(names)) == 80
    # The commands round rescaled pixels to 16 bits, and the encoder amplifies that.
    np.testing.assert_allclose(codes, plain(model, [stripes / name for name in names]).reshape(80, -1), atol=1e-3)


def test_reconstructions_are_in_the_sources_units(run, stripes, tmp_path):
    assert cli.run(["reconstruct", run, "--data", stripes, "--out", tmp_path]) == 0
    names = sorted(path.relative_to(stripes) for path in contents(stripes))
    assert sorted(path.relative_to(tmp_path) for path in contents(tmp_path)) == names
    written = np.stack([tifffile.imread(tmp_path / name) for name in names])
    assert written.dtype == np.uint16
    expected = plain(run / "autoencoder.keras", [stripes / name for name in names])[..., 0] * 4095
    np.testing.assert_allclose(written, expected, atol=0.6)


def test_two_inputs_never_share_an_output(rcae_run, tmp_path):
    (tmp_path / "in" / "b.png").mkdir(parents=True)
    shades = {"a.bmp": 5, "a.bmp.png": 6, "a.png": 7, "A.gif": 8, "b.bmp": 9, "b.png/c.png": 10}
    for name, shade in shades.items():
        Image.new("L", (16, 16), shade).save(tmp_path / "in" / name)
    tifffile.imwrite(tmp_path / "in" / "stack.tif", np.full((2, 16, 16), 0.03, np.float32), photometric="minisblack")
    out = tmp_path / "out"
    assert cli.run(["reconstruct", rcae_run, "--data", tmp_path / "in", "--out", out]) == 0
    files = ["a.bmp-2.png", "a.bmp.png", "a.png", "A.gif.png", "b.bmp.png", "b.png/c.png"]
    assert [imagecodecs.imread(out / file)[8, 8] for file in files] == list(shades.values())
    assert tifffile.imread(out / "stack.tif")[1, 8, 8] == pytest.approx(0.03, abs=0.005)
    assert len(contents(out)) == 7


def test_score_puts_a_planted_defect_first_and_keeps_its_name_text(run, images, tmp_path):
    pixels = tifffile.imread(images / "down" / "00.tif")
    pixels[5:8, 5:8], pixels[5:8, 8:11] = 0, 4095
    name = "=<img src=x>.tif"
    tifffile.imwrite(images / name, pixels)
    assert cli.run(["score", run, "--data", images, "--out", tmp_path / "scores.csv"]) == 0
    rows = table(tmp_path / "scores.csv")
    assert (len(rows), list(rows[0])) == (81, ["name", "error", "local_error", "outlier"])
    assert (rows[0]["name"], rows[0]["outlier"]) == (f"./{name}", "True")
    local = [float(row["local_error"]) for row in rows]
    threshold = json.loads((run / "run.json").read_text())["calibration"]["threshold"]
    assert local == sorted(local, reverse=True)
    assert sum(error > threshold * 1.001 for error in local) <= sum(row["outlier"] == "True" for row in rows) < 30
    expected = np.square(plain(run / "autoencoder.keras", [images / name])[0, ..., 0] - pixels / 4095).mean()
    assert float(rows[0]["error"]) == pytest.approx(expected, rel=1e-3)
    page = (tmp_path / "scores.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert "<img src=x>" not in page


def test_probe_with_few_labels_saves_the_classifier_that_made_its_predictions(run, stripes, tmp_path, capsys):
    rows = [f"{label}/{index:02d}.tif;{label}" for label in ("across", "down") for index in range(15)]
    (tmp_path / "labels.csv").write_text("\r\n".join(["name;label", *rows]), encoding="utf-8-sig")
    out = tmp_path / "probe"
    assert cli.run(["probe", run, "--data", stripes, "--labels", tmp_path / "labels.csv", "--out", out]) == 0
    printed = capsys.readouterr().out
    assert "across (15), down (15)" in printed
    assert "cross-validated on 30" in printed
    record, predictions = json.loads((out / "probe.json").read_text()), table(out / "predictions.csv")
    assert [each["features"] for each in record["results"]] == ["trained network", "untrained network", "raw pixels"]
    assert len(predictions) == 50
    scores = plain(out / "classifier.keras", [stripes / row["name"] for row in predictions])
    assert [row["label"] for row in predictions] == [record["classes"][best] for best in scores.argmax(axis=1)]
    assert np.mean([row["name"].startswith(row["label"]) for row in predictions]) > 0.8


def test_probe_learns_nothing_from_the_images_it_is_judged_on(rcae_run, stripes, tmp_path):
    def results(name, **arrays):
        np.savez(tmp_path / f"{name}.npz", **arrays)
        assert cli.run(["probe", rcae_run, "--data", tmp_path / f"{name}.npz", "--out", tmp_path / name]) == 0
        return json.loads((tmp_path / name / "probe.json").read_text())["results"]

    pixels, labels = np.stack([tifffile.imread(file) for file in sorted(contents(stripes))]), np.arange(80) // 40
    split = {"x_train": pixels[::2], "y_train": labels[::2], "x_test": pixels[1::2]}
    right, wrong = results("right", **split, y_test=labels[1::2]), results("wrong", **split, y_test=1 - labels[1::2])
    assert right[0]["accuracy"] > 0.9
    assert [each["accuracy"] for each in wrong] == pytest.approx([1 - each["accuracy"] for each in right])
    noise = np.random.default_rng(0).integers(0, 4096, (200, 16, 16), np.uint16)
    assert all(each["accuracy"] < 0.62 for each in results("noise", x=noise, y=np.arange(200) % 2))


def test_probe_without_classes_says_how_to_give_them(rcae_run, stripes, capsys):
    assert cli.run(["probe", rcae_run, "--data", stripes / "down"]) == 1
    assert "--labels" in capsys.readouterr().err


@pytest.mark.parametrize("command", OUTPUTS)
def test_nothing_is_lost_to_an_existing_output_or_an_unreadable_image(command, rcae_run, images, tmp_path, capsys):
    arguments = [command, rcae_run, "--data", images, "--out", tmp_path / "out" / OUTPUTS[command]]
    arguments += ["--no-controls"] if command == "probe" else []
    assert cli.run(arguments) == 0
    before = contents(tmp_path / "out")
    assert cli.run(arguments) == 1
    assert "--overwrite" in capsys.readouterr().err
    bad = images / "down" / "39.tif"
    bad.write_bytes(bad.read_bytes()[:-99])
    assert cli.run([*arguments, "--overwrite"]) == 1
    assert "down/39.tif" in capsys.readouterr().err
    assert contents(tmp_path / "out") == before
    assert cli.run([*arguments, "--overwrite", "--skip-unreadable"]) == 0
    assert f"Read 79 images from {images} and skipped 1" in capsys.readouterr().out


@pytest.mark.parametrize("out", ["images", "images/clean", "."])
def test_reconstruct_never_writes_over_its_source(rcae_run, images, tmp_path, out):
    shutil.copytree(images / "down", images / "images" / "down")
    before = contents(tmp_path)
    assert cli.run(["reconstruct", rcae_run, "--data", images, "--out", tmp_path / out, "--overwrite"]) == 1
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("link", "target", "data", "out"),
    [
        (None, None, "~/images", "{home}/images"),
        (None, None, "{home}/images", "~/images/"),
        ("chosen/down", "images/down", "chosen", "images"),
        ("chosen/down/00.tif", "images/down/00.tif", "chosen", "images"),
        ("out/down", "images/down", "images", "out"),
        ("out/down/00.tif", "images/down/00.tif", "images", "out"),
        ("out", "images/down", "images/down/00.tif", "out"),
    ],
)
def test_no_spelling_or_link_leads_a_reconstruction_onto_its_source(
    rcae_run, images, tmp_path, monkeypatch, capsys, link, target, data, out
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    if link:
        (tmp_path / link).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / link).symlink_to(tmp_path / target)
    before = contents(images)
    paths = [f"--data={data}".format(home=tmp_path), f"--out={out}".format(home=tmp_path)]
    assert cli.run(["reconstruct", rcae_run, *paths, "--overwrite"]) == 1
    assert "which this command reads" in capsys.readouterr().err
    assert contents(images) == before


def test_no_command_writes_over_its_labels_or_its_run(rcae_run, stripes, tmp_path, capsys):
    run = shutil.copytree(rcae_run, tmp_path / "run")
    (tmp_path / "predictions.csv").write_text("across/00.tif,a\n")
    before = contents(tmp_path)
    for arguments in (
        ["probe", run, "--labels", tmp_path / "predictions.csv", "--out", tmp_path],
        ["score", run, "--out", run / "report.csv"],
    ):
        assert cli.run([*arguments, "--data", stripes, "--overwrite"]) == 1
        assert "which this command reads" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize("turned", [False, True])
def test_a_mark_at_the_edge_is_scored_and_the_padding_is_not(scae_run, tmp_path, turned):
    part = np.full((8, 16), 2000, np.uint16)
    marked = part.copy()
    marked[2:6, :3] = 4095
    (tmp_path / "in").mkdir()
    for name, image in ("good.tif", part), ("marked.tif", marked):
        tifffile.imwrite(tmp_path / "in" / name, image.T if turned else image)
    for command, out in ("score", "scores.csv"), ("reconstruct", "out"):
        assert cli.run([command, scae_run, "--data", tmp_path / "in", "--out", tmp_path / out]) == 0
    worst, best = table(tmp_path / "scores.csv")
    assert worst["name"] == "marked.tif"
    assert float(worst["local_error"]) > 3 * float(best["local_error"])
    original, redrawn = (tifffile.imread(tmp_path / folder / "marked.tif") / 4095 for folder in ("in", "out"))
    assert float(worst["error"]) == pytest.approx(np.square(original - redrawn).mean(), rel=1e-2)
