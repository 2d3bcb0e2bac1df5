"""The reader of .npy, .npz and pickle files: joint arrays, ready features and SMPL parameters."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats import care_pd, smpl_sources
from gaitgen_ext.formats.files import open_content
from gaitgen_ext.formats.recording import HUMANML3D_FPS, Reader, Recording, Refusal, numbers
from gaitgen_ext.motion.features import WIDTH

_MOTION_KEYS = ("joints", "positions", "keypoints", "motion", "features", "arr_0")


def read(path: Path) -> Iterator[Recording | Refusal]:
    with open_content(path) as content:
        if isinstance(content, np.ndarray):
            if content.shape != (WIDTH,):  # Mean.npy and Std.npy
                yield _recording(content)
        elif not isinstance(content, Mapping):
            raise GaitError(f"it holds a {type(content).__name__}, not an array or a dictionary")
        elif smpl_sources.holds_smpl(content):
            yield smpl_sources.recording(content)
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


READER = Reader((".npy", ".npz", ".pkl", ".pickle", ".joblib"), read)
