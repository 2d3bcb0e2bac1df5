"""Finding a model by name and its config by preset, and building it."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.core.plugins import load_plugin
from gaitgen_ext.core.settings import find_yaml, merge, read_mapping
from gaitgen_ext.models.base import DataSpec, Model, ModelConfig

DEFAULT_MODEL = "gaitgen-plus"
Upgrade = Callable[[dict[str, Any]], dict[str, Any]]
"""Brings a config that an earlier version stored up to date."""


def model_class(name: str) -> type[Model]:
    found = load_plugin("model", name)
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise GaitError(f"the model {name!r} is not a subclass of gaitgen_ext.models.base.Model")
    return found


def default_model(preset: PathLike | None, upgrade: Upgrade = dict) -> str:
    """The model to train when none is named: our own recipe, unless the preset is the paper's or names a model."""
    seen = set()
    while preset is not None and Path(preset).is_file() and (path := Path(preset).resolve()) not in seen:
        seen.add(path)
        if "model" in (content := upgrade(read_mapping(path))):
            return str(content["model"])
        preset = str(content.get("base"))
        preset = path.parent / preset if (path.parent / preset).is_file() else preset
    return "gaitgen" if preset in ("paper", "paper-small") else DEFAULT_MODEL


def load_config(
    model: str, preset: PathLike, overrides: Mapping[str, Any] | None = None, upgrade: Upgrade = dict
) -> ModelConfig:
    """One of the model's presets, or a YAML file, with `overrides` applied."""
    cls = model_class(model)
    path = find_yaml(preset, cls.presets, "preset")
    content = {"model": model, **merge(upgrade(_with_bases(path, cls.presets, ())), overrides or {})}
    if content["model"] != model:
        raise GaitError(f"{path} is a config of {content['model']!r}, not of {model!r}")
    return cls.Config.parse(content, f"the config ({preset})")


def _with_bases(path: Path, presets: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    """A file's `base` names a preset, or a file relative to it, that it changes."""
    if path.resolve() in children:
        raise GaitError(f"{path} is its own base")
    content = read_mapping(path)
    if (base := content.pop("base", None)) is None:
        return merge({}, content)
    beside = path.parent / str(base)
    parent = beside if beside.is_file() else find_yaml(str(base), presets, f"base in {path}:")
    return merge(_with_bases(parent, presets, (*children, path.resolve())), content)


def build_model(config: ModelConfig, spec: DataSpec) -> Model:
    """The untrained model, on the CPU. Its weights follow from the config's seed alone."""
    cls = model_class(config.model)
    with torch.random.fork_rng(devices=[]), _SizeLimit():
        torch.default_generator.manual_seed(config.seed)
        return cls(config, spec)


class _SizeLimit(TorchFunctionMode):
    """Counts each new tensor before it is allocated, since a config can ask for any size."""

    tensors = weights = 0

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.empty, torch.zeros, torch.ones, torch.randn) and args:
            self.tensors += 1
            self.weights += math.prod(args[0] if isinstance(args[0], Sequence) else args)
            limits.check(self.tensors, limits.TENSORS, "or more tensors in the config's model")
            limits.check(self.weights, limits.WEIGHTS, "or more weights in the config's model")
        return func(*args, **(kwargs or {}))
