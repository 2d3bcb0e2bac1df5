"""A model of ours that equals one trained by MoMask's code or by the GAITGen release's."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from pydantic import ConfigDict, Field, PositiveInt

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.settings import Settings, merge
from gaitgen_ext.formats.files import reading
from gaitgen_ext.models.base import DataSpec, Model, ModelConfig
from gaitgen_ext.models.registry import load_config, model_class
from gaitgen_ext.upstream.weights import Weights

_NOT_SAVED = ("conditioner.", "codes", "label.", "classifier.", "adversary.")
"""What a part of ours has and a checkpoint may lack. None is used with the value that it starts with."""


class Options(Settings):
    """What opt.txt says and the tensors cannot. A `Literal` lists the values that our layers can reproduce."""

    model_config = ConfigDict(extra="ignore")


class TokenizerOptions(Options):
    dilation_growth_rate: int = Field(3, ge=1, le=16)
    depth: int = Field(3, ge=1, le=6)
    down_t: Literal["2"] = "2"
    down_t_d: Literal["2"] = "2"
    stride_t: Literal["2"] = "2"
    vq_act: Literal["relu"] = "relu"
    vq_norm: Literal["None"] = "None"
    style: Literal["False"] = "False"
    conditional: bool = False
    mdcombine: Literal["add", "conc"] = "add"
    addfactor: float = 1
    Healthyzeroout: bool = True
    recons_loss: Literal["l1", "l1_smooth"] = "l1_smooth"
    rec_rotloss: Literal["l1", "geol1"] = "l1"
    loss_vel: float = 0.5
    commit: float = 0.02
    feat_bias: float = 5


class TransformerOptions(Options):
    n_heads: PositiveInt


class Part(NamedTuple):
    """One stage's checkpoint."""

    file: Path
    options: dict[str, str]
    weights: Weights


def read_options(path: Path) -> dict[str, str]:
    """The `key: value` lines of an opt.txt."""
    with reading(path):
        lines = (line.partition(":") for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines())
        return {key.strip(): value.strip() for key, colon, value in lines if colon}


def from_release(tokenizer_options: Mapping[str, str]) -> bool:
    return "disentangled" in tokenizer_options


def describe(parts: Mapping[str, Part], overrides: Mapping[str, Any]) -> ModelConfig:
    """The `paper` preset at the sizes of the checkpoints."""
    settings: dict[str, Any] = {"conditioner": {"dim": 512, "words": 0}}
    for name, part in parts.items():
        options = (TokenizerOptions if name == "tokenizer" else TransformerOptions).parse(
            part.options, f"{part.file.parents[1] / 'opt.txt'} is beyond what can be opened"
        )
        with reading(part.file):
            if isinstance(options, TokenizerOptions):
                settings |= _tokenizer_settings(options, part.weights)
            elif isinstance(options, TransformerOptions):
                settings[name] = _transformer_settings(options, part.weights)
                settings["conditioner"]["dim"] = part.weights["condition.weight"].shape[1]
    return load_config(settings["model"], "paper", merge(settings, overrides))


def _tokenizer_settings(options: TokenizerOptions, weights: Weights) -> dict[str, Any]:
    layers, codes, dim = weights["quantizer.codes"].shape
    tokenizer = {
        "width": len(weights["encoder.0.weight"]),
        "dilations": [options.dilation_growth_rate**power for power in reversed(range(options.depth))],
        "layers": layers,
        "codes": codes,
        "code_dim": dim,
        "reconstruction": "l1" if options.recons_loss == "l1" else "smooth_l1",
        "geodesic_weight": float(options.rec_rotloss == "geol1"),
        "position_weight": options.loss_vel,
        "commitment_weight": options.commit,
    }
    model, ids = "momask", (codes, codes + 1)
    if (pathology := weights.get("pathology_quantizer.codes")) is not None:
        tokenizer |= {
            "pathology_codes": pathology.shape[1],
            "label_condition": options.conditional,
            "fusion": "add" if options.mdcombine == "add" else "concat",
            "alpha": options.addfactor if options.mdcombine == "add" else 1,
            "healthy_dropout": float(options.Healthyzeroout),
        }
        model, ids = "gaitgen", (codes + pathology.shape[1] + 3, codes + pathology.shape[1])
    sampler = {"top_k": math.ceil(ids[0] / 10), "residual_top_k": math.ceil(ids[1] / 10)}
    return {"model": model, "root_weight": options.feat_bias, "tokenizer": tokenizer, "sampler": sampler}


def _transformer_settings(options: TransformerOptions, weights: Weights) -> dict[str, Any]:
    feed_forward, width = weights["trunk.blocks.0.linear1.weight"].shape
    layers = sum(name.endswith(".linear1.weight") for name in weights)
    return {"width": width, "feed_forward": feed_forward, "layers": layers, "heads": options.n_heads}


def build(config: ModelConfig, spec: DataSpec, parts: Mapping[str, Part]) -> Model:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        model = model_class(config.model)(config, spec)
    for name, part in parts.items():
        module = getattr(model, name)
        own = module.state_dict() if module else {}
        for key in sorted(own.keys() | part.weights.keys()):
            if key not in own:
                raise GaitError(f"{part.file} is of a variant that cannot be opened: {config.model} has no {key}")
            if part.weights[key].shape != own[key].shape if key in part.weights else not key.startswith(_NOT_SAVED):
                shape = tuple(own[key].shape)
                raise GaitError(f"{part.file} does not fit the other files: it has no {key} of the shape {shape}")
        module.load_state_dict(part.weights, strict=False)
    return model
