"""Walks to export, and readers that share no code with the writers."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gaitgen_ext.formats.smpl import OFFSETS
from gaitgen_ext.motion.skeleton import NAMES, PARENTS


def _place(parents, translations, rotations):
    """World positions and rotations by name, from each node's parent, translations and local rotations."""
    placed = {None: (np.zeros(3), Rotation.identity())}

    def find(name):
        if name not in placed:
            origin, turn = find(parents[name])
            placed[name] = (origin + turn.apply(translations[name]), turn * rotations[name])
        return placed[name]

    return np.stack([find(name)[0] for name in NAMES], axis=1)


def _read_bvh(path):
    hierarchy, motion = path.read_text().split("MOTION\n")
    _, timing, *rows = motion.splitlines()
    columns = iter(np.loadtxt(rows, ndmin=2).T)
    parents, translations, rotations, angles, stack = {}, {}, {}, [], [None]
    for word, *rest in map(str.split, hierarchy.splitlines()):
        if word in ("ROOT", "JOINT", "End"):
            parents[rest[0]] = stack[-1]
            stack.append(rest[0])
        elif word == "}":
            stack.pop()
        elif word == "OFFSET":
            translations[stack[-1]] = np.array(rest, dtype=float) / 100
        elif word == "CHANNELS":
            values = np.stack([next(columns) for _ in rest[1:]], axis=1)
            rotations[stack[-1]] = Rotation.from_euler("".join(c[0] for c in rest[-3:]), values[:, -3:], degrees=True)
            angles.append(values[:, -3:])
            if rest[0] == "6":
                translations[stack[-1]] = values[:, :3] / 100
    keys = np.radians(np.stack(angles, axis=1))
    return _place(parents, translations, rotations), keys, 1 / float(timing.split()[-1])


def _read_glb(path):
    gltf = pytest.importorskip("pygltflib").GLTF2().load(path)

    def array(index):
        accessor = gltf.accessors[index]
        view = gltf.bufferViews[accessor.bufferView]
        data = gltf.binary_blob()[view.byteOffset : view.byteOffset + view.byteLength]
        return np.frombuffer(data, "<f4").reshape(accessor.count, -1).astype(float)

    parents = {node.name: None for node in gltf.nodes}
    parents |= {gltf.nodes[child].name: node.name for node in gltf.nodes for child in node.children}
    tracks = {"translation": {node.name: np.array(node.translation) for node in gltf.nodes}, "rotation": {}}
    (animation,) = gltf.animations
    for channel in animation.channels:
        sampler = animation.samplers[channel.sampler]
        tracks[channel.target.path][gltf.nodes[channel.target.node].name] = array(sampler.output)
    rotations = {name: Rotation.from_quat(keys) for name, keys in tracks["rotation"].items()}
    keys = 2 * np.stack(list(tracks["rotation"].values()), axis=1)
    return _place(parents, tracks["translation"], rotations), keys, 1 / np.diff(array(sampler.input)[:, 0]).mean()


def _read_smpl(path):
    with np.load(path) as file:
        keys = file["poses"].reshape(-1, 24, 3)
        parents = {name: NAMES[parent] if parent >= 0 else None for name, parent in zip(NAMES, PARENTS, strict=True)}
        translations = dict(zip(NAMES, [file["trans"], *OFFSETS[1:]], strict=True))
        rotations = {name: Rotation.from_rotvec(keys[:, joint]) for joint, name in enumerate(NAMES)}
        return _place(parents, translations, rotations), keys, float(file["mocap_framerate"])


@pytest.fixture(scope="session")
def read_back():
    """A file's joints in metres, its rotations as stored (scaled so that small changes are radians), and its fps."""
    return lambda path: {".bvh": _read_bvh, ".glb": _read_glb, ".npz": _read_smpl}[path.suffix](path)


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    """A SMPL file whose mesh is a tetrahedron around each joint. The first beta makes the body 5% larger."""
    pytest.importorskip("smplx")
    parents = np.array([*PARENTS, 20, 21])
    joints = np.vstack([1.05 * OFFSETS, [(0.08, 0, 0), (-0.08, 0, 0)]])
    joints[0] = (0, -0.24, 0.03)
    for joint in range(1, 24):
        joints[joint] += joints[parents[joint]]
    corners = 0.05 * np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)])
    vertices = (joints[:, None] + corners).reshape(-1, 3)
    faces = np.array([(0, 1, 2), (0, 3, 1), (0, 2, 3), (1, 3, 2)]) + 4 * np.arange(24)[:, None, None]
    shapes = np.zeros((len(vertices), 3, 10))
    shapes[..., 0] = 0.05 * vertices
    weights = np.eye(24).repeat(4, axis=0)
    path = tmp_path_factory.mktemp("model") / "toy.npz"
    np.savez(
        path,
        v_template=vertices,
        shapedirs=shapes,
        posedirs=np.zeros((len(vertices), 3, 207)),
        J_regressor=weights.T / 4,
        kintree_table=np.array([parents, np.arange(24)]),
        weights=weights,
        f=faces.reshape(-1, 3),
    )
    return path
