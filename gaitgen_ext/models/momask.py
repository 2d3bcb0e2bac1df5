"""MoMask (Guo et al., 2024)."""

from functools import partial

from torch import Tensor

from gaitgen_ext.core.settings import shipped
from gaitgen_ext.data.batching import Corpus
from gaitgen_ext.models.base import DataSpec, Stage, Step, Task
from gaitgen_ext.models.masked import MaskedConfig, MaskedModel
from gaitgen_ext.models.tokenizer import Reconstruction, Tokenizer, TokenizerConfig, count_windows, draw_windows
from gaitgen_ext.nn import conv
from gaitgen_ext.nn.quantizer import ResidualQuantizer


class MotionTokenizer(Tokenizer):
    """One encoder, one residual quantizer and one decoder. It never sees the label."""

    def __init__(self, config: TokenizerConfig, spec: DataSpec) -> None:
        super().__init__()
        self.config = config
        self.encoder = conv.encoder(config, config.columns, config.code_dim)
        self.quantizer = ResidualQuantizer(config, config.codes)
        self.decoder = conv.decoder(config, config.code_dim, config.columns)
        self.reconstruction = Reconstruction(config, spec)

    def loss(self, corpus: Corpus, step: Step) -> dict[str, Tensor]:
        features = draw_windows(corpus, step, self.config, self).features
        motion, _, commitment = self.quantizer(self.encoder(features), step.rng)
        terms = self.reconstruction(self.decode({"motion": motion}), features)
        return {**terms, "commitment": self.config.commitment_weight * commitment}

    def stages(self) -> list[Stage]:
        return [Stage("tokenizer", "tokenizer", lambda c: Task(partial(self.loss, c), count_windows(c, self.config)))]

    @property
    def quantizers(self) -> dict[str, ResidualQuantizer]:
        return {"motion": self.quantizer}

    def tokenize(self, features: Tensor, labels: Tensor, blind: bool) -> dict[str, Tensor]:
        return {"motion": self.quantizer(self.encoder(features)).tokens}

    def embed(self, tokens: dict[str, Tensor], labels: Tensor, blind: bool) -> dict[str, Tensor]:
        return {"motion": self.quantizer.lookup(tokens["motion"])}

    def decode(self, latents: dict[str, Tensor]) -> Tensor:
        return self.decoder(latents["motion"]).float()


class MoMask(MaskedModel):
    """One residually quantized stream, a mask transformer for its first layer and a residual one for the rest."""

    presets = shipped("presets/momask")

    def __init__(self, config: MaskedConfig, spec: DataSpec) -> None:
        super().__init__(config, spec, MotionTokenizer(config.tokenizer, spec), has_separator=False)
