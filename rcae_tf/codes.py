"""Checks the codes that a decoder is given."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from .axes import Shape, fits
from .errors import InputValueError
from .images import Images
from .limits import check_shape


class Codes(Images):
    """Maps (N, h, w, K) of any finite numbers, read as images are but never scaled.

    Args:
        shape: the decoder's (h, w, K). If it fixes the sides, flat rows (N, h w K) will do too.
    """

    def __init__(self, codes: Any, shape: Shape) -> None:
        self._code_shape = shape
        super().__init__(codes, shape, "codes")
        self.dtype = np.dtype("float32")

    def _holds_batches(self, dataset: tf.data.Dataset) -> bool:
        return dataset.element_spec.shape.rank in (2, 4)

    def _checked(self, codes: np.ndarray) -> np.ndarray:
        if codes.size == 0:
            raise InputValueError(f"there are no codes: the array's shape is {codes.shape}")
        if codes.dtype.kind not in "biuf":
            raise InputValueError(f"codes must be real numbers; got {codes.dtype}")
        lowest, highest, largest = float(codes.min()), float(codes.max()), float(np.finfo("float32").max)
        if not -largest <= lowest <= highest <= largest:
            raise InputValueError(f"codes must be finite in float32; these span [{lowest:g}, {highest:g}]")
        row_length = tf.TensorShape(self._code_shape).num_elements()
        if codes.shape[1:] == (row_length,):
            return codes.reshape(-1, *self._code_shape)
        if not fits(codes.shape[1:], self._code_shape):
            sides = ", ".join("any" if side is None else str(side) for side in self._code_shape)
            rows = f" or (N, {row_length})" if row_length else ", since flat rows do not tell it the maps' sides"
            raise InputValueError(f"the decoder takes codes shaped (N, {sides}){rows}; got {codes.shape}")
        return codes


def model_inputs(model: keras.Model, inputs: Any) -> Images:
    """Return the checked codes for a decoder, or the checked images for any other model."""
    shape = tuple(model.input_shape[1:])
    # Both libraries have always given their decoders this name, and saving keeps it.
    if model.name == "decoder":
        return Codes(inputs, shape)
    images = Images.of(inputs, shape)
    check_shape(images.shape, shape)
    return images
