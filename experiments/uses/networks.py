"""A run's saved models as functions on images, whichever library trained them."""

import keras
import numpy as np

import rcae_tf
import scae

from ..metrics import Predictor
from ..run_folder import Run

TILE_SIDE = 512
_LIBRARIES = {"scae": scae, "rcae": rcae_tf}


def feature_model(run: Run) -> keras.Model:
    return run.model("encoder" if run.kind == "scae" else "features")


def untrained(run: Run, model: keras.Model) -> keras.Model:
    """The same network with fresh random weights."""
    return _LIBRARIES[run.kind].untrained(model, seed=0)


def encoder(run: Run, model: keras.Model) -> Predictor:
    """The function from images to one vector each."""
    predict = _LIBRARIES[run.kind].predictor(model)
    return lambda images: predict(images).reshape(len(images), -1)


def reconstructor(run: Run, autoencoder: keras.Model) -> Predictor:
    predict = _LIBRARIES[run.kind].predictor(autoencoder)
    return tiled(predict, reach(autoencoder)) if takes_any_size(autoencoder) else predict


def takes_any_size(model: keras.Model) -> bool:
    return model.input_shape[1] is None


def reach(model: keras.Model) -> int:
    """A bound on how far from an output pixel the inputs that it depends on can lie."""
    return sum(max(layer.kernel_size) - 1 for layer in model.layers if hasattr(layer, "kernel_size"))


def tiled(predict: Predictor, margin: int) -> Predictor:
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
