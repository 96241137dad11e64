"""Training under a strategy, in processes of its own: devices and clusters must be set before TensorFlow starts."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import rcae_tf

CASES = {
    "uneven": (7, {"contraction": 0.01}),
    "empty shard": (1, {"contraction": 0.01}),
    "dataset": (5, {"contraction": 0.1, "filters": [4, 3], "whiten": True, "rectify": True, "pool": 1}),
    "paper": (7, {"solver": "paper"}),
    "coordinate": (7, {"solver": "coordinate"}),
}
WORKER = """
import json, os, sys
import numpy as np, tensorflow as tf
if "TF_CONFIG" in os.environ:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
else:
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
import rcae_tf
from rcae_tf.exact import ExactStatistics
images, found, seen, add = np.load(sys.argv[1]), {}, [], ExactStatistics._add
ExactStatistics._add = lambda self, sums, signals: (seen.append(len(signals)), add(self, sums, signals))
for name, (count, settings) in json.loads(sys.argv[3]).items():
    source = tf.data.Dataset.from_tensor_slices(images[:count]) if name == "dataset" else images[:count]
    with strategy.scope():
        result = rcae_tf.train(source, **{"filters": 4, "kernel_size": 3, **settings})
    found[name] = result.features(images).numpy()
    found.setdefault("shards", sorted(seen))
np.savez(sys.argv[2], **found)
"""


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.mark.parametrize(("processes", "shards"), [(1, [[3, 4]]), (2, [[4], [3]])], ids=["two devices", "two workers"])
def test_replicas_each_read_a_shard_and_match_one_process(crops, tmp_path, processes, shards):
    images = crops(7)
    np.save(tmp_path / "images.npy", images)
    cluster = {"worker": [free_address() for _ in range(processes)]}
    workers = []
    try:
        for index in range(processes):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            command = [sys.executable, "-c", WORKER, tmp_path / "images.npy", tmp_path / f"{index}", json.dumps(CASES)]
            workers.append(subprocess.Popen(command, env=os.environ | ({"TF_CONFIG": config} if processes > 1 else {})))
        expected = {
            name: rcae_tf.train(images[:count], **{"filters": 4, "kernel_size": 3, **settings}).features(images)
            for name, (count, settings) in CASES.items()
        }
        assert [worker.wait(timeout=240) for worker in workers] == [0] * processes
    finally:
        for worker in workers:
            worker.kill()
    for index in range(processes):
        with np.load(tmp_path / f"{index}.npz") as found:
            assert found["shards"].tolist() == shards[index]
            for name, features in expected.items():
                np.testing.assert_allclose(found[name], features, atol=2e-3 * np.abs(features).max(), err_msg=name)
