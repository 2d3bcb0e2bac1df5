"""Attention within packed sequences."""

from contextlib import nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from gaitgen_ext.nn.fast.dropout import Dropout
from gaitgen_ext.nn.fast.packing import Packing
from gaitgen_ext.nn.hardware import in_cpu_bf16

_BF16_VECTOR = 32
"""The bf16 values that one AVX-512 instruction takes."""
_WITHOUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""cuDNN plans anew for every length, which takes longer than a whole training step."""


def _softmax(scores: Tensor) -> Tensor:
    """Over the last axis. PyTorch takes a row that is shorter than a vector value by value, but vectorises across rows.

    The two ways round differently, so sampling keeps to the first, and a stored run's walks stay as they are.
    """
    if scores.requires_grad and in_cpu_bf16(scores) and scores.shape[-1] < _BF16_VECTOR:
        return scores.flatten(0, -2).T.softmax(dim=0).T.contiguous().view_as(scores)
    return scores.softmax(dim=-1)


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: Dropout) -> Tensor:
    """(sequences, length, heads, size) to (sequences, length, width). `mask` is added to the scores."""
    query, key, value = query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)
    # On a CPU, PyTorch leaves its fused kernel for a slow one if there is dropout, and the fused one is slow in bf16.
    if (dropout.active and query.is_cpu) or in_cpu_bf16(query):
        scores = (query * query.shape[-1] ** -0.5) @ key.contiguous().mT
        mixed = dropout(_softmax(scores if mask is None else scores.add_(mask))) @ value
    else:
        with sdpa_kernel(_WITHOUT_CUDNN) if query.is_cuda else nullcontext():
            mixed = F.scaled_dot_product_attention(query, key, value, mask, dropout.rate * dropout.active)
    return mixed.transpose(1, 2).flatten(2)


def self_attention(qkv: Tensor, packing: Packing, dropout: Dropout) -> Tensor:
    """(rows, 3, heads, size) to (rows, width)."""
    if packing.even:
        query, key, value = packing.pad(qkv).unbind(2)
        return packing.unpad(attend(query, key, value, None, dropout))
    sources, masks, slots = packing.buckets
    padded, mixed = qkv.index_select(0, sources), []
    parts = padded.split([mask.numel() for mask in masks]) if len(masks) > 1 else [padded]
    for part, mask in zip(parts, masks, strict=True):
        query, key, value = part.unflatten(0, (len(mask), -1)).unbind(2)
        mixed.append(attend(query, key, value, mask, dropout).flatten(0, 1))
    return (torch.cat(mixed) if len(mixed) > 1 else mixed[0]).index_select(0, slots)
