"""Training, validation and test sets that share no participant."""

from collections.abc import Sequence

import numpy as np

from gaitgen_ext.data.dataset import SPLITS

_TRAIN, _VAL, _TEST = range(3)
_SHARES = {_TEST: 0.2, _VAL: 0.15}


def person_numbers(participants: Sequence[str | None]) -> np.ndarray:
    """A number for each walk's person. A walk without a participant counts as a person of its own."""
    return np.unique([f"+{who}" if who else f"-{at}" for at, who in enumerate(participants)], return_inverse=True)[1]


def spread_splits(participants: Sequence[str | None], scores: Sequence[float], seed: int = 0) -> list[str]:
    """The split of each walk, with the held-out people evenly spaced in the order of their mean scores.

    The lowest and the highest person stay in training, so that a model has seen the range that it is tested on.
    """
    if not participants:
        return []
    person, random = person_numbers(participants), np.random.default_rng(seed)
    means = np.bincount(person, scores) / np.bincount(person)
    inner = np.lexsort((random.random(len(means)), means))[1:-1]
    test, val = (max(1, round(share * len(means))) for share in _SHARES.values())

    def spaced(people: np.ndarray, count: int, offset: float) -> np.ndarray:
        return people[((np.arange(count) + offset) * len(people) / max(count, 1)).astype(int)]

    held = spaced(inner, min(test + val, len(inner)), random.random())
    home = np.full(len(means), _TRAIN)
    home[held] = _TEST
    home[spaced(held, max(len(held) - test, 0), 0.5)] = _VAL
    return [SPLITS[split] for split in home[person]]


def assign_splits(participants: Sequence[str | None], labels: Sequence[str | None], seed: int = 0) -> list[str]:
    """The split of each walk.

    About a fifth of each class's people test and a seventh validate. Rare classes are dealt first, to test before
    validation, and the last person with a class stays in training.
    """
    if not participants:
        return []
    person = person_numbers(participants)
    _, label = np.unique([name or "" for name in labels], return_inverse=True)
    has = np.zeros((person.max() + 1, label.max() + 1), dtype=bool)
    has[person, label] = True
    home = np.full(len(has), _TRAIN)
    order = np.random.default_rng(seed).permutation(len(has))
    people = has.sum(axis=0)
    counts = np.array([people, 0 * people, 0 * people])
    # Each class gets one person in both held-out sets before any class gets its full share.
    for quotas in (dict.fromkeys(_SHARES, 0 * people), {split: share * people for split, share in _SHARES.items()}):
        for split, quota in quotas.items():
            for kind in np.argsort(people, kind="stable"):
                for who in order[has[order, kind] & (home[order] == _TRAIN)]:
                    if counts[split, kind] >= max(1, round(quota[kind])):
                        break
                    if counts[_TRAIN, has[who]].min() > 1:
                        home[who] = split
                        counts[_TRAIN] -= has[who]
                        counts[split] += has[who]
    return [SPLITS[split] for split in home[person]]
