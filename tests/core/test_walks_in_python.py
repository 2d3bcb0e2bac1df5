"""Lists of walks in the place of a dataset, batches, and planted feet."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from torch.utils.data import DataLoader

import gaitgen_ext as gg
from gaitgen_ext.motion import features
from gaitgen_ext.motion.gait import foot_sliding


@pytest.fixture(scope="module")
def template(cohort, tmp_path_factory):
    return gg.train(cohort, tmp_path_factory.mktemp("template"), "template")


def test_a_list_gives_what_its_dataset_gives(cohort, template, tmp_path):
    pd.testing.assert_frame_equal(gg.measure(list(cohort)), gg.measure(cohort))
    run = gg.train(iter(cohort), tmp_path / "run", "template")
    assert (run.labels, run.simulated) == (cohort.labels, True)
    np.testing.assert_array_equal(run.generate("2")[0].features, template.generate("2")[0].features)
    from_list, from_folder = (gg.score(run.generate("2", 8), data) for data in (list(cohort), cohort.root))
    assert from_list["clinical_gap"].value == from_folder["clinical_gap"].value


def test_generated_walks_are_measured_viewed_and_studied_as_they_come(cohort, template, tmp_path):
    walks = template.generate("0", 3, speed=1.0) + template.generate("0", 3, speed=1.3)
    table = gg.measure(walks)
    assert table.walk.is_unique and set(table.origin) == {"generated from simulated"}
    assert table.speed[3:].mean() / table.speed[:3].mean() == pytest.approx(1.3, rel=0.05)
    assert "6 of 6 walks" in gg.view(walks, tmp_path / "page.html").read_text(encoding="utf-8")
    gg.build_study(list(cohort), walks, tmp_path / "study", per_class=1, seconds=2)


def test_labels_that_were_changed_are_inferred(cohort):
    assert gg.load_dataset([replace(cohort[0], label=name) for name in ("limp", "normal")]).labels.healthy == "normal"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda walk: [], "empty"),
        (lambda walk: [walk.joints], "not ndarray"),
        (lambda walk: None, "not NoneType"),
        (lambda walk: [walk, walk.at_rate(50)], "50 fps"),
        (lambda walk: [replace(walk, split="train"), replace(walk, split="test")], "both train and test"),
    ],
)
def test_a_bad_list_is_refused(cohort, make, cause):
    with pytest.raises(gg.GaitError, match=cause):
        gg.measure(make(cohort[0]))


def test_a_data_loader_gives_each_walk_once_and_padded(cohort):
    names = []
    for batch in DataLoader(cohort, batch_size=5, shuffle=True, collate_fn=cohort.collate):
        for row, walk in enumerate(map(cohort.__getitem__, batch["name"])):
            mask = batch["mask"][row]
            assert (batch["lengths"][row], batch["label"][row]) == (len(walk.features), int(walk.label))
            np.testing.assert_array_equal(batch["features"][row, mask], walk.features)
            np.testing.assert_array_equal(batch["joints"][row, mask], walk.joints)
            assert not batch["features"][row, ~mask].any()
        names += batch["name"]
    assert sorted(names) == sorted(record.name for record in cohort.records)


def test_planted_feet_slide_less_and_keep_the_path(cohort):
    poses = features.to_poses(cohort[0].features)
    poses[..., 2] += 0.15 * np.arange(len(poses))[:, None] / cohort.fps
    skating = replace(cohort[0], features=features.encode(poses, cohort.hip_order))
    (planted,) = gg.load_dataset(skating).with_feet_planted()
    assert foot_sliding(planted.joints, 25) < foot_sliding(skating.joints, 25) / 3 and planted.notes["feet_planted"]
    assert np.abs(planted.joints - skating.joints)[:, 0, ::2].max() < 0.02


def test_generate_plants_the_feet_of_a_dataset(cli, tiny_run, tmp_path):
    assert cli("generate", tiny_run, "--label", 1, "--plant-feet", "--out", tmp_path / "out")[0] == 0
    wanted = gg.load(tiny_run).generate("1")[0].with_feet_planted()
    np.testing.assert_array_equal(gg.load_dataset(tmp_path / "out")[0].features, wanted.features)
