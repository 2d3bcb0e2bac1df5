"""Label sets: the classes of a dataset, their prompts, and what is known about them."""

import re
from collections.abc import Iterable
from typing import Any, Self
from unicodedata import is_normalized, normalize

import numpy as np
from pydantic import model_validator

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


def label_key(label: object) -> str:
    """One key for spellings that differ only in case, outer spaces, how accents are encoded, and `2.0` for 2."""
    return re.sub(r"^(-?\d+)[.,]0*$", r"\1", normalize("NFC", str(label).strip().casefold()))


def _number(label: object) -> float | None:
    key = label_key(label)
    return float(key) if re.fullmatch(r"-?\d+(\.\d+)?", key) else None


class LabelSet(Settings):
    classes: dict[str, str]
    """Each class's name and text prompt, in order."""
    healthy: str | None = None
    """Left out, it is the class called normal, healthy, 0, control, HC or the like."""
    ordered: bool = False
    mirror: bool = False
    """Whether a walk's mirror image has the same label, so that training may use it."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("classes"), list | dict):
            return given
        listed = given["classes"]
        prompts = listed.items() if isinstance(listed, dict) else [(name, None) for name in listed]
        if odd := [name for name, _ in prompts if isinstance(name, bool) or not isinstance(name, str | int | float)]:
            raise GaitError(f"a class name reads as {odd[0]!r}. Put it in quotes")
        classes = {str(name): prompt or f"{str(name).replace('_', ' ')} gait" for name, prompt in prompts}
        words = {name: re.sub(r"(?<=[a-z])[\s_-]+", "", label_key(name)) for name in classes}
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
        return self

    @classmethod
    def load(cls, name: PathLike) -> Self:
        """A shipped label set, such as "updrs", or a YAML file."""
        path = find_yaml(name, shipped("labels"), "label set")
        return cls.parse(read_mapping(path), path)

    @classmethod
    def infer(cls, labels: Iterable[str]) -> Self:
        """The label set of a table that names none. Numbers are ordered. Mirroring is never guessed."""
        spellings: dict[str, str] = {}
        for label in labels:
            spellings.setdefault(label_key(label), label.strip())
        if not spellings or any(_number(key) is None for key in spellings):
            return cls.parse({"classes": [spellings[key] for key in sorted(spellings)]}, "the labels")
        return cls.parse({"classes": sorted(spellings, key=float), "ordered": True}, "the labels")

    def subset(self, labels: Iterable[object]) -> Self:
        """The same set with only these of its classes."""
        kept = {self.names[self.index(label)] for label in set(labels)}
        classes = {name: prompt for name, prompt in self.classes.items() if name in kept}
        return self.model_copy(update={"classes": classes, "healthy": self.healthy if self.healthy in kept else None})

    def describe(self) -> str:
        """The one line in which `prepare` and `train` state it."""
        order = f"{' < '.join(self.classes)} (ordered)" if self.ordered else f"{', '.join(self.classes)} (unordered)"
        healthy = "no healthy class" if self.healthy is None else f"healthy class {self.healthy}"
        return f"Labels: {order}; {healthy}; {'mirrored' if self.mirror else 'not mirrored'} in training"

    @property
    def names(self) -> list[str]:
        return list(self.classes)

    def index(self, label: object) -> int:
        if isinstance(label, str) and label in self.classes:
            return self.names.index(label)
        keys = [label_key(name) for name in self.classes]
        if label_key(label) not in keys:
            raise unknown("label", label, self.classes)
        return keys.index(label_key(label))

    def weights(self, label: object) -> np.ndarray:
        """One weight per class. In an ordered set, a number between two scores is shared between them.

        Classes that are not numbers count from 0.
        """
        value, scores = _number(label), [_number(name) for name in self.classes]
        one_hot = np.eye(len(scores), dtype=np.float32)
        if value is None or value in scores or not self.ordered:
            return one_hot[self.index(label)]
        scale = np.arange(len(scores)) if None in scores else np.array(scores)
        if not scale.min() <= value <= scale.max():
            raise GaitError(f"unknown label {label!r}: severities run from {scale.min():g} to {scale.max():g}")
        order = scale.argsort()
        return np.array([np.interp(value, scale[order], row[order]) for row in one_hot], dtype=np.float32)
