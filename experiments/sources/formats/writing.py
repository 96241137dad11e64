"""Writes images losslessly under their own names: a TIFF as the TIFF that it was, and all else as PNG where it fits."""

import unicodedata
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

import imagecodecs
import numpy as np
import tifffile

from ..blocks import Block
from ..geometry import Canvas
from . import pictures, stacks, tiffs


class Writer:
    """Writes to `files` a new image for each image of some blocks, which a model saw on `canvas` or unscaled."""

    def __init__(self, blocks: Sequence[Block], files: dict[str, str], canvas: Canvas | None) -> None:
        self._files = files
        self._plans: dict[str, dict[stacks.Stack, stacks.Plan]] = {}
        self._slots: dict[stacks.Stack, stacks.Slots] = {}
        for block in blocks:
            if block.stack:
                self._plans.setdefault(block.stack.file, {})[block.stack] = _plan(block, block.stack, canvas)

    def write(self, folder: Path, batches: Iterable[list[tuple[Block, np.ndarray]]]) -> int:
        """Write each block's images (N, H, W, C), and return their number."""
        for parent in {PurePosixPath(file).parent for file in self._files.values()}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        count = 0
        with ThreadPoolExecutor() as pool:
            writing: Iterable[None] = []
            for batch in batches:
                list(writing)  # The last batch was being written while this one was computed.
                paths, loose = [], []
                for block, images in batch:
                    count += len(block)
                    if block.stack:
                        self._slots_of(block.stack, folder).write(block.rows, images)
                    else:
                        paths += [folder / self._files[name] for name in block.names]
                        loose += list(images)
                writing = pool.map(_write_image, paths, loose)
            list(writing)
        return count

    def _slots_of(self, stack: stacks.Stack, folder: Path) -> stacks.Slots:
        if stack not in self._slots:
            plans = self._plans[stack.file]
            created = stacks.create(folder / self._files[stack.file], list(plans.values()))
            self._slots = dict(zip(plans, created, strict=True))
        return self._slots[stack]


def _plan(block: Block, stack: stacks.Stack, canvas: Canvas | None) -> stacks.Plan:
    height, width, channels = block.shape
    frame = canvas.frame(height, width) if canvas else (height, width)
    zoom = canvas.zoom(height, width) if canvas else 1.0
    return stacks.Plan(stack, (*frame, channels), block.dtype, zoom)


def file_names(blocks: Sequence[Block], channels: int) -> dict[str, str]:
    """Return the output file for each TIFF and each other image.

    Where two would collide, even on a disk that ignores case, the old extension stays, and then a number is added.
    """
    wanted = {}
    for block in blocks:
        fits_png = not block.stack and block.dtype.name in ("uint8", "uint16") and channels in (1, 3)
        allowed = (".png",) if fits_png else (".tif", ".tiff")
        for name in [block.stack.file] if block.stack else block.names:
            old = PurePosixPath(name).suffix
            stem = name.removesuffix(old) if old.lower() in (*pictures.EXTENSIONS, *tiffs.EXTENSIONS) else name
            wanted[name] = stem, old if old.lower() in allowed else allowed[0]
    folders = {name.rpartition("/")[0] for name in wanted}
    taken = {_fold(str(path)) for folder in folders for path in PurePosixPath(folder, "file").parents}
    files = {}
    # Names that need no change have the first claim.
    for name in sorted(wanted, key=lambda name: "".join(wanted[name]) != name):
        stem, extension = wanted[name]
        file, attempt = stem + extension, 1
        while _fold(file) in taken:
            file = (name if attempt == 1 else f"{name}-{attempt}") + extension
            attempt += 1
        taken.add(_fold(file))
        files[name] = file
    return files


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _write_image(path: Path, image: np.ndarray) -> None:
    if path.suffix.lower() == ".png":
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(image), level=1))
    elif image.shape[-1] == 1:
        tifffile.imwrite(path, image[..., 0])
    else:
        photometric = "rgb" if image.shape[-1] == 3 else "minisblack"
        tifffile.imwrite(path, image, photometric=photometric, planarconfig="contig")
