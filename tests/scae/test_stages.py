"""A user's own `fit`, in graph mode."""

import keras
import numpy as np
import pytest

import scae


class Watcher(keras.callbacks.Callback):
    def __init__(self, images):
        super().__init__()
        self.images, self.epochs = images, []

    def on_epoch_end(self, epoch, logs=None):
        model = self.model.autoencoder
        self.epochs.append(
            {
                "stage": self.model.stage,
                "weights": {layer.name: layer.get_weights() for layer in model.layers if layer.weights},
                "outputs": self.model(self.images).numpy(),
                "iterations": int(self.model.optimizer.iterations),
            }
        )


def fit(images, callbacks, epochs, fast=False, **keywords):
    model = scae.build((16, 16, 1), (3, 4, 8), 3)
    initial = {layer.name: layer.get_weights() for layer in model.layers if layer.weights}
    trainer = scae.Trainer(model, fast=fast)
    trainer.compile(keras.optimizers.AdamW(0.01), "mse", metrics=keywords.pop("metrics", None))
    watcher = Watcher(images[:4])
    history = trainer.fit(images, batch_size=32, epochs=epochs, verbose=0, callbacks=[*callbacks, watcher], **keywords)
    return trainer, initial, watcher.epochs, history.history


def moved(before, after):
    return {name for name in before if not all(map(np.array_equal, before[name], after[name], strict=True))}


@pytest.fixture(scope="module", params=[True, False], ids=["fast", "stock"])
def run(request, blobs):
    return fit(blobs, [scae.PairwiseFreezing()], 5, fast=request.param)


def test_only_the_active_pair_moves(run):
    _, before, epochs, _ = run
    assert [epoch["stage"] for epoch in epochs] == [1, 2, 3, 3, 3]
    for epoch in epochs:
        assert moved(before, epoch["weights"]) == {f"encoder_{epoch['stage']}", f"decoder_{epoch['stage']}"}
        before = epoch["weights"]


def test_each_stage_is_the_shallower_network(run, blobs):
    trainer, _, epochs, _ = run
    for epoch in epochs[:3]:
        outputs = blobs[:4] / 255
        for layer in trainer.autoencoder.layers[1:]:
            if not layer.name[-1].isdigit() or int(layer.name[-1]) <= epoch["stage"]:
                copy = type(layer).from_config(layer.get_config())
                copy(outputs)
                copy.set_weights(epoch["weights"].get(layer.name, []))
                outputs = copy(outputs)
        np.testing.assert_allclose(epoch["outputs"], outputs, atol=1e-6)


def test_each_stage_counts_its_steps_from_zero_and_all_ends_trainable(run):
    trainer, _, epochs, _ = run
    assert [epoch["iterations"] for epoch in epochs] == [3, 3, 3, 6, 9]
    assert len(trainer.trainable_weights) == len(trainer.autoencoder.trainable_weights) == 12


def test_early_stopping_ends_each_stage_and_a_checkpoint_is_the_stock_model(blobs, tmp_path):
    callbacks = [
        keras.callbacks.EarlyStopping(min_delta=1, patience=1),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
        scae.PairwiseFreezing((5, 5, 5)),
    ]
    _, _, epochs, history = fit(blobs, callbacks, 15, validation_data=(blobs, blobs), metrics=["mae"])
    assert [epoch["stage"] for epoch in epochs] == [1, 1, 2, 2, 3, 3]
    saved = keras.saving.load_model(tmp_path / "best.keras")
    assert type(saved).__module__.startswith("keras")
    errors = saved(blobs / 255).numpy() - blobs / 255
    best = 4 + np.argmin(history["val_loss"][4:])
    assert np.square(errors).mean() == pytest.approx(history["val_loss"][best], rel=1e-4)
    assert np.abs(errors).mean() == pytest.approx(history["val_mae"][best], rel=1e-4)
    assert history["mae"][-1] == pytest.approx(history["val_mae"][-1], rel=0.2)


def test_one_epoch_is_split_by_steps(blobs):
    _, initial, epochs, _ = fit(blobs, [scae.PairwiseFreezing()], 1)
    assert moved(initial, epochs[0]["weights"]) == set(initial)
    assert epochs[0]["iterations"] == 1


def test_impossible_plans_are_refused(blobs):
    with pytest.raises(ValueError, match="need 6 epochs"):
        fit(blobs, [scae.PairwiseFreezing((2, 2, 2))], 5)
    with pytest.raises(ValueError, match="each of the 3 stages"):
        fit(blobs, [scae.PairwiseFreezing((2, 2))], 5)
    with pytest.raises(ValueError, match="at least 3 steps"):
        fit(blobs[:8], [scae.PairwiseFreezing()], 1)
    model = scae.build((16, 16, 1))
    model.compile("adam", "mse")
    with pytest.raises(TypeError, match=r"scae\.Trainer"):
        model.fit(blobs, blobs, callbacks=[scae.PairwiseFreezing()], verbose=0)
