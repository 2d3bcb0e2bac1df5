"""The verdict: which checks a set of walks passes against real walks, and how it stands against the template."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from markupsafe import Markup

from gaitgen_ext.data.overlap import listed
from gaitgen_ext.metrics.generation import NEW, SMOOTH
from gaitgen_ext.metrics.metric import Metric, Metrics, ratio
from gaitgen_ext.report.page import render

Standing = Literal["better", "worse", "level"]
_OF_THE_WAY = 0.8
"""A score passes once it has come this far from chance towards that of real walks."""
_LEAST_SKILL = 0.1
"""A classifier that is no further above chance on real walks can judge nothing."""
_NEGLIGIBLE = 0.2
"""Of the distance between real walks and the pass mark. A smaller lead over the template is none."""


class Check(NamedTuple):
    name: str
    question: str
    passed: bool | None
    """None where the figures cannot decide it."""
    evidence: str
    against_template: Standing | None = None

    @property
    def outcome(self) -> str:
        return {True: "passed", False: "failed", None: "undecided"}[self.passed]


@dataclass(frozen=True, repr=False)
class Verdict:
    checks: tuple[Check, ...]
    """The failed ones first."""

    @property
    def failed(self) -> list[str]:
        return [check.name for check in self.checks if check.passed is False]

    @property
    def headline(self) -> str:
        decided = sum(check.passed is not None for check in self.checks)
        rest = f" Undecided: {len(self.checks) - decided}." * (decided < len(self.checks))
        if self.failed:
            return f"{len(self.failed)} of {decided} checks against real walks failed: {listed(self.failed)}.{rest}"
        return f"All {decided} checks against real walks passed.{rest}"

    @property
    def against_template(self) -> str:
        """Empty if the template was not scored."""
        groups = {
            standing: [check.name for check in self.checks if check.against_template == standing]
            for standing in ("worse", "better", "level")
        }
        if not any(groups.values()):
            return ""
        worse, better = (listed(groups[standing]) or "nothing" for standing in ("worse", "better"))
        return (
            "Against the template, which is each class's mean stride with random variation and no network: "
            f"worse in {worse}; better in {better}; level in {len(groups['level'])} of "
            f"{sum(map(len, groups.values()))} checks."
        )

    def __repr__(self) -> str:
        lines = [f"  {check.outcome:10}{check.question} {check.evidence}" for check in self.checks]
        return "\n".join(filter(None, [self.headline, self.against_template, *lines]))

    def html(self) -> Markup:
        return render("verdict.html", verdict=self)

    _repr_html_ = html


class _Marks(NamedTuple):
    """The value that cannot be bettered, the worst that passes, and that of chance."""

    real: float
    limit: float
    chance: float = math.nan


class _Rule(NamedTuple):
    figure: str
    name: str
    question: str
    finding: str
    """A sentence, with {} for the figure's value."""
    digits: str
    marks: Callable[[Metric, Metrics], _Marks]


def _floor(figure: Metric) -> float:
    return figure.floor.value if figure.floor else math.nan


def _above(margin: float) -> Callable[[Metric, Metrics], _Marks]:
    return lambda figure, _: _Marks(_floor(figure), _floor(figure) + margin)


def _share(share: float) -> Callable[[Metric, Metrics], _Marks]:
    return lambda figure, _: _Marks(_floor(figure), share * _floor(figure))


def _fixed(*marks: float) -> Callable[[Metric, Metrics], _Marks]:
    return lambda *_: _Marks(*marks)


def _from_chance(figure: Metric, chance: float) -> _Marks:
    return _Marks(_floor(figure), chance + _OF_THE_WAY * (_floor(figure) - chance), chance)


def _accuracy(figure: Metric, _: Metrics) -> _Marks:
    """Walks of the commonest class alone reach chance, whatever was asked for."""
    asked = [sum(row) for row in figure.confusion or ()]
    return _from_chance(figure, ratio(max(asked, default=0), sum(asked)))


def _macro_f1(figure: Metric, figures: Metrics) -> _Marks:
    return _from_chance(figure, 1 / len(figures["ave"].classes or "."))


def _detection(figure: Metric, _: Metrics) -> _Marks:
    return _Marks(max(0.5, _floor(figure)), max(0.5, _floor(figure)) + 0.1, 0.5)


def _mix_class(kind: str) -> _Rule:
    return _Rule(
        f"mix_adherence_{kind}",
        "class of mixes" if kind == "healthy" else "class of impaired mixes",
        f"Does a mix of {kind} motion take its pathology donor's class?",
        "The classifier of posture and movement sees that class in {} of them",
        ".0%",
        _accuracy,
    )


_RULES = (
    _Rule(
        "adherence",
        "requested class",
        "Do the walks show the requested class?",
        "A classifier of posture and movement, fitted on real walks, sees it in {} of them",
        ".0%",
        _accuracy,
    ),
    _Rule(
        "adherence_dynamics",
        "class in the movement",
        "Is the class in the movement, not only in the posture?",
        "A classifier that is blind to posture sees it in {} of them",
        ".0%",
        _accuracy,
    ),
    _Rule(
        "score_slope",
        "requested score",
        "Do the walks show the requested score?",
        "The score that a regression reads from them rises by {} for each point that is requested",
        ".2f",
        lambda figure, _: _from_chance(figure, 0),
    ),
    _Rule(
        "clinical_gap_training",
        "gait features",
        "Are speed, cadence and the other gait features those of the class?",
        "On average they lie {} standard deviations from the training walks'",
        ".2f",
        _above(0.1),
    ),
    _Rule(
        "detectability_training",
        "realism",
        "Are they hard to tell from the training walks?",
        "A detector is right {} of the time",
        ".0%",
        _detection,
    ),
    _Rule(
        "coverage_training",
        "variety",
        "Are they as varied as real walks?",
        "They cover {} of the training walks",
        ".0%",
        _share(_OF_THE_WAY),
    ),
    _Rule(
        "synthetic_only_f1",
        "use as training data",
        "Can a classifier learn from them alone?",
        "On unseen people it reaches an F1 score of {}, where 1 is no mistake",
        ".2f",
        _macro_f1,
    ),
    _Rule("copies", "copying", "Are they free of copies?", "{} nearly repeat a training walk", ".0%", _above(0.05)),
    _Rule(
        "foot_sliding_ratio",
        "foot sliding",
        "Do the feet stay planted?",
        "They slide {} times as fast as real feet",
        ".2f",
        _fixed(1, SMOOTH),
    ),
    _Rule(
        "under_floor",
        "feet under the floor",
        "Do the feet stay above the floor?",
        "A toe is over 1 cm under it in {} of the frames",
        ".0%",
        _above(0.05),
    ),
    _Rule(
        "acceleration_ratio",
        "jitter",
        "Are they free of jitter?",
        "The joints accelerate {} times as much as in real walks",
        ".2f",
        _fixed(1, SMOOTH),
    ),
    _Rule(
        "straightness",
        "straightness",
        "Do they keep their direction?",
        "A walk ends {} as far from its start as it has walked",
        ".0%",
        _share(0.9),
    ),
    *map(_mix_class, ("healthy", "impaired")),
    _Rule(
        "mix_cadence_gap",
        "cadence of mixes",
        "Do mixes take their pathology donors' cadence?",
        "In the worst class they are {} steps a minute off",
        ".1f",
        _fixed(0, 5),
    ),
    _Rule(
        "donor_order",
        "severity of mixes",
        "Does a more severe donor of the same class give a more severe mix?",
        "It does in {} of the trials",
        ".0%",
        _fixed(1, 0.7, 0.5),
    ),
    _Rule(
        "mix_person",
        "person in mixes",
        "Does a mix stay its motion donor's person?",
        "{} are more like that person than like the pathology donor",
        ".0%",
        _fixed(1, 0.55, 0.5),
    ),
    _Rule(
        "mix_foot_sliding_ratio",
        "foot sliding of mixes",
        "Do the feet of mixes stay planted?",
        "They slide {} times as fast as their pathology donors'",
        ".2f",
        _fixed(1, SMOOTH),
    ),
)


def verdict(figures: Metrics) -> Verdict:
    """The checks that the figures of `evaluate` or `score` pass and fail. docs/metrics.md gives the pass marks."""
    checks = [_apply(rule, figures) for rule in _RULES if rule.figure in figures] + [*_distance(figures)]
    return Verdict(tuple(sorted(checks, key=lambda check: ("failed", "undecided", "passed").index(check.outcome))))


def _apply(rule: _Rule, figures: Metrics) -> Check:
    figure = figures[rule.figure]
    marks = rule.marks(figure, figures)
    if stepless := _lacking_in_mixes(figure):
        return Check(rule.name, rule.question, False, f"No step was found in the mixes of {listed(stepless)}.")
    if not math.isfinite(figure.value + marks.limit):
        return Check(rule.name, rule.question, None, f"Not measured: {figure.note or 'too few walks show it'}.")
    others = {
        "real walks": math.nan if figure.unit == "ratio" else _floor(figure),
        "template": figure.template.value if figure.template else math.nan,
        "chance": marks.chance,
    }
    beside = ", ".join(f"{name} {value:z{rule.digits}}" for name, value in others.items() if math.isfinite(value))
    finding = rule.finding.format(f"{figure.value:z{rule.digits}}") + (f" ({beside})." if beside else ".")
    if rule.marks is not _detection and marks.real - marks.chance < _LEAST_SKILL:
        return Check(rule.name, rule.question, None, f"{finding} Real walks score too near chance to tell.")
    worse = 1 if marks.limit > marks.real else -1
    mark = f"A pass is at {'most' if worse > 0 else 'least'} {marks.limit:{rule.digits}}."
    if figure.interval and figure.interval[0] < marks.limit < figure.interval[1]:
        mark += " It is close: the 95% interval runs from {:z{d}} to {:z{d}}.".format(*figure.interval, d=rule.digits)
    passed = bool(worse * figure.value <= worse * marks.limit)
    return Check(rule.name, rule.question, passed, f"{finding} {mark}", _standing(figure, marks))


def _lacking_in_mixes(gap: Metric) -> list[str]:
    """The classes whose real walks have a gait feature that none of their mixes has."""
    means = {label: own.parts for label, own in (gap.classes or {}).items() if own.parts and "mixes" in own.parts}
    return [label for label, own in means.items() if math.isnan(own["mixes"].value) > math.isnan(own["real"].value)]


def _standing(figure: Metric, marks: _Marks) -> Standing | None:
    """One side leads only if their intervals lie apart. Nothing is gained by outdoing real walks."""
    if not figure.template or not math.isfinite(figure.template.value) or marks.limit == marks.real:
        return None
    ours, theirs = (
        np.sort((np.array(side.interval or [side.value] * 2) - marks.real) / (marks.limit - marks.real)).clip(min=0)
        for side in (figure, figure.template)
    )
    return "better" if ours[1] + _NEGLIGIBLE < theirs[0] else "worse" if theirs[1] + _NEGLIGIBLE < ours[0] else "level"


def _distance(figures: Metrics) -> Iterator[Check]:
    if "new" not in figures:
        return
    others = {
        "unseen people": figures["nearest"].floor,
        "other takes of the training people": figures["nearest_takes"],
        "reconstructed training walks": figures.get("nearest_copies"),
    }
    beside = ", ".join(f"{name} {own.value:.0f}" for name, own in others.items() if own and math.isfinite(own.value))
    fault = {
        "too far": f" That is over {NEW:g} times as far as unseen people.",
        "too near": " That is as near as copies would be.",
    }.get(figures["new"].note or "", "")
    yield Check(
        "distance to the training walks",
        "Are they further from the training walks than copies, and about as near as unseen people?",
        bool(figures["new"].value),
        f"Their joints lie {figures['nearest'].value:.0f} mm from the nearest training walk's ({beside}).{fault}",
    )
