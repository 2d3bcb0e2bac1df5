"""MoMask (Guo et al., 2024)."""

from gaitgen_ext.core.settings import shipped
from gaitgen_ext.models.base import DataSpec
from gaitgen_ext.models.masked import MaskedConfig, MaskedModel
from gaitgen_ext.models.tokenizer import Tokenizer


class MoMask(MaskedModel):
    """One residually quantized stream, a mask transformer for its first layer and a residual one for the rest."""

    presets = shipped("presets/momask")

    def __init__(self, config: MaskedConfig, spec: DataSpec) -> None:
        super().__init__(config, spec, Tokenizer(config.tokenizer, spec), marked=())
