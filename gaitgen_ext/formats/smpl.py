"""The SMPL body: plain kinematics on its rest pose, and the licensed model for users who have its file."""

import contextlib
import io
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.spatial.transform import Rotation

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError, require
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.formats.files import open_content, reading
from gaitgen_ext.formats.pickles import Inert
from gaitgen_ext.motion.skeleton import NAMES, PARENTS, bones

_LEFT_OFFSETS_CM = {
    "pelvis": (0, 0, 0),
    "hip": (6, -9, -2),
    "spine1": (0, 12, -4),
    "knee": (4, -39, 0),
    "spine2": (0, 14, 3),
    "ankle": (-2, -42, -4),
    "spine3": (0, 6, 0),
    "foot": (4, -6, 13),
    "neck": (0, 21, -3),
    "collar": (8, 11, -2),
    "head": (0, 9, 5),
    "shoulder": (12, 5, -1),
    "elbow": (26, -2, -3),
    "wrist": (27, 1, -1),
}
OFFSETS = np.array([_LEFT_OFFSETS_CM[name.split("_")[-1]] for name in NAMES]) / 100
"""(22, 3): each joint from its parent in the T-pose, in metres. Rounded and symmetric; the pelvis is at the origin."""
OFFSETS[["right" in name for name in NAMES], 0] *= -1

_MODEL_KEYS = ("v_template", "shapedirs", "posedirs", "J_regressor", "kintree_table", "weights", "f")
_SMPL_JOINTS = 24
_GENDERS = {"neutral": "neutral", "male": "male", "m": "male", "female": "female", "f": "female"}


def forward_kinematics(pose: np.ndarray, trans: np.ndarray, offsets: np.ndarray = OFFSETS) -> np.ndarray:
    """Joints (T, 22, 3) of axis-angle `pose`, (T, 22 or more, 3) or flattened, and root translation (T, 3)."""
    vectors = np.array(pose.reshape(len(pose), -1, 3)[:, : len(NAMES)].swapaxes(0, 1), dtype=np.float64, order="C")
    turns = Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix().reshape(len(NAMES), -1, 3, 3)
    joints = np.empty_like(vectors)
    joints[0] = trans + offsets[0]
    for joint, parent in enumerate(PARENTS[1:], start=1):
        joints[joint] = joints[parent] + turns[parent] @ offsets[joint]
        turns[joint] = turns[parent] @ turns[joint]
    return joints.swapaxes(0, 1)


def load_body_model(path: PathLike) -> Any:
    """The `smplx.SMPL` layer of a model file, .npz or .pkl. Neither chumpy nor any code in the file is run.

    Only the file's name tells its gender, as in SMPL_FEMALE.pkl, basicmodel_m_lbs_10.pkl or male/model.npz.
    """
    smplx = require("smplx", "smpl")
    path = Path(path)
    with reading(path), open_content(path, inert=("chumpy", "scipy.sparse")) as content:
        if missing := [key for key in _MODEL_KEYS if key not in content]:
            raise GaitError(f"it is not a SMPL model: it lacks {', '.join(missing)}")
        arrays = SimpleNamespace(**{key: _plain(content[key]) for key in _MODEL_KEYS})
        if len(arrays.J_regressor) != _SMPL_JOINTS:
            raise GaitError(f"the model has {len(arrays.J_regressor)} joints; use SMPL's, which has {_SMPL_JOINTS}")
        # smplx prints a warning for the usual 10 shape coefficients, and picks extra joints from a 6,890-vertex mesh.
        with contextlib.redirect_stdout(io.StringIO()):
            no_extras = dict.fromkeys(smplx.vertex_ids.vertex_ids["smplh"], 0)
            model = smplx.SMPL(str(path), data_struct=arrays, vertex_ids=no_extras, gender=_gender(path))
    return model.requires_grad_(False)


def _gender(path: Path) -> str:
    words = [*re.findall("[a-z]+", path.stem.lower()), path.absolute().parent.name.lower()]
    return next((_GENDERS[word] for word in words if word in _GENDERS), "neutral")


def model_offsets(model: Any, betas: np.ndarray | None = None) -> np.ndarray:
    """`OFFSETS` for a loaded model and a body shape. With them, `forward_kinematics` gives the model's own joints."""
    shape = np.zeros(0) if betas is None else betas[: model.num_betas]
    vertices = model.v_template.numpy() + model.shapedirs.numpy()[..., : len(shape)] @ shape
    rest = model.J_regressor.numpy()[: len(NAMES)] @ vertices
    return np.concatenate([rest[:1], bones(rest)])


def _plain(value: Any) -> np.ndarray:
    """The array behind a chumpy object or a sparse matrix."""
    if not isinstance(value, Inert):
        return np.array(value)
    state = value.state
    if "x" in state:
        return np.array(state["x"])
    matrix = csc_array((state["data"], state["indices"], state["indptr"]), state["_shape"], copy=True)
    matrix.check_format()
    limits.check(8 * matrix.shape[0] * matrix.shape[1], limits.FILE_BYTES, "bytes in one array")
    return matrix.toarray()
