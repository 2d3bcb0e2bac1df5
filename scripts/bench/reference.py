"""The reference's side: its own options, networks, trainers and samplers, imported from its checkout.

CLIP is replaced by a table. Logging, plotting and evaluation, which no timed call reaches, are not imported.
"""

import sys
from argparse import Namespace
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import Any
from unittest.mock import MagicMock, patch

import numpy as np
import torch
from torch import nn

from bench.work import CLASSES, LONGEST, WINDOW, Job, Work
from gaitgen_ext.motion import skeleton
from gaitgen_ext.motion.features import WIDTH

_UNUSED = (
    "clip", "matplotlib", "matplotlib.pyplot", "pandas", "PIL", "seaborn", "sklearn.exceptions", "sklearn.manifold",
    "sklearn.metrics", "torch.utils.tensorboard", "torchmetrics.classification", "utils.eval_t2m", "wandb",
)  # fmt: skip


class _TextTable(nn.Embedding):
    encode_text = nn.Embedding.forward


class Reference:
    def __init__(self, job: Job) -> None:
        self.job, self.device, self.dual = job, torch.device(job.device), job.model == "gaitgen"
        sys.dont_write_bytecode = True
        sys.path.insert(0, str(job.checkout))
        stand_ins = {name: MagicMock(__spec__=ModuleSpec(name, None)) for name in _UNUSED}
        stand_ins["clip"].load = lambda *_, **__: (_TextTable(CLASSES, 512), None)
        stand_ins["clip"].tokenize = lambda texts, **_: torch.tensor([int(text) for text in texts])
        sys.modules.update(stand_ins)
        vars(np)["float"] = float  # an alias that NumPy has since removed
        suffix = "_disentangled" if self.dual else ""
        self.motion = import_module("utils.motion_process")
        self.vq, self.vq_trainers = import_module("models.vq.model"), import_module(f"models.vq.vq_trainer{suffix}")
        self.transformers = import_module(f"models.mask_transformer.transformer{suffix}")
        self.trainers = import_module(f"models.mask_transformer.transformer_trainer{suffix}")
        self.labels, self.texts = torch.from_numpy(job.labels), [str(label) for label in job.labels]

    def prepare(self) -> Work:
        item = self.job.item
        if item in ("mask_step", "residual_step"):
            return self._transformer_step(item.removesuffix("_step"))
        others = {"conversion": self._conversion, "tokenizer_step": self._tokenizer_step}
        return others.get(item, self._generation)()

    def _options(self, parse: Callable[[], Namespace], *flags: object) -> Namespace:
        """The reference's defaults but for `flags`, and what its scripts add to them."""
        with patch("sys.argv", ["", "--name", "benchmark", *map(str, flags)]), patch("torch.cuda.set_device"):
            options = parse()
        vars(options).update(device=self.device, joints_num=len(skeleton.NAMES), num_classes=CLASSES, log_dir=".")
        return options

    def _tokenizer(self) -> tuple[Any, Namespace]:
        parser = import_module("options.vq_option").arg_parse
        o = self._options(lambda: parser(True), "--width", self.job.sizes.convolution, "--num_quantizers", 6)
        o.code_dim_m, o.beta = o.code_dim, 0.25
        network, head = self.vq.RVQVAE, [o.nb_code, o.code_dim, o.code_dim, o.down_t]
        if self.dual:
            network = self.vq.Disentangled_RVQVAE
            head = [o.nb_code, o.nb_code_d, o.code_dim, o.code_dim_d, o.code_dim, o.down_t, o.down_t_d]
        tokenizer = network(o, WIDTH, *head, o.stride_t, o.width, o.depth, o.dilation_growth_rate, o.vq_act, o.vq_norm)
        for name, buffer in tokenizer.named_buffers():
            if name.endswith("codebook"):
                buffer.normal_()
        return tokenizer.to(self.device), o

    def _transformer(self, part: str, vq: Namespace) -> tuple[Any, Namespace]:
        o, sizes = self._options(import_module("options.train_option").TrainT2MOptions().parse), self.job.sizes
        o.num_tokens, o.num_quantizers, o.vq_conditional = vq.nb_code, vq.num_quantizers, True
        if self.dual:
            o.num_motion_tokens, o.num_disease_tokens = vq.nb_code, vq.nb_code_d
            o.num_tokens += vq.nb_code_d
        network = getattr(self.transformers, self._class_name(part))
        shape = sizes.width, sizes.feed_forward, sizes.layers
        own = {"share_weight": True, "cond_drop_prob": 0.2} if part == "residual" else {}
        dims = [vq.code_dim] * (1 + self.dual)
        return network(*dims, "text", *shape, num_heads=sizes.heads, dropout=o.dropout, opt=o, **own).to(self.device), o

    def _class_name(self, part: str) -> str:
        return f"{'D' if self.dual else ''}{part.title()}Transformer"

    def _tokenizer_step(self) -> Work:
        tokenizer, options = self._tokenizer()
        trainers, windows = self.vq_trainers, torch.randn(self.job.windows, WINDOW, WIDTH)
        if self.dual:
            trainer = trainers.DisentangledRVQTokenizerTrainer(options, tokenizer)
            optimizer, batch = trainer.opt_vq_model, (windows, torch.arange(len(windows)) % CLASSES)
        else:
            trainer, optimizer = trainers.RVQTokenizerTrainer(options, tokenizer), _adamw(tokenizer, options)

        def step() -> float:
            loss = trainer.forward(batch)[0]["loss"] if self.dual else trainer.forward(windows)[0]
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            return loss.item()

        return Work(step, _parameters(tokenizer))

    def _transformer_step(self, part: str) -> Work:
        tokenizer, vq = self._tokenizer()
        transformer, options = self._transformer(part, vq)
        trainer = getattr(self.trainers, f"{self._class_name(part)}Trainer")(options, transformer, tokenizer)
        optimizer = trainer.opt_t2m_transformer = trainer.opt_res_transformer = _adamw(transformer, options)
        trainer.scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, options.milestones)
        # Its loader pads every walk to the longest that the transformers take.
        walks = self.texts, torch.randn(len(self.texts), 4 * LONGEST, WIDTH), torch.from_numpy(4 * self.job.tokens)
        batch = (*walks, self.labels) if self.dual else walks
        return Work(lambda: trainer.update(batch), _parameters(transformer))

    def _generation(self) -> Work:
        tokenizer, vq = self._tokenizer()
        mask, residual = (self._transformer(part, vq)[0].eval() for part in ("mask", "residual"))
        texts, lengths = self.texts, torch.from_numpy(self.job.tokens).to(self.device)
        tokenizer.eval()

        @torch.no_grad()
        def generate() -> np.ndarray:
            if self.dual:
                first = mask.generate(texts, lengths, lengths, timesteps=10, cond_scale=4)[1:]
                tokens = residual.generate(*first, texts, lengths, cond_scale=5)[1:]
                features = tokenizer.forward_decoder(*tokens, self.labels.to(self.device))
            else:
                first = mask.generate(texts, lengths, timesteps=10, cond_scale=4)
                features = tokenizer.forward_decoder(residual.generate(first, texts, lengths, cond_scale=5))
            return self.motion.recover_from_ric(features.cpu(), len(skeleton.NAMES)).numpy()

        return Work(generate, _parameters(tokenizer, mask, residual))

    def _conversion(self) -> Work:
        motion, recordings = self.motion, self.job.recordings()
        # The converter reads globals that only its own script sets.
        vars(motion).update(
            l_idx1=skeleton.JOINT["right_knee"],
            l_idx2=skeleton.JOINT["right_ankle"],
            fid_l=skeleton.FEET[:2],
            fid_r=skeleton.FEET[2:],
            face_joint_indx=[*skeleton.pair("hip")[::-1], *skeleton.pair("shoulder")[::-1]],
            n_raw_offsets=torch.from_numpy(motion.t2m_raw_offsets),
            kinematic_chain=motion.t2m_kinematic_chain,
            tgt_offsets=torch.from_numpy(skeleton.AXES * skeleton.LENGTHS[:, None]).float(),
        )
        return Work(lambda: [motion.process_file(joints, 0.002) for joints in recordings], 0)


def _adamw(network: nn.Module, options: Namespace) -> torch.optim.AdamW:
    """The optimiser that the trainers make at the start of their loop."""
    return torch.optim.AdamW(network.parameters(), options.lr, (0.9, 0.99), weight_decay=1e-5)


def _parameters(*networks: nn.Module) -> int:
    return sum(weight.numel() for network in networks for weight in network.parameters() if weight.requires_grad)
