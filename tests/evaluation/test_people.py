"""Who trains and who tests, in folds and in draws of a few patients."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaitgen_ext as gg
from gaitgen_ext.experiments.people import everybody, folds, patient_draws
from gaitgen_ext.metrics.classifiers import score_arms, tally


def study(cohort, classes_of):
    """A dataset's records alone: each person has one walk of each of their classes."""
    records = [
        replace(cohort.records[0], name=f"{person}_{label}", participant=f"p{person}", label=label, split="train")
        for person, labels in enumerate(classes_of)
        for label in labels
    ]
    return replace(cohort, records=tuple(records))


def classes_by_person(data, split):
    found = defaultdict(set)
    for record in data.split(split).records:
        found[record.participant].add(record.label)
    return found


@pytest.mark.parametrize("paired", [False, True])
def test_a_draw_has_its_patients_and_controls_and_everybody_else_tests_in_turn(cohort, paired):
    draws = patient_draws(study(cohort, ["0123"] * 6), 1, 2, paired, draws=6, seed=0)
    own = {"0"} if paired else set()
    for draw in draws:
        training, tested = classes_by_person(draw, "train"), classes_by_person(draw, "test")
        assert sorted(map(sorted, training.values())) == sorted([["0"], ["0"], *(sorted({c} | own) for c in "123")])
        assert list(tested.values()) == [set("0123")] and not training.keys() & tested.keys()
    assert len({person for draw in draws for person in classes_by_person(draw, "test")}) == 6


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 3), st.lists(st.integers(1, 4), min_size=4, max_size=4), st.integers(0, 99))
def test_in_a_clinic_with_one_class_a_person_every_class_is_drawn_and_tested(cohort, patients, spare, seed):
    sizes = {label: (2 if label == "0" else patients) + more for label, more in zip("0123", spare, strict=True)}
    data = study(cohort, Counter(sizes).elements())
    for draw in patient_draws(data, patients, 2, False, 3, seed):
        assert Counter(record.label for record in draw.split("test").records) == dict(zip("0123", spare, strict=True))
    dealt = folds(data, 2)
    assert Counter(r.name for fold in dealt for r in fold.split("test").records) == Counter(
        r.name for r in data.records
    )
    assert all({record.label for record in fold.split("test").records} == set("0123") for fold in dealt)


@pytest.mark.parametrize(
    ("people", "paired", "message"),
    [
        (["0123"] * 5, False, "needs 5 different ones"),
        ("00011223", False, "3 1 "),
        ("000112233", True, "healthy walks"),
    ],
)
def test_too_few_people_are_refused(cohort, people, paired, message):
    with pytest.raises(gg.GaitError, match=message):
        patient_draws(study(cohort, people), 1, 2, paired, 6, 0)


def test_folds_need_people_and_validation_spares_the_test_people(cohort):
    nameless = replace(cohort, records=tuple(replace(record, participant=None) for record in cohort.records))
    for call, message in [
        (lambda: everybody(nameless, "test", "--cv"), "participant"),
        (lambda: folds(cohort, 7), "from 2 to that"),
        (lambda: folds(study(cohort, "0011223"), 2), "too few people with the class '3'"),
    ]:
        with pytest.raises(gg.GaitError, match=message):
            call()
    assert {record.split for record in everybody(cohort, "val", "--cv").records} == {"train", "val"}


def test_the_gap_closed_is_each_classifiers_share_and_then_their_mean(cohort):
    truth = np.tile([0, 1], 50)

    def wrong(count):
        return tally(np.where(np.arange(100) < count, 1 - truth, truth)[None], truth, np.arange(100), 4)

    errors = {"a": (40, 40, 20, 0), "b": (20, 20, 22, 10)}
    arms = ("real", "weights", "mix", "ceiling")
    counts = {(name, arm): wrong(n) for name, own in errors.items() for arm, n in zip(arms, own, strict=True)}
    rows = score_arms(counts, cohort.labels)
    assert [rows[f"{name}/mix"]["gap_closed"].value for name in ("a", "b", "mean")] == pytest.approx([0.5, -0.2, 0.15])


def test_few_patients_train_only_the_tokenizer_on_the_drawn_people(cli, cohort, tmp_path):
    options = ["--patients", 1, "--draws", 2, "--preset", "tiny", "--steps", 1]
    status, printed = cli("augment", "gaitgen-plus", "--data", cohort.root, "--out", tmp_path, *options)
    assert status == 0 and "Share of the gap closed" in printed and "gaitgen-plus, with preset tiny" in printed
    (rows,) = gg.augment("gaitgen-plus", cohort, tmp_path, patients=1, draws=2, preset="tiny", steps=1).values()
    assert np.sum(rows["forest/mix"]["macro_f1"].confusion) == 2 * len(cohort) / 6
    assert list(rows["mean/ceiling"]["macro_f1"].parts) == ["draw 1", "draw 2"]
    assert rows["mean/ceiling"]["macro_f1"].value > rows["mean/weights"]["macro_f1"].value
    people = {record.participant for record in cohort.records}
    for run in map(gg.load, (tmp_path / "runs").iterdir()):
        assert run.finished == ("template", "tokenizer") and sum(map(run.trained_on, people)) == 5


def test_folds_retrain_a_runs_recipe_and_pool_every_walk(tiny_run, cohort, tmp_path):
    (rows,) = gg.augment(tiny_run, cohort, tmp_path, cv=2, arms="generated", steps=1).values()
    assert np.sum(rows["dynamics/generated"]["macro_f1"].confusion) == len(cohort)
    assert rows["mean/real"]["macro_f1"].value > 0.6 and len(list((tmp_path / "runs").iterdir())) == 2
