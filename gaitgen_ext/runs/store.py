"""The run folder. docs/training.md lists its files. Each is replaced in one step, so a kill leaves it whole."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from filelock import FileLock, Timeout
from pydantic import NonNegativeInt
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike, check_writable, replacing, write_json
from gaitgen_ext.core.plugins import installed, load_plugin
from gaitgen_ext.core.settings import Settings, merge, read_mapping, read_versioned
from gaitgen_ext.models.base import Model, ModelConfig
from gaitgen_ext.models.registry import build_model, model_class
from gaitgen_ext.nn.hardware import choose_device
from gaitgen_ext.runs import hub, migrations
from gaitgen_ext.runs.run import Run, RunInfo

FORMAT_VERSION = 1
Tensors = Mapping[str, Tensor]


class Header(Settings):
    """run.json"""

    format_version: int = FORMAT_VERSION
    info: RunInfo
    request: dict[str, dict[str, Any]]
    """What `train` was asked for, which resuming must repeat."""


class _Finished(Settings):
    """The notes of model.safetensors: the seconds that each finished stage took."""

    finished: dict[str, float]


class _Progress(Settings):
    """The notes of checkpoint.safetensors."""

    stage: str
    step: NonNegativeInt
    seconds: float
    groups: list[dict[str, Any]]


class StageCost(NamedTuple):
    steps: int
    """0 for a stage that is fitted in closed form."""
    seconds: float
    """0 for a stage that was taken from another run."""


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.header, self.config = self.path / "run.json", self.path / "config.yaml"
        self.weights, self.checkpoint = self.path / "model.safetensors", self.path / "checkpoint.safetensors"
        self.card = self.path / "README.md"

    @property
    def started(self) -> bool:
        """Whether any training has been saved."""
        return self.weights.exists() or self.checkpoint.exists()

    def _leftovers(self) -> list[Path]:
        """What a kill in the middle of a save has left."""
        own = (self.header, self.config, self.weights, self.checkpoint, self.card)
        return [found for file in own for found in self.path.glob(f".partial-*-{file.name}")]

    def check_usable(self) -> None:
        check_writable(self.path)
        if self.header.exists():
            self.read_header()
        elif self.path.exists() and (
            self.path.is_file() or set(self.path.iterdir()) - {self.path / ".lock", *self._leftovers()}
        ):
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
            for leftover in self._leftovers():
                leftover.unlink()
            yield

    def read_header(self) -> Header:
        if not self.header.is_file():
            raise GaitError(f"{self.path} is not a run: it has no run.json. Make one with `gaitgen train`")
        header = Header.parse(read_versioned(self.header, FORMAT_VERSION), self.header)
        return header.model_copy(update={"request": migrations.request(header.request)})

    def describe(self, header: Header, config: ModelConfig) -> None:
        """run.json makes a folder a run, so it comes first. Later it comes last, so its parts are in the config."""
        if existed := self.header.exists():
            self.write_config(config)
        write_json(self.header, header.model_dump(mode="json"))
        if not existed:
            self.write_config(config)

    def read_config(self, overrides: Mapping[str, Any] | None = None) -> ModelConfig:
        """Unlike a preset, it has no `base`: a run makes us open no file but its own."""
        content = migrations.config(read_mapping(self.config))
        kind = model_class(str(content.get("model"))).Config
        config = kind.parse(content, self.config)
        return kind.parse(merge(content, overrides), "the config") if overrides else config

    def write_config(self, config: ModelConfig) -> None:
        with replacing(self.config) as scratch:
            scratch.write_text(yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False), encoding="utf-8")

    def write_weights(self, model: Model, finished: Mapping[str, float]) -> None:
        """The parts that the `finished` stages trained, and the seconds that each stage took."""
        write_tensors(self.weights, part_weights(model, finished), {"finished": finished})

    def read_weights(self, model: Model) -> dict[str, float]:
        """Load the trained parts, each tensor of which must be there. Returns `write_weights`'s `finished`."""
        finished = _Finished.parse(read_notes(self.weights), self.weights).finished
        tensors, finished = migrations.weights(read_tensors(self.weights), finished)
        wanted = part_weights(model, finished)
        misfit = f"{self.weights} does not fit the config"
        for name, tensor in wanted.items():
            if name not in tensors or tensors[name].shape != tensor.shape:
                raise GaitError(f"{misfit}: it has no {name} of the shape {tuple(tensor.shape)}")
        if extra := (tensors.keys() - wanted.keys()) | (finished.keys() - {s.name for s in model.planned_stages()}):
            raise GaitError(f"{misfit}, which has no place for {min(extra)}")
        model.load_state_dict(tensors, strict=False)
        return finished

    def stage_costs(self) -> dict[str, StageCost]:
        """The steps and seconds of each finished stage. No tensor is read."""
        steps = {name: stage.steps for name, stage in self.read_config().stages.items() if stage}
        finished = _Finished.parse(read_notes(self.weights), self.weights).finished
        return {name: StageCost(steps.get(name) or 0, seconds) for name, seconds in finished.items()}

    def write_checkpoint(self, weights: Tensors, optimizer: Tensors, **progress: Any) -> None:
        """`progress` is what `read_progress` returns."""
        kinds = {"weights": weights, "optimizer": optimizer}
        write_tensors(self.checkpoint, {f"{k}.{name}": t for k in kinds for name, t in kinds[k].items()}, progress)

    def read_checkpoint(self) -> tuple[Tensors, Tensors, list[dict[str, Any]]]:
        """The weights of the part in training, its optimiser's state, and the optimiser's parameter groups."""
        tensors, progress = migrations.checkpoint(read_tensors(self.checkpoint), self.read_progress())
        weights, optimizer = (
            {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
            for prefix in ("weights.", "optimizer.")
        )
        return weights, optimizer, progress["groups"]

    def read_progress(self) -> dict[str, Any]:
        """The checkpoint's stage, step, seconds and optimiser groups, or nothing if there is none."""
        return dict(_Progress.parse(read_notes(self.checkpoint), self.checkpoint)) if self.checkpoint.exists() else {}


def part_weights(model: Model, stages: Collection[str]) -> dict[str, Tensor]:
    parts = {stage.part for stage in model.stages() if stage.name in stages}
    return {name: tensor for name, tensor in model.state_dict().items() if name.partition(".")[0] in parts}


def write_tensors(path: Path, tensors: Tensors, notes: Mapping[str, Any]) -> None:
    # `save_file` would leave a scratch file of its own after a kill, and let only the owner read the result.
    with replacing(path) as scratch:
        scratch.write_bytes(save({name: t.contiguous() for name, t in tensors.items()}, {"notes": json.dumps(notes)}))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            yield file
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise GaitError(f"{path} is damaged: {error}") from error


def read_notes(path: Path) -> dict[str, Any]:
    """The notes of `write_tensors`."""
    with _opened(path) as file:
        return json.loads(file.metadata()["notes"])


def read_tensors(path: Path) -> dict[str, Tensor]:
    with _opened(path) as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    for name, tensor in tensors.items():
        if not tensor.float().isfinite().all():
            raise GaitError(f"{path} is damaged: {name} holds NaN or infinity")
    return tensors


def load(path: PathLike | Run, device: str | None = None, overrides: Mapping[str, Any] | None = None) -> Run:
    """Open a run, an upstream checkpoint, or a run at hf://user/name.

    `overrides` changes what needs no training, such as `sampler.steps`.
    """
    if isinstance(path, Run):
        return path
    folder = RunFolder(path)
    if str(path).startswith(hub.SCHEME):
        folder = RunFolder(
            hub.download(str(path), [file.name for file in (folder.header, folder.config, folder.weights)])
        )
    if not folder.header.exists():
        # Other projects' checkpoints are opened by plug-ins. Each returns None for a folder that is not of its kind.
        for point in installed("loader"):
            if run := load_plugin("loader", point.name)(folder.path, device, overrides or {}):
                return run
    info = folder.read_header().info
    if not folder.weights.exists():
        raise GaitError(f"{folder.path} has finished no stage yet. Run its `gaitgen train` command again to resume")
    where, model = choose_device(device), build_model(folder.read_config(overrides), info.spec)
    finished = folder.read_weights(model)
    return Run(model.to(where), info, list(finished))
