"""A surface that is skinned to the 22 joints."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gaitgen_ext.motion.rotations import CHILDREN, unit
from gaitgen_ext.motion.skeleton import JOINT, NAMES, PARENTS, assemble, bones

# The bone along which each joint's flesh stretches: of three, the one that continues the spine.
_MAIN_CHILD = {joint: children[0] for joint, children in enumerate(CHILDREN) if len(children)}
_MAIN_CHILD[JOINT["pelvis"]] = JOINT["spine1"]
_SPINDLE_FACES = np.array([face for k in range(4) for face in ((4, (k + 1) % 4, k), (5, k, (k + 1) % 4))])


@dataclass(frozen=True)
class Body:
    vertices: np.ndarray
    """(V, 3) in the rest pose: metres, y up, facing +z."""
    faces: np.ndarray
    """(F, 3), anticlockwise seen from outside."""
    weights: np.ndarray
    """(V, 22); each row sums to 1."""
    joints: np.ndarray
    """(22, 3) in the rest pose."""

    @property
    def offsets(self) -> np.ndarray:
        return np.concatenate([self.joints[:1], bones(self.joints)])

    def stretched(self, offsets: np.ndarray) -> Self:
        """The body with its bones lengthened or shortened to `offsets`. It keeps its girth."""
        own, maps = self.offsets, np.tile(np.eye(3), (len(NAMES), 1, 1))
        for joint, child in _MAIN_CHILD.items():
            maps[joint] += np.outer(offsets[child] - own[child], own[child]) / (own[child] @ own[child])
        joints = assemble(self.joints[0], offsets[1 : len(NAMES)])
        return replace(self, vertices=self.posed(joints, maps), joints=joints)

    def posed(self, joints: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """The vertices for one frame's joints (22, 3) and world rotations (22, 3, 3), by linear blend skinning."""
        shifts = joints - np.vecdot(turns, self.joints[:, None])
        blended = (self.weights @ turns.reshape(-1, 9)).reshape(-1, 3, 3)
        return np.einsum("vij,vj->vi", blended, self.vertices) + self.weights @ shifts


def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each triangle's normal, as long as twice its area."""
    a, b, c = vertices.take(faces.T, axis=0)
    return np.cross(b - a, c - a)


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Unit normals. A vertex without any surface gets +y."""
    shares = face_normals(vertices, faces).repeat(3, axis=0)
    summed = np.stack([np.bincount(faces.ravel(), share, len(vertices)) for share in shares.T], axis=1)
    return unit(summed + np.array([0, 1e-11, 0]))


def stick_figure(offsets: np.ndarray) -> Body:
    """A spindle for each bone and one for the head, standing on the floor."""
    joints = assemble(np.zeros(3), offsets[1:])
    joints[:, 1] -= joints[:, 1].min()
    head = JOINT["head"]
    starts, ends = np.array([*PARENTS[1:], head]), np.array([*range(1, len(NAMES)), head])
    spans = np.vstack([bones(joints), (0, 0.2, 0)])
    radii = np.array([0.025] * (len(spans) - 1) + [0.08])[:, None]
    across = unit(np.cross(spans, (1, 0, 1)))
    through = np.cross(unit(spans), across)
    rings = [joints[starts] + 0.35 * spans + radii * side for side in (across, through, -across, -through)]
    vertices = np.stack([*rings, joints[starts], joints[starts] + spans], axis=1).reshape(-1, 3)
    owners = np.stack([starts] * 5 + [ends], axis=1).ravel()
    faces = (_SPINDLE_FACES + 6 * np.arange(len(spans))[:, None, None]).reshape(-1, 3)
    return Body(vertices, faces, np.eye(len(NAMES))[owners], joints)
