import pytest
import tensorflow as tf

import rcae_tf
from rcae_tf import evaluation, toeplitz, transforms
from rcae_tf.precision import full_float32

is_on = tf.config.experimental.tensor_float_32_execution_enabled
switch = tf.config.experimental.enable_tensor_float_32_execution


@pytest.fixture(autouse=True)
def tensor_float_32():
    before = is_on()
    switch(True)
    yield
    switch(before)


@pytest.mark.parametrize("setting", [True, False])
def test_products_run_without_tensor_float_32_and_the_setting_survives(crops, monkeypatch, setting):
    seen = set()

    def watch(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *inputs: (seen.add((name, is_on())), function(*inputs))[1])

    watched = (transforms, "_hartley_sums"), (toeplitz, "_finish"), (evaluation, "full_convolution")
    for module, name in watched:
        watch(module, name)
    switch(setting)
    rcae_tf.relative_errors(rcae_tf.train(crops(2), 4, 3).solutions, crops(2))
    assert seen == {(name, False) for _, name in watched}
    assert is_on() == setting


def test_the_setting_survives_an_error():
    with pytest.raises(KeyboardInterrupt), full_float32():
        raise KeyboardInterrupt
    assert is_on()


def test_the_last_thread_to_leave_restores_the_setting():
    first, second = full_float32(), full_float32()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert not is_on()
    second.__exit__(None, None, None)
    assert is_on()
