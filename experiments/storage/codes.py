"""Writes codes to an .npz file as they are computed, in memory that does not grow with their number."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.lib import format as npy


def write_codes(path: Path, parts: Iterable[tuple[list[str], np.ndarray]]) -> tuple[int, int]:
    """Write "codes" (N, D) and "names" (N,) from batches of names and codes, and return (N, D)."""
    names: list[str] = []
    # The array's header holds the count, which is known only at the end.
    with tempfile.TemporaryFile(dir=path.parent) as rows, zipfile.ZipFile(path, "w") as archive:
        for own_names, codes in parts:
            rows.write(np.ascontiguousarray(codes, "<f4").data)
            names += own_names
        shape = len(names), codes.shape[1]
        rows.seek(0)
        with archive.open("codes.npy", "w", force_zip64=True) as member:
            npy.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": shape})
            shutil.copyfileobj(rows, member, 1 << 20)
        with archive.open("names.npy", "w", force_zip64=True) as member:
            npy.write_array(member, np.array(names), allow_pickle=False)
    return shape
