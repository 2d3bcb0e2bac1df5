"""Whose data something was made from, kept without their names. docs/data.md explains the guards that rest on it."""

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from typing import Self
from unicodedata import normalize

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import field_serializer, field_validator

from gaitgen_ext.core.settings import Settings
from gaitgen_ext.data.labels import label_key
from gaitgen_ext.motion.features import POSITIONS
from gaitgen_ext.motion.skeleton import pair

COHORT_SEPARATOR = "::"
"""As in `BMCLab::4`. An id without a cohort may be anybody who has that id in some cohort."""
_PAIRS = np.array([pair(joint) for joint in ("knee", "ankle", "foot", "elbow", "wrist")]) - 1
_METRES, _FRAMES_APART, _LEAST_MOVEMENT = 1e-4, 4, 10
_WINDOW = 24
"""The hashes in the shortest walk that a dataset holds. With `_FRAMES_APART`, they span 28 frames."""
_HASH = np.dtype("<u8")


def person_key(participant: str) -> str:
    """What all spellings of an id share: letter case, the encoding of accents and leading zeros do not matter."""
    return re.sub(r"(?<![\d.])0+(?=\d)", "", label_key(participant))


def in_cohort(cohort: str | None, participant: str) -> str:
    return f"{cohort}{COHORT_SEPARATOR}{participant}" if cohort else participant


def without_cohort(participant: str) -> str:
    return participant.rpartition(COHORT_SEPARATOR)[2]


def pose_hashes(features: np.ndarray) -> np.ndarray:
    """A hash for each frame in which the body moves, from the distances between its left and right joints.

    These do not depend on where a recording was cut, on its floor or heading, or on the hip order.
    """
    joints = features[:, POSITIONS].reshape(len(features), -1, 3)
    spans = np.rint(np.linalg.norm(joints[:, _PAIRS[:, 0]] - joints[:, _PAIRS[:, 1]], axis=-1) / _METRES)
    now, later = spans[:-_FRAMES_APART], spans[_FRAMES_APART:]
    # Different people hold the very same pose when it is their rig's rest pose.
    moving = np.hstack([now, later])[np.abs(later - now).max(axis=1) >= _LEAST_MOVEMENT].astype("<i8")
    return np.frombuffer(b"".join(hashlib.blake2b(row, digest_size=8).digest() for row in moving), _HASH)


def landmarks(features: np.ndarray) -> np.ndarray:
    """The least of the `pose_hashes` in each window (winnowing). Any stretch as long as a window holds one of them."""
    hashes = pose_hashes(features)
    return np.unique(sliding_window_view(hashes, min(_WINDOW, len(hashes))).min(axis=1)) if len(hashes) else hashes


def _hashed(salt: str, text: str) -> str:
    return hashlib.sha256(f"{salt}\0{text}".encode()).hexdigest()


def _packed(hashes: Iterable[np.ndarray]) -> str:
    return base64.b64encode(np.unique(np.concatenate([np.empty(0, _HASH), *hashes])).tobytes()).decode()


class Trace(Settings):
    """Some people and recordings, as hashes. It can say whether it holds a given one, but cannot list them."""

    salt: str = ""
    people: frozenset[str] = frozenset()
    recordings: str = ""
    """Their `landmarks`, in base64."""
    exact_spelling: bool = False
    """The ids were hashed as they were written, as in runs of format 1."""

    @field_serializer("people")
    def _sorted(self, people: frozenset[str]) -> list[str]:
        return sorted(people)

    @field_validator("recordings")
    @classmethod
    def _decodes(cls, text: str) -> str:
        np.frombuffer(base64.b64decode(text, validate=True), _HASH)
        return text

    @classmethod
    def of(cls, people: Iterable[str] = (), recordings: Iterable[np.ndarray] = (), salt: str = "") -> Self:
        """`recordings` are arrays of `landmarks`."""
        keys = set(map(person_key, people))
        keys |= {COHORT_SEPARATOR + without_cohort(key) for key in keys if COHORT_SEPARATOR in key}
        return cls(salt=salt, people=frozenset(_hashed(salt, key) for key in keys), recordings=_packed(recordings))

    @classmethod
    def of_names(cls, walks: Iterable[str]) -> Self:
        """Walks of which only the names are known."""
        return cls(people=frozenset(_hashed("", f"\0{name}") for name in walks))

    @property
    def landmarks(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.recordings), _HASH)


def merged(traces: Iterable[Trace]) -> tuple[Trace, ...]:
    """The same people and recordings in one trace for each salt, so that a walk carries few however it came about."""
    groups = defaultdict(list)
    for trace in dict.fromkeys(traces):
        groups[trace.salt, trace.exact_spelling].append(trace)
    return tuple(
        group[0].model_copy(
            update={
                "people": frozenset().union(*(trace.people for trace in group)),
                "recordings": _packed(trace.landmarks for trace in group),
            }
        )
        for group in groups.values()
    )


class Seen:
    """Answers whether any of some traces holds a person or a recording."""

    def __init__(self, traces: Iterable[Trace]) -> None:
        self._people: dict[tuple[str, bool], set[str]] = defaultdict(set)
        self._landmarks: set[int] = set()
        self._answers: dict[str, bool] = {}
        for trace in set(traces):
            self._people[trace.salt, trace.exact_spelling] |= trace.people
            self._landmarks.update(trace.landmarks.tolist())

    def has_person(self, participant: str) -> bool:
        if participant not in self._answers:
            key, bare = person_key(participant), without_cohort(person_key(participant))
            keys = (key, COHORT_SEPARATOR + bare if bare == key else bare)
            self._answers[participant] = any(
                _hashed(salt, text) in hashes
                for (salt, exact), hashes in self._people.items()
                for text in (_spellings(participant) | _spellings(without_cohort(participant)) if exact else keys)
            )
        return self._answers[participant]

    def has_name(self, walk: str) -> bool:
        return _hashed("", f"\0{walk}") in self._people.get(("", False), ())

    def has_recording(self, hashes: np.ndarray) -> bool:
        return not self._landmarks.isdisjoint(hashes.tolist())


def _spellings(participant: str) -> set[str]:
    """The ways in which an id may have been written: in any case, with up to six digits, with either kind of accent."""
    texts = {participant, person_key(participant)}
    texts |= {
        re.sub(number, lambda found: (found[0].lstrip("0") or "0").zfill(width), text)  # noqa: B023 (called at once)
        for text, number, width in product(texts, (r"\d+", r"\d+(?=\D*$)"), range(7))
    }
    for text in list(texts):
        texts |= {text.lower(), text.upper(), text.title(), text.capitalize()}
        if sum(map(str.isalpha, text)) <= 6:
            texts.update(map("".join, product(*({letter.lower(), letter.upper()} for letter in text))))
    return {normalize(form, text) for text in texts for form in ("NFC", "NFD")} | {participant}


class TraceList:
    """Numbers the traces of a folder's walks, so that a trace that many share is stored once."""

    def __init__(self) -> None:
        self._numbers: dict[Trace, int] = {}

    def add(self, traces: Iterable[Trace]) -> list[int]:
        return [self._numbers.setdefault(trace, len(self._numbers)) for trace in traces]

    def dump(self) -> list[dict[str, object]]:
        return [trace.model_dump(exclude_defaults=True) for trace in self._numbers]
