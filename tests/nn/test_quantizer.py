import numpy as np
import pytest
import torch
import torch.nn.functional as F

from gaitgen_ext.nn.quantizer import QuantizerConfig, ResidualQuantizer


def build(device, size=8, started=True, **changes):
    settings = {"layers": 3, "code_dim": 4, "code_temperature": 0, "layer_dropout": 0, "dead_below": 0}
    quantizer = ResidualQuantizer(QuantizerConfig(**settings | changes), size)
    if started:
        quantizer.sums.copy_(quantizer.codes.normal_())
        quantizer.updates += 1
    return quantizer.to(device)


def naive(codebooks, z):
    """Layer by layer, each straight-through: the latent, the tokens, the commitment and each layer's input."""
    latent, tokens, commitments, inputs = 0, [], [], []
    for codes in codebooks:
        inputs.append(z.detach())
        tokens.append((z[..., None, :] - codes).norm(dim=-1).argmin(dim=-1))
        chosen = codes[tokens[-1]]
        commitments.append(F.mse_loss(z, chosen))
        latent, z = latent + z + (chosen - z).detach(), z - chosen
    return latent, torch.stack(tokens, dim=-1), torch.stack(commitments).mean(), inputs


def test_values_and_gradients_are_those_of_the_loop(device, agree):
    quantizer, z = build(device), torch.randn(5, 6, 4, device=device, requires_grad=True)
    for part in (0, 2):
        agree(quantizer(z)[part], naive(quantizer.codes, z)[part], [z])
    assert torch.equal(quantizer(z).tokens, naive(quantizer.codes, z)[1])
    torch.testing.assert_close(quantizer.lookup(quantizer(z).tokens), quantizer(z).latent)


def test_codes_are_running_averages(device):
    quantizer = build(device, code_decay=0.9)
    sums, counts = quantizer.sums.clone(), quantizer.counts.clone()
    for step in range(3):
        z = torch.randn(40, 4, device=device)
        _, tokens, _, inputs = naive(sums / counts[..., None], z)
        for layer, code in np.ndindex(3, 8):
            own = inputs[layer][tokens[:, layer] == code]
            sums[layer, code] = 0.9 * sums[layer, code] + 0.1 * own.sum(dim=0)
            counts[layer, code] = 0.9 * counts[layer, code] + 0.1 * len(own)
        quantizer(z, np.random.default_rng(step))
        torch.testing.assert_close(quantizer.codes, sums / counts[..., None])


@pytest.mark.parametrize(("reset_every", "replaced"), [(1, True), (5, False)])
def test_an_unused_code_is_replaced_from_the_batch(device, reset_every, replaced):
    quantizer = build(device, layers=1, dead_below=1, reset_every=reset_every)
    quantizer.codes[0, 0] = quantizer.sums[0, 0] = 100
    z = torch.randn(40, 4, device=device)
    quantizer(z, np.random.default_rng(0))
    assert (z == quantizer.codes[0, 0]).all(dim=1).any() == replaced


@pytest.mark.parametrize("rows", [5, 40])
def test_the_first_batch_gives_distinct_codes(device, rows):
    quantizer, z = build(device, started=False, layers=1, code_decay=0.9999), torch.randn(rows, 4, device=device)
    quantizer(z, np.random.default_rng(0))
    assert len(quantizer.codes[0].unique(dim=0)) == 8
    assert torch.cdist(quantizer.codes[0], z).amin(dim=1).max() < 0.05


def test_evaluation_changes_nothing_and_takes_the_nearest(device):
    quantizer, z = build(device, code_temperature=5, layer_dropout=1).eval(), torch.randn(40, 4, device=device)
    codes = quantizer.codes.clone()
    assert torch.equal(quantizer(z, np.random.default_rng(0)).tokens, naive(codes, z)[1])
    assert torch.equal(quantizer.codes, codes)


def test_training_draws_codes_by_their_distance(device):
    quantizer, z = build(device, layers=1, code_temperature=4), torch.randn(4, device=device)
    wanted = (-(z - quantizer.codes[0]).square().sum(dim=1) / 4).softmax(dim=0)
    tokens = quantizer(z.expand(20_000, 4), np.random.default_rng(0)).tokens
    torch.testing.assert_close(tokens[:, 0].bincount(minlength=8) / 20_000, wanted, atol=0.015, rtol=0)


def test_layer_dropout_keeps_the_first_layers_of_some_batches():
    quantizer, rng = build("cpu", layer_dropout=0.6), np.random.default_rng(0)
    layers = [quantizer(torch.randn(8, 4), rng).tokens.shape[1] for _ in range(400)]
    assert np.bincount(layers)[1:] / 400 == pytest.approx([0.2, 0.2, 0.6], abs=0.07)
