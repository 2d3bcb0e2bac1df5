import numpy as np
import pytest

from gaitgen_ext.data.simulator import Take
from gaitgen_ext.ingest.prepare import prepare
from gaitgen_ext.motion.skeleton import JOINT


@pytest.fixture(scope="session")
def stroll():
    """Makes the joints of a straight walk along +z, in metres with y up. Its left arm is stiff."""

    def make(frames=90, fps=30):
        joints = Take(frames=frames, fps=fps).walk(0, "stroll").joints.astype(float)
        shoulder = joints[:, JOINT["left_shoulder"]]
        joints[:, JOINT["left_elbow"]] = shoulder + np.array([0.04, -0.25, 0])
        joints[:, JOINT["left_wrist"]] = shoulder + np.array([0.06, -0.51, 0.03])
        return joints

    return make


@pytest.fixture(scope="session")
def straight(stroll):
    """Three seconds at 30 fps. Do not change it."""
    return stroll()


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@pytest.fixture
def imported(source, tmp_path_factory):
    """Prepares `source`, with an array saved in it first if one is given."""

    def run(array=None, **options):
        if array is not None:
            np.save(source / "walk.npy", array)
        return prepare(source, tmp_path_factory.mktemp("data"), **options)

    return run


@pytest.fixture(scope="session")
def speed():
    """A walk's speed in the person's own metres a second."""
    return lambda walk: np.hypot(*walk.joints[-1, 0, ::2]) * walk.scale * walk.fps / (len(walk.joints) - 1)
