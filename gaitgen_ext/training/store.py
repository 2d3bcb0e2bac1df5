"""The run folder. docs/training.md lists its files. Each is replaced in one step, so a kill leaves it whole."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike, replacing, write_json
from gaitgen_ext.core.settings import Settings, read_mapping
from gaitgen_ext.models.base import Model, ModelConfig
from gaitgen_ext.models.registry import load_config, model_class
from gaitgen_ext.nn.hardware import choose_device
from gaitgen_ext.training.run import Run, RunInfo
from gaitgen_ext.training.upstream import is_upstream, load_upstream

FORMAT_VERSION = 1


class Header(Settings):
    """run.json"""

    format_version: int = FORMAT_VERSION
    info: RunInfo
    request: dict[str, dict[str, Any]]
    """What `train` was asked for, which resuming must repeat."""


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.header, self.config = self.path / "run.json", self.path / "config.yaml"
        self.weights, self.checkpoint = self.path / "model.safetensors", self.path / "checkpoint.safetensors"

    def check_usable(self) -> None:
        if not self.header.exists() and self.path.exists():  # noqa: SIM102
            if self.path.is_file() or any(p.name != ".lock" and not p.match(".partial-*") for p in self.path.iterdir()):
                raise GaitError(f"{self.path} already exists, is not a run, and is left as it is. Choose another")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for this process. The system lets go of it when the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise GaitError(f"another process is training {self.path}") from None
        with lock:
            for leftover in self.path.glob(".partial-*"):
                leftover.unlink()
            yield

    def read_header(self) -> Header:
        if not self.header.is_file():
            raise GaitError(f"{self.path} is not a run: it has no run.json. Make one with `gaitgen train`")
        content = read_mapping(self.header)
        if content.get("format_version") != FORMAT_VERSION:
            raise GaitError(
                f"{self.path} has run format {content.get('format_version')}; upgrade gaitgen-ext to open it"
            )
        return Header.parse(content, self.header)

    def write_header(self, header: Header) -> None:
        write_json(self.header, header.model_dump(mode="json"))

    def read_config(self, overrides: Mapping[str, Any] | None = None) -> ModelConfig:
        return load_config(str(read_mapping(self.config).get("model")), self.config, overrides)

    def write_config(self, config: ModelConfig) -> None:
        with replacing(self.config) as scratch:
            scratch.write_text(yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False), encoding="utf-8")

    def write_weights(self, model: Model, finished: Mapping[str, float]) -> None:
        """The parts that the `finished` stages trained, and the seconds that each stage took."""
        write_tensors(self.weights, part_weights(model, finished), {"finished": finished})


def part_weights(model: Model, stages: Collection[str]) -> dict[str, Tensor]:
    parts = {stage.part for stage in model.stages() if stage.name in stages}
    return {name: tensor for name, tensor in model.state_dict().items() if name.partition(".")[0] in parts}


def load_weights(model: Model, stages: Collection[str], tensors: Mapping[str, Tensor], source: Path) -> None:
    """Load the parts that `stages` train. Every tensor of theirs must be there, in its shape."""
    wanted = part_weights(model, stages)
    for name, tensor in wanted.items():
        if name not in tensors or tensors[name].shape != tensor.shape:
            raise GaitError(f"{source} does not fit the config: it has no {name} of the shape {tuple(tensor.shape)}")
    if extra := tensors.keys() - wanted.keys():
        raise GaitError(f"{source} does not fit the config, which has no place for {min(extra)}")
    model.load_state_dict(tensors, strict=False)


def write_tensors(path: Path, tensors: Mapping[str, Tensor], notes: Mapping[str, Any]) -> None:
    try:
        with replacing(path) as scratch:
            save_file({name: t.contiguous() for name, t in tensors.items()}, scratch, {"notes": json.dumps(notes)})
    except (SafetensorError, OSError) as error:
        raise GaitError(f"{path} cannot be written ({error}). What was saved before is intact") from error


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            yield file
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise GaitError(f"{path} is damaged: {error}") from error


def read_notes(path: Path) -> dict[str, Any]:
    """The notes of `write_tensors`, or none if the file is not there yet."""
    if not path.exists():
        return {}
    with _opened(path) as file:
        return json.loads(file.metadata()["notes"])


def read_tensors(path: Path) -> dict[str, Tensor]:
    with _opened(path) as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)


def load(path: PathLike | Run, device: str | None = None, overrides: Mapping[str, Any] | None = None) -> Run:
    """Open a run or an upstream checkpoint. `overrides` changes what needs no training, such as `sampler.steps`."""
    if isinstance(path, Run):
        return path
    folder = RunFolder(path)
    if not folder.header.exists() and is_upstream(folder.path):
        return load_upstream(folder.path, device, overrides or {})
    info = folder.read_header().info
    if not folder.weights.exists():
        raise GaitError(f"{folder.path} has finished no stage yet. Run its `gaitgen train` command again to resume")
    config, finished = folder.read_config(overrides), list(read_notes(folder.weights)["finished"])
    with torch.random.fork_rng(devices=[]):
        model = model_class(config.model)(config, info.spec)
    load_weights(model, finished, read_tensors(folder.weights), folder.weights)
    return Run(model.to(choose_device(device)), info, finished)
