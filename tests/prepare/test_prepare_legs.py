"""Recordings that lack the arms, the trunk, the head or the toes."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gaitgen_ext import GaitError, Walk
from gaitgen_ext.ingest.prepare import prepare
from gaitgen_ext.motion.mapping import bind, shipped_rigs
from gaitgen_ext.motion.skeleton import JOINT, pair
from gaitgen_ext.motion.unseen import PARTS, describe

UPPER = PARTS["trunk"] + PARTS["arms"]
LEGS = pair("hip") + pair("knee") + pair("ankle")


def blanked(joints, names, frames=slice(None)):
    joints = joints.copy()
    joints[frames, [JOINT[name] for name in names]] = np.nan
    return joints


def legs_of(walk):
    """Relative to the start and to the direction of travel, since hips alone face a little differently at first."""
    joints = walk.joints[:, LEGS] - walk.joints[0, LEGS].mean(axis=0)
    x, _, z = walk.joints[-1, 0]
    return joints @ Rotation.from_euler("y", np.arctan2(x, z)).as_matrix()


@pytest.mark.parametrize(
    ("lacking", "words"),
    [(UPPER, "trunk and arms"), (PARTS["arms"], "arms"), (UPPER + PARTS["toes"], "trunk, arms and toes")],
)
@pytest.mark.parametrize(
    "axes",
    [np.eye(3), 1000 * np.eye(3)[:, [2, 0, 1]], np.diag([-100, 100, 100]), Rotation.from_euler("x", 0.2).as_matrix()],
    ids=["plain", "z up in mm", "left-handed in cm", "tilted"],
)
def test_the_legs_come_out_as_they_do_with_a_whole_body(imported, straight, lacking, words, axes):
    (walk,) = imported(blanked(straight, lacking) @ axes, fps=30)
    assert describe(walk.unseen) == words
    assert np.abs(legs_of(walk) - legs_of(Walk.from_joints("", straight, 30))).max() < 0.03
    assert (walk.joints[:, pair("foot"), 2] > walk.joints[:, pair("ankle"), 2]).mean() > 0.9
    features = walk.gait_features()
    assert np.isnan(features["arm_swing"]) and np.isnan(features["stoop"]) == ("trunk" in words)
    assert features["cadence"] == pytest.approx(110, abs=2)


def test_the_placeholder_holds_nothing_of_the_joints_that_it_replaces(straight):
    waving = straight.copy()
    waving[:, [JOINT[name] for name in UPPER]] += np.random.default_rng(0).normal(0, 0.02, (len(straight), 13, 3))
    first, second = (Walk.from_joints("", joints, 30, unseen=["neck"]) for joints in (straight, waving))
    assert np.array_equal(first.features, second.features)
    hips, shoulders = (np.diff(first.joints[:, pair(part)], axis=1)[:, 0] for part in ("hip", "shoulder"))
    assert np.arctan2(-hips[:, 2], -hips[:, 0]) == pytest.approx(
        np.arctan2(-shoulders[:, 2], -shoulders[:, 0]), abs=0.02
    )
    whole = Walk.from_joints("", straight, 30)
    assert np.abs(whole.without(["neck"]).joints - whole.joints)[:, first.seen].max() < 1e-4


@pytest.mark.parametrize("frames", [slice(0, 25), slice(30, 60), slice(70, None)])
def test_a_lost_head_or_toe_costs_no_frames(imported, straight, frames):
    (walk,) = imported(blanked(straight, ["head", "left_foot"], frames), fps=30)
    error = np.linalg.norm(walk.joints - Walk.from_joints("", straight, 30).joints, axis=-1)
    assert walk.unseen == ()
    assert error[:, JOINT["head"]].max() < 0.03 and error[:, JOINT["left_foot"]].mean() < 0.03


def test_toes_that_were_mostly_lost_are_unseen(imported, straight):
    (walk,) = imported(blanked(straight, ["right_foot"], slice(30, None)), fps=30)
    assert (len(walk.joints), walk.unseen) == (len(straight) - 1, PARTS["toes"])


def test_one_missing_point_is_named():
    names = [side + part for side in "LR" for part in ("ASI", "KNE", "ANK", "TOE")]
    assert describe(bind(shipped_rigs(), [*names, "SACR"]).unseen) == "trunk and arms"
    with pytest.raises(GaitError, match=r"no point \w+ \(or [^)]*SACR.* without which nothing gives left_hip"):
        bind(shipped_rigs(), [*names, "TAILBONE"])
    with pytest.raises(GaitError, match=r"no point RANK[^,]*, without which nothing gives right_ankle \("):
        bind(shipped_rigs(), [name for name in [*names, "SACR"] if name != "RANK"])


def test_a_merge_has_the_joints_of_both_but_one_lost_marker_costs_only_its_walk(source, straight, tmp_path, caplog):
    takes = straight + np.random.default_rng(0).normal(0, 1e-3, (4, *straight.shape))
    for name, joints in zip("abc", (*takes[:2], blanked(takes[2], ["left_wrist"])), strict=True):
        np.save(source / f"{name}.npy", joints)
    whole = prepare(source, tmp_path / "both" / "whole", fps=30)
    assert ([walk.name for walk in whole], whole.unseen) == (["a", "b"], ())
    assert "no point left_wrist" in (whole.root / "prepare.csv").read_text()
    np.save(tmp_path / "d.npy", blanked(takes[3], UPPER))
    legs = prepare(tmp_path / "d.npy", tmp_path / "both" / "legs", fps=30)
    merged = prepare(tmp_path / "both", tmp_path / "merged")
    assert [walk.unseen for walk in merged] == [legs.unseen] * 3
    assert "have no trunk and arms" in caplog.text and "2 of 3 lose theirs" in caplog.text
    assert np.array_equal(merged["d"].features, legs["d"].features)
    assert np.ptp(merged["a"].joints[:, JOINT["right_wrist"], 2] - merged["a"].joints[:, 0, 2]) < 0.1
