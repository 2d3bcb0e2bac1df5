"""The demo's page: generated severities, Mix-and-Match beside its ground truth, and features against severity."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.data.simulator import MAX_SEVERITY, resimulate
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.motion.gait import UNITS, gait_features
from gaitgen_ext.report.page import COLOURS, inline_svg, render
from gaitgen_ext.report.viewer import Panel, player
from gaitgen_ext.runs.run import Run

_SEVERITIES = {"0": "normal", "1": "slight", "2": "mild", "3": "moderate"}
_TRENDS = {"speed": -1, "step_length": -1, "arm_swing": -1, "foot_lift": -1, "stoop": 1, "range_of_motion": -1}
_ALPHAS = (0, 0.25, 0.5, 0.75, 1, 1.25, 1.5)
_EXAMPLES = 6


def demo_page(run: Run, data: Dataset, generated: Sequence[Walk]) -> Markup:
    """The page for a run trained on the simulated `data`, and for walks that it generated at every severity."""
    test = data.split("test")
    panels = [
        Panel(f"Severity {label}, {word}", [walk for walk in generated if walk.label == label][:_EXAMPLES])
        for label, word in _SEVERITIES.items()
    ]
    tables = {"simulated": _features(test), "generated": _features(generated)}
    means = tables["generated"].groupby("severity").mean()
    return render(
        "demo.html",
        trained=len(data.split("train")),
        counts={name: len(table) for name, table in tables.items()},
        stepless=int(tables["generated"].speed.isna().sum()),
        severities=player(panels, "Sample", [f"{number + 1} of {_EXAMPLES}" for number in range(_EXAMPLES)]),
        mix=_mix_and_match(run, test),
        features=[
            {
                "plot": _plot(feature, tables),
                "trend": "rises" if sign > 0 else "falls",
                "holds": bool((sign * np.diff(means[feature]) > 0).all()),
            }
            for feature, sign in _TRENDS.items()
        ],
    )


def _mix_and_match(run: Run, test: Dataset) -> Markup:
    healthy = min(test.where(lambda record: record.label == "0"), key=lambda walk: walk.notes["severity"])
    others = test.where(lambda record: record.label == "2" and record.participant != healthy.participant)
    impaired = min(others, key=lambda walk: abs(walk.notes["severity"] - 2))
    truths = [resimulate(healthy, min(alpha * impaired.notes["severity"], MAX_SEVERITY)) for alpha in _ALPHAS]
    panels = [
        Panel("Motion donor, severity 0", [healthy]),
        Panel("Pathology donor, severity 2", [impaired]),
        Panel("The model's mix", [run.mix(motion=healthy, pathology=impaired, alpha=alpha) for alpha in _ALPHAS]),
        Panel("The simulator's answer", truths),
    ]
    return player(panels, "Alpha", [f"{alpha:.2f}" for alpha in _ALPHAS], start=_ALPHAS.index(1))


def _features(walks: Sequence[Walk]) -> pd.DataFrame:
    return pd.DataFrame({"severity": int(str(w.label)), **gait_features(w.joints, w.fps)} for w in walks)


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
