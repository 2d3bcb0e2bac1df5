"""A continuous score: when numbers are one, and the bands of it at which a model learns the gait."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, pairwise

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.splits import person_numbers

_MOST_BANDS, _LEAST_PEOPLE = 5, 3
_FEW_VALUES, _TOP_OF_A_RATING, _MOST_CODES = 5, 10, 20


def is_continuous(scores: Sequence[float], people: Sequence[str | None]) -> bool:
    """Whether the walks' numbers measure something, and are not a few grades or the codes of classes."""
    owners = defaultdict(set)
    for score, person in zip(scores, person_numbers(people), strict=True):
        owners[score].add(person)
    values = sorted(owners)
    rating = all(2 * value % 1 == 0 and abs(value) <= _TOP_OF_A_RATING for value in values)
    codes = len(values) <= _MOST_CODES and values in ([*range(len(values))], [*range(1, len(values) + 1)])
    one_each = len(values) > 3 and all(len(own) == 1 for own in owners.values())
    return not rating and not codes and (len(values) > _FEW_VALUES or one_each)


def with_bands(
    labels: LabelSet, training: Sequence[float], people: Sequence[str | None], span: tuple[float, float]
) -> LabelSet:
    """The label set with bands that fit the training walks' scores, over the `span` of all walks.

    It takes as many bands as have three people each, and leave neither end further from an anchor than that anchor is
    from the next. Two are the least.
    """
    scores = np.array(training)
    if len(values := np.unique(scores)) < 2:
        raise GaitError("a continuous score needs training walks with at least two different values")
    person = person_numbers(people)
    shares = [np.arange(1, bands) / bands for bands in range(_MOST_BANDS, 1, -1)]
    even_or_full = (cuts for q in shares for cuts in (values[0] + q * np.ptp(values), np.quantile(scores, q)))
    for cuts in even_or_full:
        firsts = np.unique(values[np.searchsorted(values, cuts).clip(1, len(values) - 1)])
        band = np.searchsorted(firsts, scores, "right")
        anchors = np.bincount(band, scores) / np.bincount(band)
        near = anchors[0] - span[0] <= anchors[1] - anchors[0] and span[1] - anchors[-1] <= anchors[-1] - anchors[-2]
        if near and all(len(set(person[band == own])) >= _LEAST_PEOPLE for own in range(len(anchors))):
            break
    edges = [span[0], *firsts.tolist(), span[1]]
    classes = {name: f"gait with a score of {name}" for name in _names(edges)}
    bands = {"classes": classes, "healthy": None, "edges": edges, "anchors": anchors.tolist()}
    return LabelSet.parse(labels.model_dump() | bands, "the scores")


def _names(edges: list[float]) -> list[str]:
    """Such as "12 to 20", with the fewest digits that keep the edges apart."""
    spelt = ([np.format_float_positional(e, digits, fractional=False, trim="-") for e in edges] for digits in count(3))
    texts = next(texts for texts in spelt if len(set(texts)) == len(set(edges)))
    return [f"{low} to {high}" for low, high in pairwise(texts)]
