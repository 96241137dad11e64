"""Estimates the memory that a network takes, from its layers alone, which need not have their weights yet.

The multiples are fitted to the peak memory of training and predicting on a CPU, and rounded up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import keras
from keras import layers

FLOAT_BYTES = 4
# Tracing, the threads' stacks and the chunks of images that wait their turn.
TRAINING_OVERHEAD = 2**27
# The weights, their gradients, the optimizer's moments and temporaries, and each epoch's snapshot.
TRAINING_WEIGHT_COPIES = 12
BUILDING_WEIGHT_COPIES = 3
BLOCK_KERNEL_COPIES = 5
PATCH_COPIES = 1.5
# Every map waits for the backward pass, beside a few gradients. The fast path never makes some of the largest.
FAST_MAP_COPIES, STOCK_MAP_COPIES = 1.7, 2.5
# Prediction holds a layer's input and output, and lets go of the rest.
PREDICTION_MAP_COPIES = 2


@dataclass(frozen=True)
class Footprint:
    """A network's sizes, in values. The maps and patches are for one image.

    Attributes:
        block_kernels: of the larger kernels that the fast path makes beside a pooling or an upsampling.
        maps: of the input, and then of each layer's output.
        patches: of the matrices into which the compiled fast path unfolds the convolutions.
    """

    weights: int
    block_kernels: int
    maps: list[int]
    patches: int

    @classmethod
    def of(cls, chain: Sequence[layers.Layer], shape: Sequence[int]) -> Self:
        """Measure the layers, applied in turn to one input shaped (H, W, C)."""
        weights = block_kernels = patches = 0
        maps = [math.prod(shape)]
        tensor = keras.KerasTensor((1, *shape))
        for previous, layer, following in zip([None, *chain], chain, [*chain[1:], None], strict=False):
            output = layer.compute_output_spec(tensor)
            if isinstance(layer, layers.Conv2D | layers.Conv2DTranspose):
                weights += math.prod(layer.kernel_size) * tensor.shape[-1] * layer.filters
                pools = isinstance(following, layers.MaxPooling2D)
                on_blocks = pools or isinstance(previous, layers.UpSampling2D)
                if on_blocks:
                    block_kernels += (4 if pools else 1) * _block_area(layer) * tensor.shape[-1] * layer.filters
                patches += _patch_values(layer, tensor.shape, output.shape, on_blocks)
            else:
                weights += sum(math.prod(weight.shape) for weight in layer.weights)
            maps += [*_inner_maps(layer), _values(output)]
            tensor = output
        return cls(weights, block_kernels, maps, patches)

    def building_bytes(self) -> int:
        return FLOAT_BYTES * BUILDING_WEIGHT_COPIES * self.weights

    def training_bytes(self, batch_size: int, fast: bool, xla: bool = False) -> float:
        map_copies = FAST_MAP_COPIES if fast else STOCK_MAP_COPIES
        each_image = map_copies * sum(self.maps) + (PATCH_COPIES * self.patches if fast and xla else 0)
        fixed = TRAINING_WEIGHT_COPIES * self.weights + (BLOCK_KERNEL_COPIES * self.block_kernels if fast else 0)
        return TRAINING_OVERHEAD + FLOAT_BYTES * (fixed + batch_size * each_image)

    def prediction_bytes(self) -> int:
        """The working memory for each image in a batch."""
        return FLOAT_BYTES * PREDICTION_MAP_COPIES * max(self.maps)

    def output_bytes(self) -> int:
        return FLOAT_BYTES * self.maps[-1]


def _patch_values(layer: layers.Layer, before: tuple[int, ...], after: tuple[int, ...], on_blocks: bool) -> int:
    """There is a patch of the image for each position of the code, or for each 2 x 2 block of them."""
    image, code = (before, after) if isinstance(layer, layers.Conv2D) else (after, before)
    area = _block_area(layer) // 4 if on_blocks else math.prod(layer.kernel_size)
    return area * image[-1] * math.prod(code[1:3])


def _block_area(layer: layers.Layer) -> int:
    """The pixels of the 2 x 2 blocks that cover a kernel and its shifts by one."""
    return math.prod(2 * (side // 2 + 1) for side in layer.kernel_size)


def _inner_maps(layer: layers.Layer) -> list[int]:
    """The maps inside a model that branches, as far as it was built with their sizes."""
    if not isinstance(layer, keras.Model):
        return []
    return [
        size
        for inner in layer.layers
        if hasattr(inner, "output")
        for size in (*_inner_maps(inner), _values(inner.output))
    ]


def _values(tensors: object) -> int:
    return sum(math.prod(side or 1 for side in tensor.shape[1:]) for tensor in keras.tree.flatten(tensors))
