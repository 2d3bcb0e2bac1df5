"""Runs on the Hugging Face Hub, named hf://user/name or hf://user/name@revision."""

from collections.abc import Sequence
from pathlib import Path

from gaitgen_ext.core.errors import GaitError

SCHEME = "hf://"


def download(address: str, names: Sequence[str]) -> Path:
    """The folder in huggingface_hub's cache that holds these files of the repository, all from one commit."""
    from huggingface_hub import hf_hub_download

    repository, _, revision = address.removeprefix(SCHEME).partition("@")
    for name in names:
        try:
            folder = Path(hf_hub_download(repository, name, revision=revision or None)).parent
        except (OSError, ValueError) as error:
            raise GaitError(f"{address}: cannot get the run's {name}. {' '.join(str(error).split())}") from error
        revision = folder.name
    return folder
