"""The demo's page: the verdict, and generated walks, mixes and gait features beside the simulator's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.data.simulator import MAX_SEVERITY, resimulate
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.metric import Metrics, ratio
from gaitgen_ext.motion.gait import UNITS
from gaitgen_ext.report.page import COLOURS, inline_svg, render
from gaitgen_ext.report.verdict import verdict
from gaitgen_ext.report.viewer import Panel, player
from gaitgen_ext.runs.run import Run

_SEVERITIES = {"0": "normal", "1": "slight", "2": "mild", "3": "moderate"}
_FEATURES = (
    "speed",
    "step_length",
    "cadence",
    "step_time_asymmetry",
    "arm_swing",
    "foot_lift",
    "stoop",
    "range_of_motion",
)
_ALPHAS = (0, 0.25, 0.5, 0.75, 1, 1.25, 1.5)
_EXAMPLES = 6


def demo_page(run: Run, data: Dataset, generated: Sequence[Walk], figures: Metrics) -> Markup:
    """The page for a run trained on the simulated `data`, for walks that it made at every severity, and its scores."""
    test, training = data.split("test"), data.split("train")
    panels = []
    for label, word in _SEVERITIES.items():
        for kind, walks in (("simulated", test), ("generated", generated)):
            own = [walk for walk in walks if walk.label == label]
            chosen = [own[len(own) * at // _EXAMPLES] for at in range(_EXAMPLES)]
            panels.append(Panel(f"{label} ({word}), {kind}", chosen))
    tables = {"simulated": _features(training), "generated": _features(generated)}
    return render(
        "demo.html",
        verdict=verdict(figures),
        counts={name: len(table) for name, table in tables.items()},
        stepless=int(tables["generated"].speed.isna().sum()),
        severities=player(panels, "Sample", [f"{number + 1} of {_EXAMPLES}" for number in range(_EXAMPLES)]),
        mix=_mix_and_match(run, test),
        donor_gap=figures.get("donor_gap"),
        features=[{"plot": _plot(feature, tables), **_agreement(feature, tables)} for feature in _FEATURES],
    )


def _agreement(feature: str, tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """The class whose means differ most, the ratio of the spreads within classes, and whether both are near.

    Near is a quarter of the range of the simulator's class means or half its spread, and a ratio from 0.5 to 2.
    """
    true, made = (table.groupby("severity")[feature] for table in tables.values())
    gaps = (made.mean() - true.mean()).abs().fillna(np.inf)
    near, worst = max(np.ptp(true.mean()) / 4, true.std().mean() / 2), gaps.idxmax()
    spread = ratio(made.std().mean(), true.std().mean())
    means = {"score": worst, "made": made.mean()[worst], "true": true.mean()[worst]}
    return means | {"spread": spread, "holds": gaps[worst] <= near and 0.5 <= spread <= 2}


def _mix_and_match(run: Run, test: Dataset) -> Markup:
    healthy = min(test.where(lambda record: record.label == "0"), key=lambda walk: walk.notes["severity"])
    mild = test.where(lambda record: record.label == "2")
    impaired = min(mild, key=lambda walk: (walk.participant == healthy.participant, abs(walk.notes["severity"] - 2)))
    truths = [resimulate(healthy, min(alpha * impaired.notes["severity"], MAX_SEVERITY)) for alpha in _ALPHAS]
    panels = [
        Panel("Motion donor, severity 0", [healthy]),
        Panel("Pathology donor, severity 2", [impaired]),
        Panel("The model's mix", [run.mix(motion=healthy, pathology=impaired, alpha=alpha) for alpha in _ALPHAS]),
        Panel("The simulator's answer", truths),
    ]
    return player(panels, "Alpha", [f"{alpha:.2f}" for alpha in _ALPHAS], start=_ALPHAS.index(1))


def _features(walks: Sequence[Walk]) -> pd.DataFrame:
    """People limp on either side, so an asymmetry is given by its size."""
    table = pd.DataFrame({"severity": int(str(walk.label)), **walk.gait_features()} for walk in walks)
    return table.assign(step_time_asymmetry=table.step_time_asymmetry.abs())


def _plot(feature: str, tables: dict[str, pd.DataFrame]) -> Markup:
    figure = Figure(figsize=(3.8, 2.9), layout="constrained")
    axes, rng = figure.subplots(), np.random.default_rng(0)
    for (name, table), colour, shift in zip(tables.items(), (COLOURS[-1], COLOURS[2]), (-0.12, 0.12), strict=True):
        jitter = rng.uniform(-0.07, 0.07, len(table))
        axes.plot(table.severity + shift + jitter, table[feature], ".", color=colour, alpha=0.3, markeredgewidth=0)
        means = table.groupby("severity")[feature].mean()
        axes.plot(means.index, means, "o-", color=colour, label=name)
    axes.set_title(feature.replace("_", " ").capitalize(), loc="left", fontweight="bold")
    axes.set(xticks=range(len(_SEVERITIES)), xlabel="severity", ylabel=UNITS[feature].replace("L", "leg lengths"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return inline_svg(figure)
