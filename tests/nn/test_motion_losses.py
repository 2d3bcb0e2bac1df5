import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from gaitgen_ext.motion.features import ROTATIONS, WIDTH
from gaitgen_ext.nn.losses import geodesic, reverse_gradient


def features_of(rotations, device, skew=0.0):
    """With `skew`, the two columns are neither of unit length nor at a right angle."""
    first, second, _ = rotations.as_matrix().transpose(2, 0, 1)
    features = torch.zeros(2, 5, WIDTH)
    features[..., ROTATIONS] = torch.tensor(np.hstack([(1 + skew) * first, second + skew * first])).view(2, 5, -1)
    return features.to(device)


@pytest.mark.parametrize("skew", [0, 0.7])
def test_geodesic_is_the_mean_angle(device, skew):
    a, b = (Rotation.from_quat(np.random.default_rng(seed).normal(size=(210, 4))) for seed in range(2))
    loss = geodesic(features_of(a, device, skew), features_of(b, device))
    assert loss.item() == pytest.approx((a.inv() * b).magnitude().mean(), abs=1e-4)


def test_geodesic_has_a_finite_gradient_at_no_error(device):
    features = features_of(Rotation.identity(210), device).requires_grad_()
    loss = geodesic(features, features.detach())
    assert loss < 2e-3 and torch.autograd.grad(loss, features)[0].isfinite().all()


def test_a_reversed_gradient_leaves_the_value():
    x = torch.randn(4, requires_grad=True)
    reverse_gradient(x).square().sum().backward()
    assert torch.equal(reverse_gradient(x), x) and torch.equal(x.grad, -2 * x)
