"""A run's saved models as functions on images, whichever library trained them."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

import scae

from ..metrics import Predictor, chunks
from ..run_folder import Run
from ..sources import to_unit

# The values in a batch's widest layer: small enough to stay in the processor's cache.
ACTIVATION_VALUES = 2**21
TILE_SIDE = 384


def feature_model(run: Run) -> keras.Model:
    return run.model("encoder" if run.kind == "scae" else "features")


def untrained(run: Run, model: keras.Model) -> keras.Model:
    """The same network with fresh random weights."""
    if run.kind == "scae":
        return scae.untrained(model, seed=0)
    import rcae_tf

    return rcae_tf.untrained(model, seed=0)


def encoder(run: Run, model: keras.Model) -> Predictor:
    """The function from images to one vector each."""
    predict = predictor(run, model)
    return lambda images: predict(images).reshape(len(images), -1)


def predictor(run: Run, model: keras.Model) -> Predictor:
    if run.kind == "scae":
        return scae.predictor(model)
    traced = tf.function(lambda batch: model(batch, training=False), reduce_retracing=True)
    widest = max(layer.filters for layer in model.layers if hasattr(layer, "filters"))

    def predict(images: np.ndarray) -> np.ndarray:
        batches = chunks(images, ACTIVATION_VALUES * images.shape[-1] // widest)
        return np.concatenate([traced(to_unit(batch)).numpy() for batch in batches])

    return tiled(predict, reach(model)) if takes_any_size(model) and model.name == "autoencoder" else predict


def takes_any_size(model: keras.Model) -> bool:
    return model.input_shape[1] is None


def reach(model: keras.Model) -> int:
    """A bound on how far from an output pixel the inputs that it depends on can lie."""
    return sum(max(layer.kernel_size) - 1 for layer in model.layers if hasattr(layer, "kernel_size"))


def tiled(predict: Predictor, margin: int) -> Callable[[np.ndarray], np.ndarray]:
    """Apply a convolutional map a tile at a time: a photograph's codes would fill gigabytes. The result is the same."""

    def predict_tiles(images: np.ndarray) -> np.ndarray:
        outputs = np.empty(images.shape, np.float32)
        for top in range(0, images.shape[1], TILE_SIDE):
            for left in range(0, images.shape[2], TILE_SIDE):
                above, before = min(top, margin), min(left, margin)
                bottom, right = top + TILE_SIDE, left + TILE_SIDE
                tile = predict(images[:, top - above : bottom + margin, left - before : right + margin])
                outputs[:, top:bottom, left:right] = tile[:, above : above + TILE_SIDE, before : before + TILE_SIDE]
        return outputs

    return predict_tiles
