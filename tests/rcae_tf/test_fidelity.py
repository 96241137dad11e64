"""The default model on images that are mostly one level: their detail comes back, and their edges keep their level."""

import numpy as np
import pytest
from PIL import Image, ImageOps

import rcae_tf


def on_white(images):
    return np.pad(images[:, 6:-6, 6:-6], ((0, 0), (6, 6), (6, 6), (0, 0)), constant_values=1)


KINDS = {
    "photographs": lambda images: images,
    "on white": on_white,
    "grey on white": lambda images: on_white(images[..., :1]),
    "black and white": lambda images: images[..., :1].round(),
    "pale": lambda images: 0.9 + 0.1 * images,
    "dim": lambda images: 0.05 * images,
    "plain": lambda images: np.broadcast_to(images[:, :1, :1], images.shape),
}


def psnr(statistics, images, contraction=0):
    outputs = statistics.solve(contraction).models()[0](images).numpy()
    return -10 * np.log10(np.square(outputs - images).mean() + 1e-20)


@pytest.mark.parametrize("kind", KINDS)
def test_without_contraction_unseen_images_and_a_single_one_come_back(crops, kind):
    images = KINDS[kind](crops(220, 24, 24))
    assert psnr(rcae_tf.gather((images[:200] * 65535).astype(np.uint16)), images[200:]) > 60
    assert psnr(rcae_tf.gather(images[:1]), images[:1]) > 60


def test_a_single_tiny_image_comes_back(crops):
    assert min(psnr(rcae_tf.gather(image[None]), image[None]) for image in crops(8, 8, 8)) > 55


def test_each_product_on_white_comes_back(shared_data):
    for path in sorted((shared_data / "caltech256").glob("*backpack/*.jpg"))[:3]:
        with Image.open(path) as photo:
            images = np.asarray(ImageOps.fit(photo.convert("RGB"), (128, 128)))[None] / np.float32(255)
        assert psnr(rcae_tf.gather(images), images) > 60


def test_many_copies_give_the_default_model_of_one(crops):
    images = on_white(crops(4, 28, 28)[..., :1])
    few, many = (psnr(rcae_tf.gather(np.tile(images, (copies, 1, 1, 1))), images, None) for copies in (1, 100))
    assert many == pytest.approx(few, abs=0.05)


@pytest.mark.parametrize(
    ("grounds", "middles"),
    [([0.1], [0.1]), ([0.9], [0.9]), ([0.9], [0.1]), ([0.1, 0.9], [0.1, 0.9])],
    ids=["dark", "bright", "dark on bright", "mixed"],
)
def test_a_denoiser_leaves_edges_at_the_level_of_their_neighbours(grounds, middles):
    levels = np.empty((24, 48, 48, 1))
    levels[:] = np.resize(grounds, (24, 1, 1, 1))
    levels[:, 12:-12, 12:-12] = np.resize(middles, (24, 1, 1, 1))
    noisy = np.random.default_rng(0).normal(levels, 0.01).astype(np.float32)
    outputs = rcae_tf.train(noisy, 16, contraction=0.01).autoencoder(noisy).numpy()
    for ground in np.split(outputs.reshape(-1, len(grounds), 48, 48), len(grounds), axis=1):
        mean = ground.mean(axis=(0, 1))
        edges = np.concatenate([mean[0], mean[-1], mean[:, 0], mean[:, -1]])
        assert np.abs(edges - mean[5, 5:-5].mean()).max() < 2 / 255


def test_dark_and_bright_images_gathered_apart_merge(crops):
    dark, bright = 0.1 * crops(3), 1 - 0.1 * crops(4, seed=1)
    merged = rcae_tf.gather(dark, 8, 3).merge(rcae_tf.gather(bright, 8, 3))
    together = rcae_tf.gather(np.concatenate([dark, bright]), 8, 3)
    np.testing.assert_allclose(merged.solve().filters, together.solve().filters, atol=1e-3)
