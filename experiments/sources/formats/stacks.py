"""Writes images back as the TIFF that they came from: with its axes, pixel size and spacing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from ..axes import Layout
from ..blocks import spans

# tifffile derives these from the array, and the overlays would no longer fit scaled images.
_DERIVED = ("ImageJ", "images", "channels", "slices", "frames", "hyperstack", "shape", "truncated", "Overlays", "ROI")
_OME_SCALES = {"X": "PhysicalSizeX", "Y": "PhysicalSizeY", "Z": "PhysicalSizeZ", "T": "TimeIncrement"}
_OME_UNITS = {"micrometer": "\u00b5m", "nanometer": "nm", "millimeter": "mm", "meter": "m", "second": "s"}
_OME_CHANNEL = ("Name", "Color", "Fluor", "EmissionWavelength", "ExcitationWavelength")
_LARGEST_CLASSIC = 2**32 - 2**26


@dataclass(frozen=True, eq=False)
class Stack:
    """One series of a TIFF, which may be a single image.

    Attributes:
        file: the TIFF's name within the source.
        axes: tifffile's letter for each axis of `layout`.
        flavour: "imagej", "ome", or "" for tifffile's own description.
        resolution: pixels for each of `resolution_unit`, across and down.
    """

    file: str
    layout: Layout
    axes: str
    flavour: str
    metadata: dict[str, Any]
    resolution: tuple[float, float]
    resolution_unit: int
    colormap: np.ndarray | None


@dataclass(frozen=True)
class Plan:
    """A stack's new images: their `shape` (H, W, C) and type, and how many times as large as before they are drawn."""

    stack: Stack
    shape: tuple[int, ...]
    dtype: np.dtype
    zoom: float

    @property
    def layout(self) -> Layout:
        return self.stack.layout.resized(self.shape)


@dataclass(frozen=True)
class Slots:
    """Where the images of one series go in a file that is being written."""

    path: Path
    plan: Plan
    offset: int

    def write(self, rows: Sequence[int], images: np.ndarray) -> None:
        layout = self.plan.layout
        stored = np.memmap(self.path, self.plan.dtype, "r+", self.offset, layout.shape)
        layout.view(stored)[layout.index(rows)] = images


def describe_stack(series: Any, file: str, layout: Layout, count: int) -> Stack:
    """Note what must be written again of a series, of whose images the file holds `count`."""
    tiff, page, axes = series.parent, series.keyframe, series.axes
    flavour, metadata = "", {}
    if series.kind == "imagej":
        flavour, metadata = "imagej", tiff.imagej_metadata
    elif series.kind == "shaped":
        metadata = tifffile.tifffile.shaped_description_metadata(page.shaped_description)
    elif (series.kind == "ome" or series.coord_units) and set(axes) <= set("TZCYXS"):
        flavour, metadata = "ome", _ome_metadata(series)
    if count != layout.count:
        # The rest is in other files, or was never recorded.
        layout, axes = Layout((count, *layout.image_shape[:2]), "NYX"), "ZYX" if flavour else "IYX"
    elif [axes.find(letter) for letter in "YX"] != [layout.roles.find(letter) for letter in "YX"]:
        flavour, axes = "", layout.roles.replace("N", "Q")
    kept = {name: value for name, value in metadata.items() if name not in _DERIVED}
    colormap = page.colormap if flavour == "imagej" else None
    is_turned = page.tags.valueof("Orientation", 1) > 4
    resolution = page.resolution[::-1] if is_turned else page.resolution
    return Stack(file, layout, axes, flavour, kept, resolution, page.resolutionunit, colormap)


def create(path: Path, plans: Sequence[Plan]) -> list[Slots]:
    """Write a TIFF with a blank series for each plan. An image that is never filled in stays black, or NaN."""
    flavour = plans[0].stack.flavour
    size = sum(math.prod(plan.layout.shape) * plan.dtype.itemsize for plan in plans)
    is_big = size > _LARGEST_CLASSIC
    flags = {"imagej": flavour == "imagej", "ome": flavour == "ome", "bigtiff": is_big and flavour != "imagej"}
    with tifffile.TiffWriter(path, **flags) as writer:  # type: ignore[arg-type]
        places: list[Any] = [
            writer.write(**_options(plan), returnoffset=True, truncate=is_big and flavour == "imagej") for plan in plans
        ]
    created = [Slots(path, plan, offset) for plan, (offset, _) in zip(plans, places, strict=True)]
    # A full disk is an error here, where in a mapped file it would kill the process.
    with path.open("r+b") as file:
        for slots in created:
            plan = slots.plan
            file.seek(slots.offset)
            for span in spans(math.prod(plan.layout.shape), plan.dtype.itemsize):
                file.write(np.full(span.stop - span.start, np.nan if plan.dtype.kind == "f" else 0, plan.dtype).data)
    return created


def _options(plan: Plan) -> dict[str, Any]:
    """The arguments of `TiffWriter.write`. tifffile calls the channels that share a page its samples, S."""
    stack = plan.stack
    named = zip(stack.axes.ljust(len(plan.layout.shape), "S"), plan.layout.shape, strict=True)
    letters, shape = zip(*(axis for axis in named if axis != ("S", 1)), strict=True)
    axes = "".join(letters)
    are_last = axes[-1] in "SC"
    samples = shape[-1] if are_last else shape[axes.index("S")] if "S" in axes else 1
    pixel_sizes = {name: stack.metadata.get(name) for name in (_OME_SCALES["X"], _OME_SCALES["Y"])}
    scaled = {name: size / plan.zoom for name, size in pixel_sizes.items() if size}
    options = {"shape": shape, "dtype": plan.dtype, "metadata": stack.metadata | scaled | {"axes": axes}}
    if all(stack.resolution):
        options["resolution"] = tuple(value * plan.zoom for value in stack.resolution)
        options["resolutionunit"] = stack.resolution_unit
    if samples == 1:
        return options | ({"photometric": "minisblack"} if stack.colormap is None else {"colormap": stack.colormap})
    photometric = "rgb" if samples == 3 and "S" in axes else "minisblack"
    return options | {"photometric": photometric, "planarconfig": "contig" if are_last else "separate"}


def _ome_metadata(series: Any) -> dict[str, Any]:
    """The calibration of any format that has one, and an OME file's names of the series and its channels."""
    metadata: dict[str, Any] = {"Name": series.name} if series.name else {}
    for axis, name in _OME_SCALES.items():
        if unit := _OME_UNITS.get(series.coord_units.get(axis)):
            metadata |= {name: abs(series.coord_scales.get(axis, 1.0)), f"{name}Unit": unit}
    if series.kind != "ome":
        return metadata
    images = ElementTree.fromstring(series.parent.ome_metadata).findall("{*}Image")
    image = next((image for image in images if image.get("Name", "") == series.name), images[0])
    pixels: Any = image.find("{*}Pixels")
    for name in _OME_SCALES.values():
        if name in pixels.attrib:
            unit = pixels.get(f"{name}Unit", "s" if name == _OME_SCALES["T"] else _OME_UNITS["micrometer"])
            metadata |= {name: float(pixels.get(name)), f"{name}Unit": unit}
    channels = pixels.findall("{*}Channel")
    described = {name: [each.get(name) for each in channels] for name in _OME_CHANNEL}
    return metadata | {"Channel": {name: values for name, values in described.items() if values and all(values)}}
