"""MMM (Pinyoanuntapong et al., 2024). Its presets hold most of what sets it apart from MoMask."""

from gaitgen_ext.core.settings import shipped
from gaitgen_ext.models.base import DataSpec
from gaitgen_ext.models.masked import MaskedConfig, MaskedModel
from gaitgen_ext.models.tokenizer import Tokenizer


class Mmm(MaskedModel):
    """One large codebook, and one transformer that attends to the prompt's words and sees an end token."""

    presets = shipped("presets/mmm")

    def __init__(self, config: MaskedConfig, spec: DataSpec) -> None:
        super().__init__(config, spec, Tokenizer(config.tokenizer, spec), marked=("motion",))
