"""oneDNN's fp32 products are tried on any processor that has oneDNN, also where they would not be chosen."""

import pytest
import torch
import torch.nn.functional as F

from gaitgen_ext.nn.conv import Conv, UpsamplingConv
from gaitgen_ext.nn.fast import products
from gaitgen_ext.nn.fast.linear import PackedLinear, linear

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")


@pytest.fixture(autouse=True)
def chosen(monkeypatch):
    monkeypatch.setattr(products, "onednn_is_faster", lambda: True)


def shapes_given_to_onednn(call):
    with torch.profiler.profile(record_shapes=True) as profile:
        call()
    return {tuple(event.input_shapes[0]) for event in profile.events() if event.name == "mkldnn::_linear_pointwise"}


@pytest.mark.parametrize("rows", [(256,), (301,), (7, 43)])
@pytest.mark.parametrize("has_bias", [False, True])
def test_linear_is_pytorchs_also_for_a_slice_of_a_weight(agree, rows, has_bias):
    x, weights = torch.randn(*rows, 130, requires_grad=True), (torch.randn(140, 260) / 10).requires_grad_()
    bias = torch.randn(140, requires_grad=True) if has_bias else None
    arguments, inputs = (x, weights[:, 130:], bias), [x, weights, *[bias] * has_bias]
    assert shapes_given_to_onednn(lambda: linear(*arguments))
    agree(linear(*arguments), F.linear(*arguments), inputs, 1e-4)


@pytest.mark.parametrize(
    ("kind", "shape"),
    [(Conv, (1, 1, 1)), (Conv, (3, 1, 9)), (Conv, (4, 2, 1)), (Conv, (8, 4, 1)), (UpsamplingConv, ())],
)
def test_convolutions_are_those_of_float64(agree, kind, shape):
    layer, x = kind(120, 130, *shape), torch.randn(9, 32, 120, requires_grad=True)
    inputs = dict(layer.named_parameters())
    wanted = torch.func.functional_call(layer, {name: weight.double() for name, weight in inputs.items()}, x.double())
    assert shapes_given_to_onednn(lambda: layer(x))
    agree(layer(x), wanted.float(), [x, *inputs.values()], 1e-4)


def test_training_asks_for_few_shapes_and_inference_only_for_wide_layers():
    narrow, wide = PackedLinear(128, 256), PackedLinear(128, 1024)
    batches = [torch.zeros(rows, 128) for rows in (2, 130, 150, 200)]
    assert shapes_given_to_onednn(lambda: [*map(narrow, batches)]) == {(192, 128), (256, 128)}
    with torch.no_grad():
        assert not shapes_given_to_onednn(lambda: [*map(narrow, batches)])
        assert shapes_given_to_onednn(lambda: [*map(wide, batches)]) == {(130, 128), (150, 128), (200, 128)}
