"""From one recording, as its file states it, to clean walks in our frame."""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat, field_validator

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.settings import Settings
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.formats import smpl
from gaitgen_ext.formats.recording import MAX_POINTS, Recording, SmplMotion
from gaitgen_ext.motion import cleaning, events, features, floor, mapping, orientation, timing
from gaitgen_ext.motion.anatomy import LIMBS, typical
from gaitgen_ext.motion.features import HipOrder
from gaitgen_ext.motion.unseen import PARTS, Unseen, body_axis, describe, parts_of, whole_parts, with_placeholder

_SHORTEST_SECONDS = 0.5
_LEAST = f"{limits.MIN_FRAMES} frames and {_SHORTEST_SECONDS} s"
_RATES = (1, 2000)
_Rate = Annotated[float, Field(ge=_RATES[0], le=_RATES[1])]


class Options(Settings):
    """What the user says about the recordings."""

    skeleton: Path | None = None
    fps: _Rate | None = None
    """The rate of the files that state none."""
    override_fps: _Rate | None = None
    """The rate of every file, whatever it states."""
    units: PositiveFloat | str | None = Field(default=None, union_mode="left_to_right")
    up: str | None = None
    hip_order: HipOrder | None = None
    smpl_model: Path | None = None
    resample: _Rate | None = None
    cut_turns: bool = False
    longest_only: bool = False
    """One walk a recording: the longest stretch between losses of tracking."""

    @field_validator("units", "up")
    @classmethod
    def _known(cls, value: Any, about: Any) -> Any:
        known = orientation.UNITS if about.field_name == "units" else orientation.UP_AXES
        if isinstance(value, str) and (value := value.lower().removeprefix("+")) not in known:
            raise unknown("value", value, known)
        return value


@dataclass
class Imported:
    walks: list[Walk] = field(default_factory=list)
    found: list[str] = field(default_factory=list)
    """How the recording was read."""
    changes: list[str] = field(default_factory=list)
    """What was done to its motion."""
    unseen: Unseen = ()
    lost: dict[str, str] = field(default_factory=dict)
    """The parts that are unseen for want of a few points, and those points in words."""


class Importer:
    def __init__(self, options: Options) -> None:
        self._options = options
        chosen = options.skeleton
        self._rigs = {chosen.stem: mapping.Rig.load(chosen)} if chosen else mapping.shipped_rigs()
        self._bind = cache(partial(mapping.bind, self._rigs))
        self._body = smpl.load_body_model(options.smpl_model) if options.smpl_model else None
        self._stated_rates: set[float | None] = set()

    def convert(self, name: str, take: Recording) -> Imported:
        """The walks in a take: one, unless gaps or turns divide it. Raises if there is none."""
        result = Imported(changes=list(take.remarks), unseen=whole_parts(take.details.get("unseen", ())))
        frames = len(take.motion.pose if isinstance(take.motion, SmplMotion) else take.motion)
        limits.check(frames, limits.FRAMES, "frames")
        ready = isinstance(take.motion, np.ndarray) and take.motion.ndim == 2
        if frames + ready < limits.MIN_FRAMES:
            raise GaitError(f"it is too short: {frames} frames, and a walk needs {limits.MIN_FRAMES}")
        with np.errstate(all="ignore"):
            walks = self._from_features(take, result) if ready else self._from_points(take, result)
        if result.unseen:
            result.found.append(f"no {describe(result.unseen)}")
        details = {name: value for name, value in take.details.items() if name != "notes"}
        details["unseen"] = result.unseen
        for number, walk in enumerate(walks, start=1):
            result.walks.append(replace(walk, name=f"{name}_part{number}" if len(walks) > 1 else name, **details))
        return result

    def check_fps(self) -> None:
        """After the last take: refuse an `fps` that no file needed and that some contradict."""
        fps, stated = self._options.fps, self._stated_rates
        if fps and None not in stated and (others := sorted(r for r in stated if r and abs(r / fps - 1) > 0.01)):
            raise GaitError(
                f"--fps {fps:g} is for files that state no rate, but these state {others[0]:g} fps. Convert them with "
                f"--resample {fps:g} or, if what they state is wrong, correct it with --override-fps {fps:g}"
            )

    def _from_features(self, take: Recording, result: Imported) -> list[Walk]:
        values = np.array(take.motion, dtype=np.float32)
        if not np.isfinite(values).all():
            raise GaitError(f"frame {np.argwhere(~np.isfinite(values))[0, 0]} holds NaN or infinity")
        contacts = values[:, features.CONTACTS]
        two_valued = ((contacts == contacts.min(axis=0)) | (contacts == contacts.max(axis=0))).all()
        if two_valued and contacts.min() < 0:
            raise GaitError("its features are normalised; multiply by Std and add Mean first")
        hip_order = self._options.hip_order or take.hip_order or "upstream"
        result.found.append(f"ready features in the {hip_order} hip order")
        fps = self._rate(take.fps, take.usual_fps, result)
        stated = features.to_poses(values)
        poses = _flattened(stated, fps, take, result)
        if poses is stated and (self._options.resample or fps) == fps and not self._options.cut_turns:
            return [Walk("", values, fps, hip_order=hip_order, notes=_notes(take, slice(0, len(poses)), fps))]
        walks = self._encode(take, poses, [slice(0, len(poses))], fps, hip_order, result)
        return [replace(walk, scale=1.0) for walk in walks]  # features do not hold the person's size

    def _from_points(self, take: Recording, result: Imported) -> list[Walk]:
        joints, rig = self._joints(take, result)
        fps = self._rate(take.fps, rig.fps if rig and rig.fps else take.usual_fps, result)
        units = orientation.find_units(joints, self._options.units or take.units)
        up = orientation.find_up(joints, self._options.up)
        result.found += [f"units of {units}", f"{up} up"]
        joints = joints @ (orientation.UP_AXES[up].T * orientation.metres(units))
        joints, stretches, mended = cleaning.repair(_bridged(joints, fps, result), fps)
        stretches = [stretch for stretch in stretches if _long_enough(stretch, fps)]
        if not stretches:
            raise GaitError(f"it is too short or beyond repair: no stretch free of gaps, NaN and leaps has {_LEAST}")
        if self._options.longest_only:
            stretches = [max(stretches, key=lambda stretch: stretch.stop - stretch.start)]
        if count := sum(mended[stretch].sum() for stretch in stretches):
            result.changes.append(f"interpolated gaps or glitches in {count} of {len(joints)} frames")
        if stretches != [slice(0, len(joints))]:
            result.changes.append(f"kept frames {_spans(stretches)} of {len(joints)}, around lost tracking")
        posed, stretches = stretches, [_within(s, cleaning.without_rest_pose(joints[s], fps)) for s in stretches]
        if not (stretches := [stretch for stretch in stretches if _long_enough(stretch, fps)]):
            raise GaitError(f"it is too short: without its T-pose it has under {_LEAST}")
        if stretches != posed:
            result.changes.append(f"kept frames {_spans(stretches)} of {len(joints)}, without a T-pose")
        for stretch in stretches:
            joints[stretch] = _on_level_ground(joints[stretch], fps, take, result)
        return self._encode(take, joints, stretches, fps, self._options.hip_order or "corrected", result)

    def _joints(self, take: Recording, result: Imported) -> tuple[np.ndarray, mapping.Rig | None]:
        if isinstance(motion := take.motion, SmplMotion):
            result.found.append(f"SMPL parameters through {'the body model' if self._body else 'plain kinematics'}")
            offsets = self._offsets(motion, result)
            tracked = (np.abs(motion.pose) < 1e3).all(axis=(1, 2))[:, None, None]
            joints = smpl.forward_kinematics(np.where(tracked, motion.pose, 0), motion.trans, offsets)
            return cleaning.blank_lost(np.where(tracked, joints, np.nan)), None
        limits.check(motion.shape[1], MAX_POINTS, "points a frame")
        points = cleaning.blank_lost(np.asarray(motion, dtype=np.float64))
        seen = (~np.isnan(points[..., 0])).sum(axis=0)
        if not seen.any():
            raise GaitError("it holds nothing but NaN or zeros")
        # A marker that came off after the static trial must not stand in the way of a rig's other means.
        usable = seen > typical(seen[seen > 0]) / 4
        names = take.points or self._column_names(motion.shape)
        binding = self._bind(tuple(name if keep else "" for name, keep in zip(names, usable, strict=True)))
        if take.points:
            mapping.check_one_person(self._bind, binding, names, points)
        joints, estimated = binding.apply(points)
        result.unseen = whole_parts(result.unseen + binding.unseen)
        for names in (PARTS["trunk"] + PARTS["arms"], PARTS["toes"]):
            if absent := binding.lacks([joint for joint in LIMBS if joint in names]):
                part = parts_of(set(binding.unseen) & set(names))[0]
                result.lost[part] = absent
                result.changes.append(f"no {part}, as it has {absent}")
        result.found.append(f"skeleton {binding.rig}" + (f" (estimated: {', '.join(estimated)})" if estimated else ""))
        return joints, self._rigs[binding.rig]

    def _offsets(self, motion: SmplMotion, result: Imported) -> np.ndarray:
        """The body's rest pose. Betas mean a shape only in the model that they were fitted with."""
        if not self._body:
            return smpl.OFFSETS
        theirs, ours = f"{motion.gender} {motion.model}", f"{self._body.gender} SMPL"
        if theirs != ours and motion.betas is not None and motion.betas.any():
            result.changes.append(f"used the average body: its betas are for the {theirs} model, not the {ours} one")
        return smpl.model_offsets(self._body, motion.betas if theirs == ours else None)

    def _column_names(self, shape: tuple[int, ...]) -> list[str]:
        for rig in self._rigs.values():
            if (rig.points or self._options.skeleton) and (names := rig.name_columns(shape[1])):
                return names
        known = ", ".join(f"{title} has {len(rig.points)}" for title, rig in self._rigs.items() if rig.points)
        raise GaitError(f"its shape {shape} has {shape[1]} joints, but {known}; name or describe its --skeleton")

    def _rate(self, stated: float | None, usual: float | None, result: Imported) -> float:
        if stated is not None and not _RATES[0] <= stated <= _RATES[1]:
            if not (self._options.fps or self._options.override_fps):
                raise GaitError(f"it states a rate of {stated:g} fps; give the real one with --fps")
            stated = None
        self._stated_rates.add(None if self._options.override_fps else stated)
        if fps := self._options.override_fps or stated or self._options.fps:
            fps = round(fps) if abs(fps - round(fps)) < 2e-4 * fps else round(fps, 3)
            result.found.append(f"{fps:g} fps")
        elif usual:
            fps = usual
            result.found.append(f"{fps:g} fps (assumed as usual for this kind of file; --fps overrides)")
        else:
            raise GaitError("it does not state its frame rate, on which every speed depends; give it with --fps")
        return float(fps)

    def _encode(
        self,
        take: Recording,
        joints: np.ndarray,
        stretches: list[slice],
        fps: float,
        hip_order: HipOrder,
        result: Imported,
    ) -> list[Walk]:
        if self._options.cut_turns:
            whole = stretches
            stretches = [_within(s, part) for s in whole for part in timing.straight_stretches(joints[s], fps)]
            stretches = [stretch for stretch in stretches if _long_enough(stretch, fps)]
            if not stretches:
                raise GaitError(f"it is too short between turns: no stretch of straight walking has {_LEAST}")
            if stretches != whole:
                result.changes.append(f"kept frames {_spans(stretches)} of {len(joints)}, between turns and halts")
        target = self._options.resample or fps
        if target != fps:
            result.found.append(f"resampled to {target:g} fps")
        pieces = [timing.resample(joints[stretch], fps, target) for stretch in stretches]
        if short := [
            stretch for stretch, piece in zip(stretches, pieces, strict=True) if len(piece) < limits.MIN_FRAMES
        ]:
            if len(short) == len(pieces):
                raise GaitError(f"it is too short: under {limits.MIN_FRAMES} frames at {target:g} fps")
            result.changes.append(f"dropped frames {_spans(short)}, too short at {target:g} fps")
        walks = [
            Walk.from_joints("", piece, target, hip_order, unseen=result.unseen, notes=_notes(take, stretch, fps))
            for stretch, piece in zip(stretches, pieces, strict=True)
            if stretch not in short
        ]
        return [_grounded(walk, result) for walk in walks]


def _notes(take: Recording, stretch: slice, fps: float) -> dict[str, Any]:
    """The notes of some frames of a take. Its gait events are timed by the rate that it states, which may be wrong."""
    stated = take.fps or fps
    notes = events.cropped(take.details.get("notes", {}), stretch.start / stated, stretch.stop / stated)
    if events.NOTE in notes:
        notes[events.NOTE] = {
            kind: [round(time * stated / fps, 4) for time in times] for kind, times in notes[events.NOTE].items()
        }
    return notes


def _bridged(joints: np.ndarray, fps: float, result: Imported) -> np.ndarray:
    """Toes that had to be carried through most of the recording count as unseen."""
    joints, carried = cleaning.bridge_ends(joints, fps)
    for name, frames in carried.items():
        result.changes.append(f"estimated a lost {name} in {frames} of {len(joints)} frames")
        if frames > len(joints) / 2 and name in PARTS["toes"]:
            result.unseen = whole_parts((*result.unseen, name))
    return joints


def _grounded(walk: Walk, result: Imported) -> Walk:
    if not (height := floor.hover(walk.joints, walk.fps)):
        return walk
    result.changes.append(f"lowered by {100 * height:.1f} cm, as its lowest point is below its planted feet")
    return replace(walk, features=features.lowered(walk.features, height))


def _long_enough(stretch: slice, fps: float) -> bool:
    return stretch.stop - stretch.start >= max(limits.MIN_FRAMES, _SHORTEST_SECONDS * fps)


def _within(outer: slice, inner: slice) -> slice:
    return slice(outer.start + inner.start, outer.start + inner.stop)


def _spans(stretches: list[slice]) -> str:
    return ", ".join(f"{stretch.start}-{stretch.stop - 1}" for stretch in stretches)


def _on_level_ground(joints: np.ndarray, fps: float, take: Recording, result: Imported) -> np.ndarray:
    if orientation.is_left_handed(joints, has_toes="left_foot" not in result.unseen):
        joints = joints * (-1, 1, 1)
        joints = with_placeholder(joints, result.unseen, body_axis(joints))
        result.changes.append("reflected left-handed axes, so that left stays left")
    if not take.upright:
        joints, tilt = floor.level(joints, orientation.leave_treadmill(joints, fps)[0], fps)
        if tilt:
            result.changes.append(f"levelled a tilt of {tilt:.0f} degrees")
    joints, belt = orientation.leave_treadmill(joints, fps)
    if belt:
        result.changes.append(f"walks on the spot: added a treadmill's {belt:.2f} m/s")
    return _flattened(joints, fps, take, result)


def _flattened(joints: np.ndarray, fps: float, take: Recording, result: Imported) -> np.ndarray:
    # A walk from one of our datasets was flattened once already, and a generated walk's drift is its model's fault.
    if "synthetic" in take.details:
        return joints
    joints, drift = floor.flatten(joints, fps)
    if drift:
        result.changes.append(f"flattened a floor whose height varied by {100 * drift:.0f} cm")
    return joints
