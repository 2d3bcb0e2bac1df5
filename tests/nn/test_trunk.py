import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.func import functional_call

from gaitgen_ext.nn.fast.attention import self_attention
from gaitgen_ext.nn.fast.dropout import Dropout
from gaitgen_ext.nn.fast.int8 import Linear, has_int8, in_int8
from gaitgen_ext.nn.fast.packing import Packing
from gaitgen_ext.nn.trunk import Block, Trunk, TrunkConfig

CPU = torch.device("cpu")
SIZES = {"width": 16, "layers": 2, "heads": 2, "feed_forward": 24, "dropout": 0}
MANY = np.random.default_rng(0).integers(1, 90, 36).tolist()
RENAMED = {"qkv.": "self_attn.in_proj_", "out.": "self_attn.out_proj."}

needs_int8 = pytest.mark.skipif(not has_int8(CPU), reason="this processor has no int8 kernels")


def torch_layer(block, x):
    """One sequence through PyTorch's layer, with the weights of `block`."""
    layer = nn.TransformerEncoderLayer(16, 2, 24, 0, "gelu", norm_first=block.config.norm == "pre")
    weights = {}
    for name, weight in block.named_parameters():
        owner, own = name.split(".")
        weights[RENAMED.get(f"{owner}.", f"{owner}.") + own] = weight
    return functional_call(layer, weights, (x,), strict=True)


@pytest.mark.parametrize("lengths", [[6], [5, 5], [1, 7, 3], MANY], ids=["one", "even", "uneven", "buckets"])
@pytest.mark.parametrize("norm", ["post", "pre"])
@pytest.mark.parametrize("attention_dropout", [0, 1e-9], ids=["fused", "with dropout"])
def test_block_is_a_transformer_encoder_layer(device, agree, lengths, norm, attention_dropout):
    block = Block(TrunkConfig(**SIZES, norm=norm, attention_dropout=attention_dropout)).to(device)
    x = torch.randn(sum(lengths), 16, device=device, requires_grad=True)
    wanted = torch.cat([torch_layer(block, one) for one in x.split(lengths)])
    agree(block(x, Packing(np.array(lengths), device), None), wanted, [x, *block.parameters()], 1e-4)


def test_attention_dropout_drops_weights(device):
    qkv = torch.zeros(400, 3, 2, 8, device=device)
    qkv[:, 2] = 1
    kept = self_attention(qkv, Packing(np.full(40, 10), device), Dropout(0.5)) * 5
    assert kept.mean().item() == pytest.approx(5, abs=0.2)
    assert kept.var().item() == pytest.approx(2.5, abs=0.4)


@pytest.mark.parametrize("options", [{}, {"positions": "rotary", "norm": "pre"}, {"cross_layers": 1}])
def test_a_sequence_does_not_depend_on_its_batch(device, options):
    trunk = Trunk(TrunkConfig(**SIZES | options), 4).to(device).eval()
    x, prefix = torch.randn(sum(MANY), 4, device=device), torch.randn(len(MANY), 2, 16, device=device)
    words = torch.randn(len(MANY), 3, 16, device=device)
    alone = [
        trunk(
            one, Packing(np.array([len(one)]), device), prefix[[i]], torch.arange(len(one), device=device), words[[i]]
        )
        for i, one in enumerate(x.split(MANY))
    ]
    rows = torch.randperm(len(x), device=device)[:300]
    together = trunk(x, Packing(np.array(MANY), device), prefix, rows, words)
    torch.testing.assert_close(together, torch.cat(alone)[rows], atol=1e-4, rtol=0)


def test_rotary_attention_sees_only_distances():
    trunk, packing = Trunk(TrunkConfig(**SIZES, positions="rotary"), 4).eval(), Packing(np.array([6]), CPU)
    x, turns = torch.randn(6, 16), trunk._turns(Packing(np.array([20]), CPU))
    early, late, none = (trunk.blocks[0](x, packing, context) for context in (turns[:6], turns[14:], None))
    torch.testing.assert_close(early, late)
    assert (early - none).abs().max() > 0.01


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=6))
def test_packing_keeps_every_row_in_its_sequence(lengths):
    packing, rows = Packing(np.array(lengths), CPU), torch.randn(sum(lengths), 2)
    padded, prefix = packing.pad(rows, 7), torch.randn(len(lengths), 2, 2)
    assert torch.equal(padded, nn.utils.rnn.pad_sequence(rows.split(lengths), batch_first=True, padding_value=7))
    assert torch.equal(packing.unpad(padded), rows)
    longer, _, places = packing.prepend(prefix, rows)
    assert torch.equal(longer, torch.cat([torch.cat(pair) for pair in zip(prefix, rows.split(lengths), strict=True)]))
    assert torch.equal(longer[places], rows)


@needs_int8
@torch.no_grad()
def test_int8_is_close_for_rows_of_any_size_and_ends_with_its_block():
    layer, x = Linear(256, 40), torch.randn(6, 256) * torch.tensor([0, 1, 1, 1, 30, 1000])[:, None]
    x[1] = layer.weight[0].sign()  # the largest sum that there can be
    wanted = layer(x)
    with in_int8(layer, True):
        ours, alone = layer(x), layer(x[2:3])
    assert ((ours - wanted).norm(dim=1) < 0.03 * wanted.norm(dim=1)).all() and not torch.equal(ours, wanted)
    torch.testing.assert_close(alone, ours[2:3])
    assert torch.equal(layer(x), wanted)


@needs_int8
@torch.no_grad()
def test_int8_follows_new_weights():
    layer, other, x = Linear(32, 8), Linear(32, 8), torch.randn(4, 32)
    with in_int8(layer, True):
        layer(x)
        layer.load_state_dict(other.state_dict())
        torch.testing.assert_close(layer(x), other(x), atol=0.05, rtol=0)
        layer.train().weight.zero_()
        torch.testing.assert_close(layer.eval()(x), other.bias.expand(4, -1))
