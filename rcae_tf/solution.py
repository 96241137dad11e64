"""A solved decoder, and the Keras models that it makes with its encoder."""

from dataclasses import dataclass

import keras
import numpy as np
from keras import layers, ops

from .encoder import Encoder
from .keras_defaults import keras_defaults
from .stock import convolution, repeat_edges, with_weights

DECODING = "decoding_filters"


@dataclass(frozen=True)
class Solution:
    """The decoder `r = sum_k filters_k * codes_k`, a full convolution.

    Attributes:
        uncropped: the filters as solved. Solving each frequency alone makes them as large as the image, (H, W, 1, K).
    """

    encoder: Encoder
    contraction: float
    uncropped: np.ndarray

    @property
    def filters(self) -> np.ndarray:
        """The filters of the models, (w, w, C, K)."""
        return self.uncropped[: self.encoder.kernel_size, : self.encoder.kernel_size]

    @keras_defaults()
    def models(self) -> tuple[keras.Model, keras.Model, keras.Model]:
        """Return the autoencoder, encoder and decoder: functional models of stock layers, on images in [0, 1]."""
        images = keras.Input(self.encoder.input_shape, name="images")
        codes = self._encode(images)
        outputs = self._decode(codes)
        ends = {"autoencoder": (images, outputs), "encoder": (images, codes), "decoder": (codes, outputs)}
        autoencoder, encoder, decoder = (keras.Model(*pair, name=name) for name, pair in ends.items())
        return autoencoder, encoder, decoder

    def _encode(self, images: keras.KerasTensor) -> keras.KerasTensor:
        kernel, bias = self.encoder.kernel, self.encoder.bias
        signals = self.encoder.preparation.forward_layers(images)
        if self.encoder.pads:
            margin = self.encoder.kernel_size - 1
            canvas = (
                repeat_edges(signals, margin) if self.encoder.repeats_edges else layers.ZeroPadding2D(margin)(signals)
            )
            return convolution(kernel, bias, activation="tanh", name="random_filters")(canvas)
        responses = convolution(kernel, name="random_filters")(signals)
        biases = layers.EinsumDense("bhwk,k->bhwk", bias.shape, activation="tanh", bias_axes="hwk", name="biases")
        return with_weights(biases, responses.shape, np.ones(self.encoder.filters), bias)(responses)

    def _decode(self, codes: keras.KerasTensor) -> keras.KerasTensor:
        size, _, channels, _ = self.filters.shape
        layer = layers.Conv2DTranspose(channels, size, use_bias=False, name=DECODING)
        signals = with_weights(layer, codes.shape, self.filters)(codes)
        if self.encoder.pads:
            signals = layers.Cropping2D(size - 1)(signals)
        images = layers.ReLU(max_value=1.0)(self.encoder.preparation.inverse_layers(signals))
        return images if channels == self.encoder.shape[2] else ops.repeat(images, self.encoder.shape[2], axis=-1)
