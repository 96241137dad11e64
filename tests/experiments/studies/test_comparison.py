import json
import re

import numpy as np
import pytest

from experiments.studies.comparison_summary import judge, summarise


def record(seconds, errors, stages):
    history = [
        {"stage": stage, "validation_mse": error, "seconds": seconds * number / len(errors)}
        for number, (stage, error) in enumerate(zip(stages, errors, strict=True), start=1)
    ]
    return {
        "history": history,
        "timings": {"seconds": seconds, "tracing_seconds": 1, "stage_seconds": [seconds]},
        "metrics": {"mse": errors[-1], "psnr": None, "ssim": 1, "accuracy": 1, "mean_image_mse": 1},
    }


def test_the_results_sum_up_the_run_folders(compared):
    out, _ = compared
    results = json.loads((out / "results.json").read_text())
    assert results["settings"].items() >= {"recipe": "paper", "fast": False, "seeds": 2}.items()
    for strategy, summary in results["strategies"].items():
        records = [json.loads((out / strategy / f"seed-{seed}/run.json").read_text()) for seed in (0, 1)]
        assert [(own["settings"]["strategy"], own["settings"]["seed"]) for own in records] == [
            (strategy, 0),
            (strategy, 1),
        ]
        errors = [own["metrics"]["mse"] for own in records]
        assert errors[0] != errors[1]
        assert summary["mse"]["mean"] == pytest.approx(np.mean(errors))
        assert summary["mse"]["deviation"] == pytest.approx(np.std(errors, ddof=1))
        assert len(summary["stage_seconds"]) == (2 if strategy == "pairwise" else 1)
        assert sum(stage["mean"] for stage in summary["stage_seconds"]) == pytest.approx(summary["seconds"]["mean"])
    assert results["pca"]["components"] == results["model"]["code_size"] == 72


def test_the_strategies_take_turns_and_the_finding_is_shown(compared):
    out, printed = compared
    assert re.findall(r"\[\d/4\] ([\w-]+)", printed) == ["pairwise", "end-to-end", "end-to-end", "pairwise"]
    assert json.loads((out / "results.json").read_text())["claim"]["finding"] in printed
    page = (out / "report.html").read_text()
    assert page.count("<img") == 3
    assert all(text in page and text in printed for text in ("PCA-72", "all-black", "stage 2", "s claim"))


def test_time_to_the_same_error_ignores_the_shallow_stages():
    summary = summarise(
        {
            "pairwise": [record(8, [0.01, 0.5, 0.3, 0.2], [1, 2, 2, 2])],
            "end-to-end": [record(12, [0.4, 0.2, 0.15, 0.1], [2, 2, 2, 2])],
        }
    )
    assert summary["pairwise"]["same_error"]["mean"] == 0.2
    assert [own["seconds_to_same_error"]["mean"] for own in summary.values()] == [8, 6]


@pytest.mark.parametrize(
    ("seconds", "error", "rival_error", "held", "words"),
    [
        (70, 0.102, 0.1, True, "held in this run: pair-wise training took 30% less time"),
        (110, 0.09, 0.1, False, "on time: pair-wise training took 10% more time"),
        (70, 0.111, 0.1, False, "on quality: .* 11% higher"),
        (70, 1.0, 1.0, None, "cannot be judged"),
    ],
)
def test_the_verdict_follows_the_figures(seconds, error, rival_error, held, words):
    records = {"pairwise": [record(seconds, [error], [2])], "end-to-end": [record(100, [rival_error], [2])]}
    claim = judge(summarise(records), {"filters": [4, 6], "fast": False})
    assert claim["held"] is held
    assert re.search(words, claim["finding"])
