from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Cohort, Take, simulate_dataset
from gaitgen_ext.experiments.arms import ARMS, added_walks, perturbed
from gaitgen_ext.experiments.augment import augment
from gaitgen_ext.experiments.downstream import SETTINGS, cross_folds
from gaitgen_ext.experiments.people import make_scarce
from gaitgen_ext.metrics.classifiers import CLASSIFIERS, score_arms, tally
from gaitgen_ext.metrics.judge import Forest
from gaitgen_ext.metrics.networks import Head
from gaitgen_ext.motion.gait import gait_features

QUICK = {"classifiers": "clinical", "repeats": 1}


def test_augment_scores_every_classifier_and_arm_and_writes_balanced_datasets(tiny_run, cohort, tmp_path):
    rare = [record.name for record in cohort.split("train").records if record.label == "3"][2:]
    data = cohort.where(lambda record: record.name not in rare)
    (rows,) = augment(tiny_run, data, tmp_path, classifiers=CLASSIFIERS, repeats=1).values()
    assert list(rows) == [f"{name}/{arm}" for name in (*CLASSIFIERS, "mean") for arm in ARMS]
    assert all(rows[f"{name}/oversample"]["macro_f1"].value > 0.45 for name in CLASSIFIERS)  # chance is 0.25
    assert all(np.sum(rows[f"{name}/mix"]["macro_f1"].confusion) == len(cohort.split("test")) for name in CLASSIFIERS)
    for arm in ("generated", "mix"):
        balanced = gg.load_dataset(tmp_path / f"balanced_{arm}")
        assert len(set(Counter(record.label for record in balanced.split("train").records).values())) == 1
        assert [record for record in balanced.records if not record.synthetic] == list(data.records)
        assert {record.split for record in balanced.records if record.synthetic} == {"train"}
    assert "simulated" in (tmp_path / "report.html").read_text()


def test_mixes_of_scores_take_healthy_motion_from_everyone_and_pathology_from_their_class(tiny_run, cohort):
    real = list(cohort.split("train"))
    mixes = added_walks("mix", real, cohort.labels, gg.load(tiny_run), size=2, seed=0)
    motions = [cohort[walk.notes["motion"]] for walk in mixes]
    assert {walk.label for walk in motions} == {"0"}
    assert {walk.participant for walk in motions} == {walk.participant for walk in real}
    assert all(cohort[walk.notes["pathology"]].label == walk.label for walk in mixes)


@pytest.mark.parametrize(("healthy", "origin"), [("0", 0), ("3", 3), (None, 1.5)])
def test_alpha_leaves_a_mix_the_score_that_it_is_labelled_with(tiny_run, cohort, healthy, origin):
    labels = cohort.labels.model_copy(update={"healthy": healthy})
    mixes = added_walks("mix", list(cohort.split("train")), labels, gg.load(tiny_run), size=2, seed=0)
    moved = [(walk.notes["alpha"] - 1) * (int(walk.label) - origin) for walk in mixes]
    assert -0.25 <= min(moved) < -0.15 and 0.15 < max(moved) <= 0.25


def test_mixes_of_categories_take_motion_from_every_class_at_varied_alphas(tiny_run, cohort):
    categories = cohort.labels.model_copy(update={"ordered": False})
    mixes = added_walks("mix", list(cohort.split("train")), categories, gg.load(tiny_run), size=3, seed=0)
    assert {cohort[walk.notes["motion"]].label for walk in mixes} == set(categories.names)
    alphas = [walk.notes["alpha"] for walk in mixes]
    assert 0.4 <= min(alphas) < 0.6 and 1.1 < max(alphas) <= 1.3


@pytest.mark.parametrize("mirror", [False, True])
def test_classical_augmentation_mirrors_only_where_the_label_set_allows(mirror):
    walk, rng = Take(person={"arm_swing": (0.05, 0.4)}).walk(0), np.random.default_rng(0)
    changed = [perturbed(walk, mirror, rng) for _ in range(8)]
    stiff_left = {gait_features(one.joints, one.fps)["arm_swing_asymmetry"] < 0 for one in changed}
    assert stiff_left == ({True, False} if mirror else {True})


def test_the_classical_arm_varies_the_posture_unless_it_is_a_sign_of_severity(cohort):
    real = [Take(person={"stoop": stoop}).walk(0, label, participant=label) for label, stoop in (("0", 0), ("1", 0.5))]
    real = [replace(walk, label=walk.name) for walk in real]
    upright, bent = (gait_features(walk.joints, walk.fps)["stoop"] for walk in real)
    for ordered, moved in ((False, 0.25), (True, 0)):
        added = added_walks("classical", real, cohort.labels.model_copy(update={"ordered": ordered}), None, 41, 0)
        stoops = [gait_features(walk.joints, walk.fps)["stoop"] for walk in added if walk.label == "0"]
        assert (np.mean(stoops) - upright) / (bent - upright) == pytest.approx(moved, abs=0.12)


def test_any_scikit_learn_classifier_can_be_tested(tiny_run, cohort, tmp_path):
    own = {"near/est": KNeighborsClassifier(1), "constant": DummyClassifier(strategy="constant", constant=2)}
    (rows,) = augment(tiny_run, cohort, tmp_path / "out", classifiers=own, arms="weights", repeats=1).values()
    assert rows["near/est/weights"]["macro_f1"].value > 0.5 and rows["constant/real"]["accuracy"].value == 0.25
    with pytest.raises(gg.GaitError, match="other settings"):
        augment(tiny_run, cohort, tmp_path / "out", classifiers=[KNeighborsClassifier(2)], arms="weights", repeats=1)
    with pytest.raises(gg.GaitError, match="not a scikit-learn classifier"):
        augment(tiny_run, cohort, tmp_path / "other", classifiers=Ridge())


@pytest.mark.parametrize("learner", [Forest, Head])
def test_class_weights_really_favour_the_rare_class(learner):
    rng, labels = np.random.default_rng(0), np.repeat([0, 2], [380, 20])
    inputs, rare = rng.normal(size=(400, 1)) + (labels[:, None] > 0), rng.normal(1, size=(200, 1))
    plain, weighted = (np.mean(learner(inputs, labels, balanced).predict(rare) == 2) for balanced in (False, True))
    assert weighted > plain + 0.15


def test_heads_that_train_together_predict_as_they_would_alone():
    rng = np.random.default_rng(0)
    inputs, labels = rng.normal(size=(300, 8)), rng.integers(3, size=100)
    together = Head(inputs[:100], labels, True, [3, 4]).predict(inputs)
    alone = [Head(inputs[:100], labels, True, seed).predict(inputs) for seed in (3, 4)]
    assert np.mean(together == alone) > 0.99 > np.mean(together[0] == together[1])


def test_a_scarce_class_keeps_twenty_walks_of_one_person(cohort):
    records = tuple(replace(record, name=f"{record.name}_{n}") for record in cohort.records for n in range(15))
    data = replace(cohort, records=records)
    kept = make_scarce(data, "2").records
    assert list(Counter(record.participant for record in kept if record.label == "2").values()) == [20]
    assert [r for r in kept if r.label != "2"] == [r for r in data.split("train").records if r.label != "2"]


def test_the_scarce_protocol_retrains_only_the_tokenizer_and_only_on_the_scarce_data(cli, tiny_run, cohort, tmp_path):
    options = ["--scarce", "2,3", "--arms", "mix", "--classifiers", "statistics", "--repeats", 1, "--steps", 2]
    status, printed = cli("augment", tiny_run, "--data", cohort.root, "--out", tmp_path, *options)
    assert status == 0 and "Mean of the scarce classes" in printed and "Nothing scarce" in printed
    generator = gg.load(tmp_path / "runs/scarce-3")
    assert "mask" not in generator.finished and generator.config.tokenizer == gg.load(tiny_run).config.tokenizer
    seen = np.concatenate([walk.features for walk in make_scarce(cohort, "3")])
    everything = np.concatenate([walk.features for walk in cohort.split("train")])
    speed = 2  # a column that mirroring leaves as it is
    assert generator.mean[speed] == pytest.approx(seen[:, speed].mean(), rel=1e-3)
    assert generator.mean[speed] != pytest.approx(everything[:, speed].mean(), rel=0.03)


@pytest.mark.slow
def test_cross_dataset_settings_on_a_cohort_with_another_rate_and_fewer_classes(tiny_run, cohort, tmp_path):
    other = Cohort(name="clinic", classes=(0, 1, 2), fps=30, cadence=100, noise=0.004)
    target = simulate_dataset(tmp_path / "target", 3, 2, cohort=other)
    results = augment(tiny_run, cohort, tmp_path / "out", target=target, arms="generated,mix", **QUICK)
    assert list(results) == ["IDE", "EV", "TAA"]
    for rows in results.values():
        assert all(np.sum(figures["macro_f1"].confusion, axis=1).tolist() == [6, 6, 6, 0] for figures in rows.values())
        assert rows["clinical/real"]["macro_f1"].value > 0.5


@pytest.mark.parametrize("setting", SETTINGS)
def test_each_target_person_is_tested_once_and_never_fitted_on(cohort, setting):
    source, target = list(cohort.split("test")), list(cohort.split("train"))
    folds = list(cross_folds(setting, source, target))
    assert Counter(walk for _, tested in folds for walk in tested) == Counter(target)
    for fitted, tested in folds:
        assert not {walk.participant for walk in fitted} & {walk.participant for walk in tested}
        assert (source[0] in fitted, bool(set(fitted) & set(target))) == (setting != "ide", setting != "ev")


def test_leakage_is_refused(tiny_run, cohort, tmp_path):
    swapped = tuple(replace(record, split={"train": "test"}.get(record.split, "train")) for record in cohort.records)
    shared = cohort.where(lambda record: record.split != "train")
    nameless = replace(cohort, records=tuple(replace(record, participant=None) for record in cohort.records))
    for data, options, message in [
        (replace(cohort, records=swapped), {}, "the run was trained on"),
        (cohort, {"target": cohort}, "the run was trained on"),
        (replace(cohort, records=swapped), {"target": shared}, "both trained and tested on"),
        (nameless, {"target": nameless}, "trained on the recording"),
        (cohort, {"split": "train"}, "val or test"),
    ]:
        with pytest.raises(gg.GaitError, match=message):
            augment(tiny_run, data, tmp_path / "out", **options, **QUICK)
    assert not (tmp_path / "out").exists()


def test_intervals_resample_people_and_not_walks(cohort):
    """One of two people is always right and the other always wrong, so a resample may score anything."""
    truth, people = np.tile([0, 1], 100), np.repeat([0, 1], 100)
    predicted = np.where(people, 1 - truth, truth)[None]
    counts = {("c", arm): tally(own, truth, people, 4) for arm, own in (("real", truth[None]), ("mix", predicted))}
    figures = score_arms(counts, cohort.labels)["c/mix"]
    assert (figures["macro_f1"].value, figures["macro_f1"].interval) == (0.5, (0, 1))
    assert (figures["gain"].value, figures["gain"].interval) == (-0.5, (-1, 0))
