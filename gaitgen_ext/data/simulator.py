"""Simulated Parkinsonian walks, in which person and severity vary independently. See docs/simulator.md."""

from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.core.settings import Settings
from gaitgen_ext.data.dataset import Dataset, write_dataset
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.splits import assign_splits
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.motion.walker import LEG, Gait, walk_joints

MAX_SEVERITY = 3
_FREEZING_FROM = 2.5
"""The least severity at which a walk freezes."""
_FREEZE_RAMP = 0.3  # s


class Person(Settings):
    """Build, cadence and style. The fields after `cadence` are `Gait`'s, at severity 0."""

    size: float = Field(default=1.0, gt=0)
    """Metres per metre of the uniform skeleton."""
    cadence: float = Field(default=110.0, gt=0)
    """Steps per minute."""
    step_length: float = Field(default=Gait.step_length, ge=0, le=1)
    step_width: float = Gait.step_width
    foot_lift: float = Gait.foot_lift
    arm_swing: tuple[float, float] = Gait.arm_swing
    elbow_bend: float = Gait.elbow_bend
    arm_spread: float = Gait.arm_spread
    stoop: float = Gait.stoop
    sway: float = Gait.sway
    twist: float = Gait.twist
    toe_out: float = Gait.toe_out

    @classmethod
    def draw(cls, rng: np.random.Generator, cadence: float = 110.0) -> Self:
        """A random person, from a population with the given mean cadence."""
        spread = {
            "size": 0.1, "step_length": 0.06, "step_width": 0.04, "foot_lift": 0.012, "elbow_bend": 0.15,
            "arm_spread": 0.05, "stoop": 0.04, "sway": 0.01, "twist": 0.03, "toe_out": 0.1,
        }  # fmt: skip
        typical = cls()
        traits: dict[str, Any] = {name: getattr(typical, name) + rng.uniform(-by, by) for name, by in spread.items()}
        arms = np.array(typical.arm_swing) * rng.uniform(0.8, 1.2) * rng.uniform(0.88, 1.12, 2)
        return cls(cadence=cadence * rng.uniform(0.9, 1.1), arm_swing=tuple(arms), **traits)


class Take(Settings):
    """Everything about one walk except its severity."""

    person: Person = Person()
    frames: int = Field(default=100, ge=1, le=limits.FRAMES)
    fps: float = Field(default=25.0, gt=0)
    phase: float = 0.0
    """Where the walk starts, in strides after a left heel strike."""
    unevenness: float = Field(default=0.0, ge=0, le=0.2)
    """The share by which the cadence drifts up and down during the walk."""
    effect: float = Field(default=1.0, ge=0, le=1.4)
    """How strongly severity shows."""
    timing: float = Field(default=0.0, ge=-1.5, le=1.5)
    """How strongly severity raises the cadence and makes one step slower: the left one if positive, else the right."""
    freeze: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    """A severe walk freezes at the first double support after this many seconds, for that many."""
    noise: float = Field(default=0.0, ge=0)
    """The standard deviation of the error on each coordinate, in metres."""
    seed: int = 0

    def gait(self, severity: float) -> Gait:
        """The true shape of a stride at a severity from 0 to 3."""
        if not 0 <= severity <= MAX_SEVERITY:
            raise GaitError(f"simulated severity runs from 0 to {MAX_SEVERITY}, not {severity:g}")
        healthy, amount = Gait(**self.person.model_dump(exclude={"size", "cadence"})), severity * self.effect
        left, right = (swing * 0.55**amount for swing in healthy.arm_swing)
        return replace(
            healthy,
            step_length=healthy.step_length * (1 - 0.2 * amount),
            foot_lift=healthy.foot_lift * (1 - 0.22 * amount),
            arm_swing=(left, right),
            twist=healthy.twist * (1 - 0.22 * amount),
            stoop=healthy.stoop + 0.13 * amount,
            elbow_bend=healthy.elbow_bend + 0.25 * amount,
            crouch=0.003 * amount**2,
            stance=healthy.stance + 0.02 * amount,
        )

    def truth(self, severity: float) -> dict[str, float]:
        """While walking: step length (m) between footprints, speed (m/s), cadence (steps/min) and step-time asymmetry.

        Metres are the person's own.
        """
        step, amount = self.gait(severity).step_length * LEG * self.person.size, severity * self.effect * self.timing
        cadence = self.person.cadence * (1 + 0.05 * abs(amount))
        return {
            "step_length": step,
            "speed": step * cadence / 60,
            "cadence": cadence,
            "step_time_asymmetry": 0.07 * amount,
        }

    def joints(self, severity: float) -> np.ndarray:
        """The recording, (frames + 1, 22, 3) in the person's own metres."""
        rng = np.random.default_rng(self.seed)
        seconds = np.arange(self.frames + 1) / self.fps
        rate = rng.uniform(1, 2.5)
        seconds += self.unevenness / rate * np.sin(rate * seconds + rng.uniform(0, 2 * np.pi))
        truth = self.truth(severity)
        strides = self.phase + seconds * truth["cadence"] / 120  # as an even walk would count them
        if self.freeze and severity >= _FREEZING_FROM:
            strides = _frozen(strides, *(np.array([*self.freeze, _FREEZE_RAMP]) * truth["cadence"] / 120))
        phase = strides
        for _ in range(10):  # solves for the phase at which the right heel strikes early by a quarter of the asymmetry
            phase = strides + truth["step_time_asymmetry"] / 4 * np.sin(np.pi * phase) ** 2
        joints = self.person.size * walk_joints(self.gait(severity), phase)
        return joints + rng.normal(0, self.noise, joints.shape) if self.noise else joints

    def walk(self, severity: float, name: str = "simulated", **details: Any) -> Walk:
        """The walk at `severity`, labelled with the nearest score. Its notes are enough for `resimulate`."""
        notes = {"severity": float(severity), "take": self.model_dump(mode="json")}
        return Walk.from_joints(name, self.joints(severity), self.fps, label=f"{severity:.0f}", notes=notes, **details)


def _frozen(strides: np.ndarray, after: float, length: float, ramp: float) -> np.ndarray:
    """A count of strides that slows to a halt just after a left heel strike, waits, and goes on."""

    def lost_since(start: float) -> np.ndarray:
        """What a walker loses who slows down evenly from `start` on."""
        slowing = (strides - start).clip(0, ramp)
        return slowing**2 / (2 * ramp) + (strides - start - ramp).clip(min=0)

    start = np.ceil(strides[0] + after) + 0.05 - ramp / 2
    return strides - lost_since(start) + lost_since(start + ramp + length)


class Cohort(Settings):
    """What sets one simulated study apart from another."""

    name: str = "sim"
    """Starts every participant's id. Cohorts with different names have different people."""
    classes: tuple[Annotated[int, Field(ge=0, le=MAX_SEVERITY)], ...] = Field(default=(0, 1, 2, 3), min_length=1)
    spread: float = Field(default=0.4, ge=0, lt=0.5)
    """How far a walk's true severity may lie from its score."""
    seconds: tuple[float, float] = (3.0, 5.0)
    """The shortest and the longest walk."""
    cadence: float = 110.0
    fps: float = 25.0
    effect: float = 1.0
    timing: float = Field(default=1.0, ge=0, le=1.5)
    """How strongly severity shows in cadence and step-time asymmetry. Half of the people are slower on each side."""
    freezes: float = Field(default=0.25, ge=0, le=1)
    """The share of the walks with score 3 that freeze."""
    noise: float = 0.001


def from_simulator(walk: Walk) -> bool:
    return "take" in walk.notes and not walk.synthetic


def resimulate(walk: Walk, severity: float) -> Walk:
    """A simulated walk as it would have been at another severity: same person, starting phase and noise."""
    if not from_simulator(walk):
        raise GaitError(f"{walk.name} does not come from the simulator")
    take = Take.parse(walk.notes["take"], walk.name)
    again = take.walk(severity, f"{walk.name}_at_{severity:g}", participant=walk.participant, split=walk.split)
    return again.with_hip_order(walk.hip_order)


def simulate_dataset(
    out: PathLike, people: int = 20, walks_per_class: int = 4, seed: int = 0, cohort: Cohort | None = None
) -> Dataset:
    """Write a dataset in which every person walks `walks_per_class` times at every score."""
    cohort = cohort or Cohort()
    scores = sorted(set(cohort.classes))
    limits.check(people * len(scores) * walks_per_class, limits.WALKS, "simulated walks")
    rng = np.random.default_rng([seed, *cohort.name.encode()])
    persons = {f"{cohort.name}{number + 1:02}": Person.draw(rng, cohort.cadence) for number in range(people)}
    splits = dict(zip(persons, assign_splits(list(persons), [None] * len(persons), seed), strict=True))
    walks = (
        _draw_take(rng, person, cohort, side=(-1) ** index).walk(
            rng.uniform(max(score - cohort.spread, 0), min(score + cohort.spread, MAX_SEVERITY)),
            f"{who}_score{score}_{number + 1:02}",
            participant=who,
            split=splits[who],
        )
        for index, (who, person) in enumerate(persons.items())
        for score in scores
        for number in range(walks_per_class)
    )
    return write_dataset(out, walks, LabelSet.load("updrs").subset(scores), source="simulated")


def _draw_take(rng: np.random.Generator, person: Person, cohort: Cohort, side: int) -> Take:
    """One of a person's walks, at a slightly different pace from their others."""
    pace = {name: getattr(person, name) * rng.uniform(0.97, 1.03) for name in ("cadence", "step_length")}
    take: dict[str, Any] = {
        "person": person.model_copy(update=pace),
        "frames": round(rng.uniform(*cohort.seconds) * cohort.fps),
        "phase": rng.uniform(),
        "unevenness": 0.02,
        "seed": int(rng.integers(2**32)),
    }
    chance, after, length = np.random.default_rng([take["seed"], 1]).uniform((0, 0.3, 1), (1, 1, 1.8))
    take |= {"timing": side * cohort.timing, "freeze": (after, length) if chance < cohort.freezes else None}
    return Take.parse(take | cohort.model_dump(include={"fps", "effect", "noise"}), f"the cohort {cohort.name!r}")
