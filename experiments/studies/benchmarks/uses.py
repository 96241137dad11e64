"""Using a run, through the `cae` command: finding planted defects, and encoding ten times as many images."""

import csv
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from ...runs.run import load_run
from ...sources.image_set import ImageSet
from ...sources.loading import load_source
from ...tasks.baselines import fit_pca
from ...tasks.scoring import errors
from .defects import photograph, plant_defects
from .measurement import Measurement
from .processes import measure

GOOD, JUDGED = 300, 200
SCALES = (10_000, 100_000)


def outliers() -> Iterator[Measurement]:
    """Train at the defaults on 300 good images, then rank 200 good and 200 defective ones, as PCA does too.

    PCA has the same training images and code size, and is scored both by its usual mean error and by our local error.
    """
    from skimage import data

    for scene, subject, aligned in ("a part in a jig", data.coffee(), True), ("a surface", data.brick(), False):
        random = np.random.default_rng(0)
        good, clean, marked = np.split(photograph(subject, GOOD + 2 * JUDGED, aligned, random), [GOOD, GOOD + JUDGED])
        judged, defective = np.concatenate([clean, plant_defects(marked, random)]), np.arange(2 * JUDGED) >= JUDGED
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            np.save(folder / "good.npy", good)
            np.save(folder / "judged.npy", judged)
            training, _ = measure("train", "scae", "--data", folder / "good.npy", "--out", folder / "run")
            scoring, _ = measure("score", folder / "run", "--data", folder / "judged.npy", "--out", folder / "s.csv")
            with (folder / "s.csv").open(newline="") as file:
                rows = sorted(csv.DictReader(file), key=lambda row: row["name"])
            record = load_run(folder / "run").record
            pca = fit_pca(load_source(folder / "good.npy").train.images, record.model["code_size"])
        ours = roc_auc_score(defective, [float(row["local_error"]) for row in rows])
        theirs = errors(ImageSet.of(judged), pca(judged), record.calibration.window)
        mean, local = (roc_auc_score(defective, column) for column in theirs.T)
        flagged = np.array([row["outlier"] == "True" for row in rows])
        note = (
            f"AUROC {ours:.3f}; PCA-{len(pca.basis)} {mean:.3f} by mean error, {local:.3f} by local error; "
            f"flagged {flagged[defective].mean():.0%} of defective and {flagged[~defective].mean():.0%} of good images"
        )
        yield Measurement(f"train and score, 1% defects on {scene}", training + scoring, note=note)


def encoding_scale() -> Iterator[Measurement]:
    """Encode 10,000 and 100,000 digits in fresh processes, start-up included."""
    digits = load_source("sample:digits").everything.images
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        measure("train", "scae", "--data", "sample:digits", "--out", folder / "run", "--epochs", 1)
        first = None
        for count in SCALES:
            images, codes = folder / f"{count}.npy", folder / f"{count}.npz"
            np.save(images, np.resize(digits, (count, *digits.shape[1:])))
            seconds, peak = measure("encode", folder / "run", "--data", images, "--out", codes)
            note = f"{codes.stat().st_size / 1e6:.0f} MB written"
            if first:
                note += f"; {seconds / first[0]:.1f} times the time, {(peak - first[1]) / 1e6:+.0f} MB of memory"
            first = first or (seconds, peak)
            yield Measurement(f"cae encode, {count:,} digits", seconds, peak_bytes=peak, note=note)
