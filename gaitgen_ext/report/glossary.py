"""What each metric is called in a report, and how to read it."""

from typing import NamedTuple


class Entry(NamedTuple):
    title: str
    better: str
    """↓, ↑, or ≈ where real walks set the target."""
    meaning: str


SECTIONS = {
    "Generated walks": {
        "adherence": Entry("Label adherence", "↑", "Share of walks in which the judge sees the requested class"),
        "ave": Entry("AVE", "↓", "Gap in how much each joint moves"),
        "aamd": Entry("AAMD", "↓", "Gap in arm swing, averaged over classes"),
        "asmd": Entry("ASMD", "↓", "Gap in the neck's height above the pelvis, averaged over classes"),
        "frechet": Entry("Frechet distance", "↓", "Between the two sets' gait embeddings"),
        "diversity": Entry("Diversity", "≈", "Mean distance between two walks' embeddings"),
    },
    "New and smooth": {
        "nearest": Entry("Nearest training walk", "≈", "Median distance to the closest second of any training walk"),
        "nearest_copies": Entry("Nearest, for copies", "", "The same for reconstructions of training walks"),
        "new": Entry("New", "", "At least 1.2 times as far as copies, at most 1.2 times as far as unseen people"),
        "acceleration": Entry("Acceleration", "≈", "Mean over joints and frames"),
        "acceleration_ratio": Entry("Acceleration ratio", "≈", "Over that of the held-out walks"),
        "foot_sliding": Entry("Foot sliding", "≈", "Ground speed of the stillest ankle or toe"),
        "foot_sliding_ratio": Entry("Foot sliding ratio", "≈", "Over that of the held-out walks"),
        "smooth": Entry("Smooth", "", "Both ratios are at most 1.25"),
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
        "timing_healthy": Entry("Timing, healthy motion", "↑", "Correlation of the steps with the motion donor's"),
        "timing_impaired": Entry("Timing, impaired motion", "↑", "Correlation of the steps with the motion donor's"),
        "mix_sliding_healthy": Entry("Mix sliding, healthy motion", "≈", "Foot sliding over the motion donor's"),
        "mix_sliding_impaired": Entry("Mix sliding, impaired motion", "≈", "Foot sliding over the motion donor's"),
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
    "Cost": {"training_time": Entry("Training time", "", "Of all stages that were trained")},
}
_ENTRIES = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


def entry(name: str) -> Entry:
    return _ENTRIES.get(name, Entry(name.replace("_", " "), "", ""))


def heading(name: str) -> str:
    return f"{entry(name).title}\N{NO-BREAK SPACE}{entry(name).better}".rstrip()


def in_order(names: set[str]) -> list[str]:
    return [name for name in _ENTRIES if name in names] + sorted(names - set(_ENTRIES))
