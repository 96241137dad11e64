"""Sums up a comparison's run records, and judges the paper's claim by them."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from ..kinds.scae import has_learned

type Record = Mapping[str, Any]

# The smaller of the paper's two savings: 23% on MNIST, and 27% on CIFAR.
CLAIMED_SAVING = 0.23
SAME_QUALITY = 0.05
QUALITY = ("mse", "psnr", "ssim", "accuracy", "mean_image_mse")


def summarise(records: Mapping[str, Sequence[Record]]) -> dict[str, dict[str, Any]]:
    """Return the mean and spread over seeds of each figure, for each strategy's records in the order of their seeds.

    A seed's "same error" is the lowest held-out MSE that both strategies reached.
    """
    targets = [
        max(min(epoch["validation_mse"] for epoch in _full_depth(record)) for record in rivals)
        for rivals in zip(*records.values(), strict=True)
    ]
    return {
        strategy: {
            **{name: spread([run["timings"][name] for run in runs]) for name in ("seconds", "tracing_seconds")},
            "stage_seconds": [
                spread(stage) for stage in zip(*(run["timings"]["stage_seconds"] for run in runs), strict=True)
            ],
            **{name: spread([run["metrics"][name] for run in runs]) for name in QUALITY},
            "same_error": spread(targets),
            "seconds_to_same_error": spread(
                [
                    next(epoch["seconds"] for epoch in _full_depth(run) if epoch["validation_mse"] <= target)
                    for run, target in zip(runs, targets, strict=True)
                ]
            ),
        }
        for strategy, runs in records.items()
    }


def spread(values: Sequence[float | None]) -> dict[str, Any]:
    """Return the mean, sample standard deviation and values. None is an infinite PSNR, or one seed's spread."""
    finite = [value for value in values if value is not None]
    whole = len(finite) == len(values)
    return {
        "mean": statistics.fmean(finite) if whole else None,
        "deviation": statistics.stdev(finite) if whole and len(finite) > 1 else None,
        "values": list(values),
    }


def judge(strategies: Mapping[str, Mapping[str, Any]], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Say whether pair-wise training gave the same quality in less time. "held" is None where the run cannot tell."""
    pairwise, whole = strategies["pairwise"], strategies["end-to-end"]
    saving = 1 - pairwise["seconds"]["mean"] / whole["seconds"]["mean"]
    excess = pairwise["mse"]["mean"] / max(whole["mse"]["mean"], 1e-30) - 1
    faster, as_good = saving >= CLAIMED_SAVING, excess <= SAME_QUALITY
    claim = f"The paper's claim (the same quality in at least {CLAIMED_SAVING:.0%} less time)"
    held: bool | None = faster and as_good
    if len(settings["filters"]) == 1:
        held, verdict = None, "cannot be judged with one pair, for which the strategies are the same"
    elif not any(has_learned(own["mse"]["mean"], own["mean_image_mse"]["mean"]) for own in (pairwise, whole)):
        held, verdict = None, "cannot be judged, since neither model learned much more than the mean image"
    elif held:
        verdict = "held in this run"
    else:
        missed = [name for name, met in (("time", faster), ("quality", as_good)) if not met]
        verdict = f"did not hold in this run, on {' or on '.join(missed)}"
    finding = (
        f"{claim} {verdict}: pair-wise training took {abs(saving):.0%} {'less' if saving >= 0 else 'more'} time than "
        f"end-to-end, and its test MSE was {abs(excess):.0%} {'higher' if excess > 0 else 'lower'}."
    )
    if settings["fast"]:
        finding += " These times are the fast path's; --stock times stock layers without caching, as the paper did."
    if len(pairwise["mse"]["values"]) == 1:
        finding += " One seed shows no spread."
    return {"held": held, "time_saving": saving, "mse_excess": excess, "same_quality": SAME_QUALITY, "finding": finding}


def _full_depth(record: Record) -> list[Mapping[str, Any]]:
    """The epochs of the whole network. An earlier stage has a larger code, so its error is not comparable."""
    return [epoch for epoch in record["history"] if epoch["stage"] == record["history"][-1]["stage"]]
