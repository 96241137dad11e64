"""Finds the encoder/decoder pairs in a Keras model, whoever built it."""

from dataclasses import dataclass
from itertools import pairwise

import keras
from keras import layers

from .keras_internals import producer

type Shape = tuple[int, ...]


@dataclass(frozen=True)
class Pair:
    """The layers of one encoder and of the decoder that undoes it."""

    encoder: list[layers.Layer]
    decoder: list[layers.Layer]
    code_shape: Shape

    @property
    def layers(self) -> list[keras.layers.Layer]:
        return [*self.encoder, *self.decoder]


def find_pairs(model: keras.Model) -> list[Pair]:
    """Return a model's pairs, outermost first, or none where it is not one chain of layers.

    The decoders start at the first UpSampling2D or Conv2DTranspose. A pair ends where a tensor that enters a Conv2D of
    the encoders has the shape of one that enters a later upsampling, since what lies between can then be left out.
    """
    steps = _chain(model)
    chain = [layer for layer, _ in steps]
    shapes = [shape for _, shape in steps]
    decoder_starts = [
        index
        for index, layer in enumerate(chain)
        if isinstance(layer, layers.UpSampling2D)
        or (isinstance(layer, layers.Conv2DTranspose) and not isinstance(chain[index - 1], layers.UpSampling2D))
    ]
    if not decoder_starts:
        return []
    code = decoder_starts.pop(0)
    encoder_starts = [index for index in range(code) if isinstance(chain[index], layers.Conv2D)]
    cuts = [(0, len(chain))]
    for start in encoder_starts[1:]:
        ends = [end for end in decoder_starts if end < cuts[-1][1] and shapes[end] == shapes[start]]
        if ends:
            cuts.append((start, ends[-1]))
    cuts.append((code, code))
    return [
        Pair(chain[start:inner_start], chain[inner_end:end], shapes[inner_start])
        for (start, end), (inner_start, inner_end) in pairwise(cuts)
    ]


def encoders(pairs: list[Pair]) -> list[layers.Layer]:
    return [layer for pair in pairs for layer in pair.encoder]


def decoders(pairs: list[Pair]) -> list[layers.Layer]:
    return [layer for pair in reversed(pairs) for layer in pair.decoder]


def in_order(pairs: list[Pair]) -> list[layers.Layer]:
    """Return the layers of the network that has only these pairs."""
    return encoders(pairs) + decoders(pairs)


def find_layers(model: keras.Model) -> list[layers.Layer]:
    """Return a model's layers in the order in which it applies them, or none where it is not one chain."""
    return [layer for layer, _ in _chain(model)]


def _chain(model: keras.Model) -> list[tuple[layers.Layer, Shape]]:
    """Each layer with the shape that enters it. A nested model is opened if it is a chain, and is one layer if not."""
    if len(getattr(model, "outputs", None) or ()) != 1:
        return []
    steps: list[tuple[layers.Layer, Shape]] = []
    tensor = model.outputs[0]
    while tensor is not model.inputs[0]:
        layer, inputs = producer(tensor)
        if not isinstance(layer, layers.Layer) or len(inputs) != 1:
            return []
        tensor = inputs[0]
        nested = _chain(layer) if isinstance(layer, keras.Model) else []
        steps = (nested or [(layer, tuple(tensor.shape[1:]))]) + steps
    return steps
