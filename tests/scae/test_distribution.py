"""Two logical devices, in a process of their own because devices are fixed when TensorFlow starts."""

import subprocess
import sys

import numpy as np

PROGRAM = """
import sys
import numpy as np
import tensorflow as tf

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import scae

scae.planning.WORTH_COMPILING = 0
images = np.load(sys.argv[1])
settings = dict(strategy="pairwise", epochs=(1, 2), filters=(3, 8), kernel_size=3, batch_size=21, validation=images)
alone = scae.train(images, **settings)
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    shared = scae.train(images, **settings)
assert shared.fast and len(shared.autoencoder.weights[0].value.values) == 2
np.savez(sys.argv[2], **{
    name: np.concatenate([*map(np.ravel, result.autoencoder.get_weights()),
        *[(epoch.loss, epoch.validation_mse) for epoch in result.history]])
    for name, result in dict(alone=alone, shared=shared).items()
})
"""


def test_two_devices_with_uneven_shards_equal_one(blobs, tmp_path):
    np.save(tmp_path / "images.npy", blobs)
    subprocess.run([sys.executable, "-c", PROGRAM, tmp_path / "images.npy", tmp_path / "out.npz"], check=True)
    results = np.load(tmp_path / "out.npz")
    np.testing.assert_allclose(results["shared"], results["alone"], atol=1e-4)
