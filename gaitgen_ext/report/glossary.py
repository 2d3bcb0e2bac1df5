"""What each metric is called in a report, and how to read it."""

from typing import NamedTuple


class Entry(NamedTuple):
    title: str
    better: str
    """↓, ↑, or ≈ where real walks set the target."""
    meaning: str


def _rhythm(name: str, title: str) -> dict[str, Entry]:
    return {
        f"mix_{name}_gap": Entry(f"{title} gap", "↓", "Between the means of mixes and donors, in the worst class"),
        f"mix_{name}_correlation": Entry(f"{title} correlation", "↑", "With each mix's own donor, within a class"),
    }


def _cured(name: str, title: str) -> dict[str, Entry]:
    return {
        f"{name}_adherence": Entry(
            f"{title}: judged healthy", "↑", "Impaired walks that both judges then call healthy"
        ),
        f"{name}_cadence_gap": Entry(f"{title}: cadence gap", "↓", "To healthy walks, for the worst former class"),
        f"{name}_step_time_asymmetry_gap": Entry(f"{title}: step-time asymmetry gap", "↓", "The same"),
    }


SECTIONS = {
    "As a clinician sees them": {
        "clinical_gap": Entry(
            "Clinical gap", "↓", "Between the distributions of up to 13 gait features, within classes"
        ),
        "clinical_gap_training": Entry("Clinical gap, training", "↓", "The same against the training walks"),
        "detectability": Entry("Detectability", "↓", "A forest's accuracy at telling them from real; 0.5 is chance"),
        "detectability_training": Entry("Detectability, training", "↓", "The same against the training walks"),
        "coverage": Entry("Coverage", "↑", "Share of real walks with a generated one among their neighbours"),
        "coverage_training": Entry("Coverage, training", "↑", "The same against the training walks"),
        "copies": Entry("Copies", "↓", "Share that lie within half a take's distance of a training walk"),
        "synthetic_only_f1": Entry("F1, synthetic only", "↑", "Three classifiers fitted on them, on unseen people"),
    },
    "The score": {
        "score_error": Entry("Score error", "↓", "Mean distance of a regression's reading from the requested score"),
        "score_slope": Entry("Score slope", "≈", "Of that reading over the requested score"),
        "synthetic_only_error": Entry(
            "Error, synthetic only", "↓", "Three regressions fitted on them, on unseen people"
        ),
        "guess_error": Entry("Error of a guess", "", "Of always answering the median training score"),
    },
    "Generated walks": {
        "adherence": Entry("Label adherence", "↑", "Share of walks in which the judge sees the requested class"),
        "adherence_dynamics": Entry("Label adherence, dynamics", "↑", "The same for a judge that sees no posture"),
        "ave": Entry("AVE", "↓", "Gap in how much each joint moves"),
        "aamd": Entry("AAMD", "↓", "Gap in arm swing, averaged over classes"),
        "asmd": Entry("ASMD", "↓", "Gap in the neck's height above the pelvis, averaged over classes"),
        "frechet": Entry("Frechet distance", "↓", "Between the two sets' gait embeddings"),
        "diversity": Entry("Diversity", "≈", "Mean distance between two walks' embeddings"),
    },
    "New and smooth": {
        "nearest": Entry("Nearest training walk", "≈", "Median distance to the closest second of any training walk"),
        "nearest_copies": Entry("Nearest, for copies", "", "The same for reconstructions of training walks"),
        "nearest_takes": Entry("Nearest, for other takes", "", "The same for other takes of the training people"),
        "new": Entry("New", "", "Further than copies, and at most 1.2 times as far as unseen people"),
        "acceleration": Entry("Acceleration", "≈", "Mean over joints and frames"),
        "acceleration_ratio": Entry("Acceleration ratio", "≈", "Over that of the held-out walks"),
        "foot_sliding": Entry("Foot sliding", "≈", "Ground speed of the stillest ankle or toe"),
        "foot_sliding_ratio": Entry("Foot sliding ratio", "≈", "Over that of the held-out walks"),
        "smooth": Entry("Smooth", "", "Both ratios are at most 1.25"),
        "floor_error": Entry("Floor error", "≈", "How far the lowest foot is above or under the floor"),
        "under_floor": Entry("Under the floor", "↓", "Share of frames with a toe over 1 cm under it"),
        "speed_consistency": Entry("Speed consistency", "≈", "Speed over cadence times step length"),
        "straightness": Entry("Straightness", "≈", "Net travel over distance walked; a run's walks last 30 s here"),
    },
    "Reconstruction": {
        "mpjpe": Entry("MPJPE", "↓", "Joint error relative to the pelvis"),
        "pa_mpjpe": Entry("PA-MPJPE", "↓", "Joint error after aligning each pose"),
        "accl": Entry("ACCL", "↓", "Error in the joints' second differences; it depends on the frame rate"),
        "codebook_use_motion": Entry("Motion codes used", "", "By the held-out walks, averaged over layers"),
        "codebook_use_pathology": Entry("Pathology codes used", "", "By the held-out walks, averaged over layers"),
    },
    "Mix-and-Match": {
        "transfer_healthy": Entry("Transfer, healthy motion", "↑", "Mix adherence over that of the real donors"),
        "transfer_impaired": Entry("Transfer, impaired motion", "↑", "The same when the motion donor is impaired"),
        "mix_adherence_healthy": Entry("Mix adherence, healthy motion", "↑", "Judged as the pathology donor's class"),
        "mix_adherence_impaired": Entry("Mix adherence, impaired motion", "↑", "Judged as the pathology donor's class"),
        "mix_adherence_dynamics_healthy": Entry("By dynamics, healthy motion", "↑", "For the judge without posture"),
        "mix_adherence_dynamics_impaired": Entry("By dynamics, impaired motion", "↑", "For the judge without posture"),
        **_rhythm("cadence", "Cadence"),
        **_rhythm("speed", "Speed"),
        **_rhythm("step_length", "Step length"),
        **_rhythm("step_time_asymmetry", "Step-time asymmetry"),
        **_rhythm("step_length_asymmetry", "Step-length asymmetry"),
        "mix_speed_consistency": Entry("Mix speed consistency", "≈", "Speed over cadence times step length"),
        "mix_person": Entry("Person kept", "↑", "Share more like the motion donor's person than the other donor's"),
        "mix_nearest_donor": Entry(
            "Distance to the donor", "", "A copy of the pathology donor is nearer than a new take"
        ),
        "mix_foot_sliding": Entry("Mix foot sliding", "≈", "Ground speed of the stillest ankle or toe"),
        "mix_foot_sliding_ratio": Entry("Mix foot sliding ratio", "≈", "Over that of the pathology donors"),
        "mix_sliding_healthy": Entry("Mix sliding, healthy motion", "≈", "Foot sliding over the motion donor's"),
        "mix_sliding_impaired": Entry("Mix sliding, impaired motion", "≈", "Foot sliding over the motion donor's"),
        "mix_floor_error": Entry("Mix floor error", "≈", "How far the lowest foot is above or under the floor"),
        "mix_under_floor": Entry("Mix under the floor", "↓", "Share of frames with a toe over 1 cm under it"),
        **_cured("healthy_donor", "Healthy donor"),
        **_cured("alpha0", "Alpha 0"),
        "donor_order": Entry("Donors in order", "↑", "A more severe donor of a class gives the more severe mix"),
        "donor_gap": Entry("Gap to the true walk", "↓", "In gait features, as a share of the unmixed walk's"),
    },
    "Disentanglement": {
        "motion_probe": Entry("Class read from motion", "↓", "Accuracy of a fresh probe on the motion latent"),
        "motion_f1": Entry("Motion probe F1", "↓", "Macro F1 of that probe"),
        "stripped_probe": Entry("Class read at alpha 0", "↓", "By a fresh probe on walks decoded without pathology"),
        "pathology_f1": Entry("Pathology probe F1", "↑", "Circular if the encoder is told the label"),
        "pathology_f1_blind": Entry("Pathology probe F1, blind", "↑", "The encoder is told one fixed label"),
        "pmpg": Entry("PMPG", "↑", "Pathology F1 minus motion F1"),
        "pmpg_blind": Entry("PMPG, blind", "↑", "The same with one fixed label, so that it cannot be read back"),
        "pore": Entry("PORE", "↑", "Extra error when pathology is decoded alone; a useless latent scores high too"),
        "ds": Entry("DS", "↑", "The root of PORE times PMPG; undefined if either is negative"),
    },
    "Cost": {
        "bits_per_second": Entry("Bits a second", "", "That the tokens can hold"),
        "parameters": Entry("Parameters, millions", "", "That gradients train"),
        "training_steps": Entry("Training steps", "", "Of all stages that were trained"),
        "training_time": Entry("Training time", "", "Of all stages that were trained"),
    },
}
HEADLINES = (
    *SECTIONS["The score"],
    *("clinical_gap", "clinical_gap_training", "detectability_training", "coverage_training", "synthetic_only_f1"),
    *("adherence", "adherence_dynamics", "new", "smooth", "foot_sliding", "straightness", "mpjpe"),
    *("transfer_healthy", "mix_cadence_gap", "mix_step_time_asymmetry_gap", "mix_person"),
)
_ENTRIES = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


def entry(name: str) -> Entry:
    return _ENTRIES.get(name, Entry(name.replace("_", " "), "", ""))


def heading(name: str) -> str:
    return f"{entry(name).title}\N{NO-BREAK SPACE}{entry(name).better}".rstrip()


def in_order(names: set[str]) -> list[str]:
    return [name for name in _ENTRIES if name in names] + sorted(names - set(_ENTRIES))
