"""Opening the checkpoint folders of MoMask and of the GAITGen release. docs/momask.md describes them."""

import logging
import pickle
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.settings import Settings, merge
from gaitgen_ext.data.labels import LabelSet, label_key
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.formats.files import open_content, reading
from gaitgen_ext.formats.recording import HUMANML3D_FPS
from gaitgen_ext.models.base import Model
from gaitgen_ext.motion.features import WIDTH, HipOrder
from gaitgen_ext.nn.conditioners import Conditioner
from gaitgen_ext.nn.hardware import choose_device
from gaitgen_ext.runs.run import Run, RunInfo
from gaitgen_ext.training.plan import embed_prompts
from gaitgen_ext.upstream import models
from gaitgen_ext.upstream.weights import convert, part_in

log = logging.getLogger(__name__)

_PD_GAM_FPS = 25
_BEST, _LATEST = "net_best_fid.tar", "latest.tar"


class Choices(Settings):
    """What the files do not say: the overrides under `upstream`."""

    labels: str | LabelSet | None = None
    fps: PositiveFloat | None = None
    hip_order: HipOrder = "upstream"
    mask: str | None = None
    residual: str | None = None
    """The transformers' folder names, where several share the tokenizer."""


class UpstreamRun(Run):
    """The checkpoints hold no CLIP vectors, so the prompts are embedded when a walk is first asked for."""

    def __init__(self, model: Model, info: RunInfo, gaps: Mapping[str, str], any_prompt: bool) -> None:
        """`gaps` says why a part is not there. With `any_prompt`, an unknown label is a prompt, and joins `labels`."""
        super().__init__(model, info, [stage.name for stage in model.planned_stages() if stage.part not in gaps])
        self._gaps, self._any_prompt, self._embedded = gaps, any_prompt, 0

    def sample(
        self, labels: Sequence[str | float], frames: Sequence[int], seed: int = 0, **asked: Any
    ) -> Iterator[Walk]:
        self.admit(labels)
        return super().sample(labels, frames, seed, **asked)

    def admit(self, labels: Sequence[str | float]) -> None:
        """Make these prompts labels, if the checkpoint takes any text."""
        if self._any_prompt:
            known = {label_key(name) for name in self.labels.names}
            prompts = {label_key(label): str(label) for label in labels}
            added = {prompt: prompt for key, prompt in prompts.items() if key not in known}
            self.labels = LabelSet.parse({"classes": self.labels.classes | added, "healthy": None}, "the prompts")

    def _require_all_stages(self) -> None:
        if self._gaps:
            raise GaitError(f"this checkpoint cannot generate: {'; '.join(self._gaps.values())}")
        if self._embedded == len(self.labels.classes):
            return
        try:
            vectors = embed_prompts(self.config, self.labels)[:, :1]
        except GaitError as error:
            cause = str(error).partition(" Or pass --conditioner")[0]
            raise GaitError(f"an upstream checkpoint needs CLIP to generate, but {cause}") from error
        if vectors.shape[2] != self.config.conditioner.dim:
            raise GaitError(f"the checkpoint takes text vectors of size {self.config.conditioner.dim}: use its CLIP")
        for module in self.model.modules():
            if isinstance(module, Conditioner):
                module.vectors.data = vectors.to(self.model.device)
        self._embedded = len(vectors)


def is_upstream(path: Path) -> bool:
    """Whether `path` is one stage's folder, or the folder that holds such."""
    return (path / "opt.txt").is_file() or any(path.glob("*/opt.txt"))


def load_upstream(path: Path, device: str | None, overrides: Mapping[str, Any]) -> UpstreamRun | None:
    """Open the tokenizer that `path` is, names or holds, with the transformers that were trained on it."""
    if not is_upstream(path):
        return None
    overrides, where = merge({}, overrides), choose_device(device)
    choices = Choices.parse(overrides.pop("upstream", {}), "upstream")
    path = path.resolve() if path.name in ("", "..") else path
    home = _find_tokenizer(path)
    release = models.from_release(models.read_options(home / "opt.txt"))
    labels = choices.labels or ("updrs" if release else LabelSet(classes={"a person walks": "a person walks"}))
    info = RunInfo.parse(
        {
            "labels": labels if isinstance(labels, LabelSet) else LabelSet.load(labels),
            "fps": choices.fps or (_PD_GAM_FPS if release else HUMANML3D_FPS),
            "hip_order": choices.hip_order,
            **{name: _read_statistic(home / "meta" / f"{name}.npy") for name in ("mean", "std")},
        },
        home / "meta",
    )
    parts = {"tokenizer": _read_part(home, "tokenizer", release)}
    siblings, gaps = _transformers_of(home), {}
    for name in ("mask", "residual")[: len(parts["tokenizer"].weights.get("quantizer.codes", ()))]:
        found = [folder for folder, part in siblings.items() if part == name]
        chosen = getattr(choices, name) or (path.name if path in found else None)
        try:
            parts[name] = _read_part(_only(found, chosen, name, home), name, release)
        except GaitError as error:
            if chosen:
                raise
            gaps[name] = str(error)
    config = models.describe(parts, overrides)
    model = models.build(config, info.spec, parts).to(where)
    log.info("opened %s, at %g fps", ", ".join(str(part.file) for part in parts.values()), info.fps)
    for gap in gaps.values():
        log.info("left out: %s", gap)
    return UpstreamRun(model, info, gaps, any_prompt=not release and choices.labels is None)


def _is_tokenizer(options: Mapping[str, str]) -> bool:
    return "down_t" in options and "n_heads" not in options


def _stages_in(folder: Path) -> dict[Path, dict[str, str]]:
    return {file.parent: models.read_options(file) for file in sorted(folder.glob("*/opt.txt"))}


def _find_tokenizer(path: Path) -> Path:
    if not (path / "opt.txt").is_file():
        found = [folder for folder, options in _stages_in(path).items() if _is_tokenizer(options)]
        if len(found) != 1:
            names = ", ".join(folder.name for folder in found) or "none"
            raise GaitError(f"{path} must hold one tokenizer, and holds {names}. Name the folder of the stage to open")
        return found[0]
    options = models.read_options(path / "opt.txt")
    if _is_tokenizer(options):
        return path
    if "vq_name" not in options:
        raise GaitError(f"{path} is neither a tokenizer nor a transformer of MoMask or of the GAITGen release")
    home = path.parent / Path(options["vq_name"]).name
    if not (home / "opt.txt").is_file():
        raise GaitError(f"{path} was trained on the tokenizer {options['vq_name']!r}, which must lie beside it")
    if part_in(_read_checkpoint(_checkpoint_file(path, _LATEST))) not in ("mask", "residual"):
        raise GaitError(f"{path} holds no transformer's weights")
    return home


def _transformers_of(home: Path) -> dict[Path, str | None]:
    """The folders that were trained on a tokenizer, and which transformer each is. Only its checkpoint tells."""
    found = {}
    for folder, options in _stages_in(home.parent).items():
        if not _is_tokenizer(options) and Path(options.get("vq_name", "")).name == home.name:
            try:
                found[folder] = part_in(_read_checkpoint(_checkpoint_file(folder, _LATEST)))
            except GaitError as error:
                log.warning("left out: %s", error)
    return found


def _only(found: list[Path], chosen: str | None, part: str, home: Path) -> Path:
    matching = [folder for folder in found if chosen in (None, folder.name)]
    if len(matching) > 1:
        names = ", ".join(folder.name for folder in found)
        raise GaitError(
            f"{home.name} has several {part} transformers ({names}). Choose with --set upstream.{part}=NAME"
        )
    if not matching:
        named = f" called {chosen!r}" if chosen else ""
        raise GaitError(f"{home.parent} holds no {part} transformer{named} that was trained on {home.name}")
    return matching[0]


def _checkpoint_file(folder: Path, preferred: str) -> Path:
    for name in (preferred, _BEST, _LATEST):
        if (folder / "model" / name).is_file():
            return folder / "model" / name
    raise GaitError(f"{folder / 'model'} holds neither {_BEST} nor {_LATEST}")


def _read_checkpoint(file: Path) -> dict[str, Any]:
    with reading(file):
        try:
            return dict(torch.load(file, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(file)))
        except pickle.UnpicklingError:
            raise GaitError(
                "it is damaged, or holds more than tensors and plain values, which could run code"
            ) from None


def _read_part(folder: Path, part: str, release: bool) -> models.Part:
    """From the file that upstream itself generates with."""
    file = _checkpoint_file(folder, _LATEST if release or part == "mask" else _BEST)
    options, checkpoint = models.read_options(folder / "opt.txt"), _read_checkpoint(file)
    with reading(file):
        if part_in(checkpoint) != part:
            raise GaitError(f"it does not hold the {part}'s weights")
        weights = convert(part, checkpoint)
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise GaitError("its weights hold NaN or infinity")
    return models.Part(file, options, weights)


def _read_statistic(file: Path) -> list[float]:
    with reading(file), open_content(file) as values:
        if np.shape(values) != (WIDTH,):
            raise GaitError(f"its shape is {np.shape(values)}; only models of the {WIDTH} HumanML3D features open")
        return values.tolist()
