import numpy as np
import pytest

from gaitgen_ext.data.simulator import Take
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.exporting.export import export
from gaitgen_ext.motion.gait import foot_sliding, gait_features, mean_acceleration
from gaitgen_ext.motion.planting import plant_feet
from gaitgen_ext.motion.skeleton import bones


def drifting(severity, direction=(0, 0, 1)):
    """A walk at 25 fps, and the same with 5 cm/s of drift."""
    joints = Take().walk(severity, "a").joints
    return joints, joints + np.outer(np.arange(len(joints)) * 0.05 / 25, direction)[:, None]


@pytest.mark.parametrize("severity", [0, 3])
@pytest.mark.parametrize("direction", [(0, 0, 1), (0, 0, -1), (1, 0, 0)])
def test_drift_raises_the_sliding_and_clean_up_removes_it(severity, direction):
    steady, sliding = drifting(severity, direction)
    planted = plant_feet(sliding, 25)
    assert foot_sliding(sliding, 25) > foot_sliding(steady, 25) + 0.03
    assert foot_sliding(planted, 25) < 0.2 * foot_sliding(sliding, 25)
    assert mean_acceleration(planted, 25) < 1.25 * mean_acceleration(sliding, 25)
    np.testing.assert_allclose(*(np.linalg.norm(bones(joints), axis=-1) for joints in (planted, sliding)), atol=1e-5)
    np.testing.assert_allclose(planted[:, 0, ::2], sliding[:, 0, ::2])
    assert gait_features(planted, 25)["cadence"] == pytest.approx(gait_features(sliding, 25)["cadence"], rel=0.03)


@pytest.mark.parametrize("severity", [0, 3])
def test_a_walk_that_does_not_slide_is_left_alone(severity):
    steady, _ = drifting(severity)
    assert np.linalg.norm(plant_feet(steady, 25) - steady, axis=-1).mean() < 0.002


def test_clean_up_is_opt_in_and_keeps_the_uncorrected_motion(tmp_path, read_back):
    walk = Walk.from_joints("a", drifting(2)[1], 25)
    (plain,) = export([walk], tmp_path / "plain", "bvh")
    (planted,) = export([walk], tmp_path / "planted", "bvh", plant_feet=True)
    assert foot_sliding(read_back(plain)[0], 25) > 0.04 > 0.01 > foot_sliding(read_back(planted)[0], 25)
    assert (tmp_path / "planted/uncorrected/a.bvh").read_bytes() == plain.read_bytes()
