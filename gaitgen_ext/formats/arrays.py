"""The reader of .npy, .npz, .pt and pickle files: joint arrays, ready features, SMPL parameters and MDM's walks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats import care_pd, smpl_sources
from gaitgen_ext.formats.files import open_content
from gaitgen_ext.formats.recording import HUMANML3D_FPS, Reader, Recording, Refusal, attempt, numbers
from gaitgen_ext.motion.features import WIDTH

_MOTION_KEYS = ("joints", "positions", "positions_3d", "keypoints", "motion", "features", "arr_0")


def read(path: Path) -> Iterator[Recording | Refusal]:
    with open_content(path) as content:
        if isinstance(content, np.ndarray):
            if content.shape != (WIDTH,):  # Mean.npy and Std.npy
                yield _recording(content)
        elif not isinstance(content, Mapping):
            raise GaitError(f"it holds a {type(content).__name__}, not an array or a dictionary")
        elif smpl_sources.holds_smpl(content):
            yield smpl_sources.recording(content)
        elif "smpl_params_global" in content:
            yield smpl_sources.read_gvhmr(content)
        elif all(key in content for key in ("motion", "text", "lengths")):
            yield from _read_mdm(content, path)
        elif key := next((key for key in _MOTION_KEYS if key in content), None):
            yield _recording(content[key], smpl_sources.stated_fps(content))
        elif care_pd.is_archive(content):
            yield from care_pd.read_archive(content, path)
        elif care_pd.is_cohort(content):
            yield from care_pd.read_cohort(content)
        elif smpl_sources.is_wham(content):
            yield from smpl_sources.read_wham(content, path)
        elif not care_pd.is_folds(content):
            keys = ", ".join(str(key) for key in list(content)[:8])
            raise GaitError(f"it has no SMPL pose and none of the keys {', '.join(_MOTION_KEYS)}, only: {keys}")


def _recording(values: Any, fps: float | None = None) -> Recording:
    array = numbers(values, "the motion")
    if array.ndim > 2 and len(array) == 1 and (array.ndim == 4 or array.shape[2] == WIDTH):
        array = numbers(array[0], "the motion")
    if array.shape[1:] != (WIDTH,) and (array.ndim != 3 or array.shape[2] != 3):
        raise GaitError(
            f"its shape is {array.shape}, neither joints (frames, joints, 3) nor features (frames, {WIDTH})"
        )
    return Recording(array, fps=fps, usual_fps=HUMANML3D_FPS if array.ndim == 2 else None)


def _read_mdm(content: Mapping[str, Any], path: Path) -> Iterator[Recording | Refusal]:
    """MDM's samples (samples, joints, 3, frames), padded to one length. It calls every file results.npy."""
    samples = numbers(content["motion"], "the motion")
    if (
        samples.ndim != 4
        or samples.shape[2] != 3
        or not len(samples) == len(content["lengths"]) == len(content["text"])
    ):
        raise GaitError(
            f"its motion is {samples.shape}, not MDM's (samples, joints, 3, frames) with a length and a text each"
        )
    limits.check(samples.shape[3], limits.FRAMES, "frames")

    def sample(index: int) -> Recording:
        text = content["text"][index]
        take = _recording(samples[index, ..., : max(int(content["lengths"][index]), 0)].transpose(2, 0, 1))
        details = {
            "synthetic": True,
            "scale": 1.0,
            "notes": {"text": str(text[:1000])} if isinstance(text, str) else {},
        }
        return replace(take, usual_fps=HUMANML3D_FPS, upright=True, details=details)

    stem = path.absolute().parent.name if path.stem == "results" else path.stem
    for index in range(len(samples)):
        yield attempt(f"{stem}_{index}" if len(samples) > 1 else "", sample, index)


READER = Reader((".npy", ".npz", ".pt", ".pkl", ".pickle", ".joblib"), read)
