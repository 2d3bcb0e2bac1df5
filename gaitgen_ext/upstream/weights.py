"""The tensors of a MoMask or GAITGen-release checkpoint under our names and in our layouts."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError

Weights = dict[str, Tensor]

_ENTRIES = {"tokenizer": ("vq_model", "net"), "mask": ("t2m_transformer", "trans"), "residual": ("res_transformer",)}
_HEADS = {"disease_predictor_d": "classifier", "disease_predictor_m": "adversary"}
_UNUSED = re.compile(r"cross_attention\.|classifier\.|cls_|clip_model\.|position_enc\.")
_TOKENIZER_NAMES = (
    (r"^motion_", ""),
    (r"^disease_encoder\.label_projector\.0", "label"),
    (r"^disease_encoder\.encoder", "disease_encoder"),
    (r"^disease_", "pathology_"),
    (r"\.model\.", "."),
    (r"^(decoder\.[23])\.2\.", r"\1.1."),
)
_TRANSFORMER_NAMES = (
    (r"^input_process\.poseEmbedding", "trunk.project"),
    (r"^seqTransEncoder\.layers", "trunk.blocks"),
    (r"self_attn\.in_proj_", "qkv."),
    (r"self_attn\.out_proj", "out"),
    (r"^cond_emb", "condition"),
    (r"^quant_emb", "layer"),
    (r"\.dense\.", ".0."),
    (r"\.LayerNorm\.", ".2."),
    (r"\.poseFinal\.", ".3."),
)
_CODE_USES = 8.0
"""Upstream does not save how often each code is chosen. This is the mean in MoMask's recipe, so that further training
keeps an unused code for about 200 steps. At 1, the first step would replace it."""


def part_in(checkpoint: Mapping[str, Any]) -> str | None:
    """Whether a checkpoint holds the tokenizer, the mask transformer or the residual one."""
    return next((part for part, entries in _ENTRIES.items() if checkpoint.keys() & entries), None)


def convert(part: str, checkpoint: Mapping[str, Any]) -> Weights:
    """The state of our model's attribute `part`."""
    saved = next(checkpoint[entry] for entry in _ENTRIES[part] if entry in checkpoint)
    limits.check(sum(tensor.nbytes for tensor in saved.values()), limits.FILE_BYTES, "bytes of weights")
    used = {name: tensor.float() for name, tensor in saved.items() if not _UNUSED.match(name)}
    if part == "tokenizer":
        return _tokenizer(used) | _classifiers(checkpoint)
    return _mask(used) if part == "mask" else _residual(used)


def _renamed(weights: Weights, *rules: tuple[str, str]) -> Weights:
    for pattern, replacement in rules:
        weights = {re.sub(pattern, replacement, name): tensor for name, tensor in weights.items()}
    return weights


def _tokenizer(saved: Weights) -> Weights:
    weights = _renamed(saved, *_TOKENIZER_NAMES)
    weights = {name: t.transpose(1, 2).flatten(1) if t.ndim == 3 else t for name, t in weights.items()}
    for quantizer in ("quantizer", "pathology_quantizer"):
        if layers := sum(name.startswith(f"{quantizer}.") for name in weights):
            codes = torch.stack([weights.pop(f"{quantizer}.layers.{layer}.codebook") for layer in range(layers)])
            counts = torch.full(codes.shape[:2], _CODE_USES)
            state = {"codes": codes, "sums": _CODE_USES * codes, "counts": counts, "updates": torch.tensor(1)}
            weights |= {f"{quantizer}.{name}": tensor for name, tensor in state.items()}
    return weights


def _classifiers(checkpoint: Mapping[str, Any]) -> Weights:
    """The release's classifier and adversary, where it saved them with attention pooling."""
    weights: Weights = {}
    for entry, head in _HEADS.items():
        if "cls_selfatt.in_proj_weight" in (checkpoint.get(entry) or ()):
            weights |= _renamed(checkpoint[entry], ("^cls_selfatt", f"{head}.attention"), ("^model", f"{head}.out"))
    return weights


def _mask(saved: Weights) -> Weights:
    """Upstream's table ends in mask, pad and, with two streams, separator. Ours has no pad."""
    table = saved.pop("token_emb.weight")
    if "output_process_disease.dense.weight" in saved:
        table = torch.cat([table[:-2], table[-1:]])
    heads = (r"^output_process_disease", "heads.1"), (r"^output_process(_motion)?", "heads.0")
    return _renamed(saved, *heads, *_TRANSFORMER_NAMES) | {"embeddings": table[None]}


def _residual(saved: Weights) -> Weights:
    """Upstream's tables end in pad and, with two streams, separator. They stand where our mask and separator do."""
    kinds = ("token_embed_weight_", "embed_proj_shared_weight", "output_proj_weight_")
    streams = ("m_", "d_", "special_") if f"m_{kinds[0]}" in saved else ("",)
    if streams[0] + kinds[0] not in saved:
        raise GaitError("only a residual transformer trained with --share_weight and separate codebooks can be opened")
    tables = torch.cat([torch.cat([saved.pop(stream + kind) for kind in kinds]) for stream in streams], dim=1)
    if len(streams) == 1:
        tables = torch.cat([tables, torch.zeros_like(tables[:, -1:])], dim=1)
    weights = _renamed(saved, (r"^output_process", "head"), *_TRANSFORMER_NAMES)
    return weights | {"embeddings": tables, "bias": torch.zeros(tables.shape[:2])}
