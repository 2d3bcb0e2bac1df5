"""Who trains and who tests: folds of people, draws of a few patients, and one scarce class."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.dataset import Dataset, Record

SCARCE_WALKS = 20
_ATTEMPTS = 200


def everybody(data: Dataset, split: str, protocol: str) -> Dataset:
    """The labelled real walks that a protocol deals anew. For the split "val", the test people stay out of it."""
    if split not in ("val", "test"):
        raise GaitError(f"{protocol} deals the people anew: the split is test for all, or val to spare the test people")
    real = data.where(lambda r: bool(r.label) and not r.synthetic and (split == "test" or r.split != "test"))
    if not real or real.people_may_overlap:
        raise GaitError(
            f"{protocol} needs a label and a participant for the walks of {data.root}. "
            "Prepare it with a table that has a participant column"
        )
    present = {record.label for record in real.records}
    classes = {name: prompt for name, prompt in data.labels.classes.items() if name in present}
    healthy = data.labels.healthy if data.labels.healthy in present else None
    return replace(real, labels=data.labels.model_copy(update={"classes": classes, "healthy": healthy}))


def _classes_of_people(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The people's ids, and whether each has each class: (people, classes)."""
    people, person = np.unique([str(record.participant) for record in data.records], return_inverse=True)
    has = np.zeros((len(people), len(data.labels.names)), dtype=bool)
    has[person, [data.labels.names.index(str(record.label)) for record in data.records]] = True
    return people, has


def with_test_people(data: Dataset, tested: Collection[str]) -> Dataset:
    """The dataset with these people as its test split, and all others as its training split."""
    records = (replace(record, split="test" if record.participant in tested else "train") for record in data.records)
    return replace(data, records=tuple(records))


def folds(data: Dataset, count: int) -> list[Dataset]:
    """`count` datasets, in which each person is tested once. The people of each class are spread over them."""
    people, has = _classes_of_people(data)
    if not 2 <= count <= len(people):
        raise GaitError(f"{data.root} has {len(people)} people to deal, so cv must be from 2 to that, not {count}")
    rarest = np.where(has, has.sum(axis=0), np.inf).argmin(axis=1)
    fold = np.lexsort((np.random.default_rng(0).permutation(len(people)), rarest)).argsort() % count
    for number in range(count):
        if len(missing := np.flatnonzero(~has[fold != number].any(axis=0))):
            raise GaitError(
                f"{data.root} has too few people with the class {data.labels.names[missing[0]]!r} "
                f"for {count} folds: one fold would test them all, and leave none to train on"
            )
    return [with_test_people(data, set(people[fold == number])) for number in range(count)]


def patient_draws(data: Dataset, patients: int, controls: int, paired: bool, draws: int, seed: int) -> list[Dataset]:
    """Datasets in which each impaired class trains on `patients` people, who have no other impaired class.

    `controls` more people give healthy walks, and so do the patients if `paired`. Everybody else tests.
    """
    (people, has), labels = _classes_of_people(data), data.labels
    healthy = labels.index(labels.healthy) if labels.healthy else None
    if healthy is None and paired:
        raise GaitError(f"{data.root} has no healthy class, so its patients cannot be paired")
    if min(patients, draws) < 1 or controls < (0 if paired else 1):
        raise GaitError("patients and draws must be at least 1, and so must controls unless the patients are paired")
    roles = np.repeat(
        range(has.shape[1]), [controls if label == healthy else patients for label in range(has.shape[1])]
    )
    able = has[:, roles] & (has[:, [healthy]] if paired and healthy is not None else True)
    random, times_tested, times_cast = np.random.default_rng(seed), np.zeros(len(people)), np.zeros(has.shape)
    datasets = []
    for _ in range(draws):
        # Whoever has tested most is drawn first, and for a class that they have seldom given.
        cast = _cast(able, has, times_cast[:, roles] / draws - 2 * times_tested[:, None], random)
        if cast is None:
            wanted = Counter(labels.names[label] for label in roles)
            counts = ", ".join(
                f"{name} {n} ({wanted[name]} to draw)" for name, n in zip(labels.names, has.sum(0), strict=True)
            )
            raise GaitError(
                f"{data.root} has too few people: a draw needs {len(roles)} different ones"
                f"{', all with healthy walks too,' if paired else ''} and somebody left to test each class on. "
                f"It has {len(people)}; by class: {counts}"
            )
        times_cast[cast, roles] += 1
        times_tested[np.setdiff1d(range(len(people)), cast)] += 1
        given = {
            people[who]: {labels.names[label], paired and labels.healthy}
            for who, label in zip(cast, roles, strict=True)
        }
        kept = [record for record in data.records if record.label in given.get(record.participant, labels.names)]
        datasets.append(with_test_people(replace(data, records=tuple(kept)), set(people) - set(given)))
    return datasets


def _cast(able: np.ndarray, has: np.ndarray, cost: np.ndarray, random: np.random.Generator) -> np.ndarray | None:
    """A different person for each role, such that those who are left have every class. `able` is (people, roles)."""
    for attempt in range(_ATTEMPTS):
        noisy = cost + random.random(cost.shape) * (0.1 + attempt)
        roles, cast = linear_sum_assignment(np.where(able, noisy, 1e9).T)
        if len(cast) < able.shape[1] or not able[cast, roles].all():
            return None
        if np.delete(has, cast, axis=0).any(axis=0).all():
            return cast
    return None


def make_scarce(data: Dataset, label: str) -> Dataset:
    """The real training walks, with one class cut to `SCARCE_WALKS` of the first person who has that many."""
    training = data.split("train").where(lambda record: not record.synthetic and record.label is not None)
    own: Sequence[Record] = [record for record in training.records if record.label == label]
    if not own:
        raise GaitError(f"{data.root} has no training walk of the class {label!r}")
    counts = Counter(record.participant for record in own)
    person = max(counts, key=lambda who: min(counts[who], SCARCE_WALKS))
    names = [record.name for record in own if record.participant == person]
    kept = set(np.random.default_rng(0).permutation(names)[:SCARCE_WALKS])
    return training.where(lambda record: record.label != label or record.name in kept)
