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
_PLAIN_UNITS = ("", "share", "ratio", "verdict", "correlation", "score")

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
    reconstructed: _Number | None = None
    """What the tokenizer's reconstructions of the real walks score."""
    classes: "dict[str, Metric] | None" = None
    confusion: list[list[int]] | None = None
    """Rows are true or requested classes and columns predicted ones, in the label set's order."""

    @classmethod
    def of_repeats(cls, values: ArrayLike, unit: str = "", **details: Any) -> Self:
        """The mean of independent repeats, with Student's interval."""
        values = np.asarray(values, dtype=float)
        values = values[np.isfinite(values)]
        mean = float(values.mean()) if len(values) else math.nan
        if len(values) > 1:
            sd = float(values.std(ddof=1))
            reach = stats.t.ppf(0.975, len(values) - 1) * sd / math.sqrt(len(values))
            details |= {"sd": sd, "interval": (mean - reach, mean + reach)}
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
    def of_draws(cls, value: float, draws: Sequence[float], unit: str, **details: Any) -> Self:
        """A value with the percentile interval of its bootstrap draws."""
        low, high = np.nanpercentile(draws, [2.5, 97.5])
        return cls(value=value, unit=unit, interval=(low, high), sd=float(np.nanstd(draws)), **details)

    def texts(self) -> tuple[str, str]:
        """The value and the interval, to about three digits."""
        if not math.isfinite(self.value):
            return "undefined", ""
        if self.unit == "verdict":
            return {0.0: "no", 1.0: "yes"}.get(self.value, f"{round(self.value * self.count)} of {self.count}"), ""
        size = abs(self.value) or 1
        digits = int(np.clip(2 - math.floor(math.log10(size)), 0, 3 if size >= 0.01 else 4))
        spread = "[{:z.{d}f}, {:z.{d}f}]".format(*self.interval, d=digits) if self.interval else ""
        return f"{self.value:z.{digits}f}", spread

    def __str__(self) -> str:
        return " ".join(self.texts()).rstrip()

    def __repr__(self) -> str:
        unit = "" if self.unit in _PLAIN_UNITS else f" {self.unit}"
        return f"{self}{unit}" + (f" (real: {self.floor})" if self.floor else "")


Metrics = dict[str, Metric]


def plain(figures: Metrics) -> dict[str, Any]:
    """Metrics as JSON values. Each has its value, unit and interval, and whichever other fields apply."""
    content = TypeAdapter(Metrics).dump_json(figures, exclude_none=True)
    return {name: {"value": None, "unit": "", "interval": None} | own for name, own in json.loads(content).items()}


def across(results: Sequence[Metrics]) -> Metrics:
    """Each figure's mean over independent results, such as seeds, with the interval of that mean."""
    if len(results) == 1:
        return results[0]
    return {
        name: Metric.of_repeats([result[name].value for result in results], figure.unit, floor=figure.floor)
        for name, figure in results[0].items()
    }


def ratio(above: float, below: float) -> float:
    return float(above / below) if below > 0 else math.nan


def defined_mean(values: ArrayLike) -> float:
    """The mean of the values that are defined."""
    values = np.asarray(values, dtype=float)
    return ratio(np.nansum(values), np.isfinite(values).sum())


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount((truth * classes + predicted).ravel(), minlength=classes**2).reshape(classes, classes)


def class_scores(matrix: np.ndarray) -> dict[str, float]:
    """Scores averaged over the classes that truly occur. Predicting any other class is just an error."""
    present = matrix.sum(axis=1) > 0
    right, support, predicted = (part[present] for part in (matrix.diagonal(), matrix.sum(1), matrix.sum(0)))
    f1 = 2 * right / (support + predicted)
    return {
        "macro_f1": f1.mean(),
        "weighted_f1": f1 @ support / support.sum(),
        "precision": (right / np.maximum(predicted, 1)).mean(),
        "recall": (right / support).mean(),
        "accuracy": right.sum() / support.sum(),
    }
