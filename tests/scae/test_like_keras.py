"""The same optimizer or callback under a stock `fit` and under ours."""

import keras
import numpy as np
import pytest
from keras import callbacks, layers, optimizers
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import scae

# Equal images, so that the order in which they are drawn does not matter.
IMAGES = np.repeat(np.random.default_rng(0).random((1, 8, 8, 1), "float32"), 12, axis=0)
BATCH = 4


def one_pair(**options):
    """Pair-wise training of one pair is ordinary training."""
    options |= {"kernel_initializer": keras.initializers.GlorotUniform(0), "bias_initializer": "ones"}
    encoder, decoder = layers.Conv2D(2, 3, activation="tanh", **options), layers.Conv2DTranspose(1, 3, **options)
    return keras.Sequential([keras.Input((8, 8, 1)), encoder, decoder])


def stock(model, optimizer, validation=None, **options):
    model.compile(optimizer, "mse")
    model.fit(IMAGES, IMAGES, BATCH, verbose=0, validation_data=validation and (IMAGES, IMAGES), **options)


def train(model, optimizer, validation=None, strategy="pairwise", **options):
    options |= {"model": model, "optimizer": optimizer, "strategy": strategy, "validation": validation and IMAGES}
    return scae.train(IMAGES, loss="mse", batch_size=BATCH, **options)


def fit(model, optimizer, validation=None, callbacks=(), **options):
    trainer = scae.Trainer(model, xla=False)
    trainer.compile(optimizer, "mse")
    options |= {"callbacks": [*callbacks, scae.PairwiseFreezing()], "validation_data": validation and (IMAGES, IMAGES)}
    trainer.fit(IMAGES, batch_size=BATCH, verbose=0, **options)


def assert_same_weights(model, expected):
    for ours, theirs in zip(model.get_weights(), expected.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


class Halving(optimizers.schedules.LearningRateSchedule):
    """Neither registered nor serialisable."""

    def __call__(self, step):
        return 0.1 * 0.5 ** keras.ops.cast(step, "float32")


def sparing_biases(rate=0.1, **options):
    optimizer = optimizers.SGD(rate, weight_decay=0.5, **options)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer


def routed():
    return optimizers.MultiOptimizer(optimizers.OptimizerMap(sparing_biases(), {".*transpose.*": optimizers.SGD(0.01)}))


@pytest.mark.parametrize(
    ("ours", "optimizer", "options"),
    [
        (train, lambda: sparing_biases(Halving(), clipnorm=0.5, loss_scale_factor=64), {"bias_constraint": "non_neg"}),
        (fit, lambda: optimizers.SGD(0.1, use_ema=True, gradient_accumulation_steps=2, global_clipnorm=1), {}),
        (train, lambda: optimizers.LossScaleOptimizer(sparing_biases(), 2.0**127, 2), {"kernel_regularizer": "l2"}),
        (fit, routed, {"activity_regularizer": keras.regularizers.L1(1e-3)}),
    ],
    ids=["schedule", "average", "scaling", "routed"],
)
def test_optimizers_take_the_same_steps(ours, optimizer, options):
    model, expected = one_pair(**options), one_pair(**options)
    stock(expected, optimizer(), epochs=2)
    ours(model, optimizer(), epochs=2)
    assert_same_weights(model, expected)


def observe(run, folder):
    """Train under many callbacks, until one stops it in mid-epoch. Return the model, the hooks' calls and the files."""
    calls = []

    def note(name):
        return lambda *arguments, logs=None: calls.append((name, *arguments, logs))

    def stop(batch, logs):
        if batch == 1 and int(stopper.model.optimizer.iterations) > 6:
            stopper.model.stop_training = True

    parts = ["train", "test", "epoch", "train_batch", "test_batch"]
    hooks = [f"on_{part}_{moment}" for part in parts for moment in ("begin", "end")]
    stopper, model = callbacks.LambdaCallback(on_train_batch_end=stop), one_pair(kernel_regularizer="l2")
    folder.mkdir()
    watchers = [
        stopper,
        callbacks.SwapEMAWeights(),
        callbacks.ReduceLROnPlateau(min_delta=10, patience=1),
        callbacks.ModelCheckpoint(folder / "{epoch}-{batch}.weights.h5", save_weights_only=True, save_freq=2),
        callbacks.CSVLogger(folder / "log.csv"),
        callbacks.TensorBoard(folder / "board", update_freq=2, write_graph=False),
        callbacks.LambdaCallback(**{hook: note(hook) for hook in hooks}),
    ]
    run(model, optimizers.SGD(0.1, use_ema=True), validation=True, epochs=5, callbacks=watchers)
    board = EventAccumulator(str(folder / "board/train")).Reload()
    written = {
        "files": sorted(path.name for path in folder.iterdir()),
        "rows": len((folder / "log.csv").read_text().splitlines()),
        "steps": {tag: [event.step for event in board.Tensors(tag)] for tag in board.Tags()["tensors"]},
    }
    return model, calls, written


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    return observe(stock, tmp_path_factory.mktemp("stock") / "out")


@pytest.mark.parametrize("ours", [train, fit])
def test_callbacks_see_and_do_the_same(ours, observed, tmp_path):
    model, calls, written = observe(ours, tmp_path / "out")
    expected_model, expected_calls, expected_written = observed
    assert written == expected_written
    assert_same_weights(model, expected_model)
    for call, expected_call in zip(calls, expected_calls, strict=True):
        for value, expected in zip(call, expected_call, strict=True):
            shared = {name: value[name] for name in expected} if isinstance(expected, dict) else value
            assert shared == (pytest.approx(expected, rel=1e-4) if isinstance(expected, dict) else expected)


def test_single_batches_and_evaluation_with_metrics_and_sample_weights():
    model, expected = one_pair(), one_pair()
    trainer, weights = scae.Trainer(model, xla=False), np.linspace(0, 1, 12, dtype="float32")[:, None, None]
    results = []
    for each in trainer, expected:
        each.compile("sgd", "mse", metrics=["mae"], weighted_metrics=["mse"])
        logs = [method(IMAGES, 1 - IMAGES, weights) for method in (each.train_on_batch, each.test_on_batch)]
        results.append(
            [*np.ravel(logs), *each.evaluate(IMAGES, IMAGES, verbose=0), each.predict_on_batch(IMAGES).sum()]
        )
    assert trainer.metrics_names == expected.metrics_names
    assert results[0] == pytest.approx(results[1], rel=1e-4)
    assert_same_weights(model, expected)


def test_a_layers_own_loss_counts_in_training_and_validation():
    class Penalty(layers.Layer):
        def call(self, images):
            self.add_loss(keras.ops.mean(images**2))
            return images

    ours, theirs = callbacks.History(), callbacks.History()
    for run, history in (stock, theirs), (train, ours):
        run(
            keras.Sequential([keras.Input((8, 8, 1)), one_pair(), Penalty()]),
            "sgd",
            True,
            epochs=1,
            callbacks=[history],
        )
    for name, expected in theirs.history.items():
        assert ours.history[name] == pytest.approx(expected, rel=1e-4)


def two_pairs():
    return scae.build((8, 8), (2, 2), 2, recipe="tuned")


def test_a_stage_is_a_fit_of_its_own():
    def run(runner, model, **options):
        stopping = callbacks.EarlyStopping("loss", min_delta=10, start_from_epoch=1)
        watchers = [callbacks.SwapEMAWeights(swap_on_epoch=options.pop("swap")), stopping]
        return runner(model, optimizers.SGD(1.0, use_ema=True, ema_momentum=0.5), callbacks=watchers, **options)

    model = two_pairs()
    outer, expected = (
        keras.Sequential([keras.Input((8, 8, 1)), *scae.Trainer(each).pairs[0].layers]) for each in (model, two_pairs())
    )
    run(stock, expected, epochs=6, swap=False)
    history = run(train, model, epochs=(6, 6), swap=True).history
    assert [epoch.stage for epoch in history] == [1, 1, 1, 2, 2, 2]
    assert_same_weights(outer, expected)


def test_a_backup_goes_on_exactly_after_a_stage_was_cut_short(tmp_path):
    def run(crash=None, folder="backup"):
        def interrupt(epoch, logs):
            if epoch == crash:
                raise InterruptedError

        def cut(epoch, logs):
            control.model.stop_training = epoch == 0

        control = callbacks.LambdaCallback(on_epoch_begin=interrupt, on_epoch_end=cut)
        watchers = [control, callbacks.BackupAndRestore(tmp_path / folder)]
        return train(two_pairs(), optimizers.Adam(0.05, use_ema=True), epochs=(3, 2), callbacks=watchers)

    for crash in 1, 2:
        with pytest.raises(InterruptedError):
            run(crash)
    resumed = run()
    assert [(epoch.number, epoch.stage) for epoch in resumed.history] == [(3, 2)]
    assert_same_weights(resumed.autoencoder, run(folder="other").autoencoder)


def test_a_stock_model_goes_on_from_our_weights_file(tmp_path):
    path = tmp_path / "last.weights.h5"
    model, loaded = one_pair(), one_pair()
    checkpoint = callbacks.ModelCheckpoint(path, save_weights_only=True)
    train(model, "adam", strategy="end-to-end", epochs=1, callbacks=[checkpoint])
    loaded.compile("adam", "mse")
    loaded.optimizer.build(loaded.trainable_weights)
    loaded.load_weights(path)
    assert_same_weights(loaded, model)
    assert int(loaded.optimizer.iterations) == 3


def test_the_default_rate_can_be_set_and_quiet_callbacks_keep_many_steps_to_a_call(tmp_path, capsys):
    states, shares = [], []
    watchers = [
        callbacks.LearningRateScheduler(lambda epoch, rate: 0.0 if epoch else rate),
        callbacks.ModelCheckpoint(tmp_path / "best.keras", "val_mse", save_best_only=True),
        callbacks.TensorBoard(tmp_path),
    ]
    options = {"validation": IMAGES, "on_epoch": states.append, "on_progress": shares.append}
    scae.train(IMAGES, model=one_pair(), batch_size=BATCH, epochs=2, callbacks=watchers, **options)
    assert all(map(np.array_equal, states[0].variables, states[1].variables, strict=True))
    assert not np.array_equal(states[0].variables[0], one_pair().get_weights()[0])
    assert shares == [0.5, 1]
    assert not capsys.readouterr().out


def test_terminate_on_nan_ends_the_run_under_a_progress_bar(capsys):
    watchers = [callbacks.TerminateOnNaN(), callbacks.ProgbarLogger()]
    history = train(two_pairs(), optimizers.SGD(np.nan), epochs=(2, 2), callbacks=watchers).history
    assert [(epoch.stage, epoch.steps) for epoch in history] == [(1, 2)]
    assert "Epoch 1/4" in capsys.readouterr().out
