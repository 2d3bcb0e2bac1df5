"""Typed settings from YAML or JSON, with errors that name the source and the key."""

import json
from collections.abc import Mapping
from importlib.resources import files
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import Any, Self, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, unknown
from gaitgen_ext.core.output import PathLike

_ALIASED_VALUES = 10_000
_KEY_PARTS = 32


class Settings(BaseModel):
    """A frozen record that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, content: object, source: object) -> Self:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            raise GaitError(f"{source}: {'; '.join(cls._explain(fault) for fault in error.errors()[:5])}") from None

    @classmethod
    def _explain(cls, fault: Mapping[str, Any]) -> str:
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] != "extra_forbidden":
            return f"{key}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        owner: Any = cls
        for part in fault["loc"][:-1]:
            if field := getattr(owner, "model_fields", {}).get(part):
                owner = field.annotation
            while inner := [kind for kind in get_args(owner) if kind is not NoneType]:
                owner = inner[-1]  # what an optional value, a list or a mapping holds
        siblings = getattr(owner, "model_fields", None)
        return str(unknown("key", key, siblings, fault["loc"][-1])) if siblings else f"unknown key {key!r}"


def read_mapping(path: PathLike) -> dict[str, Any]:
    """The mapping in a JSON or YAML file. Only plain data is built."""
    path = Path(path)
    if not path.is_file():
        raise GaitError(f"{path} is missing")
    limits.check(path.stat().st_size, limits.FILE_BYTES, f"bytes in {path}")
    try:
        content = (json.loads if path.suffix == ".json" else _load_yaml)(path.read_bytes())
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise GaitError(f"{path} cannot be parsed: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise GaitError(f"{path} must hold `key: value` pairs")
    return content


def _load_yaml(content: bytes) -> Any:
    """A few nested aliases can stand for billions of values, so these are counted before any is built."""
    loader = yaml.SafeLoader(content)
    if (root := loader.get_single_node()) is None:
        return None
    nodes = [root]
    for node in nodes:
        limits.check(len(nodes), len(content) + _ALIASED_VALUES, "values once its aliases are expanded")
        if isinstance(node, yaml.CollectionNode):
            nodes.extend(chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value)
    return loader.construct_document(root)


def read_versioned(path: Path, version: int) -> dict[str, Any]:
    """The mapping in a file whose `format_version` must be `version`."""
    content = read_mapping(path)
    if not isinstance(found := content.get("format_version"), int):
        raise GaitError(f"{path} is damaged: it has no format_version")
    if found != version:
        raise GaitError(f"{path} has format {found}, and this gaitgen-ext reads format {version}. Upgrade it")
    return content


def shipped(folder: str) -> Path:
    """A folder under the package's configs/."""
    return Path(str(files("gaitgen_ext.configs"))) / folder


def find_yaml(name: PathLike, folder: Path, kind: str) -> Path:
    """The YAML file called `name` in `folder`, or else the user's own file at the path `name`."""
    known = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    path = known.get(str(name), Path(name))
    if not path.is_file():
        raise GaitError(f"{unknown(kind, str(name), known)}, or give the path of a YAML file")
    return path


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` applied at any depth. A key may be dotted, as in `tokenizer.width`."""
    merged = dict(base)
    for key, value in changes.items():
        limits.check(str(key).count(".") + 1, _KEY_PARTS, f"parts in the key {str(key)[:40]}...")
        head, _, rest = str(key).partition(".")
        value = {rest: value} if rest else value
        if isinstance(value, Mapping):
            value = merge(merged[head] if isinstance(merged.get(head), Mapping) else {}, value)
        merged[head] = value
    return merged


def differences(old: Any, new: Any, key: str = "") -> list[str]:
    """One line for each value that differs between two nested mappings."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        keys = dict.fromkeys([*old, *new])
        return [line for k in keys for line in differences(old.get(k), new.get(k), f"{key}.{k}".lstrip("."))]
    return [] if old == new else [f"{key} was {old!r} and is now {new!r}"]
