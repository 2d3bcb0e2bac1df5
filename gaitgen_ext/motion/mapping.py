"""Rigs: how the points of another skeleton or of a marker set give our joints. docs/formats.md has the YAML form."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.core.settings import Settings, find_yaml, read_mapping, shipped
from gaitgen_ext.motion import anatomy
from gaitgen_ext.motion.skeleton import NAMES
from gaitgen_ext.motion.unseen import Unseen, body_axis, whole_parts, with_placeholder

Formula = Callable[[np.ndarray], np.ndarray]
"""From points (point, frame, 3) to one place (frame, 3)."""

_PARTS = {name: name.split("_")[-1] for name in NAMES}
_LEGS = ("left_knee", "right_knee", "left_ankle", "right_ankle")
_MOST_MARKER_SETS, _MOST_NAMED = 4, 3
_OTHER = {"left": "right", "right": "left"}


class Pelvis(Settings):
    front: str
    opposite: str
    back: list[str] = Field(min_length=1)
    knee: str


class HipCentre(Settings):
    hip_centre: Pelvis


Place = str | dict[str, float] | HipCentre


def _listed(given: Any) -> list[Any]:
    places = given if isinstance(given, list) else [given]
    if not all(isinstance(place, str | int | dict) for place in places):
        raise GaitError("give a point's name or number, {point: weight, ...}, or a list of such alternatives")
    return places


_Alternatives = Annotated[list[Place], BeforeValidator(_listed)]


class Rig(Settings):
    joints: dict[str, _Alternatives]
    """For each joint, or each pair such as "knee", the ways to place it. The first that a file allows is taken."""
    spine: _Alternatives = Field(default=[])
    """Places between pelvis and neck, in any order, for rigs that do not name our three spine joints."""
    points: list[str] = Field(default=[])
    """The names of an array's points, in order. Without them, points go by their number."""
    widths: list[int] = Field(default=[])
    """The numbers of points that such an array may have, if others than `points` follow."""
    fps: PositiveFloat | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        known = dict.fromkeys([*_PARTS.values(), *NAMES])
        for joint, places in {**self.joints, "spine": self.spine}.items():
            if joint not in known and places is not self.spine:
                raise unknown("joint", joint, known)
            for place in places:
                if isinstance(place, dict) and abs(sum(place.values()) - 1) > 0.011:
                    raise GaitError(f"the weights of {joint} add up to {sum(place.values()):g}, not 1")
        if "spine" in self.joints:
            raise GaitError("`spine` stands beside `joints`, not within it")
        if absent := [joint for joint in anatomy.REQUIRED if not self.places(joint)]:
            raise GaitError(f"`joints` does not place {', '.join(absent)}")
        return self

    @classmethod
    def load(cls, name: PathLike) -> Self:
        """A shipped rig, such as "kinect_v2", or a YAML file."""
        path = find_yaml(name, shipped("skeletons"), "skeleton")
        return cls.parse(read_mapping(path), path)

    def places(self, joint: str) -> list[Place]:
        return self.joints.get(joint) or self.joints.get(_PARTS[joint], [])

    def name_columns(self, count: int) -> list[str] | None:
        """Names for the points of an array that has none, or None if the rig has another number of points."""
        if self.points and count not in (self.widths or [len(self.points)]):
            return None
        return [*self.points, *map(str, range(len(self.points), count))][:count]


def shipped_rigs() -> dict[str, Rig]:
    return {path.stem: Rig.load(path.stem) for path in sorted(shipped("skeletons").glob("*.yaml"))}


@dataclass(frozen=True)
class Binding:
    """A rig bound to the points of one kind of file."""

    rig: str
    prefix: str
    formulas: dict[str, Formula]
    spine: list[Formula]
    columns: dict[str, list[int]]
    """The points that each joint is made from."""
    wanted: dict[str, list[str]]
    """For each joint that the rig has but could not place: what the place that is nearest to complete lacks."""

    @property
    def missing(self) -> list[str]:
        return [joint for joint in anatomy.REQUIRED if joint not in self.formulas]

    @property
    def unseen(self) -> Unseen:
        return whole_parts(joint for joint in anatomy.LIMBS if joint not in (*self.formulas, *anatomy.REQUIRED))

    def lacks(self, joints: Sequence[str]) -> str:
        """The points that would place these joints, in words. Empty if they are too many to be a few lost markers."""
        points = list(dict.fromkeys(point for joint in joints for point in self.wanted.get(joint, ())))
        return f"no point {' and no '.join(points)}" if 0 < len(points) <= _MOST_NAMED else ""

    def apply(self, points: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Our joints (frame, 22, 3) of points (frame, point, 3), and the names of those that had to be estimated.

        The `unseen` joints hold the placeholder.
        """
        tracks = np.ascontiguousarray(points.swapaxes(0, 1))
        placed = {joint: formula(tracks) for joint, formula in self.formulas.items()}
        joints, estimated = anatomy.complete(placed, [formula(tracks) for formula in self.spine])
        return (with_placeholder(joints, self.unseen, body_axis(joints)) if self.unseen else joints), estimated


def bind(rigs: dict[str, Rig], names: Sequence[str], legs_only: bool = False) -> Binding:
    """The rig that places most joints from these points. A point with an empty name is not used.

    They must give one person's legs. With `legs_only`, nothing is refused and only knees and ankles count.
    """
    bindings = [_Binder(names, prefix).bind(title, rig) for prefix in _prefixes(names) for title, rig in rigs.items()]
    if legs_only:
        return max(bindings, key=lambda binding: len(binding.formulas.keys() & set(_LEGS)))
    best = max(bindings, key=lambda binding: (-len(binding.missing), -len(binding.unseen), len(binding.formulas)))
    if best.missing:
        best = max(bindings, key=lambda binding: len(binding.formulas))
        joints, points = ", ".join(best.missing), best.lacks(best.missing)
        cause = f"it has {points}, without which nothing gives {joints}" if points else f"nothing in it gives {joints}"
        raise GaitError(
            f"{cause} (nearest skeleton: {best.rig}). If the points exist under other names, map them in a YAML file "
            f"for --skeleton. It has: {', '.join(filter(None, names))[:200]}"
        )
    people = sorted({binding.prefix for binding in bindings if not binding.missing})
    if not all(_plain(prefix).startswith(_plain(people[0])) for prefix in people):
        raise _several(people)
    return best


def check_one_person(rebind: Callable[..., Binding], first: Binding, names: Sequence[str], points: np.ndarray) -> None:
    """Refuse points (frame, point, 3) that hold a second pair of legs, whatever they are called.

    `rebind` is `bind` with its rigs given. Markers and joint centres may describe the same legs twice, so legs count
    as another person's only if they are somewhere else.
    """
    tracks = points.swapaxes(0, 1)
    own = np.array([first.formulas[joint](tracks) for joint in _LEGS])
    shank = anatomy.typical(anatomy.norm(own[0] - own[2]))
    # Software tells a second person's markers apart by a prefix, by a number at the end, or not at all.
    rest = [re.sub(r"[\W_]+\d{1,3}\W?$", "", name[:200]) for name in names]
    seen, other = ~np.isnan(points[..., 0]).all(axis=0), first
    for _ in range(_MOST_MARKER_SETS):
        taken = {other.columns[joint][0] for joint in _LEGS}
        rest = [name if seen[column] and column not in taken else "" for column, name in enumerate(rest)]
        other = rebind(tuple(rest), legs_only=True)
        if not other.formulas.keys() >= set(_LEGS):
            return
        apart = anatomy.norm((np.array([other.formulas[joint](tracks) for joint in _LEGS]) - own).mean(axis=0))
        if not anatomy.typical(apart) < shank / 2:  # NaN if the two are never seen together
            knees = (binding.columns["left_knee"][0] for binding in (first, other))
            raise _several([f"one with {names[column]} as point {column + 1}" for column in knees])


def _several(people: Sequence[str]) -> GaitError:
    return GaitError(f"it holds several people ({', '.join(people)}); save each to a file of its own")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _prefixes(names: Sequence[str]) -> list[str]:
    """What may stand before the names proper, such as "mixamorig:" or a subject's id."""
    starts = Counter(name[: end.end()] for name in names for end in re.finditer(r"[\W_]", name[:100]))
    shared = [start for start, count in starts.most_common(20) if count >= len(anatomy.REQUIRED)]
    common = os.path.commonprefix([name for name in names if name])  # noqa: RUF071 (these are not paths)
    return list(dict.fromkeys(["", *shared, common]))


class _Binder:
    def __init__(self, names: Sequence[str], prefix: str) -> None:
        self._prefix = prefix
        self._taken: set[int] = set()
        self._last: list[Any] = []
        """The columns of the place that was looked up last."""
        self._absent: list[tuple[float, list[str]]] = []
        """For each place that was looked up for the joint at hand: the share and the names of its missing points."""
        self._columns: dict[str, int] = {}
        for column, name in enumerate(names):
            if name and name.startswith(prefix):
                self._columns.setdefault(_plain(name.removeprefix(prefix)), column)
        self._sides_in_full = any("left" in key for key in self._columns)

    def bind(self, title: str, rig: Rig) -> Binding:
        formulas, columns, wanted = {}, {}, {}
        for joint in dict.fromkeys([*anatomy.LIMBS, *NAMES]):
            side, self._absent = "right" if joint.startswith("right") else "left", []
            if formula := next(filter(None, (self._formula(place, side) for place in rig.places(joint))), None):
                formulas[joint], columns[joint] = formula, self._last
            elif self._absent:
                wanted[joint] = min(reversed(self._absent), key=lambda place: place[0])[1]
        spine = [formula for place in rig.spine if (formula := self._formula(place, "left"))]
        return Binding(title, self._prefix, formulas, spine, columns, wanted)

    def _find(self, side: str, *names: str) -> list[Any]:
        """The column of each name, or None. A side may be spelt out or be one letter."""
        found = []
        for name in names:
            spellings = (
                _plain(spelling.replace("(side)", side[:size]).replace("(other)", _OTHER[side][:size]))
                for spelling in name.split("|")
                for size in (None, 1)
            )
            found.append(next((self._columns[key] for key in spellings if key in self._columns), None))
        self._last = found
        absent = (self._spelt(name, side) for name, column in zip(names, found, strict=True) if column is None)
        self._absent.append((found.count(None) / len(found), list(dict.fromkeys(absent))))
        return found

    def _spelt(self, name: str, side: str) -> str:
        """A rig's name for a point with its side as the file writes sides, and its other spellings in brackets."""
        own, other = (word if self._sides_in_full else word[0].upper() for word in (side, _OTHER[side]))
        first, *rest = name.replace("(side)", own).replace("(other)", other).split("|")
        return f"{first} (or {', '.join(rest[:4])})" if rest else first

    def _formula(self, place: Place, side: str) -> Formula | None:
        if isinstance(place, HipCentre):
            pelvis = place.hip_centre
            columns = self._find(side, pelvis.front, pelvis.opposite, pelvis.knee, *pelvis.back)
            return None if None in columns else lambda tracks: anatomy.hip_centre(*tracks[columns])
        weights = {place: 1.0} if isinstance(place, str) else place
        columns = self._find(side, *weights)
        if None in columns or (isinstance(place, str) and columns[0] in self._taken):
            return None
        if isinstance(place, str):
            self._taken.add(columns[0])
        total = sum(weights.values())
        return partial(_blend, [(column, w / total) for column, w in zip(columns, weights.values(), strict=True)])


def _blend(terms: list[tuple[int, float]], tracks: np.ndarray) -> Any:
    return tracks[terms[0][0]] if len(terms) == 1 else sum(weight * tracks[column] for column, weight in terms)
