"""Runs models and solutions over many images, in batches sized for their wide maps."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from .codes import model_inputs
from .encoder import encode
from .errors import InputValueError
from .images import Images
from .keras_defaults import keras_defaults
from .limits import check_shape, images_at_once
from .precision import full_float32
from .solution import DECODING, Solution
from .transforms import from_spectra, full_convolution, to_spectra

# Maps of this size stay in the processor's cache from one layer to the next.
MAP_VALUES = 2**22
# For each value of the widest map: a layer's float32 input and output.
MAP_BYTES = 8


@keras_defaults()
def predictor(model: keras.Model) -> Callable[[Any], np.ndarray]:
    """Return a function from images, in any form that `train` takes, to `model`'s float32 outputs. It traces once.

    `model` is an autoencoder, encoder or features model, loaded or not. For a decoder the function takes codes.
    """
    widest = max([weight.shape[-1] for weight in model.trainable_weights], default=1)
    quick = keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=_call_quickly)
    output_shape_for = cache(partial(_output_shape, model))

    @tf.function(input_signature=[tf.TensorSpec(model.input_shape)], autograph=False)
    def run(batch: tf.Tensor) -> tf.Tensor:
        return quick(batch, training=False)

    @keras_defaults()
    @full_float32()
    def predict(inputs: Any) -> np.ndarray:
        checked = model_inputs(model, inputs)
        output_shape = output_shape_for(checked.shape)
        working_bytes = MAP_BYTES * widest * math.prod(checked.shape[:2])
        at_once = images_at_once(checked.count, checked.shape, working_bytes, 4 * math.prod(output_shape))
        outputs, done = np.empty((checked.count, *output_shape), np.float32), 0
        for batch in checked.batches(min(at_once, _batch_size(checked, widest))):
            outputs[done : done + len(batch)] = run(batch)
            done += len(batch)
        return outputs

    return predict


def _output_shape(model: keras.Model, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of the output for one input (H, W, C), which a model of any size may find too small."""
    refusal = InputValueError(
        f"inputs of {shape[0]} x {shape[1]} are too small for the kernels of the {model.name} model"
    )
    try:
        output_shape = tuple(model.compute_output_shape((1, *shape))[1:])
    except ValueError as error:
        raise refusal from error
    if min(output_shape) < 1:
        raise refusal
    return output_shape


def _call_quickly(layer: keras.Operation, *arguments: Any, **options: Any) -> Any:
    if layer.name != DECODING:
        return layer(*arguments, **options)
    shape = tuple(layer.compute_output_shape(arguments[0].shape)[1:])
    return keras.layers.Lambda(lambda codes: full_convolution(codes, layer.kernel.value), shape)(arguments[0])


@keras_defaults()
@full_float32()
def relative_errors(solutions: Sequence[Solution], images: Any, cropped: bool = True) -> list[float]:
    """Return each solution's squared error as a share of the prepared images' energy: 1 for a blank output.

    The solutions come from one set of statistics, so the images are encoded once for all of them.

    Args:
        cropped: use the models' w x w filters. Otherwise, those that the paper's two solvers found, as large as the
            image; the exact solver's are the same either way.
    """
    encoder = solutions[0].encoder
    if not all(encoder.equals(solution.encoder) for solution in solutions):
        raise InputValueError("the solutions must share one encoder")
    checked = Images.of(images, encoder.input_shape)
    check_shape(checked.shape, encoder.input_shape)
    decode = _spatial_decoder(solutions) if cropped or encoder.pads else _spectral_decoder(solutions)
    margin = encoder.kernel_size - 1 if encoder.pads else 0
    height, width, _ = checked.shape
    errors, energy = np.zeros(len(solutions)), 0.0
    # Uncropped filters are as large as an image's codes, so several images share each reading of them.
    for batch in checked.batches(_batch_size(checked, encoder.filters) * (1 if cropped else 4)):
        signals = encoder.preparation.apply(batch).numpy()
        canvases = encoder.pad(signals)
        outputs = decode(encode(canvases, encoder.kernel, encoder.bias))[:, margin:, margin:][:, :height, :width]
        differences = outputs.reshape(*signals.shape[:3], len(solutions), -1) - signals[:, :, :, None]
        errors += np.square(differences, dtype=np.float64).sum(axis=(0, 1, 2, 4))
        energy += np.square(signals, dtype=np.float64).sum()
    return (errors / energy if energy else errors).tolist()


def _spatial_decoder(solutions: Sequence[Solution]) -> Callable[[tf.Tensor], np.ndarray]:
    kernel = tf.constant(np.concatenate([solution.filters for solution in solutions], axis=2))
    return lambda codes: full_convolution(codes, kernel).numpy()


def _spectral_decoder(solutions: Sequence[Solution]) -> Callable[[tf.Tensor], np.ndarray]:
    size = solutions[0].encoder.shape[:2]
    spectra = [to_spectra(solution.uncropped[None, :, :, 0], size)[0] for solution in solutions]
    filters = tf.transpose(spectra, (2, 3, 0, 1))

    def decode(codes: tf.Tensor) -> np.ndarray:
        outputs = filters @ tf.transpose(to_spectra(codes, size), (2, 3, 1, 0))
        return from_spectra(tf.transpose(outputs, (3, 2, 0, 1)), size).numpy()

    return decode


def _batch_size(images: Images, maps: int) -> int:
    return max(1, MAP_VALUES // (images.shape[0] * images.shape[1] * maps))
