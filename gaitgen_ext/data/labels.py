"""Label sets: the classes of a dataset, their prompts, and what is known about them."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any, Self
from unicodedata import is_normalized, normalize

import numpy as np
from pydantic import Field, model_validator

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.core.settings import Settings, find_yaml, read_mapping, shipped

_HEALTHY_NAMES = (
    "normal|healthy|0",
    "(normal|healthy|typical)(gait|walk|walking|controls?|subjects?|adults?)|controls?(group)?|ctrl|ctl|hcs?|nc|hs",
    "typical|td|unimpaired|unaffected|asymptomatic|ablebodied|none",
)
"""Without spaces, hyphens and underscores. An earlier line wins."""
_GRADES = (
    (
        "veryslow|slowest|xslow",
        "slow|slower",
        "pref|preferred|comf|comfortable|selfselected|ss|normal|natural|usual|habitual|free|medium|moderate",
        "fast|faster|quick|brisk",
        "veryfast|fastest|xfast|max|maximal|maximum",
    ),
    ("none|normal|healthy|controls?", "slight|minimal", "mild", "moderate", "severe|marked", "verysevere"),
    ("low", "medium|mid", "high"),
)
"""Words that everybody reads as ordered, from the least to the most: for speeds, for severities, and for anything."""


def label_key(label: object) -> str:
    """One key for spellings that differ only in case, outer spaces, how accents are encoded, and `2.0` for 2."""
    return re.sub(r"^(-?\d+)[.,]0*$", r"\1", normalize("NFC", str(label).strip().casefold()))


def number(label: object) -> float | None:
    key = label_key(label)
    return float(key) if re.fullmatch(r"[-+]?(\d{1,30}(\.\d+)?|\.\d+)(e-\d\d)?", key) else None


def _word(label: str) -> str:
    return re.sub(r"(?<=[a-z])[\s_-]+", "", label_key(label))


def _graded(names: list[str]) -> list[str] | None:
    """Three or more words in their order, if each is another grade of one of the `_GRADES`."""
    for grades in _GRADES if len(names) > 2 else ():
        ranked = {rank: name for rank, words in enumerate(grades) for name in names if re.fullmatch(words, _word(name))}
        if len(ranked) == len(names):
            return list(ranked.values())
    return None


class LabelSet(Settings):
    classes: dict[str, str]
    """Each class's name and text prompt, in order."""
    healthy: str | None = None
    """Left out, it is the class called normal, healthy, 0, control, HC or the like."""
    ordered: bool = False
    mirror: bool = False
    """Whether a walk's mirror image has the same label, so that training may use it."""
    # Left out of the stored form where they are unused, which keeps that of a set of classes as it always was.
    continuous: bool = Field(default=False, exclude_if=lambda given: not given)
    """Each walk has a number. The classes are then bands of the scale, which `prepare` chooses."""
    edges: list[float] = Field(default=[], exclude_if=lambda given: not given)
    """The least score, the first of each further band, and the greatest."""
    anchors: list[float] = Field(default=[], exclude_if=lambda given: not given)
    """The mean score of each band's training walks. A model learns the gait at each, and blends between them."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("continuous"):
            given = {"classes": [], "ordered": True, **given}
        if not isinstance(given, dict) or not isinstance(given.get("classes"), list | dict):
            return given
        listed = given["classes"]
        prompts = listed.items() if isinstance(listed, dict) else [(name, None) for name in listed]
        if odd := [name for name, _ in prompts if isinstance(name, bool) or not isinstance(name, str | int | float)]:
            raise GaitError(f"a class name reads as {odd[0]!r}. Put it in quotes")
        classes = {str(name): prompt or f"{str(name).replace('_', ' ')} gait" for name, prompt in prompts}
        words = {name: _word(name) for name in classes}
        healthy = next((name for line in _HEALTHY_NAMES for name in classes if re.fullmatch(line, words[name])), None)
        return {"healthy": healthy, **given, "classes": classes}

    @model_validator(mode="after")
    def _check(self) -> Self:
        limits.check(len(self.classes), limits.CLASSES, "classes")
        # Stored sets may have two classes whose accents are encoded differently, and must still open.
        if len({(label_key(name), is_normalized("NFC", name)) for name in self.classes}) < len(self.classes):
            raise GaitError(f"two classes differ only in spelling: {', '.join(self.classes)}")
        if self.healthy is not None and self.healthy not in self.classes:
            raise unknown("healthy class", self.healthy, self.classes)
        bands = len(self.classes) * self.continuous
        if len(self.anchors) != bands or len(self.edges) != bands + bool(bands) or bands == 1:
            raise GaitError("a continuous label set lists no classes, anchors or edges: `prepare` chooses them")
        if self.anchors != sorted(set(self.anchors)) or self.edges != sorted(self.edges):
            raise GaitError("anchors and edges must rise")
        return self

    @classmethod
    def load(cls, name: PathLike) -> Self:
        """A shipped label set, such as "updrs", or a YAML file."""
        path = find_yaml(name, shipped("labels"), "label set")
        return cls.parse(read_mapping(path), path)

    @classmethod
    def infer(cls, labels: Iterable[str]) -> Self:
        """The label set of a table that names none. Numbers and grades are ordered. Mirroring is never guessed."""
        spellings: dict[str, str] = {}
        for label in labels:
            spellings.setdefault(label_key(label), label.strip())
        if graded := _graded(list(spellings.values())):
            return cls.parse({"classes": graded, "ordered": True}, "the labels")
        if not spellings or any(number(key) is None for key in spellings):
            return cls.parse({"classes": [spellings[key] for key in sorted(spellings)]}, "the labels")
        return cls.parse({"classes": sorted(spellings, key=float), "ordered": True}, "the labels")

    def subset(self, labels: Iterable[object]) -> Self:
        """The same set with only these of its classes. A continuous scale stays whole."""
        if self.continuous:
            return self
        kept = {self.names[self.index(label)] for label in set(labels)}
        classes = {name: prompt for name, prompt in self.classes.items() if name in kept}
        return self.model_copy(update={"classes": classes, "healthy": self.healthy if self.healthy in kept else None})

    def describe(self) -> str:
        """The one line in which `prepare` and `train` state it."""
        order = f"{' < '.join(self.classes)} (ordered)" if self.ordered else f"{', '.join(self.classes)} (unordered)"
        healthy = "no healthy class" if self.healthy is None else f"healthy class {self.healthy}"
        if self.edges:
            anchors = ", ".join(f"{anchor:.3g}" for anchor in self.anchors)
            order = f"a continuous score from {self.edges[0]:g} to {self.edges[-1]:g}, learned at {anchors}"
        return f"Labels: {order}; {healthy}; {'mirrored' if self.mirror else 'not mirrored'} in training"

    @property
    def names(self) -> list[str]:
        return list(self.classes)

    def index(self, label: object) -> int:
        if isinstance(label, str) and label in self.classes:
            return self.names.index(label)
        if (score := self.score(label)) is not None:
            return bisect_right(self.edges[1:-1], score)
        keys = [label_key(name) for name in self.classes]
        if label_key(label) not in keys:
            raise unknown("label", label, self.classes)
        return keys.index(label_key(label))

    def score(self, label: object) -> float | None:
        """The number that a label stands for on a continuous scale. A band's name stands for its anchor."""
        if not self.continuous:
            return None
        return self.anchors[self.names.index(str(label))] if str(label) in self.classes else number(label)

    def place(self, label: object) -> dict[str, Any]:
        """The `label` and `score` of a walk that has this label or number, with the class spelt as it is here."""
        return {"label": self.names[self.index(label)], "score": self.score(label)}

    def nearest(self, label: str) -> str:
        """The label, or the end of a continuous scale that it lies beyond."""
        score = self.score(label)
        return label if score is None else np.format_float_positional(np.clip(score, *self.span), trim="-")

    @property
    def span(self) -> tuple[float, float]:
        return self.edges[0], self.edges[-1]

    def weights(self, label: object) -> np.ndarray:
        """One weight per class. In an ordered set, a number between two scores is shared between them.

        Classes that are not numbers count from 0. Beyond a continuous scale's outer anchors, the line through the last
        two goes on, so that one weight is negative.
        """
        value, scores = number(label), [number(name) for name in self.classes]
        one_hot = np.eye(len(scores), dtype=np.float32)
        if self.continuous:
            score, (low, high) = self.score(label), self.span
            if score is None or not low <= score <= high:
                raise GaitError(f"unknown label {label!r}: the score is a number from {low:g} to {high:g}")
            below = bisect_right(self.anchors[1:-1], score)
            share = float((score - self.anchors[below]) / (self.anchors[below + 1] - self.anchors[below]))
            return (1 - share) * one_hot[below] + share * one_hot[below + 1]
        if value is None or value in scores or not self.ordered:
            return one_hot[self.index(label)]
        scale = np.arange(len(scores)) if None in scores else np.array(scores)
        if not scale.min() <= value <= scale.max():
            raise GaitError(f"unknown label {label!r}: severities run from {scale.min():g} to {scale.max():g}")
        order = scale.argsort()
        return np.array([np.interp(value, scale[order], row[order]) for row in one_hot], dtype=np.float32)
