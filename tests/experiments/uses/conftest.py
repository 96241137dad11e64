"""One tiny run of each kind, trained on 12-bit TIFFs of stripes that run across or, brighter, down."""

import numpy as np
import pytest
import tifffile

from experiments import cli

TRAINING = {
    "scae": ["--filters", "4,8", "--kernel-size", 3, "--epochs", 12, "--batch-size", 16, "--strategy", "end-to-end"],
    "rcae": ["--filters", 12, "--kernel-size", 3, "--contraction", 0.01],
}


@pytest.fixture(scope="session")
def stripes(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("stripes"), np.random.default_rng(0)
    for label in "across", "down":
        (folder / label).mkdir()
        for index in range(40):
            wave = 2000 + 1000 * np.sin(np.arange(16) * random.uniform(0.4, 0.7) + random.uniform(0, 7))
            image = wave[:, None] if label == "across" else wave[None] + 600
            tifffile.imwrite(folder / label / f"{index:02d}.tif", random.normal(image, 20, (16, 16)).astype(np.uint16))
    return folder


def train(kind, stripes, factory):
    out = factory.mktemp(kind)
    stock = ["--stock"] if kind == "scae" else []
    assert cli.run(["train", kind, "--data", stripes, "--out", out, *TRAINING[kind], *stock]) == 0
    return out


@pytest.fixture(scope="session")
def scae_run(stripes, tmp_path_factory):
    return train("scae", stripes, tmp_path_factory)


@pytest.fixture(scope="session")
def rcae_run(stripes, tmp_path_factory):
    return train("rcae", stripes, tmp_path_factory)


@pytest.fixture(params=["scae_run", "rcae_run"])
def run(request):
    return request.getfixturevalue(request.param)
