"""The same picture gives the same tensor however it was saved."""

import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tensorflow as tf
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from experiments.sources.loading import load_source
from experiments.sources.pixels import to_unit

RANDOM = np.random.default_rng(0)
COLOUR = np.asarray(Image.fromarray(RANDOM.integers(0, 256, (3, 4, 3), np.uint8)).resize((48, 32), Image.BICUBIC))
GREY = np.asarray(Image.fromarray(COLOUR).convert("L"))


def read(path, **options):
    return to_unit(load_source(path, **options).everything.images)


def pillow(pixels, mode=None, **options):
    return lambda path: Image.fromarray(pixels).convert(mode).save(path, **options)


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


def png(pixels):
    return lambda path: path.write_bytes(imagecodecs.png_encode(pixels))


def deep(pixels):
    return pixels.astype(np.uint16) * 257


def opaque(pixels):
    return np.dstack([pixels, np.full(pixels.shape[:2], np.iinfo(pixels.dtype).max, pixels.dtype)])


SAVED = [
    ("rgb.png", COLOUR, pillow(COLOUR), 0),
    ("alpha.PNG", COLOUR, pillow(COLOUR, "RGBA"), 0),
    ("deep.png", COLOUR, png(deep(COLOUR)), 0),
    ("deep alpha.png", COLOUR, png(opaque(deep(COLOUR))), 0),
    ("caf\u00e9.bmp", COLOUR, pillow(COLOUR), 0),
    ("a.webp", COLOUR, pillow(COLOUR, lossless=True), 0),
    ("a.ppm", COLOUR, pillow(COLOUR), 0),
    ("a.jp2", COLOUR, pillow(COLOUR), 0),
    ("a.JPEG", COLOUR, pillow(COLOUR, quality=98, subsampling=0, progressive=True), 2),
    ("cmyk.jpg", COLOUR, pillow(COLOUR, "CMYK", quality=98), 2),
    ("a.HEIC", COLOUR, pillow(COLOUR, quality=95, chroma=444), 2),
    ("heic named.jpg", COLOUR, pillow(COLOUR, format="HEIF", quality=95, chroma=444), 2),
    ("a.avif", COLOUR, pillow(COLOUR, quality=98, subsampling="4:4:4"), 2),
    ("depth.jpg", COLOUR, pillow(COLOUR, format="MPO", save_all=True, append_images=[Image.new("RGB", (9, 9))]), 8),
    ("palette.gif", COLOUR, pillow(COLOUR), 8),
    ("palette.tif", COLOUR, lambda path: Image.fromarray(COLOUR).quantize().save(path), 8),
    ("cmyk.tif", COLOUR, pillow(COLOUR, "CMYK"), 0),
    ("jpeg.tif", COLOUR, tiff(COLOUR, compression="jpeg", compressionargs={"level": 98}), 6),
    ("lzw.tiff", COLOUR, tiff(deep(COLOUR), compression="lzw", predictor=True, tile=(16, 16)), 0),
    ("planar.tif", COLOUR, tiff(np.moveaxis(COLOUR, -1, 0), photometric="rgb", planarconfig="separate"), 0),
    ("alpha.tif", COLOUR, tiff(opaque(deep(COLOUR)), photometric="rgb"), 0),
    ("channels.tif", COLOUR, tiff(np.moveaxis(COLOUR, -1, 0), imagej=True, metadata={"axes": "CYX"}), 0),
    ("grey.png", GREY, pillow(GREY), 0),
    ("grey alpha.png", GREY, pillow(GREY, "LA"), 0),
    ("grey palette.png", GREY, pillow(GREY, "P"), 0),
    ("grey palette.tif", GREY, pillow(GREY, "P"), 0),
    ("grey.gif", GREY, pillow(GREY), 0),
    ("grey.bmp", GREY, pillow(GREY), 0),
    ("grey deep.png", GREY, png(deep(GREY)), 0),
    ("grey deep alpha.png", GREY, png(opaque(deep(GREY))), 0),
    ("grey deep.pgm", GREY, pillow(deep(GREY)), 0),
    ("big endian.tif", GREY, tiff(deep(GREY), byteorder=">", bigtiff=True), 0),
    ("inverted.tif", GREY, tiff(65535 - deep(GREY), photometric="miniswhite"), 0),
    ("float.tif", GREY, tiff(GREY / 255), 0),
    ("twelve in sixteen.tif", GREY, tiff(np.rint(GREY / 255 * 4095).astype(np.uint16)), 0.05),
    ("packed.tif", GREY > 99, tiff(GREY > 99, photometric="minisblack"), 0),
    ("bits.png", GREY > 99, pillow(GREY > 99), 0),
]


@pytest.mark.parametrize(("name", "picture", "save", "levels"), SAVED, ids=[case[0] for case in SAVED])
def test_every_way_of_saving_gives_the_same_tensor(tmp_path, name, picture, save, levels):
    save(tmp_path / name)
    expected = np.atleast_3d(picture * 255.0 if picture.dtype == bool else picture)[None]
    images = read(tmp_path)
    assert images.shape == expected.shape
    assert np.abs(images * 255 - expected).mean() <= levels + 1e-4


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tif", "cmyk.tif", "a.heic"])
def test_orientation_is_applied_once(tmp_path, name, orientation):
    image = Image.fromarray(COLOUR).convert("CMYK" if "cmyk" in name else "RGB")
    exif = image.getexif()
    exif[274] = orientation
    image.save(tmp_path / name, exif=exif.tobytes(), **({"lossless": True} if name == "a.webp" else {}))
    expected = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    assert np.abs(read(tmp_path)[0] * 255 - expected).mean() < (8 if name == "a.heic" else 1e-4)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_transparent_pixels_are_white_whatever_they_hide(tmp_path, name):
    pixels = opaque(COLOUR)
    pixels[:8, :, 3], pixels[8:16, :, 3] = 0, 51
    pillow(pixels, **({"lossless": True} if name == "a.webp" else {}))(tmp_path / name)
    expected = Image.alpha_composite(Image.new("RGBA", (48, 32), "white"), Image.fromarray(pixels))
    np.testing.assert_allclose(read(tmp_path)[0] * 255, np.asarray(expected)[..., :3], atol=1.001)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg", "a.heic"])
def test_a_colour_profile_is_converted_to_srgb(tmp_path, name):
    profile = imagecodecs.cms_profile("adobergb")
    muted = COLOUR // 2 + 64
    wide = ImageCms.profileToProfile(
        Image.fromarray(muted), ImageCms.createProfile("sRGB"), ImageCms.core.profile_frombytes(profile)
    )
    options = {"a.jpg": {"quality": 100, "subsampling": 0}, "a.heic": {"quality": -1, "chroma": 444}}.get(name, {})
    wide.save(tmp_path / name, icc_profile=profile, **options)
    assert np.abs(np.asarray(wide, float) - muted).mean() > 2
    assert np.abs(read(tmp_path)[0] * 255 - muted).mean() < 1


def test_a_damaged_profile_is_ignored(tmp_path):
    pillow(COLOUR, icc_profile=b"not a profile")(tmp_path / "a.png")
    np.testing.assert_array_equal(load_source(tmp_path).everything.images[0], COLOUR)


def test_a_ten_bit_phone_picture_is_read(tmp_path):
    pillow_heif.from_bytes("RGB;16", (48, 32), deep(COLOUR).tobytes()).save(tmp_path / "a.heic", quality=95, chroma=444)
    assert np.abs(read(tmp_path)[0] * 255 - COLOUR).mean() < 2


@pytest.mark.parametrize(("name", "save"), [("a.png", png), ("a.tif", tiff)])
@pytest.mark.parametrize("shape", [(9, 11), (9, 11, 3)])
def test_sixteen_bits_keep_their_depth(tmp_path, name, save, shape):
    pixels = np.random.default_rng(1).integers(0, 65536, shape, np.uint16)
    save(pixels)(tmp_path / name)
    np.testing.assert_array_equal(load_source(tmp_path).everything.images[0], np.atleast_3d(pixels))


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"compression": "zlib", "metadata": None}])
def test_a_stack_is_read_whole(tmp_path, options):
    stack = np.random.default_rng(2).integers(0, 65536, (12, 9, 11), np.uint16)
    tifffile.imwrite(tmp_path / "cells.tif", stack, **options)
    everything = load_source(tmp_path).everything
    np.testing.assert_array_equal(everything.images[..., 0], stack)
    assert everything.names == [f"cells.tif#{page:02d}" for page in range(12)]


@pytest.mark.parametrize(("axes", "options"), [("ZCYX", {"imagej": True}), ("CZYX", {"ome": True})])
def test_a_hyperstack_keeps_its_channels_together(tmp_path, axes, options):
    stack = np.random.default_rng(3).integers(0, 65536, (5, 2, 9, 11), np.uint16)
    stored = stack if axes == "ZCYX" else stack.swapaxes(0, 1)
    tifffile.imwrite(tmp_path / "cells.tif", stored, metadata={"axes": axes}, **options)
    np.testing.assert_array_equal(load_source(tmp_path).everything.images, np.moveaxis(stack, 1, -1))


def test_a_thumbnail_is_not_a_page_of_a_stack(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(GREY)
        writer.write(GREY[::4, ::4], subfiletype=1)
    assert load_source(tmp_path).everything.names == ["a.tif"]


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"compression": "zlib", "metadata": None}])
@pytest.mark.parametrize("share", [0.001, 0.3, 0.6, 0.95])
def test_a_cut_stack_is_refused_by_name(tmp_path, options, share):
    path = tmp_path / "cells.tif"
    tifffile.imwrite(path, np.random.default_rng(2).integers(0, 65536, (12, 30, 30), np.uint16), **options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(ValueError, match=r"Cannot read cells\.tif"):
        load_source(tmp_path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_an_image_past_the_pixel_limit_is_refused_from_its_header(tmp_path, side):
    content = bytearray(imagecodecs.png_encode(GREY))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    with pytest.raises(ValueError, match=r"huge\.png.*limit of 150,000,000 pixels"):
        load_source(tmp_path, size=32)


def test_a_large_jpeg_decoded_at_reduced_size_looks_the_same(tmp_path):
    Image.fromarray(COLOUR).resize((1203, 801)).save(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        expected = np.asarray(ImageOps.fit(image, (32, 32)))
    assert np.abs(read(tmp_path, size=32, crop=True)[0] * 255 - expected).mean() < 1


def test_the_png_suite_agrees_with_other_decoders(shared_data):
    files = sorted((shared_data / "imagefiles" / "pngsuite").glob("*.png"))
    assert len(files) > 30
    for file in files:
        # Pillow cuts 16 bits to 8, and TensorFlow misreads fewer than 8.
        if "16" not in file.name:
            pixels = np.asarray(Image.open(file).convert("RGBA"))
        else:
            pixels = tf.io.decode_png(file.read_bytes(), 4, tf.uint16 if "16" in file.name else tf.uint8).numpy()
        pixels = to_unit(pixels)
        expected = pixels[..., :3] * pixels[..., 3:] + 1 - pixels[..., 3:]
        images = read(file)
        assert images.shape[-1] == (1 if file.name[4] in "04" else 3), file.name
        assert np.abs(images[0] - expected).max() < (1e-5 if "16" in file.name else 2e-3), file.name


def test_the_eight_exif_files_come_out_the_same_way_up(shared_data):
    images = read(shared_data / "imagefiles" / "exif_orientation", size="90x60")
    assert len(images) == 8
    # Each has its own number drawn on it, so they differ a little.
    assert np.abs(images - images[0]).mean(axis=(1, 2, 3)).max() < 0.01
    assert np.abs(images[0, :, ::-1] - images[0]).mean() > 0.05


def test_pillows_samples_agree_across_formats(shared_data):
    folder = shared_data / "imagefiles" / "pillow"
    for file in folder.glob("hopper.*"):
        assert np.abs(read(file) - read(folder / "hopper.png")).mean() < 0.03, file.name
    for file in folder.glob("16bit*"):
        with Image.open(file) as image:
            np.testing.assert_allclose(read(file, intensity="0:65535")[0, ..., 0] * 65535, image, atol=0.01)
    assert len(load_source(folder).everything) == len(list(folder.glob("*.*")))


def test_the_caltech_sample_agrees_with_tensorflow(shared_data):
    everything = load_source(shared_data / "caltech256", size=24, crop=True).everything
    assert (len(everything), len(set(everything.labels))) == (1100, 256)
    for name, image in list(zip(everything.names, everything.images, strict=True))[::10]:
        pixels = tf.io.decode_jpeg((shared_data / "caltech256" / name).read_bytes(), 3).numpy()
        assert np.abs(np.asarray(ImageOps.fit(Image.fromarray(pixels), (24, 24)), float) - image).mean() < 4, name


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("name", ["a.jp2", "a.j2k", "binary.pnm", "text.pnm"])
def test_deep_jpeg_2000_and_netpbm_keep_their_values(tmp_path, name, bits, channels):
    pixels = np.random.default_rng(0).integers(0, 2**bits, (9, 11, channels), np.uint16)
    header = f"P{2 + channels // 3 + 3 * (name == 'binary.pnm')}\n# a comment\n11 9\n{2**bits - 1}\n".encode()
    contents = {"binary.pnm": pixels.astype(">u2").tobytes(), "text.pnm": " ".join(map(str, pixels.flat)).encode()}
    options = {"level": 0, "codecformat": name[2:], "bitspersample": bits}
    (tmp_path / name).write_bytes(
        header + contents[name] if name in contents else imagecodecs.jpeg2k_encode(pixels, **options)
    )
    np.testing.assert_array_equal(load_source(tmp_path, intensity=65535).everything.images[0], pixels, strict=True)


def test_a_profile_is_judged_by_its_colours_and_not_by_its_name(tmp_path):
    def saved_with(profile):
        pillow(COLOUR, icc_profile=profile)(tmp_path / "a.png")
        return load_source(tmp_path).everything.images[0]

    wide = imagecodecs.cms_profile("displayp3")
    misnamed = wide.replace("Display P3".encode("utf-16-be"), "sRGB, wide".encode("utf-16-be"))
    assert misnamed != wide
    np.testing.assert_array_equal(saved_with(misnamed), saved_with(wide))
    assert np.abs(saved_with(wide).astype(int) - COLOUR).mean() > 2
    np.testing.assert_array_equal(saved_with(imagecodecs.cms_profile("srgb")), COLOUR)


def test_a_png_with_a_long_editing_history_is_read(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("history", "edit " * 2_000_000, zip=True)
    pillow(COLOUR, pnginfo=text)(tmp_path / "a.png")
    np.testing.assert_array_equal(load_source(tmp_path).everything.images[0], COLOUR)
