"""MMM (Pinyoanuntapong et al., 2024). Its presets hold its architecture, and this file its training objective."""

import numpy as np

from gaitgen_ext.core.settings import shipped
from gaitgen_ext.models.base import DataSpec
from gaitgen_ext.models.masked import MaskedConfig, MaskedModel
from gaitgen_ext.models.momask import MotionTokenizer
from gaitgen_ext.nn.mask_transformer import MaskTransformer, Noise
from gaitgen_ext.nn.vocabulary import SEPARATOR, Sequences


class MmmTransformer(MaskTransformer):
    def corrupt(self, sequences: Sequences, noise: Noise) -> tuple[np.ndarray, np.ndarray]:
        """Replace any token with the chance `replace`, then mask half of them or more. Every token is scored."""
        real = sequences.stream != SEPARATOR
        ids = np.where(real & (noise.uniform < self.config.replace), noise.random_ids, sequences.ids[:, 0])
        ids[noise.choose((1 + noise.t) / 2)] = self.vocabulary.mask
        return ids, real / (noise.tokens[noise.walk] * len(noise.tokens))  # a mean in each walk, then over the walks


class Mmm(MaskedModel):
    """One large codebook, and one transformer that attends to the prompt's words and sees an end token."""

    presets = shipped("presets/mmm")
    mask_transformer = MmmTransformer

    def __init__(self, config: MaskedConfig, spec: DataSpec) -> None:
        # With one stream, the separator follows the walk, and so is the end token.
        super().__init__(config, spec, MotionTokenizer(config.tokenizer, spec), has_separator=True)
