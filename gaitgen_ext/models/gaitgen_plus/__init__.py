"""This project's own recipe. It is not the paper's method, which is in gaitgen.py."""

from torch import Tensor

from gaitgen_ext.core.settings import shipped
from gaitgen_ext.models.base import DataSpec
from gaitgen_ext.models.gaitgen_plus.pooled import PooledConfig, PooledTokenizer
from gaitgen_ext.models.masked import MaskedConfig, MaskedModel


class GaitGenPlusConfig(MaskedConfig):
    tokenizer: PooledConfig = PooledConfig()
    separator: bool = True


class GaitGenPlus(MaskedModel):
    """Our own recipe: motion tokens over time and one pathology token a walk, trained on swapped pairs."""

    Config = GaitGenPlusConfig
    presets = shipped("presets/gaitgen-plus")
    streams = ("motion", "pathology")
    tokenizer: PooledTokenizer

    def __init__(self, config: GaitGenPlusConfig, spec: DataSpec) -> None:
        super().__init__(config, spec, PooledTokenizer(config.tokenizer, spec), has_separator=config.separator)

    def classify(self, features: Tensor) -> Tensor | None:
        return self.tokenizer.swaps.critic(features) if self.tokenizer.swaps else None
