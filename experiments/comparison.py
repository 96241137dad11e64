"""Trains both strategies for each seed, and writes their results beside PCA's."""

from dataclasses import replace

import scae

from . import baselines, checkpoints, comparison_report, metrics, outputs, report, run_folder, terminal
from .comparison_summary import judge, summarise
from .devices import Team
from .scae_report import examples
from .scae_run import Job, train_into
from .scae_settings import RESULTS, STRATEGIES, Settings, run_path
from .sources import Source


def compare(claim: outputs.Claim, source: Source, settings: Settings, seeds: int, resume: bool) -> None:
    settings = settings.resolved(source)
    runs = _train_all(claim, source, settings, seeds, resume)
    records = {strategy: [run.record for run in runs[strategy]] for strategy in STRATEGIES}
    first, test = records["pairwise"][0], source.test.images

    pca = baselines.fit_pca(source.train.images, first["model"]["code_size"])
    strategies = summarise(records)
    shared = {name: value for name, value in first["settings"].items() if name not in ("strategy", "seed")}
    results = {
        "format_version": run_folder.FORMAT_VERSION,
        "settings": {**shared, "seeds": seeds},
        **{name: first[name] for name in ("model", "data", "preprocessing")},
        "strategies": strategies,
        "pca": {"components": len(pca.basis), "images": pca.images, "seconds": pca.seconds}
        | metrics.evaluate(pca, test),
        "claim": judge(strategies, first["settings"]),
        **run_folder.environment(),
    }
    originals = examples(test)
    rows = [scae.predict(runs[strategy][0].model("autoencoder"), originals) for strategy in STRATEGIES]
    reconstructions = report.montage([originals, *rows, pca(originals)])
    comparison_report.write(claim.folder / run_folder.REPORT, results, records, reconstructions)
    outputs.write_json(claim.folder / RESULTS, results)

    terminal.show(comparison_report.result_table(results))
    terminal.say(f"\n{results['claim']['finding']}\nOpen {claim.folder / run_folder.REPORT} for the figures.")


def _train_all(
    claim: outputs.Claim, source: Source, settings: Settings, seeds: int, resume: bool
) -> dict[str, list[run_folder.Run]]:
    jobs = []
    for seed in range(seeds):
        # Taking turns to go first cancels a machine's drift, as when it warms up.
        for strategy in STRATEGIES[:: -1 if seed % 2 else 1]:
            own = replace(settings, strategy=strategy, seed=seed)
            job = Job(source, source.train.images, source.test.images, own, {**own.request(source), "--seeds": seeds})
            folder = run_path(claim.folder, strategy, seed)
            jobs.append((strategy, job, folder, checkpoints.find(folder, job.request) if resume else None))
    cleared = any(found for *_, found in jobs)

    def clear_once() -> None:
        nonlocal cleared
        if not cleared:
            claim.clear()
            cleared = True

    # TensorFlow's and Keras's own start-up would otherwise count against whichever strategy goes first.
    scae.build(source.preprocessing.shape, settings.filters or (), settings.kernel_size)
    runs: dict[str, list[run_folder.Run]] = {strategy: [] for strategy in STRATEGIES}
    team = Team()
    for number, (strategy, job, folder, found) in enumerate(jobs, start=1):
        title = f"[{number}/{len(jobs)}] {strategy}, seed {job.settings.seed}"
        run = found if isinstance(found, run_folder.Run) else train_into(folder, job, team, found, title, clear_once)
        terminal.say(f"{title}: MSE {run.record['metrics']['mse']:.3g} in {run.record['timings']['seconds']:.1f} s")
        runs[strategy].append(run)
    return runs
