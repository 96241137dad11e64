"""TIFF files as instruments write them: any depth, floats, many channels, and stacks."""

import logging
import struct
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from .catalog import Block, check_pixels, numbered, spans
from .pictures import describe_picture, over_white, upright
from .preprocessing import full_scale

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Writers often label a stack's axis "channels" for want of a better name.
MOST_CHANNELS = 8
# Opening a stack walks all its pages, so its blocks are larger than others.
_STACK_BLOCK_BYTES = 32 << 20
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)

# Damage is reported as an error that names the file.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def describe_tiff(path: Path, name: str) -> list[Block]:
    """Read a TIFF's headers only. Each page of a stack is an image, named `name#page`."""
    with tifffile.TiffFile(path) as tiff:
        pages: list[Any] = [page.aspage() for page in tiff.pages]
        _check_whole(tiff, pages)
        pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages[:1]
        images = _group_channels(tiff, pages)
    names = numbered(f"{name}#", slice(0, len(images)), len(images)) if len(images) > 1 else [name]
    blocks: list[Block] = []
    for (shape, dtype, plain), group in groupby(zip(names, images, strict=True), lambda pair: _layout(pair[1])):
        run_names, run = zip(*group, strict=True)
        indices = [[page.index for page in image] for image in run]
        if plain:
            for span in spans(len(run), int(np.prod(shape)) * dtype.itemsize, _STACK_BLOCK_BYTES):
                blocks.append(Block(run_names[span], shape, dtype, partial(_read_pages, path, indices[span])))
        else:
            blocks += [describe_picture(path, each, index[0]) for each, index in zip(run_names, indices, strict=True)]
    return blocks


def _check_whole(tiff: tifffile.TiffFile, pages: list[Any]) -> None:
    """Refuse a file of which only some pages can be reached: tifffile just logs that."""
    if not pages:
        raise ValueError("it is cut short or has no pages")
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    if len(link) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, link)[0] >= tiff.filehandle.size:
        raise ValueError(f"it is cut short after page {len(pages)}")
    truncated = tiff.is_shaped and '"truncated": true' in pages[0].description
    if truncated or pages[0].imagedepth > 1 or (tiff.imagej_metadata or {}).get("images", 0) > len(pages):
        raise ValueError("it is a stack that does not have a page for each plane; save it as an image sequence")


def _group_channels(tiff: tifffile.TiffFile, pages: list[Any]) -> list[list[Any]]:
    """The pages of each image: ImageJ and OME files keep each channel on a page of its own."""
    if len(pages) > 1 and pages[0].samplesperpixel == 1 and _layout(pages[:1])[2]:
        series = tiff.series[0]
        outer = series.shape[:-2]
        axis = series.axes.find("C")
        if axis >= 0 and outer[axis] <= MOST_CHANNELS and np.prod(outer) == len(pages):
            indices = np.moveaxis(np.arange(len(pages)).reshape(outer), axis, -1).reshape(-1, outer[axis])
            return [[pages[index] for index in image] for image in indices]
    return [[page] for page in pages]


def _layout(pages: list[Any]) -> tuple[tuple[int, int, int], np.dtype, bool]:
    """An image's shape and type, and whether its samples are plain intensities that need no colour conversion."""
    page = pages[0]
    check_pixels(page.imagelength, page.imagewidth)
    if page.dtype is None or page.dtype.kind == "c":
        raise ValueError(f"its {page.bitspersample}-bit samples are not real numbers of a known type")
    size = (page.imagewidth, page.imagelength) if _orientation(page) > 4 else (page.imagelength, page.imagewidth)
    intensities = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
    profiled = page.photometric == PHOTOMETRIC.RGB and page.bitspersample == 8 and "InterColorProfile" in page.tags
    plain = intensities and page.bitspersample >= 8 and not profiled
    return (*size, len(pages) * (page.samplesperpixel - _has_alpha(page))), page.dtype, plain


def _has_alpha(page: Any) -> bool:
    return len(page.extrasamples) == 1 and page.extrasamples[0] in _ALPHA


def _orientation(page: Any) -> int:
    return int(page.tags.valueof("Orientation", 1))


def _read_pages(path: Path, indices: list[list[int]], side: int | None) -> np.ndarray:
    with tifffile.TiffFile(path) as tiff:
        return np.stack([np.dstack([_read_page(tiff.pages[index]) for index in image]) for image in indices])


def _read_page(page: Any) -> np.ndarray:
    planes, _, height, width, _ = page.shaped
    pixels = np.moveaxis(page.asarray(maxworkers=1).reshape(planes, height, width, -1), 0, 2).reshape(height, width, -1)
    if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u" and full_scale(pixels.dtype):
        pixels = (2**page.bitspersample - 1) - pixels
    if _has_alpha(page):
        pixels = over_white(pixels, premultiplied=page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA)
    return upright(pixels, _orientation(page))
