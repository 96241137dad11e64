import json
from dataclasses import replace

import numpy as np
import pytest

import scae


@pytest.mark.parametrize(
    ("first_stage", "saved", "expected"),
    [(1, [2, 5], [20, 50]), (3, [4], [40]), (2, [4, 8, 20], [4, 8, 20])],
    ids=["epochs", "end-to-end", "steps"],
)
def test_old_stage_ends_become_steps(first_stage, saved, expected):
    epoch = vars(scae.Epoch(1, first_stage, 10, 0.1, None, 1.0, 1.0))
    progress = np.array(json.dumps({"history": [epoch], "stage_ends": saved}))
    assert scae.State.from_arrays({"progress": progress}).stage_ends == expected


def test_a_state_without_shampoos_rate_goes_on_to_the_same_weights(blobs):
    states, settings = [], {"filters": (2,), "kernel_size": 3, "epochs": 2}
    whole = scae.train(blobs, on_epoch=states.append, **settings)
    iterations, _, *moments = states[0].optimizer
    resumed = scae.train(blobs, state=replace(states[0], optimizer=[iterations, *moments]), **settings)
    assert all(map(np.array_equal, resumed.autoencoder.get_weights(), whole.autoencoder.get_weights(), strict=True))
