"""SMPL parameters as AMASS, WHAM, GVHMR, CARE-PD and smplx name them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.formats.recording import Recording, Refusal, SmplMotion, attempt, numbers
from gaitgen_ext.motion.skeleton import NAMES

_POSES = (
    ("pose_world",),
    ("poses_root_world", "poses_body"),
    ("poses",),
    ("pose",),
    ("root_orient", "pose_body"),
    ("global_orient", "body_pose"),
)
_IN_WORLD = ("pose_world", "poses_root_world", "poses", "root_orient")  # the others may be in a camera's frame


def _first(content: Mapping[str, Any], *keys: str) -> Any:
    return next((content[key] for key in keys if key in content), None)


def stated_fps(content: Mapping[str, Any]) -> float | None:
    fps = _first(content, "fps", "mocap_framerate", "mocap_frame_rate", "frame_rate")
    return None if fps is None else float(fps.item() if isinstance(fps, np.ndarray) else fps)


def holds_smpl(content: object) -> bool:
    return isinstance(content, Mapping) and any(all(key in content for key in keys) for keys in _POSES)


def recording(content: Mapping[str, Any]) -> Recording:
    """The take in one dictionary of parameters. Frames that `frame_ids` skips become a gap."""
    keys = next((keys for keys in _POSES if all(key in content for key in keys)), None)
    if keys is None:
        raise GaitError("it has no pose")
    pose = np.concatenate([_axis_angles(numbers(content[key], key)) for key in keys], axis=1)
    model, pose = _model(content, pose.shape[1]), pose[:, : len(NAMES)]
    trans = numbers(_first(content, "trans_world", "trans", "transl"), "the translation (`trans`)")
    if pose.shape[1] < len(NAMES) or trans.shape != (len(pose), 3):
        raise GaitError(f"it has rotations {pose.shape} and translations {trans.shape}, not (T, 22+, 3) and (T, 3)")
    if (ids := _first(content, "frame_ids", "frame_id")) is not None:
        slots = numbers(ids, "frame_ids").astype(np.int64)
        slots -= slots[0]
        if slots.shape != (len(pose),) or (np.diff(slots) <= 0).any():
            raise GaitError("its frame ids do not rise with one for each pose")
        limits.check(slots[-1] + 1, limits.FRAMES, "frames")
        pose, trans = (_spread(values, slots) for values in (pose, trans))
    if (betas := _first(content, "betas", "beta")) is not None:
        betas = np.atleast_2d(numbers(betas, "betas")).mean(axis=0) if isinstance(betas, np.ndarray) else None
    gender = _word(content, "gender")
    motion = SmplMotion(pose, trans, betas, {"m": "male", "f": "female"}.get(gender[:1], "neutral"), model)
    return Recording(motion, fps=stated_fps(content), units="m", upright=keys[0] in _IN_WORLD)


def _word(content: Mapping[str, Any], *keys: str) -> str:
    """A text entry in lower case, or "". AMASS stores some as bytes, and some as the text of those: b'male'."""
    value = _first(content, *keys)
    value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    return str(value[:20]).lower().removeprefix("b'").strip("'") if isinstance(value, str | bytes) else ""


def _model(content: Mapping[str, Any], joints: int) -> str:
    """The body model that a file names, or else the one that has its joints."""
    named = _word(content, "surface_model_type", "model_type").replace("-", "").replace("+", "")
    if named.startswith("smplx") or joints == 55 or any(key in content for key in ("pose_jaw", "jaw_pose")):
        return "SMPL-X"
    if named.startswith("smplh") or joints == 52 or any(key in content for key in ("pose_hand", "left_hand_pose")):
        return "SMPL-H"
    return "SMPL"


def _axis_angles(values: np.ndarray) -> np.ndarray:
    if values.ndim > 2 and values.shape[-2:] == (3, 3):
        return Rotation.from_matrix(values.reshape(-1, 3, 3).astype(float)).as_rotvec().reshape(len(values), -1, 3)
    return values.reshape(len(values), -1, 3)


def _spread(values: np.ndarray, slots: np.ndarray) -> np.ndarray:
    spread = np.full((slots[-1] + 1, *values.shape[1:]), np.nan)
    spread[slots] = values
    return spread


def read_gvhmr(content: Mapping[str, Any]) -> Recording:
    """GVHMR's estimate in the world, of the SMPL-X body. Its demo reads every video as 30 fps."""
    return replace(recording({**content["smpl_params_global"], "model_type": "smplx"}), usual_fps=30, upright=True)


def is_wham(content: Mapping[Any, Any]) -> bool:
    return any(map(holds_smpl, content.values()))


def read_wham(content: Mapping[Any, Any], path: Path) -> Iterator[Recording | Refusal]:
    """One take for each tracked person. WHAM calls every file the same, so the folder names the video."""
    video = path.absolute().parent.name if path.stem == "wham_output" else path.stem
    for track, parameters in content.items():
        take = attempt(f"{video}_{track}" if len(content) > 1 else video, recording, parameters)
        if isinstance(take, Recording) and "frame_ids" in parameters and "trans_world" not in parameters:
            take = replace(take, remarks=["no world coordinates: read in the camera's frame, which must stand still"])
        yield take
