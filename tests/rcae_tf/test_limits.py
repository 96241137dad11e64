import sys

import numpy as np
import psutil
import pytest

import rcae_tf
from rcae_tf import cgroups, limits

MEBIBYTE = 2**20


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        pytest.param(
            "0::/job/step",
            {
                "job/step/memory.max": "max",
                "job/step/memory.current": "10",
                "job/memory.max": "1000",
                "job/memory.current": "900",
                "job/memory.stat": "anon 600\nactive_file 100\ninactive_file 200",
            },
            id="version 2, limited by an enclosing group",
        ),
        pytest.param(
            "5:cpu:/other\n4:memory:/docker/abc\n0::/",
            {
                "memory/memory.limit_in_bytes": "1000",
                "memory/memory.usage_in_bytes": "900",
                "memory/memory.stat": "inactive_file 7\ntotal_active_file 100\ntotal_inactive_file 200",
            },
            id="version 1, in a container",
        ),
    ],
)
def test_a_cgroup_limits_memory_and_its_cached_files_are_free(monkeypatch, tmp_path, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    assert limits.available_memory() == 400
    with pytest.raises(MemoryError):
        rcae_tf.train(np.zeros((1, 8, 8)), 2, 3)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce ulimit")
@pytest.mark.parametrize(("resource", "usage"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_a_ulimit_leaves_what_is_not_yet_used(monkeypatch, resource, usage):
    limit = getattr(psutil.Process().memory_info(), usage) + 200 * MEBIBYTE
    set_limits = {getattr(psutil, resource): (limit, limit)}
    monkeypatch.setattr(psutil.Process, "rlimit", lambda _, kind: set_limits.get(kind, (psutil.RLIM_INFINITY,) * 2))
    assert limits.available_memory() == pytest.approx(200 * MEBIBYTE, rel=0.2)


def test_outputs_that_cannot_fit_are_refused(monkeypatch):
    predict = rcae_tf.predictor(rcae_tf.train(np.zeros((1, 8, 8)), 8, 3).encoder)
    monkeypatch.setattr(limits, "tensor_memory", lambda: MEBIBYTE)
    with pytest.raises(MemoryError, match=r"at most \d+ images in a call"):
        predict(np.zeros((100, 32, 32)))


@pytest.mark.parametrize("settings", [{"filters": 10**400}, {"solver": "paper", "cycles": 10**30}, {"pool": 10**30}])
def test_absurd_sizes_are_the_callers_mistake(settings):
    with pytest.raises(rcae_tf.InputValueError, match="at most"):
        rcae_tf.train(np.zeros((1, 8, 8)), **settings)
