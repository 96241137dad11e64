"""One vector for each image, written as it is computed."""

import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from .. import outputs, terminal
from ..run_folder import Run
from .job import Job


def encode(run: Run, data: str, out: Path, skip_unreadable: bool = False) -> None:
    """Write an .npz file of "codes" (N, D) and "names" (N,)."""
    job = Job(run, data, skip_unreadable)
    from . import networks

    predict = networks.encoder(run, networks.feature_model(run))
    names = []
    # The array's header holds the count, which is known only at the end.
    with tempfile.TemporaryFile(dir=out.parent) as rows:
        for batch in job.batches("Encoding"):
            codes = predict(batch.images)
            rows.write(np.ascontiguousarray(codes, "<f4").data)
            names.append(np.array(batch.names))
        shape = (job.reader.count, codes.shape[1])
        rows.seek(0)
        with outputs.atomic(out) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            with archive.open("codes.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": shape})
                shutil.copyfileobj(rows, member, 1 << 20)
            with archive.open("names.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.concatenate(names), allow_pickle=False)
    terminal.say(f"Wrote {shape[0]:,} codes of {shape[1]:,} numbers to {out}.")
