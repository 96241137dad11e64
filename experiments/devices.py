"""Chooses where training runs: this process's CPU, all its GPUs, or the machines that TF_CONFIG lists."""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any


@dataclass
class Team:
    """The processes that train one model. Only the chief writes files."""

    workers: int = 1
    is_chief: bool = True
    strategy: Any = None

    def scope(self) -> AbstractContextManager[Any]:
        """Return the context in which to call a library's `train`."""
        import tensorflow as tf

        if self.strategy is None and len(tf.config.list_logical_devices("GPU")) > 1:
            self.strategy = tf.distribute.MirroredStrategy()
        return nullcontext() if self.strategy is None else self.strategy.scope()


@contextmanager
def join() -> Iterator[Team]:
    """Meet the other workers, if TF_CONFIG lists any. Enter this before anything else uses TensorFlow."""
    config = json.loads(os.environ.get("TF_CONFIG") or "{}")
    if not config:
        yield Team()
        return
    import tensorflow as tf

    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    yield Team(sum(map(len, config["cluster"].values())), strategy.extended.should_checkpoint, strategy)
