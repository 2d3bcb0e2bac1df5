import pytest
import torch
from torch import nn

from gaitgen_ext.models.base import StageConfig
from gaitgen_ext.training.muon import orthogonalised
from gaitgen_ext.training.optimizer import Optimizer

MUON = StageConfig(optimizer="muon", lr=0.01, weight_decay=0.1)


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 96), nn.Tanh(), nn.Linear(96, 64))


def backward(part, index):
    inputs, targets = torch.randn(256, 72, generator=torch.Generator().manual_seed(index)).split([8, 64], dim=1)
    (part(inputs) - targets).square().mean().backward()


@pytest.mark.parametrize("shape", [(2, 20, 50), (2, 50, 20)])
def test_a_step_keeps_the_singular_vectors_and_evens_out_the_values(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=torch.Generator().manual_seed(0)), False)
    middle = left.mT @ orthogonalised(left * torch.logspace(-3, -5, 20) @ right) @ right.mT
    values = middle.diagonal(dim1=1, dim2=2)
    assert values.min() > 0.6 and values.max() < 1.25
    torch.testing.assert_close(middle, torch.diag_embed(values), atol=1e-3, rtol=0)


def test_it_follows_pytorchs_muon_on_the_matrices_and_adamw_on_the_rest():
    ours, theirs, start = network(), network(), network()
    matrices = [theirs[2].weight, theirs[4].weight]
    rest = [theirs[0].weight, *(theirs[layer].bias for layer in (0, 2, 4))]
    references = (
        torch.optim.Muon(matrices, lr=0.01, weight_decay=0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, lr=0.01, weight_decay=0.1, betas=MUON.betas),
    )
    optimizer = Optimizer(ours, {}, MUON)
    for index in range(4):
        backward(ours, index), backward(theirs, index)
        optimizer.step(1)
        for reference in references:
            reference.step()
        theirs.zero_grad()
    for mine, true, before in zip(ours.parameters(), theirs.parameters(), start.parameters(), strict=True):
        assert (mine - true).norm() < 0.15 * (true - before).norm()  # PyTorch's rounds to bf16


def test_a_restored_optimiser_goes_on_exactly():
    unbroken, resumed = network(), network()
    first, second = Optimizer(unbroken, {}, MUON), Optimizer(resumed, {}, MUON)
    backward(unbroken, 0)
    first.step(1)
    resumed.load_state_dict(unbroken.state_dict())
    second.restore(*first.state())
    for part, optimizer in ((unbroken, first), (resumed, second)):
        backward(part, 1)
        optimizer.step(1)
    assert all(map(torch.equal, unbroken.parameters(), resumed.parameters()))
