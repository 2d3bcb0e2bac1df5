"""A reported number with its unit and its uncertainty, and the scores that follow from a confusion matrix."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, BeforeValidator, TypeAdapter
from scipy import stats

RESAMPLES = 400
PLAIN_UNITS = ("", "share", "ratio", "verdict", "correlation", "score", "asymmetry")
_RANGES = {"share": (0, 1), "verdict": (0, 1), "correlation": (-1, 1), "F1 gap": (-1, 1)}
"""What a figure of each unit can be. Sizes, which all others but the `_SIGNED` are, start at 0."""
_SIGNED = ("", "of the gap", "asymmetry")

# JSON has no NaN, so an undefined value is stored as null.
_Number = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]


class Metric(BaseModel):
    value: _Number
    unit: str = ""
    interval: tuple[float, float] | None = None
    """95%, over repeats or over resampled walks."""
    sd: float | None = None
    count: int = 1
    """The repeats or walks on which the value was defined."""
    floor: "Metric | None" = None
    """What real walks score."""
    template: "Metric | None" = None
    """What the template scores, fitted on the same training walks."""
    reconstructed: _Number | None = None
    """What the tokenizer's reconstructions of the real walks score."""
    classes: "dict[str, Metric] | None" = None
    parts: "dict[str, Metric] | None" = None
    """The figure for each gait feature, classifier or draw that it is made of."""
    note: str | None = None
    """Why a verdict is no, or a value undefined."""
    p_value: float | None = None
    """For a difference, that of a paired test against none."""
    confusion: list[list[int]] | None = None
    """Rows are true or requested classes and columns predicted ones, in the label set's order."""

    @classmethod
    def of_repeats(cls, values: ArrayLike, unit: str = "", **details: Any) -> Self:
        """The mean of independent repeats, with Student's interval, cut to the figure's range."""
        values = _defined(values)
        mean = float(values.mean()) if len(values) else math.nan
        if len(values) > 1:
            sd = float(values.std(ddof=1))
            reach = stats.t.ppf(0.975, len(values) - 1) * sd / math.sqrt(len(values))
            low, high = _RANGES.get(unit, (-math.inf if unit in _SIGNED or values.min() < 0 else 0, math.inf))
            details |= {"sd": sd, "interval": (max(mean - reach, low), min(mean + reach, high))}
        return cls(value=mean, unit=unit, count=len(values), **details)

    @classmethod
    def of_sample(cls, statistic: Callable[[np.ndarray], float], count: int, unit: str = "", **details: Any) -> Self:
        """A statistic of the items with the given indices, with a percentile bootstrap over `count` items."""
        value = statistic(np.arange(count)) if count else math.nan
        if not math.isfinite(value):
            return cls(value=math.nan, unit=unit, count=0, **details)
        random = np.random.default_rng(0)
        draws = [statistic(random.integers(count, size=count)) for _ in range(RESAMPLES)]
        return cls.of_draws(value, draws, unit, count=count, **details)

    @classmethod
    def of_mean(cls, values: ArrayLike, unit: str, **details: Any) -> Self:
        """The mean of the walks' values that are defined, with a bootstrap over them."""
        defined = _defined(values)
        return cls.of_sample(lambda chosen: defined[chosen].mean(), len(defined), unit, **details)

    @classmethod
    def of_median(cls, values: ArrayLike, unit: str) -> Self:
        defined = _defined(values)
        return cls.of_sample(lambda chosen: float(np.median(defined[chosen])), len(defined), unit)

    @classmethod
    def of_draws(cls, value: float, draws: ArrayLike, unit: str, **details: Any) -> Self:
        """A value with the percentile interval of its bootstrap draws."""
        if math.isfinite(value) and len(defined := _defined(draws)):
            details |= {"interval": tuple(np.percentile(defined, [2.5, 97.5])), "sd": float(defined.std())}
        return cls(value=value, unit=unit, **details)

    def beside(self, floor: "Metric") -> Self:
        """The same figure with what real walks score, down to its classes and parts."""
        changes: dict[str, Any] = {"floor": floor.model_copy(update={"classes": None, "parts": None})}
        for field in ("classes", "parts"):
            if (ours := getattr(self, field)) and (theirs := getattr(floor, field)):
                changes[field] = {key: own.beside(theirs[key]) if key in theirs else own for key, own in ours.items()}
        return self.model_copy(update=changes)

    def texts(self) -> tuple[str, str]:
        """The value and the interval, to about three digits."""
        if not math.isfinite(self.value):
            return "undefined", f"({self.note})" if self.note else ""
        if self.unit == "verdict":
            verdict = {0.0: "no", 1.0: "yes"}.get(self.value, f"{round(self.value * self.count)} of {self.count}")
            return verdict, f"({self.note})" if self.note else ""
        size = abs(self.value) or 1
        digits = int(np.clip(2 - math.floor(math.log10(size)), 0, 3 if size >= 0.01 else 4))
        spread = "[{:z.{d}f}, {:z.{d}f}]".format(*self.interval, d=digits) if self.interval else ""
        tested = "" if self.p_value is None else f" p = {self.p_value:.2g}"
        return f"{self.value:z.{digits}f}", spread + tested

    def __str__(self) -> str:
        return " ".join(self.texts()).rstrip()

    def __repr__(self) -> str:
        unit = "" if self.unit in PLAIN_UNITS else f" {self.unit}"
        return f"{self}{unit}" + (f" (real: {self.floor})" if self.floor else "")


Metrics = dict[str, Metric]


class Results(dict[str, Any]):
    """Figures by name, or several sets of them: a dict that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        from gaitgen_ext.report.notebook import results_html

        return results_html(self)


def plain(figures: Metrics) -> dict[str, Any]:
    """Metrics as JSON values. Each has its value, unit and interval, and whichever other fields apply."""
    content = TypeAdapter(Metrics).dump_json(figures, exclude_none=True)
    return {name: {"value": None, "unit": "", "interval": None} | own for name, own in json.loads(content).items()}


def across(results: Sequence[Metrics], folds: bool = False) -> Metrics:
    """Each figure's mean over independent results, with the interval of that mean.

    Seeds share their real walks and so their floors, while `folds` have floors of their own, which are averaged too.
    """
    if len(results) == 1:
        return results[0]
    names = dict.fromkeys(name for result in results for name in result)
    return {name: _mean([result[name] for result in results if name in result], folds) for name in names}


def _mean(figures: Sequence[Metric], folds: bool) -> Metric:
    mean = Metric.of_repeats([figure.value for figure in figures], figures[0].unit)
    mean.note = ", ".join(dict.fromkeys(figure.note for figure in figures if figure.note)) or None
    if floors := [figure.floor for figure in figures if figure.floor]:
        mean.floor = _mean(floors, folds) if folds else floors[0]
    if matrices := [figure.confusion for figure in figures if figure.confusion]:
        mean.confusion = np.sum(matrices, axis=0).tolist()
    mean.classes = across([figure.classes or {} for figure in figures], folds) or None
    mean.parts = across([figure.parts or {} for figure in figures], folds) or None
    return mean


def paired_difference(ours: Sequence[float], theirs: Sequence[float], unit: str) -> Metric:
    """The mean difference over the folds of a cross-validation, with a paired t-test.

    Folds share most of their training people, so the variance has Nadeau and Bengio's correction (2003).
    """
    gaps = _defined(np.subtract(ours, theirs))
    figure = Metric(value=defined_mean(gaps), unit=unit, count=len(gaps))
    if len(gaps) > 1 and (sd := float(gaps.std(ddof=1))):
        error, student = sd * math.sqrt(1 / len(gaps) + 1 / (len(ours) - 1)), stats.t(len(gaps) - 1)
        low, high = _RANGES.get(unit, (-math.inf, math.inf))
        ends = np.clip(figure.value + error * student.ppf([0.025, 0.975]), low - high, high - low)
        figure.sd, figure.interval, figure.p_value = sd, tuple(ends), 2 * student.sf(abs(figure.value) / error)
    return figure


def _defined(values: ArrayLike) -> np.ndarray:
    values = np.asarray(values, dtype=float)
    return values[np.isfinite(values)]


def ratio(above: float, below: float) -> float:
    return float(above / below) if below > 0 else math.nan


def ratio_of_means(unit: str = "", **sides: np.ndarray) -> Metric:
    """The mean of the first of two paired arrays over that of the second. The two means, in `unit`, are its parts."""
    above, below = sides.values()
    parts = {name: Metric(value=defined_mean(values), unit=unit) for name, values in sides.items()}
    return Metric.of_sample(lambda rows: ratio(above[rows].sum(), below[rows].sum()), len(above), "ratio", parts=parts)


def defined_mean(values: ArrayLike) -> float:
    """The mean of the values that are defined."""
    values = _defined(values)
    return ratio(values.sum(), len(values))


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount((truth * classes + predicted).ravel(), minlength=classes**2).reshape(classes, classes)


def class_scores(matrix: np.ndarray) -> dict[str, Any]:
    """Scores of confusion matrices (..., classes, classes), averaged over the classes that truly occur.

    Predicting any other class is just an error.
    """
    right, support, predicted = matrix.diagonal(axis1=-2, axis2=-1), matrix.sum(axis=-1), matrix.sum(axis=-2)
    f1 = 2 * right / np.maximum(support + predicted, 1)
    classes, walks = np.count_nonzero(support, axis=-1), support.sum(axis=-1)
    return {
        "macro_f1": f1.sum(axis=-1) / classes,
        "weighted_f1": (f1 * support).sum(axis=-1) / walks,
        "precision": (right / np.maximum(predicted, 1)).sum(axis=-1) / classes,
        "recall": (right / np.maximum(support, 1)).sum(axis=-1) / classes,
        "accuracy": right.sum(axis=-1) / walks,
    }
