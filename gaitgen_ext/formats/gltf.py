"""Write a rig and the body that it moves as binary glTF 2.0.

Skinning is linear, so a SMPL body has its surface and weights but not its pose-dependent corrections.
"""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from gaitgen_ext.motion.body import Body, vertex_normals
from gaitgen_ext.motion.rig import NAMES, PARENTS, Rig
from gaitgen_ext.motion.rotations import to_quaternions

_COMPONENTS = {"u1": 5121, "<u4": 5125, "<f4": 5126}
_TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
_VERTEX_DATA, _INDEX_DATA = 34962, 34963
_MATERIAL = {"pbrMetallicRoughness": {"baseColorFactor": [0.55, 0.62, 0.72, 1], "metallicFactor": 0}}


class _Buffer:
    """The file's binary chunk, and the views and accessors that describe it."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.views: list[dict[str, Any]] = []
        self.accessors: list[dict[str, Any]] = []

    def add(self, rows: np.ndarray, dtype: str = "<f4", target: int | None = None, bounds: bool = False) -> int:
        """Store an array, one element a row, and return its accessor's index."""
        rows = rows.astype(dtype).reshape(len(rows), -1)
        view = {"buffer": 0, "byteOffset": len(self.data), "byteLength": rows.nbytes}
        accessor = {"bufferView": len(self.views), "count": len(rows)}
        extent = {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()} if bounds else {}
        self.accessors.append(
            {**accessor, "componentType": _COMPONENTS[dtype], "type": _TYPES[rows.shape[1]], **extent}
        )
        self.views.append({**view, "target": target} if target else view)
        self.data += rows.tobytes()
        return len(self.accessors) - 1


def write_glb(path: Path, rig: Rig, body: Body, title: str, details: dict[str, Any]) -> None:
    """`body` must have the rig's rest pose. `title` names the animation, and `details` go into the scene's extras."""
    buffer = _Buffer()
    nodes: list[dict[str, Any]] = [
        {"name": name, "translation": offset.tolist()} for name, offset in zip(NAMES, rig.offsets, strict=True)
    ]
    nodes[0]["translation"] = body.joints[0].tolist()
    for joint, parent in enumerate(PARENTS[1:], start=1):
        nodes[parent].setdefault("children", []).append(joint)
    # Rest rotations are identity, and a helper sits at its parent. Matrices are stored column by column.
    unbind = np.tile(np.eye(4), (len(NAMES), 1, 1))
    unbind[:, 3, :3] = -np.concatenate([body.joints, body.joints[PARENTS[len(body.joints) :]]])
    document = {
        "asset": {"version": "2.0", "generator": "gaitgen-ext"},
        "scene": 0,
        "scenes": [{"name": title, "nodes": [0, len(nodes)], "extras": details}],
        "nodes": [*nodes, {"name": "body", "mesh": 0, "skin": 0}],
        "skins": [{"name": title, "joints": list(range(len(NAMES))), "inverseBindMatrices": buffer.add(unbind)}],
        "materials": [_MATERIAL],
        "meshes": [{"name": "body", "primitives": [_primitive(buffer, body)]}],
        "animations": [{"name": title, **_animation(buffer, rig)}],
        "accessors": buffer.accessors,
        "bufferViews": buffer.views,
        "buffers": [{"byteLength": len(buffer.data)}],
    }
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    chunks = (
        struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(buffer.data), b"BIN") + buffer.data
    )
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)


def _primitive(buffer: _Buffer, body: Body) -> dict[str, Any]:
    # Viewers blend four joints a vertex.
    joints = np.argpartition(-body.weights, 4, axis=1)[:, :4]
    weights = np.take_along_axis(body.weights, joints, axis=1)
    attributes = {
        "POSITION": buffer.add(body.vertices, target=_VERTEX_DATA, bounds=True),
        "NORMAL": buffer.add(vertex_normals(body.vertices, body.faces), target=_VERTEX_DATA),
        "JOINTS_0": buffer.add(joints * (weights > 0), "u1", _VERTEX_DATA),
        "WEIGHTS_0": buffer.add(weights / weights.sum(axis=1, keepdims=True), target=_VERTEX_DATA),
    }
    return {"attributes": attributes, "indices": buffer.add(body.faces.ravel(), "<u4", _INDEX_DATA), "material": 0}


def _animation(buffer: _Buffer, rig: Rig) -> dict[str, Any]:
    times = buffer.add(np.arange(len(rig.rotations)) / rig.fps, bounds=True)
    tracks = [(joint, "rotation", keys) for joint, keys in enumerate(to_quaternions(rig.rotations).swapaxes(0, 1))]
    tracks += [(joint, "translation", keys) for joint, keys in rig.translations.items()]
    return {
        "samplers": [{"input": times, "output": buffer.add(keys)} for *_, keys in tracks],
        "channels": [
            {"sampler": index, "target": {"node": joint, "path": path}} for index, (joint, path, _) in enumerate(tracks)
        ],
    }
