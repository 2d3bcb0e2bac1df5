"""What a transformer is told about the label: one vector per class, and one per word of its prompt."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from gaitgen_ext.core.errors import GaitError, require
from gaitgen_ext.core.settings import Settings

log = logging.getLogger(__name__)

_ALTERNATIVE = "Or pass --conditioner table, which learns one vector per class and needs no download."


class ConditionerConfig(Settings):
    name: str = "table"
    encoder: str | None = None
    """A model on Hugging Face or a folder, for the conditioners that embed text. None is the conditioner's own."""
    dim: PositiveInt | None = None
    words: NonNegativeInt | None = None
    """The vectors' size and their number per prompt. Training fills both in, so a run loads without the encoder."""

    def sized(self, vectors: Tensor) -> Self:
        return self.model_copy(update={"dim": vectors.shape[2], "words": vectors.shape[1] - 1})


class Conditioner(nn.Module):
    """Subclass it and give `embed`. The vectors are saved with the run, so `embed` runs only when training starts."""

    learned = False

    def __init__(self, config: ConditionerConfig, classes: int) -> None:
        super().__init__()
        if config.dim is None or config.words is None:
            raise GaitError("the config lacks conditioner.dim or conditioner.words, which training fills in")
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
    read, verbosity = partial(_read_encoder, transformers, architecture), transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # or it lists every tensor of CLIP's image half as unused
    try:
        return read(name) if Path(name).is_dir() else _from_hub(read, name)
    except Exception as error:  # the hub, its HTTP client and the file readers share no base class
        cause = (str(error).strip() or repr(error)).splitlines()[0]
        hint = "Name a folder that holds it with --set conditioner.encoder=FOLDER."
        raise GaitError(f"the text encoder {name!r} cannot be loaded ({cause}). {hint} {_ALTERNATIVE}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def _from_hub(read: Callable[[str], tuple[Any, Any]], name: str) -> tuple[Any, Any]:
    """A cached model is read as a folder: by its name, the hub is contacted even with `local_files_only`."""
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(name, "config.json"), str):
        with suppress(OSError, ValueError):  # an unfinished download
            return read(str(Path(cached).parent))
    log.info("downloading the text encoder %s", name)
    hub.get_hf_file_metadata(hub.hf_hub_url(name, "config.json"))  # fails at once, where a download would retry
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # or a thread asks the hub to convert the model
    return read(name)


def _read_encoder(transformers: Any, architecture: str, name: str) -> tuple[Any, Any]:
    """`transformers` makes up the weights and the vocabulary that it does not find, so both are checked."""
    kind = getattr(transformers, architecture)
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    # A whole CLIP states the size of its projection at the top. Its text config may lack it, or hold a default.
    size = {"projection_dim": config.projection_dim} if config.model_type == "clip" else {}
    model, report = kind.from_pretrained(
        name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False, **size
    )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise GaitError(f"it has no weights for {missing[0]}")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise GaitError("it has no tokenizer files")
    return tokenizer, model.eval().requires_grad_(False)
