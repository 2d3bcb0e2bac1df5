"""What each metric is called in a report, and how to read it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from markupsafe import Markup


class Entry(NamedTuple):
    title: str
    better: str
    """↓, ↑, or ≈ where real walks set the target."""
    meaning: str
    level: str = ""
    """Its chance level or its ideal, unless the value of real walks beside it says enough."""


_ZERO, _ONE, _HALF = "0 is ideal", "1 is ideal", "Chance is 0.5"
_ACCURACY, _F1 = "Always naming the commonest class scores {commonest:.2f}", "Chance is about {even:.2f}"
_GAP_OF_F1 = "0 is no separation"
_SLIDING = "The ground speed of the stillest ankle or toe"
_FLOOR_ERROR = "How far the lowest foot is above or under the floor"
_UNDER_FLOOR = "The share of frames with a toe over 1 cm under it"
_CONSISTENCY = "Speed over cadence times step length, which is off if the body travels without its feet"


def _rhythm(name: str, title: str) -> dict[str, Entry]:
    return {
        f"mix_{name}_gap": Entry(f"{title} gap", "↓", "Between mixes' and donors' means, in the worst class", _ZERO),
        f"mix_{name}_correlation": Entry(
            f"{title} correlation", "↑", "With each mix's own pathology donor, within a class", "Chance is 0"
        ),
    }


def _cured(name: str, title: str, how: str) -> dict[str, Entry]:
    gap = f"Between healthy walks and impaired ones {how}, for the worst former class"
    return {
        f"{name}_adherence": Entry(
            f"{title}: judged healthy", "↑", f"The share of impaired walks that both judges call healthy {how}"
        ),
        f"{name}_cadence_gap": Entry(f"{title}: cadence gap", "↓", gap, _ZERO),
        f"{name}_step_time_asymmetry_gap": Entry(f"{title}: step-time asymmetry gap", "↓", gap, _ZERO),
    }


def _by_motion_donor(name: str, title: str, better: str, meaning: str, level: str) -> dict[str, Entry]:
    return {
        f"{name}_{kind}": Entry(f"{title}, {kind} motion", better, meaning, level) for kind in ("healthy", "impaired")
    }


def _against_both(name: str, title: str, better: str, meaning: str, level: str = "") -> dict[str, Entry]:
    return {
        name: Entry(title, better, meaning.format("held-out"), level),
        f"{name}_training": Entry(f"{title}, training", better, meaning.format("training"), level),
    }


SECTIONS = {
    "As a clinician sees them": {
        **_against_both(
            "clinical_gap",
            "Clinical gap",
            "↓",
            "How far gait features such as speed and cadence lie from the {} walks' of the same class. A spread is "
            "one standard deviation",
        ),
        **_against_both(
            "detectability", "Detectability", "↓", "A random forest's accuracy at telling them from {} walks", _HALF
        ),
        **_against_both(
            "coverage", "Coverage", "↑", "The share of {} walks with a generated one among their neighbours"
        ),
        "copies": Entry("Copies", "↓", "The share that are under half as far from a training walk as another take is"),
        "synthetic_only_f1": Entry(
            "F1, synthetic only", "↑", "The mean of three classifiers fitted on them alone, on unseen people", _F1
        ),
    },
    "The score": {
        "score_error": Entry("Score error", "↓", "Mean distance of a regression's reading from the requested score"),
        "score_slope": Entry("Score slope", "≈", "Of that reading over the requested score", "Chance is 0"),
        "synthetic_only_error": Entry(
            "Error, synthetic only", "↓", "The mean of three regressions fitted on them alone, on unseen people"
        ),
        "guess_error": Entry("Error of a guess", "", "Of always answering the median training score"),
    },
    "Generated walks": {
        "adherence": Entry("Label adherence", "↑", "The share in which the judge sees the requested class", _ACCURACY),
        "adherence_dynamics": Entry("Label adherence, dynamics", "↑", "The same for the dynamics judge", _ACCURACY),
        "ave": Entry("AVE", "↓", "Average variance error: the gap in how much each joint moves"),
        "aamd": Entry("AAMD", "↓", "Absolute arm-swing mean difference: the gap in arm swing, averaged over classes"),
        "asmd": Entry(
            "ASMD", "↓", "Absolute stooped-posture mean difference: the same for the neck's height above the pelvis"
        ),
        "frechet": Entry(
            "Frechet distance", "↓", "Between the two sets, as a small autoencoder of real walks describes them"
        ),
        "diversity": Entry("Diversity", "≈", "The mean distance between two walks, as that autoencoder describes them"),
    },
    "Copying and physical faults": {
        "nearest": Entry("Nearest training walk", "≈", "Median distance to the closest second of any training walk"),
        "nearest_copies": Entry("Nearest, for copies", "", "The same for reconstructions of training walks"),
        "nearest_takes": Entry("Nearest, for other takes", "", "The same for other takes of the training people"),
        "new": Entry(
            "Neither too near nor too far", "", "Further than copies, at most 1.2 times as far as unseen people"
        ),
        "acceleration": Entry("Acceleration", "≈", "The mean over joints and frames. Jitter raises it"),
        "acceleration_ratio": Entry("Acceleration ratio", "≈", "Over that of the held-out walks"),
        "foot_sliding": Entry("Foot sliding", "≈", _SLIDING),
        "foot_sliding_ratio": Entry("Foot sliding ratio", "≈", "Over that of the held-out walks"),
        "smooth": Entry("Free of jitter and sliding", "", "Yes only if neither of the two ratios is over 1.25"),
        "floor_error": Entry("Floor error", "≈", _FLOOR_ERROR),
        "under_floor": Entry("Under the floor", "↓", _UNDER_FLOOR),
        "speed_consistency": Entry("Speed consistency", "≈", _CONSISTENCY),
        "straightness": Entry("Straightness", "≈", "Net travel over distance walked; a run's walks last 30 s here"),
    },
    "Reconstruction": {
        "mpjpe": Entry("MPJPE", "↓", "Mean per-joint position error, relative to the pelvis", _ZERO),
        "pa_mpjpe": Entry("PA-MPJPE", "↓", "Procrustes-aligned: that error after scaling and turning each pose", _ZERO),
        "accl": Entry("ACCL", "↓", "Acceleration error of the joints, which depends on the frame rate", _ZERO),
        **{
            f"codebook_use_{stream.lower()}": Entry(
                f"{stream} codes used", "", "The share that the held-out walks use, averaged over layers", "1 is all"
            )
            for stream in ("Motion", "Person", "Pathology")
        },
    },
    "Mix-and-Match": {
        **_by_motion_donor(
            "mix_adherence",
            "Mix adherence",
            "↑",
            "The share that the judge gives the pathology donor's class",
            _ACCURACY,
        ),
        **_by_motion_donor("transfer", "Transfer", "↑", "Mix adherence over that of the real pathology donors", _ONE),
        **_by_motion_donor(
            "mix_adherence_dynamics", "By dynamics", "↑", "Mix adherence for the dynamics judge", _ACCURACY
        ),
        **_rhythm("cadence", "Cadence"),
        **_rhythm("speed", "Speed"),
        **_rhythm("step_length", "Step length"),
        **_rhythm("step_time_asymmetry", "Step-time asymmetry"),
        **_rhythm("step_length_asymmetry", "Step-length asymmetry"),
        "mix_speed_consistency": Entry("Mix speed consistency", "≈", _CONSISTENCY),
        "mix_person": Entry(
            "Person kept", "↑", "The share that are more like the motion donor's person than the other donor's", _HALF
        ),
        "mix_nearest_donor": Entry(
            "Distance to the donor", "", "A copy of the pathology donor is nearer to it than another real take is"
        ),
        "mix_foot_sliding": Entry("Mix foot sliding", "≈", _SLIDING),
        "mix_foot_sliding_ratio": Entry("Mix foot sliding ratio", "≈", "Over that of the pathology donors", _ONE),
        **_by_motion_donor("mix_sliding", "Mix sliding", "≈", "Foot sliding over that of the motion donors", _ONE),
        "mix_floor_error": Entry("Mix floor error", "≈", _FLOOR_ERROR),
        "mix_under_floor": Entry("Mix under the floor", "↓", _UNDER_FLOOR),
        **_cured("healthy_donor", "Healthy donor", "with a healthy donor's pathology"),
        **_cured("alpha0", "Alpha 0", "with no pathology"),
        "donor_order": Entry(
            "Donors in order", "↑", "How often a more severe donor of a class gives the more severe mix", _HALF
        ),
        "donor_gap": Entry(
            "Gap to the true walk",
            "↓",
            "In gait features, from the simulator's walk at the donor's severity",
            "0 is ideal, and 1 is no nearer than the unmixed walk",
        ),
    },
    "Disentanglement": {
        "motion_probe": Entry("Class read from motion", "↓", "The accuracy of a probe on the motion latent", _ACCURACY),
        "stripped_probe": Entry(
            "Class read at alpha 0", "↓", "The accuracy of a probe on walks decoded without pathology", _ACCURACY
        ),
        "pathology_f1": Entry(
            "Pathology probe F1", "↑", "High even if the encoder only passes on the label that it is told", _F1
        ),
        "motion_f1": Entry("Motion probe F1", "↓", "Of the probe on the motion latent", _F1),
        "pmpg": Entry(
            "PMPG", "↑", "Pathology-motion predictive gap: pathology probe F1 less motion probe F1", _GAP_OF_F1
        ),
        "pathology_f1_blind": Entry("Pathology probe F1, blind", "↑", "The encoder is told one fixed label", _F1),
        "motion_f1_blind": Entry("Motion probe F1, blind", "↓", "The encoder is told one fixed label", _F1),
        "pmpg_blind": Entry(
            "PMPG, blind", "↑", "The blind pathology probe F1 less the blind motion probe F1", _GAP_OF_F1
        ),
        "mpjpe_pathology": Entry(
            "MPJPE of pathology alone", "", "The joint error when the pathology latent is decoded without the motion"
        ),
        "pore": Entry(
            "PORE",
            "↑",
            "Pathology-only reconstruction error: that error's excess over the MPJPE, as a multiple of the MPJPE",
            "At 0 the pathology latent holds the whole walk, but a useless latent scores high too",
        ),
        "ds": Entry(
            "DS", "↑", "Disentanglement score: the root of PORE times PMPG, if neither is negative", _GAP_OF_F1
        ),
    },
    "Cost": {
        "bits_per_second": Entry("Bits a second", "", "That the tokens can hold"),
        "parameters": Entry("Parameters, millions", "", "That gradients train"),
        "training_steps": Entry("Training steps", "", "Of all stages that were trained"),
        "training_time": Entry("Training time", "", "Of all stages that were trained"),
    },
}
_ENTRIES = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


def entry(name: str) -> Entry:
    return _ENTRIES.get(name, Entry(name.replace("_", " "), "", ""))


def heading(name: str) -> str:
    return f"{entry(name).title}\N{NO-BREAK SPACE}{entry(name).better}".rstrip()


def definitions(terms: Mapping[str, str]) -> Markup:
    items = (Markup("<dt>{}</dt><dd>{}</dd>").format(*item) for item in terms.items())
    return Markup("<dl>{}</dl>").format(Markup().join(items))


def meanings(names: Iterable[str]) -> Markup:
    return definitions({heading(name): f"{entry(name).meaning}." for name in in_order({*names} & _ENTRIES.keys())})


def in_order(names: set[str]) -> list[str]:
    return [name for name in _ENTRIES if name in names] + sorted(names - set(_ENTRIES))
