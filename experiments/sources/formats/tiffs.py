"""TIFF files as instruments write them. tifffile's series and axes say which pages form an image."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...errors import UserError
from ..axes import MOST_CHANNELS, Hints, Layout, unnamed_layout
from ..blocks import Block, numbered
from .pictures import describe_picture
from .stacks import describe_stack
from .tiff_pages import Pages, check_whole, open_tiff
from .tiff_samples import describe_samples, needs_colour_conversion

EXTENSIONS = (".tif", ".tiff", ".btf", ".lsm", ".stk", ".svs")
_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_COMPANION = re.compile(r"(.*\W)?(thumbnail|label|macro|overview|preview)( image)?", re.IGNORECASE)
_THUMBNAIL_FACTOR = 4
# Opening a compressed stack walks its pages, so its blocks are larger than others.
_COMPRESSED_BLOCK_BYTES = 16 << 20


def is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _SIGNATURES


def describe_tiff(path: Path, name: str, hints: Hints) -> list[Block]:
    """Read a TIFF's headers only. Where it holds several images, they are named `name#number`."""
    with open_tiff(path) as tiff:
        check_whole(tiff)
        found = _find_series(tiff)
        chosen = [series for series in found if not _is_companion(series, found[0])] or found[:1]
        if len(chosen) > 1 and chosen[0].kind == "generic":
            chosen = list(_in_page_order(chosen))
        blocks = [block for series in chosen for block in _describe_series(series, path, name, hints)]
    total = sum(map(len, blocks))
    names = iter(numbered(f"{name}#", range(total), total) if total > 1 else [name])
    return [replace(block, names=[next(names) for _ in block.rows]) for block in blocks]


def _find_series(tiff: Any) -> list[Any]:
    """A lone page is its own series, unless it describes more. The search is slow, and may open every file of a set."""
    page = tiff.pages.first
    is_one_of_many = page.is_ome and page.description.count("FileName=") > 1
    if len(tiff.pages) == 1 and (is_one_of_many or not (page.description or page.is_stk)):
        return [tifffile.TiffPageSeries([page], kind="generic")]
    return list(tiff.series)


def _is_companion(series: Any, first: Any) -> bool:
    """Whether a series is only a thumbnail, a slide's label or the like, by its flags, its name or its size."""
    page = series.keyframe
    down, across = first.keyframe.imagelength / page.imagelength, first.keyframe.imagewidth / page.imagewidth
    is_miniature = len(series) == 1 and down >= _THUMBNAIL_FACTOR and math.isclose(down, across, rel_tol=0.1)
    is_named_so = bool(_COMPANION.fullmatch(series.name)) and series is not first
    return bool(page.is_reduced or page.is_mask or is_named_so or is_miniature)


def _in_page_order(found: Sequence[Any]) -> Iterator[Any]:
    """Without a description, tifffile sorts pages into series by how they are stored, which can shuffle a stack."""
    pages = sorted((page for series in found for page in series), key=lambda page: page.index)
    for (shape, axes, dtype, _), group in groupby(pages, _form):
        alike = list(group)
        yield tifffile.TiffPageSeries(alike, (len(alike), *shape), dtype, f"I{axes}", kind="generic")


def _form(page: Any) -> tuple[Any, ...]:
    return page.shape, page.axes, page.dtype, page.keyframe.photometric


def _describe_series(series: Any, path: Path, name: str, hints: Hints) -> list[Block]:
    is_plain_colour = series.axes.endswith("S") and series.shape[-1] == 3
    given = None if is_plain_colour else hints.given(series.shape)
    pages = Pages.of(series, path, given or _layout(series, hints))
    if needs_colour_conversion(series):
        pictures = [describe_picture(path, "", frame=page.index) for page in series if page is not None]
        stack = describe_stack(series, name, pages.layout, len(pictures))
        return [replace(picture, rows=[row], stack=stack) for row, picture in enumerate(pictures)]
    samples = describe_samples(series, pages, are_axes_given=given is not None, format_1=hints.format_1)

    def load(rows: Sequence[int], side: int | None) -> np.ndarray:
        return samples.interpret(pages.read(rows))

    count = len(pages.rows)
    stack = describe_stack(series, name, pages.layout, count)
    block = Block([""] * count, samples.shape, samples.dtype, load, range(count), stack=stack)
    return list(block.parts(_COMPRESSED_BLOCK_BYTES) if pages.offset is None else block.parts())


def _layout(series: tifffile.TiffPageSeries, hints: Hints) -> Layout:
    shape, axes = series.shape, series.axes
    if len(shape) < 2:
        raise UserError(f"it holds an array shaped {shape}, which is not an image")
    if "S" in axes:
        return Layout.named(shape, axes.replace("C", "N").replace("S", "C"))
    if "C" in axes:
        # Writers call a stack's axis "channels" for want of a better name.
        is_stack = shape[axes.index("C")] > MOST_CHANNELS and not axes.endswith("C")
        return Layout.named(shape, axes.replace("C", "N") if is_stack else axes)
    if re.fullmatch("[QI]*YX", axes) or not {"Y", "X"} <= set(axes):
        return unnamed_layout(shape, hints)
    return Layout.named(shape, axes)
