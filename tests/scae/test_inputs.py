import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import rcae_tf
import scae
from rcae_tf import limits

DECODER = Path(__file__).parents[1] / "fixtures/format-1/scae/decoder.keras"
TINY = {"filters": (2,), "kernel_size": 3, "epochs": 1}


@pytest.fixture
def memory(monkeypatch):
    """A function that sets how many mebibytes are left."""
    monkeypatch.setattr(tf.config.experimental, "get_memory_info", lambda _: {"peak": 0, "current": 0})
    return lambda mebibytes: monkeypatch.setattr(limits, "available_memory", lambda: int(mebibytes * 2**20))


@pytest.mark.parametrize(
    "settings",
    [
        *({"loss": name} for name in ("ctc", "Loss", "sparse_categorical_crossentropy", "cosine_similarity", "")),
        *({"epochs": epochs} for epochs in ((), (1, 0), 10**12, 10**30)),
        *({"filters": filters} for filters in ((), 4, (2.5,), (10**30,), (2,) * 2000)),
        *({"kernel_size": size} for size in (0, 10**400)),
        {"strategy": "pairwise", "epochs": (1, 1)},
        {"seed": -1},
        {"callbacks": [scae.PairwiseFreezing()]},
        {"batch_size": 2.5},
        {"optimizer": "adamant"},
        {"recipe": "secret"},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_bad_setting_is_an_input_error(blobs, settings):
    assert scae.InputValueError is rcae_tf.InputValueError
    with pytest.raises(scae.InputValueError):
        scae.train(blobs, **settings)


def test_a_saved_decoder_takes_maps_and_rows_of_any_finite_numbers():
    decoder = keras.models.load_model(DECODER)
    codes = np.random.default_rng(0).normal(0, 3, (5, *decoder.input_shape[1:]))
    rows, decode = codes.reshape(5, -1), scae.predictor(decoder)
    for form in (codes, rows, tf.data.Dataset.from_tensor_slices(rows).batch(2)):
        np.testing.assert_allclose(decode(form), decoder(codes), atol=1e-5)
    whole = np.abs(codes).astype("uint8")
    np.testing.assert_allclose(decode(whole), decoder(whole.astype("float32")), atol=1e-5)
    for bad, message in ((rows[:, 1:], r"\(N, 48\)"), (rows * np.inf, "finite"), (rows * np.nan, "finite")):
        with pytest.raises(scae.InputValueError, match=message):
            decode(bad)


def test_other_models_still_take_only_images():
    with pytest.raises(scae.InputValueError, match=r"\[0, 1\]"):
        scae.predict(scae.build((8, 8), (2,), 3), np.full((2, 8, 8), -1.0))


def test_too_large_a_model_is_refused_before_it_has_weights(memory, monkeypatch, blobs):
    memory(1000)
    monkeypatch.setattr(keras.layers.Layer, "add_weight", lambda *_, **__: pytest.fail("a weight was allocated"))
    with pytest.raises(MemoryError, match=r"memory.*at most \d+ filters.*would fit"):
        scae.train(blobs, filters=(50_000, 50_000))
    with pytest.raises(MemoryError, match=r"at most \d+ filters"):
        scae.build((16, 16), (50_000, 50_000))


@pytest.mark.parametrize("own_model", [False, True])
def test_the_batch_size_that_is_advised_is_the_largest_accepted(memory, blobs, own_model):
    settings = {"model": scae.build((16, 16), (2,), 3), "epochs": 1} if own_model else TINY
    memory(128.3)
    with pytest.raises(MemoryError) as refusal:
        scae.train(blobs, batch_size=96, **settings)
    most = int(re.search(r"batch size of at most (\d+)", str(refusal.value))[1])
    assert scae.train(blobs, batch_size=most, **settings).settings["batch_size"] == most
    with pytest.raises(MemoryError):
        scae.train(blobs, batch_size=most + 1, **settings)


def test_compiling_gives_way_where_only_it_would_not_fit(memory, monkeypatch, blobs):
    class Chosen(Exception):
        pass

    def trainer(model, fast, xla):
        raise Chosen(f"xla={xla}")

    monkeypatch.setattr(scae.planning, "Trainer", trainer)
    for mebibytes, xla in ((1000, True), (130, False)):
        memory(mebibytes)
        with pytest.raises(Chosen, match=f"xla={xla}"):
            scae.train(blobs, filters=(2,), kernel_size=8, batch_size=96, epochs=10_000)


def test_prediction_takes_smaller_batches_and_then_refuses(memory, blobs):
    model = scae.build((16, 16), (64,), 3)
    predict = scae.predictor(model)
    memory(0.3)
    np.testing.assert_allclose(predict(blobs), model(blobs / 255), atol=1e-5)
    memory(0.15)
    with pytest.raises(MemoryError, match="images in a call"):
        predict(blobs)


def test_memory_that_earlier_tensors_took_counts_as_free(memory, monkeypatch):
    memory(1)
    monkeypatch.setattr(tf.config.experimental, "get_memory_info", lambda _: {"peak": 5 * 2**20, "current": 2**20})
    assert limits.tensor_memory() == 5 * 2**20


@pytest.mark.parametrize("labelled", [False, True])
def test_autograph_rewrites_none_of_our_functions(monkeypatch, blobs, labelled):
    """Its rewriting raises deprecation warnings, but only the first time that it meets a function."""
    from tensorflow.python.autograph.impl import api

    rewritten, convert = [], api._convert_actual
    monkeypatch.setattr(
        api, "_convert_actual", lambda entity, *rest: rewritten.append(entity) or convert(entity, *rest)
    )
    images = tf.data.Dataset.from_tensor_slices((blobs, np.arange(96))).batch(8) if labelled else blobs
    scae.train(images, validation=images, **TINY)
    rcae_tf.train(images, 2, 3)
    assert not rewritten
