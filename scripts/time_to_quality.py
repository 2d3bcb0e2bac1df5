"""Train each model for several budgets, and plot its quality against the time. docs/speed.md has the method."""

import argparse
import logging
import sys
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path

from matplotlib.figure import Figure

import gaitgen_ext as gg
from gaitgen_ext.cli.options import positive_float
from gaitgen_ext.experiments.candidates import Bench, Candidate, Job
from gaitgen_ext.metrics.generation import WALKS
from gaitgen_ext.metrics.metric import Metrics
from gaitgen_ext.report.page import COLOURS
from gaitgen_ext.report.tables import write_figures

_PANELS = {
    "clinical_gap_training": "Clinical gap to the training walks",
    "detectability_training": "Detectability beside the training walks",
    "clinical_gap": "Clinical gap to the validation people",
    "detectability": "Detectability beside the validation people",
}
_REPEATS = 5
Curves = Mapping[tuple[str, float], Metrics]
"""Figures by model and minutes. The template has 0 minutes."""


def budgets(text: str) -> list[tuple[str, float]]:
    model, _, minutes = text.partition("=")
    return [(model, positive_float(budget)) for budget in minutes.split(",")]


def measure(data: gg.Dataset, out: Path, points: Iterable[tuple[str, float]], preset: str | None) -> Curves:
    """Each point is a run of its own, because the learning rate's schedule depends on the length."""
    points = sorted(points, key=lambda point: -point[1])  # the longest first, so that the workers end together
    candidates = {(model, minutes): Candidate(model, 0, preset, minutes=minutes) for model, minutes in points}
    candidates["template", 0] = Candidate("template", 0)
    jobs = {key: Job(one, name := f"{key[0]}-{key[1]:g}min", name) for key, one in candidates.items()}
    bench = Bench(out, "time to quality", data, "val", _REPEATS, WALKS, None)
    scores = bench.scores([*jobs.values()], [*jobs.values()], None)
    curves = {key: scores[jobs[key].name] for key in sorted(jobs)}
    rows = {(model, f"{budget:g}"): figures for (model, budget), figures in curves.items()}
    write_figures(out / "table.csv", ["model", "minutes"], rows, data.simulated, [])
    return curves


def plot(curves: Curves, simulated: bool) -> Figure:
    figure = Figure((8, 5.6), layout="constrained")
    template, ticks = curves["template", 0], sorted({budget for _, budget in curves if budget})
    models = dict.fromkeys(model for model, budget in curves if budget)
    for axes, (metric, title) in zip(figure.subplots(2, 2, sharex=True).flat, _PANELS.items(), strict=True):
        for index, model in enumerate(models):
            own = {budget: figures[metric].value for (name, budget), figures in curves.items() if name == model}
            axes.plot(list(own), list(own.values()), "o-", color=COLOURS[index % len(COLOURS)], label=model)
        axes.axhline(template[metric].value, color="grey", linestyle="--", label="template")
        if floor := template[metric].floor:
            axes.axhline(floor.value, color="black", linestyle=":", label="real training walks")
        axes.set_xscale("log")
        axes.set_xticks(ticks, [f"{budget:g}" for budget in ticks])
        axes.minorticks_off()
        axes.set_title(title, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False, fontsize=9)
    figure.supxlabel("Minutes of training. Lower is better" + ". Simulated data" * simulated, fontsize=10)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a dataset with a validation split")
    add("--out", type=Path, required=True, help="a new folder, or one to continue")
    add("runs", nargs="+", type=budgets, metavar="MODEL=MINUTES", help="such as momask=1,3,15")
    add("--preset", help="(default: by machine)")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("gaitgen_ext").setLevel(logging.INFO)
    try:
        data = gg.load_dataset(arguments.data)
        curves = measure(data, arguments.out, chain(*arguments.runs), arguments.preset)
    except gg.GaitError as error:
        sys.exit(f"error: {error}")
    plot(curves, data.simulated).savefig(arguments.out / "time-to-quality.png", dpi=110)


if __name__ == "__main__":
    main()
