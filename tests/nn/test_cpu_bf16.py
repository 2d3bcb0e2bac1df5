"""In bf16 a CPU pads rows and attends by plain products. Both are tried here even where bf16 has to be emulated."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from gaitgen_ext.nn.fast.attention import self_attention
from gaitgen_ext.nn.fast.dropout import Dropout
from gaitgen_ext.nn.fast.linear import PackedLinear
from gaitgen_ext.nn.fast.packing import Packing


@pytest.mark.parametrize("rows", [0, 1, 63, 64, 65])
def test_padding_changes_neither_outputs_nor_gradients(rows):
    """Small whole numbers have exact sums in bf16."""
    layer, x = PackedLinear(5, 3), torch.randint(-1, 2, (rows, 5)).float().requires_grad_()
    for weight in layer.parameters():
        weight.data = torch.randint_like(weight, -1, 2)
    upstream, inputs = torch.randint(-1, 2, (rows, 3)).float(), [x, *layer.parameters()]
    with torch.autocast("cpu"):
        ours = layer(x).float()
    wanted = x @ layer.weight.T + layer.bias
    assert torch.equal(ours, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(out, inputs, upstream) for out in (ours, wanted)), atol=0, rtol=0)


def test_training_asks_for_few_shapes_of_product():
    layer = PackedLinear(5, 3)
    with torch.profiler.profile(record_shapes=True) as profile, torch.autocast("cpu"):
        for rows in range(1, 129):
            layer(torch.zeros(rows, 5))
    assert {event.input_shapes[1][0] for event in profile.events() if event.name == "aten::addmm"} == {64, 128}


@pytest.mark.parametrize("lengths", [[5, 5], [1, 7, 3]])
def test_attention_is_that_of_each_sequence_alone(agree, lengths):
    qkv = torch.randn(sum(lengths), 3, 2, 8, requires_grad=True)
    with torch.autocast("cpu"):
        ours = self_attention(qkv.bfloat16(), Packing(np.array(lengths), qkv.device), Dropout(0))
    alone = [F.scaled_dot_product_attention(*one.permute(1, 2, 0, 3)) for one in qkv.split(lengths)]
    agree(ours.float(), torch.cat(alone, dim=1).transpose(0, 1).flatten(1), [qkv], 0.03)
