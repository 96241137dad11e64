"""A TIFF is read as the images that it holds, and is written back as the TIFF that it was."""

import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments import UserError, read_images
from experiments.sources.formats import writing
from experiments.sources.geometry import Canvas
from experiments.sources.reader import Reader
from experiments.sources.reading import Reading

GREY = {"photometric": "minisblack"}
RAMP = np.arange(256, dtype=np.uint16)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def values(*shape, dtype=np.uint16):
    return np.random.default_rng(len(shape)).integers(0, np.iinfo(dtype).max, shape, dtype)


def read(path, **options):
    return read_images(path, **options).images


def as_images(array, axes):
    """The independent reference: (N, H, W, C) by einsum."""
    stack = "".join(letter for letter in axes if letter not in "YXC")
    ordered = np.einsum(f"{axes}->{stack}YX{'C' * ('C' in axes)}", array)
    return ordered.reshape(-1, *(array.shape[axes.index(letter)] if letter in axes else 1 for letter in "YXC"))


def copy(path, out, canvas=None, **options):
    """Write a source again through the writer, with its own images."""
    reader = Reader(path, Reading(**options))
    blocks = list(reader.blocks())
    channels = blocks[0].shape[2]
    writer = writing.Writer(blocks, writing.file_names(blocks, channels), canvas)
    writer.write(out, ([(part.block, part.images)] for part in reader.decode(blocks, channels, canvas)))
    return out / path.name


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cells.tif"


@settings(max_examples=40)
@given(st.permutations("TZC"), st.integers(0, 3), st.sampled_from(["", "ome"]), st.sampled_from([None, "zlib"]))
def test_named_axes_in_any_order_are_read_and_written_back(tmp_path_factory, order, count, flavour, compression):
    folder, axes = tmp_path_factory.mktemp("axes"), "".join(order[:count]) + "YX"
    array = values(*({"T": 2, "Z": 5, "C": 3, "Y": 9, "X": 11}[letter] for letter in axes))
    path = folder / "a.tif"
    tifffile.imwrite(path, array, ome=bool(flavour), compression=compression, metadata={"axes": axes}, **GREY)
    np.testing.assert_array_equal(read(path), as_images(array, axes))
    with tifffile.TiffFile(copy(path, folder / "out")) as tiff:
        assert (tiff.series[0].axes, tiff.is_ome) == (axes, bool(flavour))
        np.testing.assert_array_equal(tiff.asarray(), array, strict=True)


@pytest.mark.parametrize(
    ("shape", "axes", "options"),
    [
        ((12, 10, 2), "YXC", {}),
        ((12, 10, 4), "YXC", {}),
        ((12, 10, 8), "YXC", {"metadata": None, "compression": "lzw"}),
        ((12, 10, 1), "YXC", {}),
        ((3, 12, 10, 5), "ZYXC", {}),
        ((12, 10, 20), "YXC", {"metadata": {"axes": "YXC"}}),
        ((4, 12, 10), "CYX", {}),
        ((6, 4, 12, 10), "ZCYX", {}),
        ((3, 12, 10), "ZYX", {"metadata": {"axes": "ZYX"}}),
        ((4, 12, 10), "ZYX", {"metadata": {"axes": "ZYX"}, "compression": "zlib"}),
        ((20, 8, 8), "ZYX", {}),
        ((5, 32, 32), "ZYX", {"volumetric": True, "tile": (2, 16, 16)}),
        ((12, 9, 11), "ZYX", {"truncate": True, "byteorder": ">"}),
        ((6, 2, 9, 11), "ZCYX", {"truncate": True, "imagej": True}),
    ],
)
def test_an_array_is_read_as_what_it_holds_and_written_back(path, tmp_path, shape, axes, options):
    tifffile.imwrite(path, array := values(*shape), **options)
    np.testing.assert_array_equal(read(path), as_images(array, axes))
    written = copy(path, tmp_path / "out")
    np.testing.assert_array_equal(tifffile.imread(written), array, strict=True)
    np.testing.assert_array_equal(read(written), read(path))


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_doubtful_cube_asks_for_its_axes(path, tmp_path, compression):
    tifffile.imwrite(path, array := values(24, 24, 12), compression=compression)
    with pytest.raises(UserError, match=r"cells\.tif.*\(24, 24, 12\).*--axes NYX.*--axes YXC"):
        read(path)
    for axes in "ZYX", "YXC", "YXZ":
        np.testing.assert_array_equal(read(path, axes=axes), as_images(array, axes))
        np.testing.assert_array_equal(tifffile.imread(copy(path, tmp_path / axes, axes=axes)), array)


def test_a_table_for_display_leaves_the_values_and_a_palette_gives_its_colours(path):
    indices = values(2, 9, 11, dtype=np.uint8)
    tifffile.imwrite(path, indices, imagej=True, colormap=[0 * RAMP, 257 * RAMP, 0 * RAMP], metadata={"axes": "ZYX"})
    np.testing.assert_array_equal(read(path)[..., 0], indices)
    palette = values(3, 256, dtype=np.uint8)
    for scale, imagej in (1, False), (257, True):
        tifffile.imwrite(path, indices[0], imagej=imagej, colormap=palette * np.uint16(scale))
        np.testing.assert_array_equal(read(path)[0], palette.T[indices[0]])


@pytest.mark.parametrize("ome", [True, False])
def test_every_series_is_read_and_written_but_not_thumbnails_or_smaller_levels(path, tmp_path, ome):
    positions = values(2, 2, 32, 32)
    with tifffile.TiffWriter(path, ome=ome) as tiff:
        for position in positions:
            tiff.write(position, subifds=1, metadata={"axes": "CYX"})
            tiff.write(position[:, ::2, ::2], subfiletype=1)
        tiff.write(positions[0, 0, :5, :7], **({"metadata": {"Name": "Thumbnail"}} if ome else {"subfiletype": 1}))
    assert read_images(path).names == ["cells.tif#0", "cells.tif#1"]
    np.testing.assert_array_equal(read(path), as_images(positions, "PCYX"))
    with tifffile.TiffFile(copy(path, tmp_path / "out")) as tiff:
        np.testing.assert_array_equal([series.asarray() for series in tiff.series], positions)


@pytest.mark.parametrize("split", ["Z", "C"])
def test_an_ome_set_in_several_files_gives_each_plane_once(tmp_path, split):
    planes, other = values(2, 2, 9, 11), "C" if split == "Z" else "Z"
    entries = "".join(
        f'<TiffData IFD="{page}" First{split}="{file}" First{other}="{page}" PlaneCount="1">'
        f'<UUID FileName="{file}.ome.tif">urn:uuid:{file}</UUID></TiffData>'
        for file, page in np.ndindex(2, 2)
    )
    for file in range(2):
        header = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{file}">'
            '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint16" SizeX="11" SizeY="9" '
            f'SizeC="2" SizeZ="2" SizeT="1">{entries}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{file}.ome.tif", planes[file], description=header, metadata=None, ome=False)
    np.testing.assert_array_equal(read(tmp_path), as_images(planes, "ZCYX" if split == "Z" else "FZYX"))
    written = copy(tmp_path / "1.ome.tif", tmp_path / "out")
    np.testing.assert_array_equal(read(written), read(tmp_path / "1.ome.tif"))


def test_a_metamorph_stack_has_all_its_planes(tmp_path):
    stack, path = values(4, 9, 11), tmp_path / "a.stk"
    tags = [(33628, "I", 2, (0, 0), True), (33629, "2I", 12, (2, 1, 2451545, 0, 2451545, 0) * 4, True)]
    tifffile.imwrite(path, stack[0], metadata=None, extratags=tags)
    header = path.read_bytes().replace(struct.pack("<HHI", 33629, 5, 12), struct.pack("<HHI", 33629, 5, 4))
    path.write_bytes(header + stack[1:].tobytes())
    np.testing.assert_array_equal(read(tmp_path)[..., 0], stack)
    np.testing.assert_array_equal(tifffile.imread(copy(path, tmp_path / "out").with_suffix(".tif")), stack)


@pytest.mark.parametrize(
    "options",
    [{}, {"compression": "lzw"}, {"compression": "packbits"}, {"tile": (16, 16)}, {"imagej": True, "truncate": True}],
)
@pytest.mark.parametrize("planes", [1, 5])
def test_a_half_copied_file_is_refused(path, options, planes):
    tifffile.imwrite(path, values(planes, 48, 48), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(UserError, match=r"cells\.tif.*cut short"):
        read(path)


def test_a_damaged_page_costs_only_itself_and_comes_back_as_nan(path, tmp_path):
    stack = (values(5, 16, 16) / 65535).astype(np.float32)
    stack[1, 3, 3] = np.inf
    tifffile.imwrite(path, stack, compression="packbits")
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages[3].tags["StripByteCounts"].overwrite(130)
    with pytest.raises(UserError, match=r"cells\.tif#1.*infinite"):
        read(path)
    np.testing.assert_array_equal(read(path, skip_unreadable=True)[..., 0], stack[::2])
    stack[1::2] = np.nan
    np.testing.assert_array_equal(tifffile.imread(copy(path, tmp_path / "out", skip_unreadable=True)), stack)


def test_floats_where_zero_is_white_are_inverted_or_refused(path):
    image = (values(9, 11) / 65535).astype(np.float32)
    tifffile.imwrite(path, 1 - image, photometric="miniswhite")
    np.testing.assert_allclose(read(path)[0, ..., 0], image, atol=1e-6)
    tifffile.imwrite(path, 9 * image, photometric="miniswhite")
    with pytest.raises(UserError, match="zero is white"):
        read(path)


@pytest.mark.parametrize(("canvas", "zoom"), [(None, 1), (Canvas(8, 12), 0.5)])
@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "resolution": (4, 4), "metadata": {"spacing": 2.0, "unit": "um", "finterval": 3.0}},
        {"ome": True, "metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2.0}},
    ],
    ids=["imagej", "ome"],
)
def test_pixel_size_follows_the_scaling_and_spacing_stays(path, tmp_path, options, canvas, zoom):
    tifffile.imwrite(path, values(2, 3, 2, 16, 24), **options | {"metadata": options["metadata"] | {"axes": "TZCYX"}})
    with tifffile.TiffFile(path) as old, tifffile.TiffFile(copy(path, tmp_path / "out", canvas)) as new:
        before, after = old.series[0], new.series[0]
        assert (after.kind, after.axes, after.shape) == (before.kind, "TZCYX", (2, 3, 2, 16 * zoom, 24 * zoom))
        assert after.coord_units == before.coord_units
        assert after.coord_scales == before.coord_scales | {"X": 0.25 / zoom, "Y": 0.25 / zoom}


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"compression": "jpeg"}])
def test_a_colour_stack_stays_in_colour(path, tmp_path, options):
    tifffile.imwrite(path, values(2, 16, 16, 3, dtype=np.uint8), photometric="rgb", **options)
    with tifffile.TiffFile(copy(path, tmp_path / "out")) as tiff:
        assert tiff.pages.first.photometric == tifffile.PHOTOMETRIC.RGB
        np.testing.assert_array_equal(tiff.asarray(), read(path))


def test_pages_that_are_stored_differently_keep_their_order_and_a_miniature_is_left_out(path, tmp_path):
    stack = values(6, 40, 48)
    with tifffile.TiffWriter(path) as tiff:
        for number, page in enumerate(stack):
            tiff.write(page, compression="zlib" if number % 3 == 1 else None, metadata=None)
        tiff.write(values(5, 6, 3, dtype=np.uint8), metadata=None)
    np.testing.assert_array_equal(read(path)[..., 0], stack)
    np.testing.assert_array_equal(tifffile.imread(copy(path, tmp_path / "out")), stack)


def test_an_ome_file_that_lost_the_end_of_its_header_is_refused(path):
    tifffile.imwrite(path, values(6, 9, 11), ome=True, metadata={"axes": "CYX"})
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(UserError, match="cut short"):
        read(path)


def test_each_series_keeps_its_own_description(path, tmp_path):
    with tifffile.TiffWriter(path) as tiff:
        for spacing in 1, 7:
            tiff.write(values(2, 9, 11), metadata={"axes": "ZYX", "spacing": spacing})
    with tifffile.TiffFile(copy(path, tmp_path / "out")) as tiff:
        assert [each["spacing"] for each in tiff.shaped_metadata] == [1, 7]
