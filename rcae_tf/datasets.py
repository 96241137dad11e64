"""What can be told about a `tf.data.Dataset` from the steps that made it, without reading it."""

from typing import Any

import tensorflow as tf

from .errors import InputValueError

# These run functions that return datasets, which cannot be looked into. `from_generator` is one of them.
OPAQUE_STEPS = {"FlatMap", "Interleave", "ParallelInterleave"}
BATCHING_STEPS = {"Batch", "ParallelBatch", "PaddedBatch", "Rebatch"}


def without_labels(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Return the dataset of each tuple's first member, or of each dictionary's "image"."""
    spec = _image_of(dataset.element_spec)
    if not isinstance(spec, tf.TensorSpec):
        raise InputValueError(f"a dataset's images must be dense tensors; got {spec}")
    if spec is dataset.element_spec:
        return dataset
    # AutoGraph has nothing to convert here, and its rewriting raises deprecation warnings.
    return dataset.map(tf.autograph.experimental.do_not_convert(lambda *members: _image_of(members)))


def is_endless(dataset: tf.data.Dataset) -> bool:
    """Whether a dataset is known never to end, even behind a step such as `filter` that hides its length."""
    length = dataset.cardinality()
    if length != tf.data.UNKNOWN_CARDINALITY:
        return bool(length == tf.data.INFINITE_CARDINALITY)
    step, inputs = _last_step(dataset)
    if step in ("Take", "TakeWhile") or not inputs:
        return False
    endless_inputs = map(is_endless, inputs)
    return any(endless_inputs) if step == "Concatenate" else all(endless_inputs)


def is_finite(dataset: tf.data.Dataset) -> bool:
    """Whether a dataset is known to end. One that comes from a generator is neither this nor `is_endless`."""
    length = dataset.cardinality()
    if length != tf.data.UNKNOWN_CARDINALITY:
        return bool(length >= 0)
    step, inputs = _last_step(dataset)
    if step == "Take":
        return True
    finite_inputs = map(is_finite, inputs)
    return step not in OPAQUE_STEPS and (any(finite_inputs) if step == "Zip" else all(finite_inputs))


def was_batched(dataset: tf.data.Dataset) -> bool:
    """Whether the elements are batches, which their shape does not show if every batch is full."""
    step, inputs = _last_step(dataset)
    if step in BATCHING_STEPS:
        return True
    return step not in {"Unbatch", *OPAQUE_STEPS} and any(map(was_batched, inputs))


def _image_of(element: Any) -> Any:
    if isinstance(element, tuple):
        return _image_of(element[0])
    if not isinstance(element, dict):
        return element
    if "image" not in element:
        raise InputValueError(f'a dataset of dictionaries must have the key "image"; got {list(element)}')
    return element["image"]


def _last_step(dataset: tf.data.Dataset) -> tuple[str, list[tf.data.Dataset]]:
    """The step's name, such as "Filter", and the datasets that it reads. TensorFlow has no public way to ask."""
    name = type(dataset).__name__.removeprefix("_").removesuffix("Dataset")
    return name, dataset._inputs()
