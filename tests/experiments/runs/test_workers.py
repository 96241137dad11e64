import json
import socket

import msgspec
import numpy as np
import pytest
import tensorflow as tf

from experiments import cli, load_run
from experiments.observer import QUIET
from experiments.runs import devices


def loopback_cluster():
    """The TF_CONFIG of each of two workers, on free ports."""
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    return [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1)]


def test_two_workers_survive_a_kill_and_equal_one_process(train_command, trained, tmp_path, start, weights_of):
    out, elsewhere = tmp_path / "run", tmp_path / "another machine"

    def start_both(*options, until=None):
        chief, other = loopback_cluster()
        worker = start(*train_command, "--out", elsewhere, *options, TF_CONFIG=other)
        return start(*train_command, "--out", out, *options, until=until, TF_CONFIG=chief), worker

    chief, worker = start_both(until=(out / "checkpoint.npz").exists)
    worker.kill()
    errors = chief.communicate(timeout=120)[1]
    assert chief.returncode == 1
    assert "error: another worker has stopped" in errors
    assert "Traceback" not in errors

    for process in start_both("--resume"):
        printed, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
        assert "Resuming after epoch" in printed
    assert not elsewhere.exists()
    assert load_run(out).record.workers == 2
    np.testing.assert_allclose(weights_of(out), weights_of(trained), atol=1e-4)


def test_workers_with_other_options_are_refused(trained, monkeypatch):
    request = load_run(trained).record.request
    other = msgspec.structs.replace(request, settings=request.settings | {"seed": 1})
    monkeypatch.setattr(devices.Team, "_gather", lambda team, content: content + msgspec.json.encode(other))
    devices.Team(workers=2).require_same(other)
    with pytest.raises(ValueError, match="--seed was 0, not 1"):
        devices.Team(workers=2).require_same(request)


def test_an_evaluator_is_not_a_worker(monkeypatch):
    cluster = {"worker": ["127.0.0.1:1"], "evaluator": ["127.0.0.1:2"]}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": "worker", "index": 0}}))
    with devices.join(QUIET) as team:
        assert (team.workers, team.strategy) == (1, None)


@pytest.mark.parametrize(
    "config",
    [
        "{cluster",
        "[]",
        '{"cluster": {"worker": ["127.0.0.1:1", "127.0.0.1:2"]}}',
        '{"cluster": {"worker": ["127.0.0.1:1"]}, "task": {"type": "worker", "index": 1}}',
        '{"cluster": {"worker": ["127.0.0.1"]}, "task": {"type": "worker", "index": 0}}',
    ],
)
def test_a_faulty_tf_config_is_explained(train_command, tmp_path, monkeypatch, capsys, config):
    monkeypatch.setenv("TF_CONFIG", config)
    assert cli.run([*train_command, "--out", tmp_path]) == 1
    assert "TF_CONFIG must list the workers" in capsys.readouterr().err


@pytest.mark.parametrize("gpus", [0, 1, 2])
def test_several_gpus_are_mirrored(monkeypatch, gpus):
    stand_in = tf.distribute.OneDeviceStrategy("/cpu:0")
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: [kind] * gpus)
    monkeypatch.setattr(tf.distribute, "MirroredStrategy", lambda: stand_in)
    with devices.join(QUIET) as team, team.scope():
        assert (tf.distribute.get_strategy() is stand_in) == (gpus > 1)
