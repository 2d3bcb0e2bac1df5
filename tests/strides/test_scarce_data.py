"""The models on the stride clock, with data that is scarce or odd. Training is brief, so only the pace is judged."""

from dataclasses import replace

import numpy as np
import pytest
from walking import measured, seconds_still

import gaitgen_ext as gg
from gaitgen_ext.data.simulator import Person, Take

UPDRS = gg.LabelSet.load("updrs")
MODELS = pytest.mark.parametrize("model", ["template", "gaitgen-plus"])
BRIEF = {"steps": 50, "lr": 0.01, "warmup": 5}
SMALL = {"drawn_layers": 1, "tokenizer.pathology_codes": 16, "stages": {"tokenizer": BRIEF, "mask": BRIEF}}


def walks_of(scores, people=3, takes=1):
    for who in range(people):
        person = Person.draw(np.random.default_rng(who))
        for score, number in ((score, number) for score in scores for number in range(takes)):
            take = Take(person=person, frames=70, phase=(who + number) / 3, timing=1, noise=0.001, seed=who + number)
            yield take.walk(score, f"p{who}_{score}_{number}", participant=f"p{who}")


def trained(model, walks, labels, folder):
    data = gg.write_dataset(folder / "data", walks, labels)
    return gg.train(data, folder / "run", model, "tiny", overrides=SMALL if model != "template" else {}, device="cpu")


def speeds(walks):
    return np.mean([measured(walk)["speed"] for walk in walks])


CASES = {
    "no healthy class": (lambda: walks_of([1, 3]), "13"),
    "one class": (lambda: walks_of([2]), "2"),
    "one patient": (lambda: [*walks_of([0]), *walks_of([3], people=1, takes=2)], "03"),
    "one walk a class": (lambda: walks_of([0, 3], people=1), "03"),
    "legs only": (lambda: (walk.without(["head", "left_wrist"]) for walk in walks_of([0, 3])), "03"),
}


@MODELS
@pytest.mark.parametrize("case", CASES)
def test_each_class_is_generated_and_mixed_at_its_own_speed(model, case, tmp_path):
    make, classes = CASES[case]
    walks = list(make())
    run = trained(model, walks, UPDRS.subset(classes), tmp_path)
    for label in classes:
        own = [walk for walk in walks if walk.label == label]
        assert speeds(run.generate(label, count=8)) == pytest.approx(speeds(own), rel=0.15)
        assert speeds(run.generate(label, speed=0.9 * speeds(own))) == pytest.approx(0.9 * speeds(own), rel=0.05)
    walkers = [walk for walk in walks if walk.label == classes[0]]
    mixed = run.mix_all(walkers, walks[-1:] * len(walkers))
    assert speeds(mixed) == pytest.approx(speeds(walks[-1:]), rel=0.1) and mixed[0].unseen == walks[0].unseen


@MODELS
@pytest.mark.parametrize("step", [0, 0.03], ids=["standing", "barely moving"])
def test_a_class_that_hardly_moves_stays_near_where_it_starts(model, step, tmp_path):
    def slow(number):
        person = Person(step_length=step, foot_lift=0.01, sway=0.005, twist=0.01, arm_swing=(0.02, 0.02))
        joints = Take(person=person, frames=70, phase=number / 3).joints(0)
        joints = joints if step else np.repeat(joints[:1], len(joints), axis=0)
        return gg.Walk.from_joints(f"slow{number}", joints, 25, label="3", participant=f"slow{number}")

    healthy = list(walks_of([0]))
    run = trained(model, [*healthy, *map(slow, range(3))], UPDRS.subset("03"), tmp_path)
    for walk in (*run.generate(3, count=3), run.decode(run.encode(slow(1))), run.mix(healthy[0], slow(1))):
        assert np.linalg.norm(walk.joints[-1, 0, ::2]) < 0.5 and seconds_still(walk) > 1.5, walk.name
    assert speeds(run.generate(0, count=8)) == pytest.approx(speeds(healthy), rel=0.15)


@MODELS
def test_a_continuous_score_sets_the_speed_between_its_anchors_too(model, tmp_path):
    labels = gg.LabelSet(classes=["low", "high"], continuous=True, edges=[0, 15, 30], anchors=[5, 25])
    walks = [
        replace(walk, label=labels.names[walk.notes["severity"] > 1.5], score=10 * walk.notes["severity"])
        for walk in walks_of([0, 1, 2, 3])
    ]
    run = trained(model, walks, labels, tmp_path)
    for score in (0, 10, 20, 30):
        made = run.generate(score, count=12)
        assert speeds(made) == pytest.approx(speeds(walk for walk in walks if walk.score == score), rel=0.15)
        assert made[0].score == score
    mixed = run.mix(walks[0], walks[-1])
    assert mixed.score == 30 and speeds([mixed]) == pytest.approx(speeds(walks[-1:]), rel=0.15)
