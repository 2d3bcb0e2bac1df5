import pytest
import torch

_NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=_NO_GPU)])
def device(request):
    return torch.device(request.param)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def agree():
    """Check that two outputs are equal, and so are their gradients by each of `inputs`."""

    def check(ours, wanted, inputs, within=1e-5):
        torch.testing.assert_close(ours, wanted, atol=within, rtol=within)
        upstream = torch.randn_like(wanted)
        gradients = (torch.autograd.grad(output, list(inputs), upstream) for output in (ours, wanted))
        torch.testing.assert_close(*gradients, atol=10 * within, rtol=10 * within)

    return check
