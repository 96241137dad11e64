"""Chooses where training runs: this process's CPU, all its GPUs, or the machines that TF_CONFIG lists."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import msgspec

from ..errors import UserError
from ..kinds.record import Request
from ..observer import Observer
from .plans import differences

TRAINING_JOBS = ("chief", "worker")
EXAMPLE = '{"cluster": {"worker": ["first:12345", "second:12345"]}, "task": {"type": "worker", "index": 0}}'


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

    def from_chief(self, content: bytes) -> bytes:
        """Return the chief's `content`, once every worker has made this call."""
        return self._gather(content if self.is_chief else b"")

    def require_same(self, request: Request) -> None:
        """Refuse, on every worker, to sum the work of workers that were given different options or images."""
        lines = self._gather(msgspec.json.encode(request) + b"\n")
        first, *others = msgspec.json.Decoder(Request).decode_lines(lines)
        for other in others:
            if found := differences(first, other):
                raise UserError(f"every worker must be given the same options and images, but {'; '.join(found)}")

    def _gather(self, content: bytes) -> bytes:
        """Every worker's content, joined in the workers' order."""
        if self.workers == 1:
            return content
        import tensorflow as tf

        devices = self.strategy.num_replicas_in_sync // self.workers
        # Collectives take neither strings nor bytes, nor any empty tensor; -1 fills the gap.
        numbers = tf.concat([[-1], tf.cast(tf.io.decode_raw(content, tf.uint8), tf.int32)], axis=0)
        parts = self.strategy.experimental_distribute_values_from_function(
            lambda replica: numbers[:1] if replica.replica_id_in_sync_group % devices else numbers
        )
        joined = self.strategy.gather(parts, axis=0).numpy()
        return joined[joined >= 0].astype("uint8").tobytes()


@contextmanager
def join(observer: Observer) -> Iterator[Team]:
    """Meet the other workers, if TF_CONFIG lists any. Enter this before anything else uses TensorFlow."""
    workers = _count_workers(os.environ.get("TF_CONFIG") or "{}")
    if workers == 1:
        yield Team()
        return
    observer.say(f"Waiting for the {workers} workers in TF_CONFIG to start.")
    import tensorflow as tf

    try:
        # The wait is in native code, where Python's own handler would never see Ctrl-C.
        handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
        signal.signal(signal.SIGINT, handler)
    except tf.errors.OpError as error:
        raise ConnectionError(f"cannot join the workers in TF_CONFIG; is a port in use? {error.message}") from error
    team = Team(workers, strategy.extended.should_checkpoint, strategy)
    try:
        yield team
        # A worker that left now would look dead to a chief that is still writing the run.
        team.from_chief(b"")
    except tf.errors.ResourceExhaustedError, tf.errors.InvalidArgumentError:
        raise
    except tf.errors.OpError as error:
        # TensorFlow abandons a thread pool when a sum over the workers fails, and collecting it prints a traceback.
        sys.unraisablehook = lambda _: None
        # A lost peer surfaces under half a dozen error codes, depending on what it was doing.
        raise ConnectionError(
            f"another worker has stopped, or cannot be reached ({type(error).__name__}); see its output, then start "
            "every worker again (cae train scae goes on from its last epoch with --resume)"
        ) from error


def _count_workers(text: str) -> int:
    try:
        config = json.loads(text)
        if config == {}:
            return 1
        cluster, task = config["cluster"], config["task"]
        valid = (
            set(cluster) <= {*TRAINING_JOBS, "evaluator"}
            and task["type"] in TRAINING_JOBS
            and all(isinstance(addresses, list) for addresses in cluster.values())
            and all(address.rpartition(":")[2].isdecimal() for job in cluster.values() for address in job)
            and 0 <= int(task["index"]) < len(cluster[task["type"]])
        )
    except ValueError, KeyError, TypeError, AttributeError:
        valid = False
    if not valid:
        raise UserError(f"TF_CONFIG must list the workers and name this one, as in {EXAMPLE}; got {text}")
    return sum(len(cluster.get(job, ())) for job in TRAINING_JOBS)
