"""One lossless image file for each image, in the source's own depth and units."""

import shutil
import unicodedata
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

import imagecodecs
import numpy as np
import tifffile

from .. import outputs, terminal
from ..run_folder import Run
from ..sources.catalog import Block
from ..sources.folders import EXTENSIONS
from ..sources.reader import THREADS
from .job import Job

TIFF_EXTENSIONS = (".tif", ".tiff")


def reconstruct(run: Run, data: str, claim: outputs.Claim, skip_unreadable: bool = False) -> None:
    job = Job(run, data, skip_unreadable)
    blocks = list(job.reader.blocks())
    files = file_names(blocks, job.preprocessing.channels)
    _check_apart(files.values(), claim.folder, Path(data))
    claim.add(files.values())
    from . import networks

    model = run.model("autoencoder")
    predict = networks.reconstructor(run, model)
    written: list[str] = []
    # Files move into place only when all are done, so a bad image late in the source costs no earlier result.
    staging = claim.folder / f"{outputs.UNFINISHED}images"
    try:
        for folder in {PurePosixPath(file).parent for file in files.values()}:
            (staging / folder).mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(THREADS) as pool:
            writing: Iterable[None] = []
            for batch in job.batches("Reconstructing", blocks, native_size=networks.takes_any_size(model)):
                images = job.preprocessing.restore(predict(batch.images), batch.source_type)
                list(writing)  # The last batch was being written while this one was computed.
                written += [files[name] for name in batch.names]
                writing = pool.map(_write, [staging / files[name] for name in batch.names], images)
            list(writing)
        for folder in {PurePosixPath(file).parent for file in written}:
            (claim.folder / folder).mkdir(parents=True, exist_ok=True)
        for file in written:
            (staging / file).replace(claim.folder / file)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    terminal.say(f"Wrote {len(written):,} images to {claim.folder}.")


def file_names(blocks: Sequence[Block], channels: int) -> dict[str, str]:
    """Each image's output file: its own name, as a TIFF if it was one or PNG cannot hold it, and otherwise as a PNG.

    Where two would collide, even on a disk that ignores case, the old extension stays, and then a number is added.
    """
    wanted = {}
    for block in blocks:
        fits_png = block.dtype.name in ("uint8", "uint16") and channels in (1, 3)
        for name in block.names:
            old = PurePosixPath(name).suffix
            stem = name.removesuffix(old) if old.lower() in EXTENSIONS else name
            new = ".png" if fits_png and not old.lower().startswith(TIFF_EXTENSIONS) else ".tif"
            kept = old.lower() in (TIFF_EXTENSIONS if new == ".tif" else (".png",))
            wanted[name] = stem, old if kept else new
    folders = {name.rpartition("/")[0] for name in wanted}
    taken = {_fold(str(path)) for folder in folders for path in PurePosixPath(folder, "file").parents}
    files = {}
    # Names that need no change have the first claim.
    for name in sorted(wanted, key=lambda name: "".join(wanted[name]) != name):
        stem, extension = wanted[name]
        file, attempt = stem + extension, 1
        while _fold(file) in taken:
            file, attempt = (name if attempt == 1 else f"{name}-{attempt}") + extension, attempt + 1
        taken.add(_fold(file))
        files[name] = file
    return files


def _check_apart(files: Iterable[str], out: Path, source: Path) -> None:
    """With --out above the source, a subfolder of the source's own name would lead back into it."""
    for folder in {(out / file).parent for file in files}:
        if source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
            raise ValueError(f"--out {out} would put images in {folder}, which this command reads; choose another")


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _write(path: Path, image: np.ndarray) -> None:
    if path.suffix.lower() == ".png":
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(image), level=1))
    elif image.shape[-1] == 1:
        tifffile.imwrite(path, image[..., 0])
    else:
        tifffile.imwrite(
            path, image, photometric="rgb" if image.shape[-1] == 3 else "minisblack", planarconfig="contig"
        )
