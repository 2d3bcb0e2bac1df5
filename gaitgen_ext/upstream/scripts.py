"""What MoMask's scripts do under `--model`. cli/upstream_scripts.py holds their flags."""

import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike, check_free, new_folder, write_json
from gaitgen_ext.core.settings import Settings, read_mapping
from gaitgen_ext.data.dataset import write_dataset
from gaitgen_ext.data.labels import label_key
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.exporting.export import export
from gaitgen_ext.formats.files import reading
from gaitgen_ext.ingest.single import read_walk
from gaitgen_ext.runs.run import Run
from gaitgen_ext.runs.store import RunFolder, load, part_weights
from gaitgen_ext.training.plan import resolve_config
from gaitgen_ext.training.train import train
from gaitgen_ext.upstream.checkpoints import UpstreamRun, is_upstream

log = logging.getLogger(__name__)

_TRANSFORMERS = ("mask", "residual")
_MEMO = "recipe.json"


class Recipe(Settings):
    """The choices that all stages of a run share. A script leaves them in the run, so the next need not repeat them."""

    preset: str | None = None
    conditioner: str | None = None
    seed: int | None = None
    overrides: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)

    def after(self, runs: Sequence[Path]) -> "Recipe":
        """These choices, with those left open taken from the first of `runs` that exists."""
        earlier = next((RunFolder(run) for run in runs if RunFolder(run).config.is_file()), None)
        if earlier is None:
            inherited = Recipe()
        elif (memo := earlier.path / _MEMO).is_file():
            inherited = Recipe.parse(read_mapping(memo), memo)
            if (file := earlier.path / str(inherited.preset)).is_file():
                inherited = inherited.model_copy(update={"preset": str(file.resolve())})
        else:
            inherited = Recipe(preset=str(earlier.config.resolve()))
        given = self.model_dump(exclude_none=True) | {"overrides": inherited.overrides | self.overrides}
        if self.preset and Path(self.preset).is_file():
            given["preset"] = str(Path(self.preset).resolve())
        return inherited.model_copy(update=given)


def train_part(
    part: str,
    model: str,
    data: PathLike,
    out: Path,
    recipe: Recipe,
    settings: Mapping[str, Any],
    schedule: Mapping[str, Any],
    tokenizer: Path | None = None,
    **options: Any,
) -> Run:
    """Train one part into the run `out`. `settings` change the part, and `schedule` each stage that trains it."""
    tokenizer = None if tokenizer == out else tokenizer
    if part in _TRANSFORMERS and tokenizer is None and not RunFolder(out).weights.exists():
        raise GaitError(f"{out} has no tokenizer. Run train_vq.py with this --name first, or give its --vq_name")
    recipe = recipe.after([out, *filter(None, [tokenizer])])
    shared = recipe.model_dump()
    stages = resolve_config(model, **shared, device=options.get("device")).stages
    own = [name for name, stage in stages.items() if stage and part == (name if name in _TRANSFORMERS else "tokenizer")]
    if not own:
        raise GaitError(
            f"{model} has no {part} stage with these settings, so there is nothing for this script to train"
        )
    schedule = {"steps": None, **schedule} if "epochs" in schedule else schedule
    changes = {f"{part}.{key}": value for key, value in settings.items()}
    changes |= {f"stages.{name}.{key}": value for name in own for key, value in schedule.items()}
    shared["overrides"] |= changes
    try:
        run = train(data, out, model, parts=[part], tokenizer=tokenizer, **shared, **options)
    except KeyboardInterrupt:
        _remember(out, recipe)
        raise
    _remember(out, recipe)
    return run


def _remember(run: Path, recipe: Recipe) -> None:
    if RunFolder(run).header.exists():
        memo = recipe.model_dump(mode="json")
        if recipe.preset and Path(recipe.preset).is_file():  # so that the run says nothing of the machine
            memo["preset"] = os.path.relpath(recipe.preset, run.resolve())
        write_json(run / _MEMO, memo)


def open_run(
    model: str,
    folder: Path,
    residual: Path | None = None,
    device: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    topkr: float | None = None,
) -> Run:
    """A run, with the residual transformer of another if one is named. `topkr` is the share of codes never drawn."""
    overrides = dict(overrides or {})
    if residual and is_upstream(folder):
        overrides["upstream.residual"], residual = residual.name, None
    run = load(folder, device, overrides)
    if run.name != model:
        raise GaitError(f"{folder} is a run of {run.name}, not of --model {model}")
    if topkr is not None:
        kept = max(1, math.ceil((1 - topkr) * sum(run.codebook_sizes.values())))
        run = load(folder, device, overrides | {"sampler.top_k": kept})
    return (
        run if residual in (None, folder) else _with_residual(run, load(residual, device), f"{folder} and {residual}")
    )


def _with_residual(run: Run, other: Run, both: str) -> Run:
    if "residual" not in other.finished:
        raise GaitError(f"of {both}, the second has no finished residual transformer")
    ours, theirs = (part_weights(one.model, ["tokenizer"]) for one in (run, other))
    if ours.keys() != theirs.keys() or not all(ours[name].equal(theirs[name]) for name in ours):
        raise GaitError(f"{both} were trained on different tokenizers")
    if run.labels.names != other.labels.names:
        raise GaitError(f"{both} were trained on different classes")
    run.model.residual = other.model.residual
    return Run(run.model, run.info.including(other.info), [*run.finished, "residual"])


def read_requests(path: PathLike) -> list[tuple[str, int | None]]:
    """The lines `label#frames` of a text file. The length may be left out, or be NA."""
    requests = []
    with reading(Path(path)):
        for line in filter(str.strip, Path(path).read_text(encoding="utf-8-sig").splitlines()):
            label, _, frames = (field.strip() for field in line.partition("#"))
            if frames.upper() not in ("", "NA") and not (frames.isdecimal() and int(frames) > 1):
                raise GaitError(f"in the line {line!r}, what follows # must be 2 or more frames, or NA")
            requests.append((label, int(frames) if frames.isdecimal() else None))
        if not requests:
            raise GaitError("it has no line")
    return requests


def generate(
    run: Run, requests: Sequence[tuple[str, int | None]], out: Path, repeats: int, seed: int, **formats: Any
) -> None:
    """Write a dataset with `repeats` walks per (label or prompt, frames), and the walks again under animations/."""
    limits.check(repeats * len(requests), limits.WALKS, "walks in one request")
    labels = [_label(run, text) for text, _ in requests for _ in range(repeats)]
    frames = [frames or run.frames_in(4) for _, frames in requests for _ in range(repeats)]
    if min(frames) < 2:
        raise GaitError("a walk needs at least 2 frames")
    _write(run.sample(labels, frames, seed), run, out, formats)


def edit(
    run: Run,
    source: PathLike,
    sections: Sequence[tuple[float, float]],
    text: str | None,
    out: Path,
    repeats: int,
    seed: int,
    **formats: Any,
) -> None:
    """Write `repeats` edits of a walk as `generate` writes its walks. A section is in frames (int) or shares (float).

    Where the run keeps the pathology apart, another label is given to the whole walk before its sections are drawn.
    """
    limits.check(repeats, limits.WALKS, "walks in one request")
    walk = read_walk(source, rate=run.fps)
    ranges = [[round(end * len(walk.features)) if isinstance(end, float) else end for end in ends] for ends in sections]
    name, label = walk.name, walk.label_text if text is None else _label(run, text)
    if not ranges and (text is None or not run.can_mix):
        raise GaitError("give --mask_edit_section" + ", --text_prompt or both" * run.can_mix)
    if isinstance(run, UpstreamRun) and label:
        run.admit([label])
    if run.can_mix and label and not walk.label_text:
        try:
            walk = replace(walk, label=run.encode(walk).label)
        except GaitError:  # the run cannot read a label from the walk, so its encoder is told the new one
            walk = run.relabel(replace(walk, **run.labels.place(label)), label, seed)

    def edited(number: int) -> Walk:
        seeds = np.random.default_rng([seed, number]).integers(2**31, size=1 + len(ranges)).tolist()
        if not run.can_mix:
            result = replace(walk, **run.labels.place(label)) if label else walk
        else:
            result = walk if ranges and label == walk.label_text else run.relabel(walk, label, seeds[0])
        drawn = []
        for (start, stop), own in zip(ranges, seeds[1:], strict=True):
            result = run.regenerate(result, start, stop, own)
            drawn.append(result.notes["frames"])
        return replace(result, name=f"{name}_edited_{number:05d}", notes=result.notes | {"sections": drawn})

    _write(map(edited, range(repeats)), run, out, formats)


def _label(run: Run, text: str) -> str:
    """The class that has this name or prompt, or else the text."""
    by_prompt = {label_key(prompt): name for name, prompt in run.labels.classes.items()}
    return (by_prompt | {label_key(name): name for name in run.labels.names}).get(label_key(text), text)


def _write(walks: Iterable[Walk], run: Run, out: Path, formats: Mapping[str, Any]) -> None:
    written = write_dataset(out, walks, run.labels, simulated=run.simulated)
    log.info("wrote %d synthetic walks to %s", len(written), out)
    export(written, out / "animations", **formats)


def evaluate_tokenizer(run: Run, data: PathLike, out: Path, split: str) -> dict[str, Any]:
    """Write the figures that need no transformer to metrics.json."""
    from gaitgen_ext.metrics.metric import plain
    from gaitgen_ext.metrics.reference import Reference
    from gaitgen_ext.metrics.tokenizer import score_tokenizer

    check_free(out)
    reference = Reference(data, split, run.fps).check(run)
    figures = score_tokenizer(run, reference)
    with new_folder(out) as folder:
        write_json(folder / "metrics.json", plain(figures))
    for note in reference.caveats(run):
        log.warning(note)
    return figures
