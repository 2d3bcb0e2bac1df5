"""Finding what walks for training and walks for testing have in common."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.data.provenance import Seen, Trace, landmarks, merged, person_key, pose_hashes
from gaitgen_ext.data.walk import Walk

_WALKS_AT_ONCE = 512
ADVICE = "If one id stands for different people, give them different ids"


def traces_of(walks: Iterable[Walk], salt: str = "") -> tuple[Trace, ...]:
    """What anything made from these walks must carry: their people, their recordings, and what they carry."""
    people, recordings = set(), []
    inherited: dict[Trace, None] = {}
    for walk in walks:
        people.add(walk.participant)
        inherited |= dict.fromkeys(walk.made_from)
        if not walk.synthetic:
            recordings.append(landmarks(walk.features))
    own = Trace.of(filter(None, people), recordings, salt)
    return merged(trace for trace in (own, *inherited) if trace.people or trace.recordings)


def recording_hashes(walk: Walk) -> np.ndarray:
    """The hashes by which a recording is known, also as it was before it was resampled or exported."""
    return np.concatenate([pose_hashes(walk.features), *(trace.landmarks for trace in walk.made_from)])


def shared(seen: Seen, tested: Iterable[Walk]) -> list[str]:
    """The people of `tested` who have been seen, and its other walks whose recordings have, in words."""
    found: dict[str, None] = {}
    for walk in tested:
        if walk.participant and seen.has_person(walk.participant):
            found[walk.participant] = None
        elif seen.has_name(walk.name) or seen.has_recording(recording_hashes(walk)):
            found[f"the recording {walk.name}"] = None
    return list(found)


def made_from(walks: Iterable[Walk], tested: Iterable[Walk]) -> list[str]:
    """The people and recordings of `tested` that `walks` show or were made from. Empty if there are none."""
    return shared(Seen(traces_of(walks)), tested)


def refuse_overlap(training: Iterable[Walk], tested: Iterable[Walk], where: object = "") -> None:
    """Refuse a person or a recording on both sides, and a training walk that was made from a tested one.

    Both are read again to name the walks at fault, so neither may be an iterator.
    """
    if not (found := made_from(training, tested)):
        return
    first = next(walk for walk in tested if found[0] in (walk.participant, f"the recording {walk.name}"))
    culprit = _first_made_from(training, [first])
    if culprit.synthetic:
        cause = "was made from them, or by a run that was trained on them. Leave it out, or test on other people"
    elif first.participant == found[0]:
        cause = f"is of {culprit.participant}. {ADVICE}"
    else:
        cause = "has the same motion. Put both in one split, or take one out of the table (in a dataset, labels.csv)"
    raise GaitError(
        f"{where}: " * bool(where)
        + f"{listed(found)} would be both trained and tested on: the training walk {culprit.name} {cause}"
    )


def _first_made_from(training: Iterable[Walk], tested: list[Walk]) -> Walk:
    walks = iter(training)
    batches = iter(lambda: list(islice(walks, _WALKS_AT_ONCE)), [])
    suspects = next(batch for batch in batches if made_from(batch, tested))
    return next(walk for walk in suspects if made_from([walk], tested))


def copy_groups(walks: Iterable[Walk]) -> list[int]:
    """A number for each walk, the same for all that must share a split: a person's walks, and copies of them."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    people: dict[object, int] = {}
    marks: list[np.ndarray] = []
    for walk in walks:
        person = people.setdefault(person_key(walk.participant) if walk.participant else len(marks), len(people))
        recordings = [] if walk.synthetic else [trace.landmarks for trace in walk.copy_traces]
        marks.append(np.concatenate([np.array([person], np.uint64), *recordings]))
    if not marks:
        return []
    distinct, mark = np.unique(np.concatenate(marks), return_inverse=True)
    owner, nodes = np.repeat(np.arange(len(marks)), [len(own) for own in marks]), len(marks) + len(distinct)
    links = coo_array((np.ones(len(mark)), (owner, len(marks) + mark)), shape=(nodes, nodes))
    return connected_components(links, directed=False)[1][: len(marks)].tolist()


def listed(found: list[str], most: int = 5) -> str:
    return ", ".join(found[:most]) + (f" and {len(found) - most:,} more" if len(found) > most else "")
