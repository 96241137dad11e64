"""Shows the RCAE study beside the paper's claims, on a page and in TensorBoard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import page, pictures
from .board import Board
from .page import Section
from .tables import Table, settings_table

type Results = Mapping[str, Any]

SOLVERS = ("paper", "coordinate", "exact")
PAPER_CONTRACTION = 16.5
COLOURS = dict(zip(SOLVERS, pictures.COLOURS, strict=False))
SWEEPS = {"size": "pixels in an image", "filters": "number of filters", "kernel_size": "pixels in a filter"}
# Timings scatter, so an exponent counts as linear up to this.
LINEAR = 1.15


class Example(NamedTuple):
    """A solver's filters (w, w, 1, K), and an unseen image (H, W, 1) with its reconstruction."""

    filters: np.ndarray
    original: np.ndarray
    reconstruction: np.ndarray


def write(path: Path, logs: Path, results: Results, examples: Mapping[str, Example]) -> None:
    """Write the page, and a TensorBoard run for each solver in `logs`."""
    solvers = results["solvers"]
    plots = {"time": _time_plot(results), "errors": _error_plot(solvers)}
    drawn = {name: _pictures(examples[name], solvers[name], name) for name in SOLVERS}
    sections = [
        Section("The paper's claims", [claims_table(solvers)]),
        Section("Figure 1: time", [plots["time"], linearity(solvers)]),
        Section("Figure 2: error and convergence", [plots["errors"]]),
        Section("Figure 3: filters and an unseen image", [each for own in drawn.values() for each in own.values()]),
        Section("Settings", [settings_table({name: results[name] for name in ("settings", "data")})]),
    ]
    for name in SOLVERS:
        _log(Board(logs / name), results, name, plots | drawn[name])
    page.write(path, f"The RCAE paper's figures on {results['data']['source']}", finding(solvers), sections)


def finding(solvers: Results) -> str:
    paper, exact = solvers["paper"], solvers["exact"]
    verdict = "as" if paper["best_contraction"] == PAPER_CONTRACTION else f"not at the {PAPER_CONTRACTION} that"
    return (
        f"The paper's update does best at lambda {paper['best_contraction']:g}, {verdict} the paper found, and leaves "
        f"{paper['best_error']:.1%} of the unseen images' energy as error; the exact solver leaves "
        f"{100 * exact['best_error']:.3g}%."
    )


def linearity(solvers: Results) -> str:
    steep = [
        f"{name} in the {SWEEPS[setting]} ({sweep['exponent']:.2f})"
        for name in SOLVERS
        for setting, sweep in solvers[name]["scaling"].items()
        if (sweep["exponent"] or 0) > LINEAR
    ]
    if not steep:
        return "Over these ranges, no solver's time grows faster than linearly."
    return f"Time grows faster than linearly for: {'; '.join(steep)}."


def claims_table(solvers: Results) -> Table:
    each = [solvers[name] for name in SOLVERS]
    rows = [
        ["image side", 244, *(solver["size"] for solver in each)],
        *(
            [f"time's exponent: {label}", "at most 1", *(solver["scaling"][setting]["exponent"] for solver in each)]
            for setting, label in SWEEPS.items()
        ),
        ["best lambda", PAPER_CONTRACTION, *(solver["best_contraction"] for solver in each)],
        ["error at the best lambda", None, *(solver["best_error"] for solver in each)],
        [f"error at lambda {PAPER_CONTRACTION}", None, *(solver["error_at_paper_contraction"] for solver in each)],
        ["least error before cropping", None, *(min(solver["errors_uncropped"] or [None]) for solver in each)],
        [
            "the last image's change to the filters",
            "settled",
            *(s["convergence"]["last_change_over_filters"] for s in each),
        ],
        ["training (s)", None, *(solver["gather_seconds"] + solver["solve_seconds"] for solver in each)],
    ]
    caption = (
        "Errors are shares of the whitened, unseen images' energy, so a blank output scores 1. The change is a share "
        "of the filters' norm. The coordinate solver runs on the largest images whose statistics fit."
    )
    return Table(("", "the paper says", *SOLVERS), rows, caption)


def _time_plot(record: Results) -> pictures.Picture:
    canvas, row = pictures.figure(3, sharey=True)
    for axes, (setting, label) in zip(row, SWEEPS.items(), strict=True):
        for name in SOLVERS:
            sweep = record["solvers"][name]["scaling"][setting]
            fit = "" if sweep["exponent"] is None else f", exponent {sweep['exponent']:.2f}"
            axes.loglog(sweep["amounts"], sweep["seconds"], "o-", markersize=4, color=COLOURS[name], label=name + fit)
        held = ", ".join(f"{other.replace('_', ' ')} {value}" for other, value in sweep["held"].items())
        axes.set(xlabel=f"{label}\n({held})")
        axes.set_xticks(sweep["amounts"], map(str, sweep["amounts"]))
        axes.set_xticks([], minor=True)
        axes.legend(frameon=False, fontsize=8, loc="lower left", bbox_to_anchor=(0, 1))
    row[0].set_ylabel("seconds")
    caption = (
        f"The time to gather the statistics of {record['settings']['timed_images']} images and solve once. An exponent "
        "of 1 is linear; fixed costs lower it on small problems."
    )
    return pictures.plot(canvas, caption)


def _error_plot(solvers: Results) -> pictures.Picture:
    canvas, (by_lambda, by_count) = pictures.figure(2, height=3.8)
    for name in SOLVERS:
        solver, style = solvers[name], {"color": COLOURS[name], "markersize": 4}
        by_lambda.plot(solver["contractions"], solver["errors"], "o-", label=name, **style)
        if solver["errors_uncropped"]:
            by_lambda.plot(solver["contractions"], solver["errors_uncropped"], "o--", fillstyle="none", **style)
        curve = solver["convergence"]
        by_count.plot(curve["images"], curve["change"], ".-", alpha=0.35, linewidth=0.8, **style)
        by_count.plot(curve["images"], curve["smoothed"], linewidth=2, **style)
    by_lambda.axvline(PAPER_CONTRACTION, color="grey", linestyle=":")
    by_lambda.set_xscale("symlog", linthresh=0.01)
    by_lambda.set(xlabel="lambda", ylabel="held-out error", yscale="log", xlim=(-0.002, None))
    by_count.set(xlabel="training images", ylabel="mean squared change for one image", xscale="log", yscale="log")
    canvas.legend(loc="outside upper center", ncols=3, frameon=False)
    caption = (
        f"Left: solid with w x w filters, dashed before cropping; the dotted line is the paper's {PAPER_CONTRACTION}. "
        "Right: the filters' change at that lambda, raw (thin) and smoothed (thick). Where a solve is costly, the "
        "change between spaced counts is divided by the images added."
    )
    return pictures.plot(canvas, caption)


def _pictures(example: Example, solver: Results, name: str) -> dict[str, pictures.Picture]:
    grid = pictures.filter_montage(example.filters, columns=int(np.ceil(np.sqrt(example.filters.shape[-1]))))
    captioned = {
        "original": (example.original, "An unseen image."),
        "filters": (grid, f"The {name} solver's filters at lambda {solver['example_contraction']:g}."),
        "reconstruction": (example.reconstruction, f"Its reconstruction: {solver['example_psnr']:.1f} dB."),
    }
    return {title: pictures.picture(image, caption, 290) for title, (image, caption) in captioned.items()}


def _log(board: Board, results: Results, name: str, drawn: dict[str, pictures.Picture]) -> None:
    solver = results["solvers"][name]
    board.hyperparameters({**results["settings"], "solver": name, "size": solver["size"]})
    for setting, sweep in solver["scaling"].items():
        for value, seconds in zip(sweep["values"], sweep["seconds"], strict=True):
            board.scalars({f"seconds/by_{setting}": seconds}, value)
    # TensorBoard's steps are whole numbers.
    for contraction, error in zip(solver["contractions"], solver["errors"], strict=True):
        board.scalars({"error/by_100_lambda": error}, round(100 * contraction))
    curve = solver["convergence"]
    for count, raw, smooth in zip(curve["images"], curve["change"], curve["smoothed"], strict=True):
        board.scalars({"change/raw": raw, "change/smoothed": smooth}, count)
    for title, picture in drawn.items():
        board.picture(title, picture)
