"""This project's own recipe. It is not the paper's method, which is in gaitgen.py.

On the stride clock, which its presets use, tokenizer.py holds it. Without the clock it is the recipe of pooled.py.
"""

import zlib
from typing import Self

import numpy as np
from pydantic import model_validator
from torch import Tensor

from gaitgen_ext.core.settings import shipped
from gaitgen_ext.models.base import DataSpec
from gaitgen_ext.models.gaitgen_plus.pooled import PooledConfig, PooledTokenizer
from gaitgen_ext.models.gaitgen_plus.template_coder import TemplateCoderConfig
from gaitgen_ext.models.gaitgen_plus.tokenizer import StrideTokenizer
from gaitgen_ext.models.masked import MaskedConfig, MaskedModel
from gaitgen_ext.models.strides import StrideStatistics

_POOLED_ONLY = PooledConfig.model_fields.keys() - TemplateCoderConfig.model_fields.keys()


class PlusTokenizerConfig(PooledConfig, TemplateCoderConfig):
    pass


class GaitGenPlusConfig(MaskedConfig):
    tokenizer: PlusTokenizerConfig = PlusTokenizerConfig()
    separator: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        changed = self.tokenizer.model_dump(include=_POOLED_ONLY, exclude_defaults=True)
        if self.clock and changed:
            raise ValueError(
                f"tokenizer.{min(changed)} has no effect on the stride clock. It belongs to --preset pooled"
            )
        if self.clock and not self.stages.get("template"):
            raise ValueError("on the stride clock, `stages` needs `template: {}`")
        return self


class GaitGenPlus(MaskedModel):
    """Our own recipe: a walk's mean stride as person and pathology tokens, and motion tokens for the rest."""

    Config = GaitGenPlusConfig
    presets = shipped("presets/gaitgen-plus")
    streams = ("motion", "pathology")
    optional_stages = ("template", "residual")
    tokenizer: StrideTokenizer | PooledTokenizer

    def __init__(self, config: GaitGenPlusConfig, spec: DataSpec) -> None:
        kind = StrideTokenizer if config.clock else PooledTokenizer
        super().__init__(config, spec, kind(config.tokenizer, spec), has_separator=config.separator)

    @property
    def strides(self) -> StrideStatistics | None:
        return self.tokenizer.templates.strides if isinstance(self.tokenizer, StrideTokenizer) else None

    def classify(self, features: Tensor) -> Tensor | None:
        if isinstance(self.tokenizer, PooledTokenizer) and self.tokenizer.swaps:
            return self.tokenizer.swaps.critic(features)
        return super().classify(features)

    def lend(self, pathology: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """The motion donor's walker is the seed, so that a mix can be repeated."""
        if isinstance(self.tokenizer, StrideTokenizer):
            seed = zlib.crc32(motion[0, self.config.tokenizer.code_dim :].round(4).tobytes())
            return self.tokenizer.templates.lend(pathology, np.random.default_rng(seed))
        return pathology
