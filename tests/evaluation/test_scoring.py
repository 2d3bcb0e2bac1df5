"""The scores of runs whose right figures are known, because they are rigged: each cheat must be caught."""

from dataclasses import replace

import numpy as np
import pytest

import gaitgen_ext as gg
from gaitgen_ext.data.provenance import Seen
from gaitgen_ext.data.simulator import Cohort, resimulate, simulate_dataset
from gaitgen_ext.metrics.donors import score_donors
from gaitgen_ext.metrics.generation import generate_sets, score_clinical, score_generation
from gaitgen_ext.metrics.metric import plain
from gaitgen_ext.metrics.reference import Reference, real_walks
from gaitgen_ext.metrics.tokenizer import score_tokenizer
from gaitgen_ext.metrics.transfer import score_mixing
from gaitgen_ext.motion.features import POSITIONS, ROOT_STEP
from gaitgen_ext.motion.gait import foot_sliding


class Rigged:
    """A lossless tokenizer. Its motion latent is noise and its pathology latent the label that the encoder is told."""

    can_mix = True
    std = np.ones(263)
    seen = Seen([])
    unseen = ()

    def __init__(self, reference, mix=None, sample=None, strip=lambda walk: walk):
        self.labels, self.fps, self.codebook_sizes = reference.labels, reference.data.fps, {"motion": 10}
        self._walks = {walk.name: walk for walk in (*reference.training, *reference.held_out)}
        self._mix, self._sample, self._strip, self._rng = mix, sample, strip, np.random.default_rng(0)

    def encode_all(self, walks, blind=False):
        tokens = {"motion": np.array([[0, 0], [1, 0], [2, -1]])}
        return [
            gg.Latents(
                self._rng.normal(size=(3, 2)),
                np.tile(np.eye(4)[0 if blind else int(walk.label)], (3, 1)),
                len(walk.features),
                name=walk.name,
                tokens=tokens,
            )
            for walk in walks
        ]

    def decode_all(self, latents, alpha=1):
        """The head comes out 22 mm too high, or 110 mm without the motion latent."""
        if alpha == 0:
            return [self._strip(self._walks[one.name]) for one in latents]
        return [self._raised(self._walks[one.name], 0.022 if one.motion.any() else 0.11) for one in latents]

    @staticmethod
    def _raised(walk, metres):
        features = walk.features.copy()
        features[:, POSITIONS.start + 3 * 14 + 1] += metres
        return replace(walk, features=features)

    def mix_all(self, motions, pathologies, alpha=1):
        return [*map(self._mix, motions, pathologies)] if alpha else [*map(self._strip, motions)]

    def sample(self, labels, frames, seed):
        return map(self._sample, labels)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    cohort = Cohort(spread=0, seconds=(4, 4))
    return Reference(simulate_dataset(tmp_path_factory.mktemp("rigged") / "data", 10, 3, cohort=cohort))


@pytest.fixture(scope="module")
def ideal(reference):
    return score_tokenizer(Rigged(reference, mix=lambda a, b: resimulate(a, int(b.label))), reference)


def test_reconstruction_pore_and_codebook_use_have_their_known_values(ideal):
    assert ideal["mpjpe"].value == pytest.approx(22 / 22, rel=1e-3)
    assert ideal["accl"].value == pytest.approx(0, abs=1e-2)
    assert ideal["pore"].value == pytest.approx((110 - 22) / 22, rel=1e-3)
    assert ideal["codebook_use_motion"].value == pytest.approx((3 + 1) / 2 / 10)


def test_a_latent_that_only_repeats_the_label_passes_pmpg_but_not_its_blind_form(ideal):
    assert ideal["pathology_f1"].value == 1
    assert ideal["motion_probe"].value < 0.45
    assert ideal["pmpg"].value == pytest.approx(1 - ideal["motion_f1"].value)
    assert ideal["ds"].value == pytest.approx((4 * ideal["pmpg"].value) ** 0.5, rel=1e-3)
    assert ideal["pathology_f1_blind"].value < 0.25
    assert ideal["pmpg_blind"].value < 0.15


def test_a_class_that_the_latents_moments_hide_is_still_read_from_the_stripped_walks(reference, ideal):
    clean = score_tokenizer(Rigged(reference, mix=lambda a, b: a, strip=lambda walk: resimulate(walk, 0)), reference)
    assert ideal["stripped_probe"].value > 0.85 and clean["stripped_probe"].value < 0.45


def test_mixes_that_glide_show_in_their_foot_sliding(reference):
    def gliding(walk, _):
        features = walk.features.copy()
        features[:, ROOT_STEP.stop - 1] += 0.5 / walk.fps
        return replace(walk, features=features)

    figures = score_mixing(Rigged(reference, mix=gliding), reference)
    planted = np.mean([foot_sliding(walk.joints, walk.fps) for walk in reference.held_out if walk.label == "0"])
    assert figures["mix_sliding_healthy"].value == pytest.approx(0.5 / planted, rel=0.25)


def test_a_mix_that_is_its_motion_donor_transfers_nothing(reference, ideal):
    copy = score_mixing(Rigged(reference, mix=lambda a, b: a), reference)
    for kind in ("healthy", "impaired"):
        assert ideal[f"transfer_{kind}"].value > 0.85 and copy[f"transfer_{kind}"].value < 0.15
        assert copy[f"mix_sliding_{kind}"].value == 1


@pytest.mark.parametrize(
    ("severity", "order", "gap"),
    [
        (lambda a, b: b.notes["severity"], 1, (0, 0)),
        (lambda a, b: int(b.label), 0.5, (0.05, 0.3)),
        (lambda a, b: 0.95 * (int(b.label) + (int(b.label) - b.notes["severity"]) / 3), 0, (0.1, 0.5)),
        (lambda a, b: a.notes["severity"], 0.5, (0.999, 1.001)),
    ],
    ids=["the donor", "its label", "the reverse", "no change"],
)
def test_only_a_mix_that_follows_the_donor_orders_them(cohort, severity, order, gap):
    reference = Reference(cohort, "train")
    figures = score_donors(Rigged(reference, mix=lambda a, b: resimulate(a, severity(a, b))), reference)
    assert figures["donor_order"].value == order
    assert gap[0] <= figures["donor_gap"].value <= gap[1]


def test_donors_of_one_severity_are_not_scored(ideal):
    assert not {"donor_order", "donor_gap"} & set(ideal)


def replay(walks):
    rng = np.random.default_rng(0)
    return lambda label: rng.choice([walk for walk in walks if walk.label == label])


def test_replayed_training_walks_reach_the_floor_but_are_not_new(reference):
    figures = score_generation(Rigged(reference, sample=replay(reference.training)), reference)
    for name in ("ave", "aamd", "asmd", "frechet"):
        assert figures[name].value == pytest.approx(figures[name].floor.value, rel=0.35)
    assert figures["ave"].count == 10 and set(figures["ave"].classes) == {"0", "1", "2", "3"}
    assert figures["adherence"].value == 1 and figures["smooth"].value == 1
    assert figures["nearest"].value < 1 and figures["new"].value == 0


def test_other_people_are_new_and_jitter_is_not_smooth(reference):
    strangers = replay(reference.held_out)
    assert score_generation(Rigged(reference, sample=strangers), reference, repeats=3)["new"].value == 1

    def jittery(label):
        walk = strangers(label)
        return replace(
            walk, features=walk.features + np.resize([0.004, -0.004], len(walk.features))[:, None].astype("f4")
        )

    assert score_generation(Rigged(reference, sample=jittery), reference, repeats=1)["smooth"].value == 0


def test_walks_of_the_wrong_class_fail_adherence_and_a_small_sample_is_flagged(reference, caplog):
    other = replay(reference.training)
    run = Rigged(reference, sample=lambda label: replace(other(str(3 - int(label))), label=label))
    figures = score_generation(run, reference, repeats=2)
    assert figures["adherence"].value == 0 and figures["adherence"].floor.value > 0.8
    assert figures["aamd"].value > 3 * figures["aamd"].floor.value
    assert "Small sample" in caplog.text


def test_what_is_fitted_on_real_walks_comes_out_the_same_every_time(reference):
    first, again = reference.held_out_profile, Reference(reference.data).held_out_profile
    assert np.array_equal(first.embedding, again.embedding) and np.array_equal(first.judged, again.judged)


def test_the_judge_cannot_see_a_clips_length(reference):
    walks = real_walks(reference.data, "val")
    shorter = [replace(walk, features=walk.features[10:-10]) for walk in walks]
    whole, cut = reference.profile(walks), reference.profile(shorter)
    assert np.array_equal(whole.judged, cut.judged)
    assert cut.embedding == pytest.approx(whole.embedding, abs=0.2)


def test_a_reference_that_has_scored_other_walks_gives_the_figures_of_a_fresh_one(reference):
    fresh, walks = Reference(reference.data, reference.split), reference.training[::2]
    for others in (reference.training[1::2], reference.training[::3]):
        score_clinical(reference.profile(others), reference)
    used, new = (plain(score_clinical(own.profile(walks), own)) for own in (reference, fresh))
    assert used == new


def test_a_model_that_knows_pace_from_length_is_not_told_the_held_out_lengths(reference):
    """Each class's training walks get lengths of their own here, which no held-out walk has."""
    lengths = {label: {60 + 10 * int(label), 61 + 10 * int(label)} for label in reference.labels.names}
    cut = Reference(reference.data)
    cut.training = [
        replace(walk, features=walk.features[: min(lengths[walk.label]) + number % 2])
        for number, walk in enumerate(cut.training)
    ]
    run, asked = Rigged(cut), {}

    def sample(labels, frames, seed):
        for label, length in zip(labels, frames, strict=True):
            asked.setdefault(str(label), set()).add(length)
        return cut.held_out[:1]

    run.sample = sample
    generate_sets(run, cut, 5, 240, 0)
    assert asked == lengths
