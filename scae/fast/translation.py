"""Recognises runs of stock layers, and translates them into faster operations."""

from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType

import tensorflow as tf
from keras import activations, layers

type Operation = Callable[[tf.Tensor], tf.Tensor]

# Pooling can come before these, on a quarter of the values, because they never decrease.
MONOTONIC = (
    activations.linear,
    activations.relu,
    activations.leaky_relu,
    activations.elu,
    activations.selu,
    activations.tanh,
    activations.sigmoid,
    activations.softplus,
)
ELEMENTWISE = (*MONOTONIC, activations.silu, activations.gelu)


def translate(chain: Sequence[layers.Layer], kernels: ModuleType) -> list[Operation] | None:
    """Return operations that equal the layers, or None if any layer is not recognised.

    `kernels` is `matrix_kernels` or `native_kernels`, and the operations act on tensors as its `arrange` lays them out.
    A convolution's activation is an operation of its own, so that a loss can start from the logits.
    """
    operations: list[Operation] = []
    remaining = list(chain)
    if not all(map(_is_plain, remaining)):
        return None
    while remaining:
        layer = remaining.pop(0)
        kind, following = type(layer), type(remaining[0]) if remaining else None
        if kind is layers.Conv2D and following is layers.MaxPooling2D and layer.activation in MONOTONIC:
            remaining.pop(0)
            operations += _convolution(kernels.convolve_and_pool, layer)
        elif kind is layers.UpSampling2D and following is layers.Conv2DTranspose:
            operations += _convolution(kernels.upsample_and_convolve, remaining.pop(0))
        elif kind is layers.Conv2D:
            operations += _convolution(kernels.convolve, layer)
        elif kind is layers.Conv2DTranspose:
            operations += _convolution(kernels.convolve_transposed, layer)
        elif kind is layers.ZeroPadding2D:
            operations.append(partial(tf.pad, paddings=[(0, 0), *layer.padding, (0, 0)]))
        elif kind is layers.Cropping2D:
            # Cropping commutes with the activation before it, and spares it the border.
            after_activation = bool(operations) and operations[-1] in ELEMENTWISE
            operations.insert(len(operations) - after_activation, partial(_crop, layer.cropping))
        elif kind is layers.Rescaling:
            operations.append(partial(_rescale, kernels, layer))
        else:
            return None
    return operations


def run(operations: Sequence[Operation], tensor: tf.Tensor) -> tf.Tensor:
    for operation in operations:
        tensor = operation(tensor)
    return tensor


def _is_plain(layer: layers.Layer) -> bool:
    """Whether a layer has only the settings that `translate` implements."""
    settings: dict[str, object] = {
        "data_format": "channels_last",
        "compute_dtype": "float32",
        "activity_regularizer": None,
        "kernel_regularizer": None,
        "bias_regularizer": None,
    }
    if isinstance(layer, layers.Conv2D | layers.Conv2DTranspose):
        side = layer.kernel_size[0]
        settings |= {"kernel_size": (side, side), "strides": (1, 1), "dilation_rate": (1, 1), "padding": "valid"}
        settings |= {"groups": 1, "use_bias": True, "output_padding": None, "lora_enabled": False}
        if layer.activation not in ELEMENTWISE:
            return False
    elif isinstance(layer, layers.MaxPooling2D):
        settings |= {"pool_size": (2, 2), "strides": (2, 2), "padding": "valid"}
    elif isinstance(layer, layers.UpSampling2D):
        settings |= {"size": (2, 2), "interpolation": "nearest"}
    elif (
        isinstance(layer, layers.Rescaling) and max(tf.constant(v).shape.rank for v in (layer.scale, layer.offset)) > 1
    ):
        return False
    return all(getattr(layer, name, value) == value for name, value in settings.items())


def _convolution(kernel_function: Callable[..., tf.Tensor], layer: layers.Layer) -> list[Operation]:
    def affine(tensor: tf.Tensor) -> tf.Tensor:
        return kernel_function(tensor, tf.convert_to_tensor(layer.kernel), tf.convert_to_tensor(layer.bias))

    return [affine, layer.activation]


def _crop(cropping: Sequence[tuple[int, int]], tensor: tf.Tensor) -> tf.Tensor:
    (top, bottom), (left, right) = cropping
    return tensor[:, top : tensor.shape[1] - bottom, left : tensor.shape[2] - right]


def _rescale(kernels: ModuleType, layer: layers.Rescaling, tensor: tf.Tensor) -> tf.Tensor:
    return tensor * kernels.by_channel(layer.scale) + kernels.by_channel(layer.offset)
