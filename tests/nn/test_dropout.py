import pytest
import torch

from gaitgen_ext.nn.fast.dropout import Dropout


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_values_are_dropped_at_the_rate_and_independently(device, rate):
    out = Dropout(rate)(torch.ones(501, 399, device=device))
    dropped = (out == 0).float()
    assert out.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert dropped.mean().item() == pytest.approx(rate, abs=0.005)
    assert (dropped[:, 1:] * dropped[:, :-1]).mean().item() == pytest.approx(rate**2, abs=0.005)


@pytest.mark.parametrize("layout", [lambda x: x, lambda x: x.transpose(0, 1), lambda x: x[:, ::2]])
def test_gradients_pass_where_values_do(device, agree, layout):
    x, onto = (layout(torch.randn(5, 7, 3, device=device)).requires_grad_() for _ in range(2))
    out = Dropout(0.25)(x, onto=onto)
    kept = out != onto
    assert 0.5 < kept.float().mean() < 0.95
    agree(out, onto + x * kept / 0.75, [x, onto])


def test_the_seed_fixes_the_draws(device):
    def twice():
        torch.manual_seed(3)
        return torch.stack([Dropout(0.5)(torch.ones(200, device=device)) for _ in range(2)])

    first = twice()
    assert torch.equal(first, twice()) and not torch.equal(*first)


def test_nothing_is_dropped_after_training():
    x = torch.randn(100)
    assert torch.equal(Dropout(0.5).eval()(x, onto=x), 2 * x)
