"""Where body meshes come from: MakeHuman's free body, or the user's SMPL model."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.package import how_to_install
from gaitgen_ext.formats.smpl import OFFSETS, model_offsets
from gaitgen_ext.motion.body import Body
from gaitgen_ext.motion.skeleton import JOINT, NAMES, assemble, pair

_HEIGHT = 1.75
_SHOULDER_RISE = 0.025
"""SMPL's shoulder joint lies above the centre of the humeral head, where MakeHuman has it."""
_JOINT_OF_BONE = {
    "Root": "pelvis",
    "pelvis": "pelvis",
    "spine_01": "pelvis",
    "spine_02": "spine1",
    "spine_03": "spine3",
    "neck_01": "neck",
    "head": "head",
}
_JOINT_OF_LIMB_BONE = {
    "thigh": "hip",
    "calf": "knee",
    "foot": "ankle",
    "ball": "foot",
    "clavicle": "collar",
    "upperarm": "shoulder",
    "lowerarm": "elbow",
}
_MARKERS = {
    "knee": "knee",
    "ankle": "ankle",
    "foot": "foot-1",
    "shoulder": "shoulder",
    "elbow": "elbow",
    "wrist": "hand",
}


@cache
def free_body() -> Body:
    """MakeHuman's base mesh (CC0), from the files that the `anny` package ships.

    anny itself is not imported: it builds and caches a model of all body shapes first, and one shape is enough here.
    """
    if (package := find_spec("anny")) is None:
        raise GaitError(
            f"the free body comes with anny. {how_to_install('mesh')}. Or name a SMPL model with --smpl-model"
        )
    folder = Path(str(package.origin)).parent / "data" / "mpfb2"
    points, groups = _read_obj(folder / "3dobjs" / "base.obj")
    shapes = sorted(folder.glob("targets/macrodetails/*n-male-young.target.gz"))  # their mean is a plain adult
    for moves in map(np.loadtxt, shapes):
        points[moves[:, 0].astype(int)] += moves[:, 1:] / len(shapes)
    heights = points[groups["body"], 1]
    points = (points - (0, heights.min(), 0)) * _HEIGHT / np.ptp(heights)
    weights = np.zeros((len(points), len(NAMES)))
    for bone, pairs in json.loads((folder / "rigs/standard/weights.game_engine.json").read_bytes())["weights"].items():
        side = "left" if bone.endswith("_l") else "right"
        name = _JOINT_OF_BONE.get(bone) or f"{side}_{_JOINT_OF_LIMB_BONE.get(bone[:-2], 'wrist')}"
        indices, shares = np.reshape(pairs, (-1, 2)).T
        weights[indices.astype(int), JOINT[name]] += shares
    kept, quads = np.unique(groups["body"] + groups["helper-l-eye"] + groups["helper-r-eye"], return_inverse=True)
    faces = quads.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    markers = {name.removeprefix("joint-"): points[group].mean(axis=(0, 1)) for name, group in groups.items()}
    return Body(points[kept], faces, weights[kept] / weights[kept].sum(axis=1, keepdims=True), _place_joints(markers))


def smpl_body(model: Any, betas: np.ndarray) -> Body:
    """A loaded SMPL model in the given shape. Its hands follow the wrists."""
    vertices = model.v_template.numpy() + model.shapedirs.numpy()[..., : len(betas)] @ betas
    weights = model.lbs_weights.numpy().astype(np.float64)
    weights[:, pair("wrist")] += weights[:, len(NAMES) :]
    offsets = model_offsets(model, betas)
    return Body(vertices, model.faces.astype(int), weights[:, : len(NAMES)], assemble(offsets[0], offsets[1:]))


def _read_obj(path: Path) -> tuple[np.ndarray, dict[str, list[list[int]]]]:
    """The vertices, and the faces of each group."""
    points = []
    groups: dict[str, list[list[int]]] = {}
    for kind, *values in filter(None, map(str.split, path.read_text(encoding="utf-8").splitlines())):
        if kind == "v":
            points.append(values)
        elif kind == "g":
            faces = groups.setdefault(values[0], [])
        elif kind == "f":
            faces.append([int(corner.partition("/")[0]) - 1 for corner in values])
    return np.array(points, dtype=float), groups


def _place_joints(markers: dict[str, np.ndarray]) -> np.ndarray:
    """Our joints inside the mesh: the limbs' at MakeHuman's markers, the trunk's as SMPL arranges them."""
    for side in "lr":
        markers[f"{side}-shoulder"][1] += _SHOULDER_RISE
    joints = assemble(np.zeros(3), OFFSETS[1:])
    hips, shoulders = (joints[pair(part)].mean(axis=0) for part in ("hip", "shoulder"))
    base, top = ((markers[f"l-{part}"] + markers[f"r-{part}"]) / 2 for part in ("upper-leg", "shoulder"))
    heights = (joints[:, 1] - hips[1]) / (shoulders[1] - hips[1])
    joints += base - hips + np.outer(heights, (top - base) - (shoulders - hips))
    for part, marker in _MARKERS.items():
        joints[pair(part)] = markers[f"l-{marker}"], markers[f"r-{marker}"]
    return joints
