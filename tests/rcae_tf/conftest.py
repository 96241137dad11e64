import numpy as np
import pytest
from skimage import data


@pytest.fixture(scope="session")
def crops():
    """A function that cuts seeded colour crops, as float32 in [0, 1], from a real photograph."""
    photograph = data.astronaut()[::2, ::2].astype(np.float32) / 255

    def cut(count, height=12, width=12, seed=0):
        corners = np.random.default_rng(seed).integers(256 - max(height, width), size=(count, 2))
        return np.stack([photograph[top : top + height, left : left + width] for top, left in corners])

    return cut
