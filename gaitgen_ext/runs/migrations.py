"""What version 0.1.0 stored, in today's form. Every function is pure, and returns today's content as it is.

That version had one model `gaitgen` with switches. A run with a pooled pathology is now `gaitgen-plus`, which stores
no classifier and no adversary. A run with a pathology at every step stays `gaitgen`, which has no swap losses.
"""

import hashlib
import json
import logging
from collections.abc import Mapping
from functools import cache
from itertools import product
from typing import Any

from torch import Tensor

from gaitgen_ext.core.settings import merge
from gaitgen_ext.models.registry import model_class

log = logging.getLogger(__name__)

Content = dict[str, Any]
Tensors = dict[str, Tensor]

UNKNOWN = "not known for this run"
"""In a request, a value that today's cannot be compared with."""
_CHECKSUM = "checksum of the starting weights"
_MODELS = ("gaitgen", "gaitgen-plus", "momask", "mmm")
_RETIRED_KEYS = {
    "gaitgen": ("pathology", "class_moments", "swaps"),
    "gaitgen-plus": ("pathology", "classifier_weight", "adversary_weight", "motion_rate", "head_rate"),
}
_HEADS = ("classifier", "adversary", "swaps")
_LAYERS = ("encoder", "decoder", "pathology_encoder", "label", *_HEADS, "feature_effect", "project")
"""The old tokenizer's layers with weights, in the order by which its optimiser numbered them."""


def config(content: Content) -> Content:
    """A config.yaml."""
    new = merge({}, content)
    tokenizer, mask, stages = (_section(new, key) for key in ("tokenizer", "mask", "stages"))
    lost = []
    if new.get("model") == "gaitgen" and "pathology" in tokenizer:
        if tokenizer["pathology"] == "pooled":
            new["model"] = "gaitgen-plus"
            lost += [key for key in ("classifier_weight", "adversary_weight") if tokenizer.get(key)]
            lost += [key for key in ("motion_rate", "head_rate") if tokenizer.get(key, 1) != 1]
            lost += ["pretrain"] if stages.pop("pretrain", None) else []
        elif tokenizer.get("swaps"):
            lost.append("swaps")
        for key in _RETIRED_KEYS[new["model"]]:
            tokenizer.pop(key, None)
    if new.get("model") in _MODELS and "objective" in mask:
        objective = mask.pop("objective")
        mask["head"] = "linear" if objective == "mmm" else "mlp"
        lost += [f"objective {objective}"] if (objective == "mmm") != (new["model"] == "mmm") else []
    if lost:
        _warn_once(new["model"], ", ".join(lost))
    return new


def _section(content: Content, key: str) -> Content:
    return content[key] if isinstance(content.get(key), dict) else {}


@cache
def _warn_once(model: str, settings: str) -> None:
    log.warning(
        "this run was trained with settings that %s no longer has (%s). It generates and mixes as before, but further"
        " training goes without them",
        model,
        settings,
    )


def _completed(content: Content) -> Content:
    """A config as today's code stores it, with the defaults of any newer keys."""
    return model_class(str(content.get("model"))).Config.parse(content, "the stored config").model_dump(mode="json")


def request(stored: dict[str, Content]) -> dict[str, Content]:
    """The request in run.json. It holds the config in pieces, by part, beside the other arguments of `train`."""
    whole: Content = {}
    for piece in stored.values():
        whole = merge(whole, piece)
    if whole.get("model") not in _MODELS:
        return stored
    migrated = config(whole)
    known = model_class(migrated["model"]).Config.model_fields
    today = _completed({key: value for key, value in migrated.items() if key in known})
    new = {}
    for part, piece in stored.items():
        new[part] = {key: today.get(key, value) for key, value in piece.items()}
        if "stages" in piece:
            new[part]["stages"] = {name: today["stages"].get(name) for name in _section(piece, "stages")}
        if piece.get(_CHECKSUM) and "pathology" in _section(whole, "tokenizer"):
            new[part][_CHECKSUM] = UNKNOWN  # it covered layers that are no longer stored
    newer = today.keys() - whole.keys() - {"tokenizer", "mask", "residual", "stages"}
    return new | {"": {key: today[key] for key in newer} | new.get("", {})}


def _retired_layers(names: Mapping[str, Any], prefix: str) -> tuple[str, ...]:
    """Only the old tokenizer had a classifier beside a pooled pathology or beside swaps."""
    layers = {name.removeprefix(prefix).partition(".")[0] for name in names if name.startswith(prefix)}
    if "classifier" not in layers:
        return ()
    return ("classifier", "adversary") if "feature_effect" in layers else ("swaps",) if "swaps" in layers else ()


def _without(tensors: Tensors, prefix: str, layers: tuple[str, ...]) -> Tensors:
    starts = tuple(f"{prefix}{layer}." for layer in layers)
    return {name: tensor for name, tensor in tensors.items() if not name.startswith(starts)}


def weights(tensors: Tensors, finished: dict[str, float]) -> tuple[Tensors, dict[str, float]]:
    """The tensors of model.safetensors, and the seconds that each finished stage took."""
    retired = _retired_layers(tensors, "tokenizer.")
    if "classifier" in retired and "pretrain" in finished:
        if "tokenizer" not in finished:  # the checkpoint, if there is one, holds the whole tokenizer
            return {}, {}
        finished = {name: seconds for name, seconds in finished.items() if name != "pretrain"} | {
            "tokenizer": finished["pretrain"] + finished["tokenizer"]
        }
    return _without(tensors, "tokenizer.", retired), finished


def checkpoint(tensors: Tensors, notes: Content) -> tuple[Tensors, Content]:
    """The tensors and notes of checkpoint.safetensors. The optimiser's state is numbered anew."""
    if not (retired := _retired_layers(tensors, "weights.")):
        return tensors, notes
    trained = [name for name in tensors if name.startswith("weights.") and name.endswith(("weight", "bias"))]
    slots = [(layer, name) for layer in _LAYERS for name in trained if name.startswith(f"weights.{layer}.")]
    # The notes give each group's rate factor and size, which tells what the factors on the encoder and heads were.
    sizes = [(group.get("factor"), len(group.get("params", ()))) for group in notes["groups"]]
    for rates in product([factor for factor, _ in sizes], repeat=2):
        old = _groups(slots, *rates)
        if [(factor, len(members)) for factor, members in old.items()] == sizes:
            break
    else:
        return tensors, notes  # damaged, as loading it will report
    new = _groups([slot for slot in slots if slot[0] not in retired], *(rates if retired == ("swaps",) else (1, 1)))
    before, after = ({slot: i for i, slot in enumerate(sum(groups.values(), []))} for groups in (old, new))  # noqa: RUF017
    renamed = {f"optimizer.{before[slot]}": f"optimizer.{index}" for slot, index in after.items()}
    kept = {name: t for name, t in _without(tensors, "weights.", retired).items() if name.startswith("weights.")}
    for name, tensor in tensors.items():
        owner, _, key = name.rpartition(".")
        if owner in renamed:
            kept[f"{renamed[owner]}.{key}"] = tensor
    settings = {group["factor"]: group for group in notes["groups"]}
    return kept, notes | {"groups": [settings[f] | {"params": [after[slot] for slot in new[f]]} for f in new]}


def _groups(slots: list[tuple[str, str]], motion_rate: float, head_rate: float) -> dict[float, list[tuple[str, str]]]:
    rates = {"encoder": motion_rate, **dict.fromkeys(_HEADS, head_rate)}
    groups: dict[float, list[tuple[str, str]]] = {}
    for slot in slots:
        groups.setdefault(rates.get(slot[0], 1), []).append(slot)
    return groups


def same_job(stored: Content, training: Content, sampled: Content) -> bool:
    """Whether the plan in an experiment's result file is today's job.

    `training` is that part of today's plan, and `sampled` today's config with the job's changes to the sampler.
    """
    old = _section(_section(stored, "training"), "config")
    if not old or stored["training"] | {"config": _completed(config(old))} != training:
        return False
    # The plan holds only a digest of the config that was sampled with, so that config is put together again.
    changes = {key: value for key, value in sampled.items() if value != training["config"].get(key)}
    old = merge(old, changes)
    if "sampler" in old and old["sampler"].get("refresh_at") is None:
        old["sampler"] = {key: value for key, value in old["sampler"].items() if key != "refresh_at"}
    return _digest(old) == stored.get("sampling")


def stored_run_name(stored: Content) -> str:
    """The folder under runs/ in which `ablate` trained the job of a stored plan."""
    return _digest(stored["training"])


def _digest(content: Content) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:8]
