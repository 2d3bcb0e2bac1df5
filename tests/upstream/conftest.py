import os
from pathlib import Path

import pytest

WIDTH, DIM, LAYERS, CODES, PATHOLOGY_CODES = 16, 8, 3, 20, 6


@pytest.fixture(scope="session")
def checkout():
    """The upstream checkout that an environment variable names. Do not change its files."""

    def find(variable):
        if not os.environ.get(variable):
            project = {"GAITGEN_MOMASK": "EricGuo5513/momask-codes", "GAITGEN_RELEASE": "TaatiTeam/GAITGen"}[variable]
            pytest.skip(f"{variable} does not name a checkout of {project}")
        return Path(os.environ[variable]).resolve()

    return find


def _layer(name, outputs, *inputs):
    return {f"{name}.weight": (outputs, *inputs), f"{name}.bias": (outputs,)}


def _stack(name):
    return [_layer(f"{name}.model.{i}.conv{j}", WIDTH, WIDTH, taps) for i in range(3) for j, taps in ((1, 3), (2, 1))]


def _encoder(name):
    layers = [_layer(f"{name}.model.0", WIDTH, 263, 3), _layer(f"{name}.model.4", DIM, WIDTH, 3)]
    for i in (2, 3):
        layers += [_layer(f"{name}.model.{i}.0", WIDTH, WIDTH, 4), *_stack(f"{name}.model.{i}.1")]
    return layers


def _codebooks(name, codes):
    return {f"{name}.layers.{i}.codebook": (codes, DIM) for i in range(LAYERS)}


def _tokenizer(release):
    layers = [_layer("decoder.model.0", WIDTH, DIM, 3), _layer("decoder.model.6", 263, WIDTH, 3)]
    layers += [_layer(f"decoder.model.{place}", WIDTH, WIDTH, 3) for place in ("2.2", "3.2", "4")]
    layers += _stack("decoder.model.2.0") + _stack("decoder.model.3.0")
    if not release:
        return [*layers, *_encoder("encoder"), _codebooks("quantizer", CODES)]
    layers += _encoder("motion_encoder") + _encoder("disease_encoder.encoder")
    layers += [_layer("disease_encoder.label_projector.0", DIM, 4), _layer("cross_attention.out_proj", DIM, DIM)]
    return [*layers, _codebooks("motion_quantizer", CODES), _codebooks("disease_quantizer", PATHOLOGY_CODES)]


def _trunk(heads):
    block = "seqTransEncoder.layers.0"
    layers = [_layer("input_process.poseEmbedding", 12, DIM), _layer("cond_emb", 12, 512)]
    layers += [{f"{block}.self_attn.in_proj_weight": (36, 12), f"{block}.self_attn.in_proj_bias": (36,)}]
    layers += [
        _layer(f"{block}.self_attn.out_proj", 12, 12),
        _layer(f"{block}.norm1", 12),
        _layer(f"{block}.norm2", 12),
    ]
    layers += [_layer(f"{block}.linear1", 20, 12), _layer(f"{block}.linear2", 12, 20), {"position_enc.pe": (50, 1, 12)}]
    for head, size in heads.items():
        layers += [_layer(f"{head}.dense", 12, 12), _layer(f"{head}.LayerNorm", 12)]
        layers += [_layer(f"{head}.poseFinal", size, 12)]
    return layers


def _mask(release):
    two = {"output_process_motion": CODES, "output_process_disease": PATHOLOGY_CODES}
    ids = CODES + PATHOLOGY_CODES + 3 if release else CODES + 2
    return [*_trunk(two if release else {"output_process": CODES}), {"token_emb.weight": (ids, DIM)}]


def _residual(release):
    rows = {"m_": CODES, "d_": PATHOLOGY_CODES, "special_": 2} if release else {"": CODES + 1}
    kinds = {"token_embed_weight_": 1, "embed_proj_shared_weight": LAYERS - 2, "output_proj_weight_": 1}
    tables = {prefix + kind: (depth, n, DIM) for prefix, n in rows.items() for kind, depth in kinds.items()}
    return [*_trunk({"output_process": DIM}), _layer("quant_emb", 12, LAYERS), tables]


@pytest.fixture
def checkpoints(tmp_path):
    """Write the folders vq, trans and res to upstream's schema, with random weights. Returns the folder above them."""
    import numpy as np
    import torch

    def write(release=False):
        root, generator = tmp_path / "checkpoints" / ("pdgam" if release else "t2m"), torch.Generator().manual_seed(0)
        tokenizer = {"down_t": 2, "vq_act": "relu", "vq_norm": None, "lr": 1e-05, "milestones": [1, 2], "vq_name": "x"}
        tokenizer |= {"disentangled": True, "conditional": True, "style": False} if release else {}
        transformer = {"n_heads": 2, "vq_name": "vq", "checkpoints_dir": "C:/somewhere/else"}
        for name, options, entry, layers in (
            ("vq", tokenizer, "vq_model", _tokenizer(release)),
            ("trans", transformer, "t2m_transformer", _mask(release)),
            ("res", transformer, "res_transformer", _residual(release)),
        ):
            (root / name / "model").mkdir(parents=True)
            lines = ["--- Options ---", *(f"{key}: {value}" for key, value in sorted(options.items())), "--- End ---"]
            (root / name / "opt.txt").write_text("\r\n".join(lines))
            state = {k: 0.1 * torch.randn(shape, generator=generator) for layer in layers for k, shape in layer.items()}
            file = "latest.tar" if release or name == "trans" else "net_best_fid.tar"
            torch.save({entry: state, "ep": 3}, root / name / "model" / file)
        (root / "vq" / "meta").mkdir()
        np.save(root / "vq" / "meta" / "mean.npy", np.full(263, 0.01))
        np.save(root / "vq" / "meta" / "std.npy", np.full(263, 0.5))
        return root

    return write


@pytest.fixture
def prompts(monkeypatch):
    """Stands in for CLIP with vectors that depend on the text. Returns the prompts that were embedded."""
    import torch

    from gaitgen_ext.nn.conditioners import ClipConditioner

    seen = []

    def embed(texts, encoder):
        seen.extend(texts)
        seeds = (torch.Generator().manual_seed(sum(text.encode())) for text in texts)
        return torch.stack([torch.randn(3, 512, generator=seed) for seed in seeds])

    monkeypatch.setattr(ClipConditioner, "embed", embed)
    return seen
