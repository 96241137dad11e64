"""The pair-wise paper's experiment: trains both strategies for each seed, and sets their results beside PCA's."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from ..kinds import Scae
from ..kinds.record import FORMAT_VERSION
from ..observer import QUIET, Observer
from ..reports import comparison as report
from ..reports.training import side_by_side
from ..runs import checkpoints
from ..runs.devices import Team
from ..runs.folder import FILES, REPORT, RESULTS, environment
from ..runs.plans import Order, Plan, make_plan
from ..runs.run import Run, load_run
from ..runs.training import require_same_run, train_into
from ..runs.workspace import Destination, Workspace, open_workspace
from ..sources.source import Source
from ..storage.claims import claim_folder
from ..storage.files import write_json
from ..storage.paths import locate
from ..tasks import baselines, metrics
from .comparison_summary import judge, summarise

STRATEGIES = ("pairwise", "end-to-end")
PAPER_SETTINGS = {"recipe": "paper", "epochs": (50,)}
SEEDS = 3


def compare(
    order: Order, destination: Destination, seeds: int | None = None, observer: Observer = QUIET
) -> dict[str, Any]:
    """Write a run for each strategy and seed, a report and results.json, and return the content of the last."""
    earlier = _runs_in(locate(destination.out))
    with open_workspace(destination, [RESULTS, REPORT, *_patterns(earlier)], _has_progress, observer) as workspace:
        stored = _stored_request(workspace)
        seeds = seeds or (stored and stored.seeds) or SEEDS
        names = [f"{strategy}/seed-{seed}" for seed in range(seeds) for strategy in STRATEGIES]
        with _locked(workspace.claim.folder, {*earlier, *names}):
            order = order if stored else replace(order, settings=PAPER_SETTINGS | order.settings)
            plan = replace(make_plan(order, observer, stored, workspace.claim), seeds=seeds)
            runs = _train_all(workspace, plan, seeds, observer)
            return _conclude(workspace.folder, runs, plan.source)


def _runs_in(folder: Path) -> list[str]:
    found = [f"{strategy}/{path.name}" for strategy in STRATEGIES for path in sorted(folder.glob(f"{strategy}/*"))]
    return [name for name in found if re.fullmatch(r".*/seed-\d+", name)]


def _patterns(runs: Iterable[str]) -> list[str]:
    return [f"{run}/{pattern}" for run in runs for pattern in FILES]


def _has_progress(folder: Path) -> bool:
    return any(checkpoints.has_progress(folder / run) for run in _runs_in(folder))


def _stored_request(workspace: Workspace) -> checkpoints.Request | None:
    runs = _runs_in(workspace.folder) if workspace.is_resumed else []
    found = (checkpoints.find(workspace.folder / run, Scae.name) for run in runs)
    return next((saved.request for saved in found if saved), None)


def _locked(out: Path, runs: Iterable[str]) -> ExitStack:
    """Keep `cae train` out of the comparison's runs."""
    with ExitStack() as locks:
        for run in sorted(runs):
            locks.enter_context(claim_folder(out / run))
        return locks.pop_all()


def _train_all(workspace: Workspace, plan: Plan, seeds: int, observer: Observer) -> dict[str, list[Run]]:
    jobs = []
    for seed in range(seeds):
        # Taking turns to go first cancels a machine's drift, as when it warms up.
        for strategy in reversed(STRATEGIES) if seed % 2 else STRATEGIES:
            own = replace(plan, kind=replace(plan.kind, strategy=strategy, seed=seed))  # type: ignore[call-arg]
            folder = workspace.folder / strategy / f"seed-{seed}"
            saved = checkpoints.find(folder, Scae.name) if workspace.is_resumed else None
            require_same_run(folder, saved, own)
            jobs.append((strategy, seed, own, folder, saved))
    workspace.begin()
    # TensorFlow's and Keras's own start-up would otherwise count against whichever strategy goes first.
    Scae.library().build((8, 8, 1), (1,))
    runs: dict[str, list[Run]] = {strategy: [] for strategy in STRATEGIES}
    team = Team()
    for number, (strategy, seed, own, folder, saved) in enumerate(jobs, start=1):
        train_into(folder, own, saved, team, observer)
        run = load_run(folder)
        outcome = f"MSE {run.record.metrics['mse']:.3g} in {run.record.timings.seconds:.1f} s"
        observer.say(f"[{number}/{len(jobs)}] {strategy}, seed {seed}: {outcome}")
        runs[strategy].append(run)
    return runs


def _conclude(folder: Path, runs: dict[str, list[Run]], source: Source) -> dict[str, Any]:
    fields = {strategy: [msgspec.to_builtins(run.record) for run in own] for strategy, own in runs.items()}
    first, strategies = fields["pairwise"][0], summarise(fields)
    pca = baselines.fit_pca(source.train.images, first["model"]["code_size"])
    shared = {name: value for name, value in first["settings"].items() if name not in ("strategy", "seed")}
    fitting = {"components": len(pca.basis), "images": pca.images, "seconds": pca.seconds}
    results = {
        "format_version": FORMAT_VERSION,
        "settings": shared | {"seeds": len(runs["pairwise"])},
        **{name: first[name] for name in ("model", "data", "preprocessing")},
        "strategies": strategies,
        "pca": fitting | metrics.evaluate(pca, source.test),
        "claim": judge(strategies, first["settings"]),
        **environment(),
    }
    caption = "From the top: test images, pair-wise, end-to-end (both with seed 0), and PCA."
    picture = side_by_side(source.test, [*(own[0].predictor("autoencoder") for own in runs.values()), pca], caption)
    report.write(folder / REPORT, results, [run.record for own in runs.values() for run in own], picture)
    write_json(folder / RESULTS, results)
    return results
