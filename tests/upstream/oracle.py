"""Has an upstream checkout write random checkpoints and its own results on them. test_parity.py runs it.

Usage, from the checkout: python oracle.py OUT small|published [ARCHIVE]
With ARCHIVE, it packs OUT as a fixture: tests/fixtures/parity/momask.tar.xz or release.tar.xz.
"""

import sys
import tarfile
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import torch

OUT, SMALL, ARCHIVE = Path(sys.argv[1]), sys.argv[2] == "small", sys.argv[3:]
RELEASE = Path("models/vq/vq_trainer_disentangled.py").exists()
SUFFIX, PREFIX = ("_disentangled", "D") if RELEASE else ("", "")
LABELS, STEPS, GUIDANCE = torch.tensor([0, 3, 1, 2]), torch.tensor([9, 16, 8, 13]), (1, 4)
COLUMNS = slice(None, None, 13 if SMALL else 1)  # of the decoded features that are kept
STUBS = "clip wandb seaborn torchmetrics.classification torch.utils.tensorboard utils.eval_t2m"


def parse(parser, name, *flags):
    """Upstream's parser, which also writes opt.txt."""
    dataset = [] if RELEASE else ["--dataset_name", "t2m"]
    sys.argv = ["", "--name", name, "--gpu_id", "-1", "--checkpoints_dir", str(OUT), *dataset, *" ".join(flags).split()]
    options = parser()
    options.device, options.joints_num, options.num_classes, options.log_dir = "cpu", 22, 4, ""
    return options


@torch.no_grad()
def randomise(module):
    """Weights that keep a signal's size, and biases and norms that matter."""
    for name, weight in module.named_parameters():
        if weight.ndim == 1:
            weight.normal_(float("norm" in name.lower() and name.endswith("weight")), 0.1)
        else:
            weight.normal_(
                0, (weight.shape[-1] if name.endswith(("_", "shared_weight")) else weight[0].numel()) ** -0.5
            )
            weight.copy_(weight.sign() * weight.std())  # two values a tensor, so that the archive is small
    return module.eval()


def rounded(tensor):
    """With 12 bits of mantissa, which is a relative error of 1e-4 at most."""
    return ((tensor.contiguous().view(torch.int32) + 0x400) & ~0x7FF).view(torch.float32)


def save(trainer, name):
    (folder,) = OUT.glob(f"*/{name}")
    (folder / "model").mkdir()
    if not hasattr(trainer, "scheduler"):  # upstream makes these when training starts
        optimizer = torch.optim.AdamW([torch.zeros(1)])
        trainer.opt_vq_model = trainer.opt_t2m_transformer = trainer.opt_res_transformer = optimizer
        trainer.scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [10])
    trainer.save(folder / "model" / "latest.tar", 0, 0)
    return folder


def build_tokenizer(name):
    flags, networks = import_module("options.vq_option"), import_module("models.vq.model")
    sizes = "--width 12 --code_dim 8 --nb_code 24" + " --code_dim_d 8 --nb_code_d 12 --addfactor 0.5" * RELEASE
    o = parse(lambda: flags.arg_parse(True), name, "--num_quantizers 6", sizes * SMALL)
    trainers, shape = import_module(f"models.vq.vq_trainer{SUFFIX}"), (2, o.width, o.depth, o.dilation_growth_rate)
    if not RELEASE:
        network = networks.RVQVAE(o, 263, o.nb_code, o.code_dim, o.code_dim, 2, *shape)
        return o, trainers.RVQTokenizerTrainer(o, network), [network]
    o.code_dim_m, o.beta = o.code_dim, 0.25
    flags.save_opt(o)
    network = networks.Disentangled_RVQVAE(o, 263, o.nb_code, o.nb_code_d, *[o.code_dim] * 3, 2, 2, *shape)
    trainer = trainers.DisentangledRVQTokenizerTrainer(o, network)
    return o, trainer, [network, trainer.disease_predictor_d, trainer.disease_predictor_m]


def save_tokenizer(trainer, name, statistics):
    meta = save(trainer, name) / "meta"
    meta.mkdir()
    for file, values in statistics.items():
        np.save(meta / file, values.numpy())


def tokenizer_results():
    options, trainer, modules = build_tokenizer("vq")
    network, *_ = (*map(randomise, modules),)
    x, given = torch.randn(len(LABELS), 64, 263).round(), [LABELS] * RELEASE
    prefixes = {"motion": "motion_", "pathology": "disease_"} if RELEASE else {"motion": ""}
    quantizers = {stream: getattr(network, f"{prefix}quantizer") for stream, prefix in prefixes.items()}
    with torch.no_grad():
        latents = {s: getattr(network, f"{p}encoder")(x.transpose(1, 2), *given) for s, p in prefixes.items()}
    for stream, quantizer in quantizers.items():
        centre = latents[stream].mean(dim=(0, 2))
        for depth, layer in enumerate(quantizer.layers):
            layer.codebook.normal_(0, 0.3 * float(latents[stream].std(dim=(0, 2)).mean())).add_(centre * (depth == 0))
    # The release's geodesic loss reads normalised rotations and ours real ones, so here the two are the same.
    statistics = {"mean": 0.1 * torch.randn(263), "std": 0.5 + torch.rand(263)}
    statistics["mean"][67:193], statistics["std"][67:193] = 0, 1
    save_tokenizer(trainer, "vq", statistics)

    results = {"normalised": x.to(torch.int8), "columns": torch.arange(263)[COLUMNS], "tokens": [], "rebuilt": []}
    with torch.no_grad():
        for row, steps in enumerate(STEPS):
            label = [labels[row : row + 1] for labels in given]
            tokens = network.encode(x[row : row + 1, : 4 * steps], *label)[: len(prefixes)]
            results["tokens"].append({stream: ids[0] for stream, ids in zip(prefixes, tokens, strict=True)})
            results["rebuilt"].append(network.forward_decoder(*tokens, *label)[0, :, COLUMNS].clone())
    loss = trainer.forward((x, LABELS))[0]["loss"] if RELEASE else trainer.forward(x)[0]
    loss.backward()

    # The gradients are saved as the weights of a second checkpoint, which puts them under our names.
    _, twin, twins = build_tokenizer("gradients")
    for module, copy in zip(modules, twins, strict=True):
        copy.load_state_dict(
            {k: rounded(w.grad) for k, w in module.named_parameters() if w.grad is not None}, strict=False
        )
    save_tokenizer(twin, "gradients", statistics)
    return options, network, results | {"loss": loss.detach(), "latents": latents}, quantizers


def build_transformer(name, kind, vq, vectors):
    sizes = "--latent_dim 12 --n_heads 3 --n_layers 2 --ff_size 20"
    o = parse(import_module("options.train_option").TrainT2MOptions().parse, name, "--vq_name vq", sizes * SMALL)
    o.num_quantizers, o.num_motion_tokens, o.num_disease_tokens = 6, vq.nb_code, getattr(vq, "nb_code_d", 0)
    o.num_tokens = o.num_motion_tokens + o.num_disease_tokens
    network = getattr(import_module(f"models.mask_transformer.transformer{SUFFIX}"), f"{PREFIX}{kind}Transformer")
    shape = {"latent_dim": o.latent_dim, "ff_size": o.ff_size, "num_layers": o.n_layers, "num_heads": o.n_heads}
    with mock.patch.object(network, "load_and_freeze_clip"):
        model = randomise(network(*[vq.code_dim] * (1 + RELEASE), "text", share_weight=True, opt=o, **shape))
    model.encode_text = lambda labels: vectors[labels]
    trainers = import_module(f"models.mask_transformer.transformer_trainer{SUFFIX}")
    save(getattr(trainers, f"{PREFIX}{kind}TransformerTrainer")(o, model, torch.nn.Identity()), name)
    return model


def lay_out(model, walks, vq, hidden=None):
    """Padded ids (walks, positions, layers) in upstream's numbering, and where the padding is."""
    rows = []
    for index, walk in enumerate(walks):
        ids = {stream: ids + vq.nb_code * (stream == "pathology") for stream, ids in walk.items()}
        if hidden:
            ids = {
                stream: own.masked_fill(hidden[index][stream][:, None], model.mask_id) for stream, own in ids.items()
            }
        second = [torch.full((1, 6), model.motion_end_token_id), ids["pathology"]] if RELEASE else []
        rows.append(torch.cat([ids["motion"], *second]))
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=model.pad_id)
    return ids, ids[..., 0] == model.pad_id


def unpad(logits, starts=0 * STEPS):
    """The real positions of (walks, codes, positions) logits, end to end."""
    return torch.cat([walk.T[start : start + steps] for walk, start, steps in zip(logits, starts, STEPS, strict=True)])


def training_losses(mask, residual, walks):
    """Each transformer's loss on one batch, with the random choices that it made."""
    streams = [torch.nn.utils.rnn.pad_sequence([walk[s] for walk in walks], batch_first=True) for s in walks[0]]
    module, lengths = sys.modules[type(mask).__module__], (1 + RELEASE) * STEPS + RELEASE
    with (
        mock.patch.object(mask, "trans_forward", wraps=mask.trans_forward) as forward,
        mock.patch.object(module, "cal_performance", wraps=module.cal_performance) as scoring,
    ):
        mask_loss = mask(*(ids[..., 0] for ids in streams), LABELS, *[STEPS] * len(streams))[0]
    inputs = torch.cat([ids[:n] for ids, n in zip(forward.call_args.args[0], lengths, strict=True)])
    scored = [unpad((call.args[1] != mask.mask_id)[:, None])[:, 0] for call in scoring.call_args_list]
    uniform = torch.tensor([0.2, 0.97, 0.5, 0.7])
    with mock.patch("models.mask_transformer.tools.uniform", return_value=uniform):
        residual_loss = residual(*streams, LABELS, STEPS)[0]
    return {
        "mask_batch": {"loss": mask_loss.item(), "inputs": inputs, "scored": scored},
        "residual_batch": {"loss": residual_loss.item(), "uniform": uniform},
    }


@torch.no_grad()
def transformer_results(vq, tokenizer, walks):
    vectors, lengths = torch.randn(4, 512), [STEPS] * RELEASE
    mask, residual = (build_transformer(n, kind, vq, vectors) for n, kind in (("t2m", "Mask"), ("res", "Residual")))
    hidden = [{stream: torch.rand(len(ids)) < 0.5 for stream, ids in walk.items()} for walk in walks]
    results = {"vectors": vectors, "hidden": hidden, "mask": {}, "residual": {}}
    residual.process_embed_proj_weight()
    for scale in GUIDANCE:
        ids, padding = lay_out(mask, walks, vq, hidden)
        logits = mask.forward_with_cond_scale(ids[..., 0], vectors[LABELS], padding, *lengths, cond_scale=scale)
        results["mask"][scale] = [*map(unpad, logits if RELEASE else [logits])]
        ids, padding = lay_out(residual, walks, vq)
        for layer in range(1, 6):
            x = sum(residual.token_embed_weight[earlier][ids[..., earlier]] for earlier in range(layer))
            logits = residual.forward_with_cond_scale(x, layer, vectors[LABELS], padding, *lengths, cond_scale=scale)
            second = [unpad(logits[:, vq.nb_code :], STEPS + 1)] if RELEASE else []
            results["residual"][scale, layer] = [unpad(logits[:, : vq.nb_code]), *second]
    project = residual.output_project
    if not RELEASE:  # MoMask can draw the pad id, and counts it in its loss
        residual.output_project = lambda *arguments: project(*arguments)[:, :-1]
    results |= training_losses(mask, residual, walks)
    if not RELEASE:
        # Greedy, on the paper's grid of steps.
        greedy = {"topk_filter_thres": 1 - 1e-4}
        with mock.patch("torch.linspace", return_value=torch.arange(10) / 10):
            first = mask.generate(LABELS, STEPS, 10, 4, **greedy)
        ids = residual.generate(first, LABELS, STEPS, cond_scale=5, **greedy)
        results["generated"] = [
            tokenizer.forward_decoder(ids[i : i + 1, :n])[0, :, COLUMNS].clone() for i, n in enumerate(STEPS)
        ]
    return results


@torch.no_grad()
def updated_codebooks(quantizer, latent):
    """After one training step with the nearest codes, from a state in which every code is used 8 times a batch."""
    for layer in quantizer.layers:
        layer.init, layer.code_sum, layer.code_count = True, 8 * layer.codebook, torch.full([layer.nb_code], 8.0)
    quantizer.quantize_dropout_prob = 0
    quantizer.train()(latent.clone(), sample_codebook_temp=0)
    return quantizer.codebooks


def pack(archive):
    """Without the tensors that the loader ignores, and without this machine's paths."""
    for file in OUT.glob("*/*/model/latest.tar"):
        content = torch.load(file)
        for state in filter(lambda entry: isinstance(entry, dict), content.values()):
            for name in [name for name in state if str(name).startswith(("position_enc.", "cross_attention."))]:
                del state[name]
        torch.save(content, file)
    for file in OUT.glob("*/*/opt.txt"):
        file.write_text("".join(line for line in file.read_text().splitlines(keepends=True) if "/" not in line))
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(OUT, ".", filter=lambda one: one.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False))


def main():
    sys.path[0], sys.dont_write_bytecode = ".", True
    sys.modules.update({name: mock.MagicMock() for name in STUBS.split()})
    torch.manual_seed(0)
    vq, tokenizer, results, quantizers = tokenizer_results()
    results |= transformer_results(vq, tokenizer, results["tokens"])
    results["updated"] = {s: updated_codebooks(q, results["latents"][s]) for s, q in quantizers.items()}
    torch.save(results | {"labels": LABELS}, OUT / "results.pt")
    if ARCHIVE:
        pack(*ARCHIVE)


if __name__ == "__main__":
    main()
