"""Phases and joint angles over the gait cycle."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import gaitgen_ext as gg
from gaitgen_ext.formats import c3d
from gaitgen_ext.ingest.importing import Importer, Options
from gaitgen_ext.ingest.single import read_walk
from gaitgen_ext.motion import cycle, events, gait
from gaitgen_ext.motion.skeleton import JOINT, mirror
from gaitgen_ext.motion.walker import Gait, walk_joints
from gaitgen_ext.report import cycles
from gaitgen_ext.report.document import Document

FPS = 50


def walker(phase=None, **style):
    """One stride a second unless a phase is given. The left heel strikes at whole numbers."""
    return walk_joints(Gait(**style), np.arange(6 * FPS) / FPS if phase is None else phase)


def features(joints, **known):
    return cycle.cycle_features(cycle.strides(joints, FPS, **known))


def hinged(left_knee):
    """Legs on hinges: the hips swing from -10 to 30 degrees, and the feet stay square to the shanks."""
    joints, phase = walker(), np.arange(6 * FPS) / FPS
    for side, shift, bend in (("left", 0, left_knee), ("right", 0.5, 60)):
        turn = 2 * np.pi * (phase - shift)
        hip = 10 + 20 * np.cos(turn)
        shank = hip - bend * (0.5 + 0.5 * np.cos(turn + 1.8)) ** 2
        place = joints[:, JOINT[f"{side}_hip"]]
        for part, length, angle in (("knee", 0.4, hip), ("ankle", 0.42, shank), ("foot", 0.14, shank + 70)):
            place = place + length * np.column_stack([0 * phase, -np.cos(np.radians(angle)), np.sin(np.radians(angle))])
            joints[:, JOINT[f"{side}_{part}"]] = place
    return joints


@pytest.mark.parametrize("heading", [0, 100, 200])
def test_angles_are_those_of_the_hinges_and_a_stiff_knee_stays_on_its_side(heading):
    joints = hinged(left_knee=20) @ Rotation.from_euler("y", heading, degrees=True).as_matrix()
    found = features(joints)
    expected = {
        "knee_max_left": 20,
        "knee_max_right": 60,
        "hip_min_left": -10,
        "hip_max_right": 30,
        "ankle_max_left": 0,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1)
    assert features(mirror(joints))["knee_max_right"] == pytest.approx(20, abs=1)


def test_a_longer_stance_is_measured_as_longer():
    brisk, careful = (features(walker(stance=share)) for share in (0.58, 0.72))
    assert (brisk["stance_left"], careful["stance_left"]) == pytest.approx((58, 72), abs=3.5)
    assert careful["double_support"] == pytest.approx(careful["stance_left"] + careful["stance_right"] - 100, abs=0.5)
    assert careful["swing_right"] == 100 - careful["stance_right"]


def test_stride_time_variability_is_that_of_the_strides():
    times = np.array([1, 1.1, 0.95, 1.2, 1, 0.9, 1.15, 1, 1.05, 0.92, 1.1, 1])
    phase = np.interp(np.arange(0, times.sum(), 1 / FPS), np.append(0, times.cumsum()), np.arange(13))
    left = [stride for stride in cycle.strides(walker(phase), FPS) if stride.side == 0]
    assert cycle.cycle_features(left)["stride_time_cv"] == pytest.approx(
        100 * times[1:-1].std(ddof=1) / times[1:-1].mean(), rel=0.15
    )
    assert features(walker())["stride_time_cv"] < 0.5


def test_a_trial_that_barely_holds_one_stride_gives_it():
    (stride,) = cycle.strides(walker(np.arange(-0.1, 1.08, 1 / FPS)), FPS)
    assert (stride.side, stride.stop - stride.start) == (0, pytest.approx(1, abs=0.01))


def test_marked_events_take_the_place_of_estimates():
    marked = {"left_strike": [2.0, 3.0], "left_off": [2.55], "right_strike": [2.5], "right_off": [2.1]}
    (left,) = (stride for stride in cycle.strides(walker(), FPS, marked) if stride.side == 0)
    assert (left.start, left.stop, left.stance, left.double_support) == pytest.approx((2, 3, 55, 15))


@pytest.mark.parametrize("joints", [walker()[[0] * 60], walker()[:2], walker() * np.nan])
def test_a_walk_without_strides_has_no_figures(joints):
    assert np.isnan([*features(joints).values()]).all()


def test_measure_gives_curves_and_leaves_out_what_was_not_seen(tmp_path):
    whole = gg.Walk.from_joints("whole", hinged(20), FPS, columns={"age": 71, "speed": "slow"})
    legs = replace(whole.without(["left_foot", "neck"]), name="legs")
    data = gg.write_dataset(tmp_path / "data", [whole, legs], gg.LabelSet.load("updrs"), source="recorded")
    table = gg.measure(data, curves=tmp_path / "curves.csv").set_index("walk")
    assert table.loc["legs", ["arm_swing", "stoop", "ankle_range_left"]].isna().all()
    assert table.loc["whole", ["arm_swing", "stoop", "ankle_range_left"]].notna().all()
    assert table.loc["whole", ["age", "speed (table)", "events"]].tolist() == [71, "slow", "estimated"]
    curves = pd.read_csv(tmp_path / "curves.csv").set_index(["walk", "joint", "side"]).loc[:, "0":"100"].sort_index()
    assert curves.loc["legs", "knee"].max(axis=1).tolist() == pytest.approx([20, 60], abs=1)
    assert len(curves) == 10


def test_the_report_draws_each_class_with_its_own_band(tmp_path):
    def walks(label, *bends):
        return [gg.Walk.from_joints("", hinged(bend), FPS, label=label) for bend in bends]

    band = cycles.band(walks("a", 20, 40))
    assert (band.mean[0, 1].max(), band.spread[0, 1].max(), band.spread[1, 1].max()) == pytest.approx(
        (30, 10, 0), abs=1
    )
    labels, document = gg.LabelSet(classes=["a", "$<b>$", "c"]), Document(tmp_path, simulated=False)
    still = gg.Walk.from_joints("", walker()[[0] * 60], FPS, label="$<b>$")
    cycles.add_cycles(document, walks("a", 20) + walks("$<b>$", 30) + walks("c", 30), [*walks("a", 40), still], labels)
    page = document.write("", "", []).read_text()
    assert page.count("<svg") == 2 and "<b>" not in page


@pytest.mark.parametrize("name", ["events_1", "events_2"])
@pytest.mark.parametrize("hidden", [(), ("HJC", "FEP", "FEO", "AJC", "TIO")], ids=["joint centres", "markers"])
def test_angles_follow_those_that_plug_in_gait_stored(real_data, name, hidden):
    (take,) = c3d.read(real_data / f"labs/{name}.c3d")
    shown = replace(take, points=["" if point[1:] in hidden else point for point in take.points])
    (walk,) = Importer(Options()).convert(name, shown).walks
    stored = [[take.points.index(f"{side}{joint}Angles") for joint in ("Hip", "Knee", "Ankle")] for side in "LR"]
    error = cycle.sagittal_angles(gait.follow(walk.joints, walk.fps).joints) - take.motion[:-1, stored, 0]
    assert (np.nanstd(error, axis=0) < 3.2).all()
    assert (np.abs(np.nanmean(error, axis=0)) < [12, 3.5, 12]).all()


@pytest.mark.parametrize("options", [{}, {"resample": 30}])
def test_a_c3d_files_events_give_its_phases(real_data, tmp_path, options):
    data = gg.prepare(real_data / "labs/events_1.c3d", tmp_path / "data", **options)
    row = gg.measure(gg.prepare(data.root, tmp_path / "again", resample=50)).iloc[0]
    # The file marks left strikes at 1.57 and 2.42 s around a toe-off at 2.06 s, and 1.17, 2.00 and 1.64 s on the right.
    assert (row.stance_left, row.stance_right, row.events) == (
        pytest.approx(4900 / 85),
        pytest.approx(4700 / 83),
        "marked",
    )


@pytest.mark.parametrize("file", ["labs/events_1", "c3d/figshare_pd_SUB05_off_walk_8", "c3d/fukuchi_WBDS19walkT01"])
def test_estimated_phases_are_near_the_marked_ones(real_data, file):
    walk = read_walk(real_data / f"{file}.c3d")
    marked, estimated = (cycle.strides(walk.joints, walk.fps, known) for known in (walk.notes[events.NOTE], None))
    assert np.mean([s.stance for s in estimated]) == pytest.approx(np.mean([s.stance for s in marked]), abs=2)


@pytest.mark.parametrize("stopped_at", [3.05, 3.3])
def test_a_stride_that_holds_a_pause_is_left_out(stopped_at):
    phase = np.interp(np.arange(9 * FPS) / FPS, [0, stopped_at, stopped_at + 2, 9], [0, stopped_at, stopped_at, 7])
    found, steady = features(walker(phase)), features(walker())
    assert found["stride_time"] == pytest.approx(1, abs=0.01)
    assert found["stride_time_cv"] < 2
    for name in ("stance_left", "stance_right", "double_support", "knee_range_left"):
        assert found[name] == pytest.approx(steady[name], abs=1)
