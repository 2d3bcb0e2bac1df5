"""Walks as BVH, glTF, SMPL parameters, TRC, C3D or video. docs/export.md describes the files."""

import logging
import os
from collections.abc import Collection, Sized
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, require, unknown
from gaitgen_ext.core.output import PathLike, check_free, new_folder, write_csv, write_json
from gaitgen_ext.data.dataset import Dataset, DatasetLike, load_dataset, safe_name
from gaitgen_ext.data.labels import LabelSet
from gaitgen_ext.data.provenance import TraceList
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.formats.bodies import free_body, smpl_body
from gaitgen_ext.formats.bvh_writer import write_bvh
from gaitgen_ext.formats.c3d import write_c3d
from gaitgen_ext.formats.gltf import write_glb
from gaitgen_ext.formats.smpl import OFFSETS, load_body_model
from gaitgen_ext.formats.smpl_writer import fit_shape, fit_smpl, smpl_vertices, write_smpl
from gaitgen_ext.formats.trc import write_trc
from gaitgen_ext.ingest.exports import COLUMNS, PROVENANCE, TABLE, UNCORRECTED, ExportedWalk
from gaitgen_ext.motion import events, planting, unseen
from gaitgen_ext.motion.body import Body, stick_figure
from gaitgen_ext.motion.rig import TOLERANCE, Rig, build_rig
from gaitgen_ext.motion.skeleton import NAMES, PARENTS

log = logging.getLogger(__name__)

_SUFFIXES = {"bvh": ".bvh", "glb": ".glb", "smpl": ".npz", "mp4": ".mp4", "trc": ".trc", "c3d": ".c3d"}


def export(
    walks: DatasetLike,
    out: PathLike,
    format: str,
    *,
    mesh: bool = False,
    smpl_model: PathLike | None = None,
    plant_feet: bool = False,
    simulated: bool = False,
    labels: LabelSet | None = None,
) -> list[Path]:
    """Stream a dataset, or any walks, into a new folder: one file a walk, and two tables. Returns the walks' files.

    `format` is "bvh", "glb", "smpl", "mp4", "trc" or "c3d". `mesh` shows a freely licensed body and `smpl_model` the
    body in that file. `plant_feet` removes foot sliding, and keeps the motion as it was under uncorrected/.
    `simulated` marks walks that come from the simulator or from a model trained on it, and `labels` is their label
    set. The walks of a dataset or a run know both themselves.
    """
    out = check_free(out)
    if isinstance(walks, Walk):
        walks = [walks]
    elif isinstance(walks, str | os.PathLike | Dataset):
        walks = load_dataset(walks)
        simulated, labels = simulated or walks.simulated, labels or walks.labels
    writer = _Writer.open(format, mesh, smpl_model)
    rows: dict[str, list[Any]] = {}
    lacking: set[str] = set()
    label_sets: list[LabelSet | None] = []
    files, errors, traces, origins = [], [], TraceList(), {}
    with new_folder(out) as root:
        if plant_feet:
            (root / UNCORRECTED).mkdir()
        total = len(walks) if isinstance(walks, Sized) else None
        for walk in tqdm(walks, "export", total, unit="walk", leave=False, disable=None):
            _check(walk, rows)
            if walk.label_set not in label_sets:
                label_sets.append(walk.label_set)
            name, joints = walk.name + _SUFFIXES[format], walk.joints
            details: dict[str, Any] = {
                "label": walk.label_text or None,
                "origin": _origin(walk, simulated),
                "scale": walk.scale,
            }
            if walk.unseen:
                details["unseen"] = walk.unseen
                lacking.update(walk.unseen)
            if plant_feet:
                writer.write(root / UNCORRECTED / name, walk, joints, details)
                joints = planting.plant_feet(joints, walk.fps)
            errors.append(writer.write(root / name, walk, joints, {**details, "feet_planted": plant_feet}))
            known = [walk.name, walk.participant, walk.label_text, walk.split, details["origin"], round(walk.scale, 4)]
            rows[walk.name.casefold()] = [*known, round(1000 * errors[-1], 1)]
            origins[walk.name] = ExportedWalk.of(walk, _origin(walk, simulated), traces.add(walk.copy_traces))
            files.append(out / name)
        if not files:
            raise GaitError(f"there are no walks to write to {out}")
        labels = labels or (label_sets[0] if len(label_sets) == 1 else None)
        write_csv(root / TABLE, COLUMNS, rows.values())
        write_json(
            root / PROVENANCE, {"labels": labels and labels.model_dump(), "traces": traces.dump(), "walks": origins}
        )
    kinds = " and ".join(sorted({str(known["origin"]) for known in origins.values()}))
    log.info(f"wrote {len(files)} {kinds} walk{'s' * (len(files) > 1)} to {out} as {format}")
    if lacking and format in ("bvh", "smpl"):
        log.warning(
            f"{format} files must hold every joint, so the {unseen.describe(lacking)} that were never recorded are a "
            f"fixed placeholder, not data. {PROVENANCE} lists them for each walk; trc and c3d leave them out"
        )
    _report(1000 * np.array(errors), format)
    return files


def _check(walk: Walk, taken: Collection[str]) -> None:
    if walk.name != safe_name(walk.name) or walk.name.casefold() in taken:
        raise GaitError(f"the walk name {walk.name!r} is used twice or is not a plain file name")
    limits.check(len(taken) + 1, limits.WALKS, "walks to export")
    limits.check(len(walk.features), limits.FRAMES, f"frames in {walk.name}")
    if not len(walk.features) or not np.isfinite(walk.features).all():
        raise GaitError(f"{walk.name} has no frames, or holds NaN or infinity")


def _origin(walk: Walk, simulated: bool) -> str:
    simulated = simulated or walk.simulated
    if walk.synthetic:
        return "synthetic (simulated training data)" if simulated else "synthetic"
    return "simulated" if simulated or "take" in walk.notes else "recorded"


def _report(errors: np.ndarray, format: str) -> None:
    if format in ("mp4", "trc", "c3d") and not errors.any():
        return
    log.info(
        f"the files' joints lie {errors.mean():.1f} mm from the walks' on average (worst walk {errors.max():.1f} mm)"
    )
    if misfits := (errors > 1000 * TOLERANCE).sum():
        log.warning(
            f"{misfits} of {len(errors)} miss by over {1000 * TOLERANCE:g} mm (see labels.csv): their bones do not fit "
            "SMPL's, whose pelvis and chest are rigid. bvh and glb keep the joints"
        )


@dataclass(frozen=True)
class _Writer:
    format: str
    free: Body | None
    model: Any

    @classmethod
    def open(cls, format: str, mesh: bool, smpl_model: PathLike | None) -> "_Writer":
        """Refuse what cannot be done, and load what is needed, before any walk is read or generated."""
        if format not in _SUFFIXES:
            raise unknown("format", format, _SUFFIXES)
        if mesh and format not in ("glb", "mp4"):
            raise GaitError(f"{format} files hold no mesh. Leave out --mesh, or choose glb or mp4")
        if smpl_model is not None and format in ("bvh", "trc", "c3d"):
            raise GaitError(f"{format} files use no body model. Leave out --smpl-model, or choose glb, mp4 or smpl")
        if format == "mp4":
            require("imageio_ffmpeg", "video")
        if format == "c3d":
            require("ezc3d", "c3d")
        if smpl_model is not None:
            return cls(format, None, load_body_model(smpl_model))
        return cls(format, free_body() if mesh else None, None)

    def write(self, path: Path, walk: Walk, joints: np.ndarray, details: dict[str, Any]) -> float:
        """Write one file. Returns the mean distance between its joints and `joints`."""
        title = f"{walk.name} [{details['origin']}]"
        reached, seen = joints, walk.seen
        names = [name for name in NAMES if name not in walk.unseen]
        if self.format == "trc":
            write_trc(path, joints[:, seen], names, walk.fps, details["origin"])
        elif self.format == "c3d":
            write_c3d(path, joints[:, seen], names, walk.fps, details["origin"], walk.notes.get(events.NOTE, {}))
        elif self.format == "mp4":
            reached = self._film(path, joints, walk.fps, _caption(details), seen)
        elif self.format == "smpl":
            fit = fit_smpl(joints, walk.fps, self.model)
            write_smpl(path, fit, walk.fps, {**details, "residual": np.linalg.norm(fit.joints - joints, axis=-1)})
            reached = fit.joints
        elif self.format == "glb":
            rig, body = self._dress(joints, walk.fps, seen)
            write_glb(path, rig, body, title, details)
            reached = rig.joints
        else:
            rig = build_rig(joints, walk.fps, OFFSETS)
            write_bvh(path, rig)
            reached = rig.joints
        return float(np.linalg.norm(reached - joints, axis=-1)[:, seen].mean())

    def _dress(self, joints: np.ndarray, fps: float, seen: np.ndarray) -> tuple[Rig, Body]:
        """The rig of a walk, and the chosen body with that rig's bones, as far as its joints were seen."""
        body = self.free if self.model is None else smpl_body(self.model, fit_shape(joints, self.model))
        rig = build_rig(joints, fps, body.offsets if body else OFFSETS)
        if body:
            return rig, replace(body.stretched(rig.offsets), faces=_seen_faces(body.faces, body.weights, seen))
        sticks = stick_figure(rig.offsets[: len(OFFSETS)])
        spindles = sticks.faces.reshape(len(NAMES), -1, 3)  # one for each joint but the pelvis, then the head's
        return rig, replace(sticks, faces=spindles[[*seen[1:], seen[NAMES.index("head")]]].reshape(-1, 3))

    def _film(self, path: Path, joints: np.ndarray, fps: float, caption: str, seen: np.ndarray) -> np.ndarray:
        """Write a video, and return the joints that it shows."""
        from gaitgen_ext.formats.video import write_mp4  # matplotlib is slow to import

        if self.model is not None:
            fit = fit_smpl(joints, fps, self.model)
            faces = _seen_faces(self.model.faces.astype(int), self.model.lbs_weights.numpy(), seen)
            write_mp4(path, joints, fps, caption, (smpl_vertices(fit, self.model), faces))
            return fit.joints
        if self.free is not None:
            rig, body = self._dress(joints, fps, seen)
            write_mp4(path, joints, fps, caption, (map(body.posed, rig.joints, rig.turns), body.faces))
            return rig.joints
        write_mp4(path, joints, fps, caption, seen=seen)
        return joints


def _seen_faces(faces: np.ndarray, weights: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A body's faces without the flesh that points at an unseen joint. SMPL's two hands go with the wrists."""
    shown = [own and (seen[joint == PARENTS].any() or joint not in PARENTS) for joint, own in enumerate(seen)]
    return faces[np.array([*shown, *shown[-2:]])[weights.argmax(axis=1)][faces].all(axis=1)]


def _caption(details: dict[str, Any]) -> str:
    parts = [details["origin"], details["label"] and f"label {details['label']}"]
    return " · ".join(filter(None, [*parts, details.get("feet_planted") and "feet planted"]))
