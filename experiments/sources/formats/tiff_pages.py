"""Finds and reads the stored values of a TIFF's images, and refuses what is cut short or damaged."""

import logging
import math
import struct
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...errors import UserError
from ..axes import Layout

ABSENT = -1
_DESCRIPTION = 270
_is_decoding = ContextVar("is_decoding", default=False)


def _refuse_damage(record: logging.LogRecord) -> bool:
    """tifffile fills damaged pixels with black, and says so only by logging an error."""
    if record.levelno >= logging.ERROR and _is_decoding.get():
        raise UserError("its pixels are damaged or cut short")
    return False


logging.getLogger("tifffile").addFilter(_refuse_damage)


def open_tiff(path: Path) -> tifffile.TiffFile:
    # Micro-Manager's own index spans files and bypasses the pages; its OME header says the same.
    return tifffile.TiffFile(path, is_mmstack=False, is_ndtiff=False)


def check_whole(tiff: Any) -> None:
    """Refuse a file of which only some pages can be reached."""
    if not (count := len(tiff.pages)):
        raise UserError("it is cut short or has no pages")
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    if len(link) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, link)[0] >= tiff.filehandle.size:
        raise UserError(f"it is cut short after page {count}")
    page = tiff.pages.first
    # The description says which pages are channels. It often lies last in the file, and tifffile drops it in silence.
    if _DESCRIPTION not in page.tags and _DESCRIPTION in _declared_tags(tiff):
        raise UserError("it is cut short, and has lost its description")
    promised = (tiff.imagej_metadata or {}).get("images", 1) // page.samplesperpixel
    if count == 1 and promised > 1 and page.dataoffsets[0] + promised * page.nbytes > tiff.filehandle.size:
        raise UserError("it is cut short")


@dataclass(frozen=True)
class Pages:
    """Where the values of one series lie.

    Attributes:
        rows: the series' images that this file holds. An OME series may go on in other files.
        offset: where the values start, if they lie in order and uncompressed.
        numbers: otherwise the number of the page, or ABSENT, for each index of the axes that come before a page's own.
    """

    path: Path
    layout: Layout
    dtype: np.dtype
    rows: Sequence[int]
    offset: int | None = None
    numbers: np.ndarray | None = None

    @classmethod
    def of(cls, series: Any, path: Path, layout: Layout) -> Pages:
        tiff = series.parent
        if series.keyframe.dtype is None or series.dtype.kind == "c":
            raise UserError(f"its {series.keyframe.bitspersample}-bit samples are not real numbers of a known type")
        if series.dataoffset is not None and not series.is_multifile and series.dtype.kind != "b":
            _check_end(series.dataoffset + series.nbytes, tiff)
            return cls(path, layout, series.dtype.newbyteorder(tiff.byteorder), range(layout.count), series.dataoffset)
        own = [page if page is not None and page.parent.filehandle.path == str(path) else None for page in series]
        for page in filter(None, own):
            _check_end(np.add(page.dataoffsets, page.databytecounts).max(), page.parent)
        outer_axes = next(count for count in range(series.ndim + 1) if math.prod(series.shape[:count]) == len(own))
        numbers = np.reshape([ABSENT if page is None else page.index for page in own], series.shape[:outer_axes])
        rows = _whole_images(numbers != ABSENT, layout)
        if not rows and series.is_multifile and any(own):
            # Each channel has a file of its own, so this one holds grey images.
            return cls.of(series, path, Layout(layout.shape, layout.roles.replace("C", "N")))
        return cls(path, layout, series.dtype, rows, numbers=numbers)

    def read(self, rows: Sequence[int]) -> np.ndarray:
        """Return the stored values (N, H, W, C) of some of the images that are present."""
        if self.offset is None:
            with open_tiff(self.path) as tiff:
                decoded: dict[int, np.ndarray] = {}
                return np.stack([self._image(tiff, self.rows[row], decoded) for row in rows])
        shape = self.layout.shape
        if len(rows) == self.layout.count:
            # Mapping a small file takes longer than reading it.
            stored = np.fromfile(self.path, self.dtype, math.prod(shape), offset=self.offset).reshape(shape)
            images = self.layout.view(stored).reshape(-1, *self.layout.image_shape)
        else:
            images = self.layout.view(np.memmap(self.path, self.dtype, "r", self.offset, shape))[
                self.layout.index(rows)
            ]
        return np.asarray(images, self.dtype.newbyteorder("="), order="C")

    def _image(self, tiff: Any, row: int, decoded: dict[int, np.ndarray]) -> np.ndarray:
        """Assemble one image. `decoded` keeps the pages, each of which may hold several images."""
        assert self.numbers is not None
        places = (slice(place, place + 1) for place in np.unravel_index(row, self.layout.stack_shape))
        key = [next(places) if role == "N" else slice(None) for role in self.layout.roles]
        outer = self.numbers.ndim
        numbers = self.numbers[*key[:outer], ...]
        for number in set(numbers.ravel().tolist()) - set(decoded):
            decoded[number] = _decode(tiff.pages[number])
        pages = np.stack([decoded[number] for number in numbers.ravel().tolist()])
        values = pages.reshape(numbers.shape + self.layout.shape[outer:])[..., *key[outer:]]
        return self.layout.view(values).reshape(self.layout.image_shape)


def _declared_tags(tiff: Any) -> list[int]:
    """The codes in the first page's directory, whether or not their values can be read."""
    form, file = tiff.tiff, tiff.filehandle
    file.seek(tiff.pages.first.offset)
    (count,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
    entries = np.frombuffer(file.read(count * form.tagsize), f"{tiff.byteorder}u2")
    return entries.reshape(count, -1)[:, 0].tolist()


def _whole_images(has_page: np.ndarray, layout: Layout) -> list[int]:
    """The images that have all their pages. `has_page` has the layout's first axes."""
    page_axes = tuple(range(has_page.ndim, len(layout.shape)))
    is_whole = layout.view(np.expand_dims(has_page, page_axes)).all(axis=(-3, -2, -1))
    return np.flatnonzero(np.broadcast_to(is_whole, (1, *layout.stack_shape))).tolist()


def _check_end(end: int, tiff: Any) -> None:
    if end > tiff.filehandle.size:
        raise UserError("it is cut short")


def _decode(page: Any) -> np.ndarray:
    with _is_decoding.set(True):
        return page.asarray(maxworkers=1)
