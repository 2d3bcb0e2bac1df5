"""What a transformer is told about the label: one vector per class, and one per word of its prompt."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import torch
from torch import Tensor, nn

from gaitgen_ext.core.errors import GaitError, require
from gaitgen_ext.core.settings import Settings

_ALTERNATIVE = "Or pass --conditioner table, which learns one vector per class and needs no download."


class ConditionerConfig(Settings):
    name: str = "table"
    encoder: str | None = None
    """A model on Hugging Face or a folder, for the conditioners that embed text. None is the conditioner's own."""
    dim: int | None = None
    words: int | None = None
    """The vectors' size and their number per prompt. Training fills both in, so that a run loads without the encoder."""

    def sized(self, vectors: Tensor) -> Self:
        return self.model_copy(update={"dim": vectors.shape[2], "words": vectors.shape[1] - 1})


class Conditioner(nn.Module):
    """Subclass it and give `embed`. The vectors are saved with the run, so `embed` runs only when training starts."""

    learned = False

    def __init__(self, config: ConditionerConfig, classes: int) -> None:
        super().__init__()
        assert config.dim is not None and config.words is not None
        self.vectors = nn.Parameter(torch.zeros(classes, 1 + config.words, config.dim), requires_grad=self.learned)

    @classmethod
    def embed(cls, prompts: Sequence[str], encoder: str | None) -> Tensor:
        """(classes, 1 + words, dim): for each prompt, its sentence vector and then at least one word vector."""
        raise NotImplementedError

    def forward(self, labels: Tensor) -> Tensor:
        """The sentence vectors for class weights (batch, classes). Zero weights give the unconditional input."""
        return labels @ self.vectors[:, 0]


class TableConditioner(Conditioner):
    """A learned vector per class."""

    learned = True

    @classmethod
    def embed(cls, prompts: Sequence[str], encoder: str | None) -> Tensor:
        return torch.randn(len(prompts), 3, 512, generator=torch.Generator().manual_seed(0)) * 0.4


class ClipConditioner(Conditioner):
    """CLIP's frozen text encoder, ViT-B/32 unless another is named."""

    @classmethod
    def embed(cls, prompts: Sequence[str], encoder: str | None) -> Tensor:
        tokenizer, model = _load_encoder(encoder or "openai/clip-vit-base-patch32", "CLIPTextModelWithProjection")
        length = model.config.max_position_embeddings
        ids = tokenizer(list(prompts), padding="max_length", max_length=length, truncation=True, return_tensors="pt")
        output = model(input_ids=ids.input_ids * ids.attention_mask)  # CLIP was trained with zeros as padding
        return torch.cat([output.text_embeds[:, None], model.text_projection(output.last_hidden_state)], dim=1)


class TextConditioner(Conditioner):
    """Any frozen text encoder with mean pooling, all-MiniLM-L6-v2 unless another is named."""

    @classmethod
    def embed(cls, prompts: Sequence[str], encoder: str | None) -> Tensor:
        tokenizer, model = _load_encoder(encoder or "sentence-transformers/all-MiniLM-L6-v2", "AutoModel")
        ids = tokenizer(list(prompts), padding=True, truncation=True, return_tensors="pt")
        real = ids.attention_mask[..., None]
        words = model(**ids).last_hidden_state * real
        return torch.cat([words.sum(dim=1, keepdim=True) / real.sum(dim=1, keepdim=True), words], dim=1)


@cache
def _load_encoder(name: str, architecture: str) -> tuple[Any, Any]:
    transformers = require("transformers", "clip", _ALTERNATIVE)
    try:
        model = getattr(transformers, architecture).from_pretrained(name, dtype=torch.float32, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        hint = "Name a folder that holds it with --set conditioner.encoder=FOLDER."
        raise GaitError(f"the text encoder {name!r} cannot be loaded ({cause}). {hint} {_ALTERNATIVE}") from error
    return tokenizer, model.eval().requires_grad_(False)
