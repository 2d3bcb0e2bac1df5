import pytest
import torch
import torch.nn.functional as F

from gaitgen_ext.nn.conv import Conv, ConvConfig, ResidualBlock, UpsamplingConv, decoder, encoder


def conv1d(layer, x):
    """PyTorch's convolution with the weights of ours."""
    weight = layer.weight.unflatten(1, (layer.taps, -1)).transpose(1, 2)
    margin = layer.dilation * (layer.taps - layer.stride) // 2
    return F.conv1d(x.mT, weight, layer.bias, layer.stride, margin, layer.dilation).mT


def noise(device, *shape):
    return torch.randn(*shape, dtype=torch.float64, device=device, requires_grad=True)


@pytest.mark.parametrize(("batch", "steps"), [(1, 1), (3, 2), (2, 9), (1, 10), (3, 16)])
@pytest.mark.parametrize(
    ("taps", "stride", "dilation"),
    [(1, 1, 1), (3, 1, 1), (3, 1, 3), (3, 1, 9), (5, 1, 2), (4, 2, 1), (8, 4, 1), (4, 4, 1)],
)
def test_conv_is_conv1d(device, agree, batch, steps, taps, stride, dilation):
    layer, x = Conv(5, 7, taps, stride, dilation).double().to(device), noise(device, batch, steps * stride, 5)
    agree(layer(x), conv1d(layer, x), [x, *layer.parameters()], 1e-10)


@pytest.mark.parametrize("steps", [1, 2, 7])
def test_upsampling_conv_is_upsample_and_conv1d(device, agree, steps):
    layer, x = UpsamplingConv(5, 7).double().to(device), noise(device, 3, steps, 5)
    wanted = conv1d(layer, torch.nn.Upsample(scale_factor=2)(x.mT).mT)
    agree(layer(x), wanted, [x, *layer.parameters()], 1e-10)


def test_residual_block(device, agree):
    block, x = ResidualBlock(ConvConfig(width=6), 3).double().to(device).eval(), noise(device, 2, 8, 6)
    wanted = x + conv1d(block.conv2, conv1d(block.conv1, x.relu()).relu())
    agree(block(x), wanted, [x, *block.parameters()], 1e-10)


@pytest.mark.parametrize("network", ["strided", "patch"])
def test_a_walk_does_not_depend_on_its_batch(device, network):
    config = ConvConfig(network=network, width=8)
    both = torch.nn.Sequential(encoder(config, 5, 3), decoder(config, 3, 5)).double().to(device).eval()
    x = noise(device, 3, 24, 5)
    assert both[0](x).shape == (3, 6, 3)
    torch.testing.assert_close(both(x), torch.cat([both(one[None]) for one in x]))


def test_bf16_is_close_and_leaves_gradients_in_fp32(device):
    layer, x = Conv(16, 16, 4, 2).to(device), torch.randn(2, 12, 16, device=device, requires_grad=True)
    with torch.autocast(device.type, torch.bfloat16):
        ours = layer(x)
    assert ours.dtype == torch.bfloat16
    inputs = [x, *layer.parameters()]
    gradients = [torch.autograd.grad(y.float().square().sum(), inputs) for y in (ours, conv1d(layer, x))]
    for low, full in zip(*gradients, strict=True):
        assert low.dtype == torch.float32 and (low - full).norm() < 0.02 * full.norm()
