"""How well raters or instruments agree. Ratings are (items, raters); an undefined statistic is NaN."""

import math

import numpy as np

from gaitgen_ext.metrics.metric import ratio


def icc(ratings: np.ndarray, average: bool = False) -> float:
    """ICC(2,1), the absolute agreement of single ratings, or with `average` ICC(2,k), that of the raters' mean."""
    items, raters = ratings.shape
    if min(items, raters) < 2 or np.ptp(ratings) == 0:
        return math.nan
    rows, columns = ratings.mean(axis=1), ratings.mean(axis=0)
    between_items, between_raters = raters * rows.var(ddof=1), items * columns.var(ddof=1)
    residual = np.square(ratings - rows[:, None] - columns + rows.mean()).sum() / ((items - 1) * (raters - 1))
    offset = (between_raters - residual) / items
    total = between_items + (offset if average else (raters - 1) * residual + raters * offset)
    return ratio(between_items - residual, total)


def bland_altman(first: np.ndarray, second: np.ndarray) -> tuple[float, float, float]:
    """The bias of `first` over `second`, and the limits within which 95% of their differences are expected."""
    differences = first - second
    if len(differences) < 2:
        return math.nan, math.nan, math.nan
    bias, reach = differences.mean(), 1.96 * differences.std(ddof=1)
    return bias, bias - reach, bias + reach


def cohen_kappa(confusion: np.ndarray, quadratic: bool) -> float:
    """Agreement beyond chance in a confusion matrix. With `quadratic`, a miss costs its squared distance."""
    distance = np.subtract.outer(*[np.arange(len(confusion))] * 2)
    cost = distance**2 if quadratic else distance != 0
    by_chance = np.outer(confusion.sum(axis=1), confusion.sum(axis=0))
    return 1 - ratio((cost * confusion).sum() * confusion.sum(), (cost * by_chance).sum())


def fleiss_kappa(ratings: np.ndarray) -> float:
    """Agreement beyond chance among several raters who choose from categories."""
    items, raters = ratings.shape
    if items < 1 or raters < 2:
        return math.nan
    votes = (ratings[..., None] == np.unique(ratings)).sum(axis=1)
    observed = (votes * (votes - 1)).sum() / (items * raters * (raters - 1))
    by_chance = np.square(votes.sum(axis=0) / votes.sum()).sum()
    return ratio(observed - by_chance, 1 - by_chance)
