"""The report of `evaluate` and `score`."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
from markupsafe import Markup

from gaitgen_ext.metrics.metric import PLAIN_UNITS, Metric, Metrics, defined_mean
from gaitgen_ext.metrics.profile import GAIT_FEATURES, Profile, gait_column
from gaitgen_ext.metrics.reference import Reference
from gaitgen_ext.metrics.transfer import ALPHAS, RHYTHM, Sweep
from gaitgen_ext.motion.gait import CLINICAL, UNITS
from gaitgen_ext.motion.unseen import NEEDS
from gaitgen_ext.report import cycles, glossary, plots
from gaitgen_ext.report.document import Document
from gaitgen_ext.report.tables import Cell, Table
from gaitgen_ext.report.verdict import verdict
from gaitgen_ext.report.viewer import Panel, player

_PLOTTED = (*CLINICAL, "cadence", "step_time_asymmetry", "step_length_asymmetry")
_BY_CLASS = ("clinical_gap", "clinical_gap_training", "adherence", "adherence_dynamics", "ave", "aamd", "asmd")
_EXAMPLES, _MOST_PANELS = 3, 8
_INTRODUCTIONS = {
    "As a clinician sees them": "People differ, so beside unseen people even the training walks do not score 0. A "
    "model that replays its training walks matches them perfectly, so read these together with the copies.",
    "Copying and physical faults": "A take is one recording. Depth cameras' own feet slide, so read the speeds too.",
    "Reconstruction": "Held-out walks, encoded to tokens and decoded again.",
    "Mix-and-Match": "Each mix takes its motion from one held-out walk and its pathology from one of another class: "
    "its two donors. Alpha scales the pathology. A copy of the pathology donor has a perfect class and rhythm, so see "
    "too whether the person is kept.",
    "Disentanglement": "The encoder splits a walk into a motion latent and a pathology latent. A probe is a small new "
    "classifier that tries to read the class from one of them. Blind means that the encoder is not told the label.",
}
_MOST_PARTS = 3

log = logging.getLogger(__name__)


def log_verdict(figures: Metrics, notes: Sequence[str]) -> None:
    log.info("%r", verdict(figures))
    for note in notes:
        log.warning(note)


def scored_on(reference: Reference) -> str:
    people = len({walk.participant for walk in reference.held_out} - {None}) or "unnamed"
    kind = "simulated" if reference.data.simulated else "real"
    return (
        f"{len(reference.held_out):,} {kind} {reference.split} walks of {reference.data.root.resolve().name} "
        f"({people} {'person' if people == 1 else 'people'}, {reference.data.fps:g} fps)"
    )


def add_figures(document: Document, figures: Metrics, reference: Reference, generated: Profile) -> None:
    """The sections that any set of walks has, but for its examples."""
    document.add("How to read the figures", "", glossary.definitions(_terms(figures, reference)))
    for title, entries in glossary.SECTIONS.items():
        if shown := {name: figures[name] for name in entries if name in figures}:
            document.add(title, _INTRODUCTIONS.get(title, ""), _section(title, shown, reference).html())
    _add_parts(document, figures, reference)
    _add_classes(document, figures, reference)
    _add_features(document, reference, generated)
    cycles.add_cycles(document, reference.held_out, generated.walks, reference.labels, reference.data.simulated)


def _terms(figures: Metrics, reference: Reference) -> dict[str, str]:
    terms = {
        "Model": "The figure of the walks that are scored, over its 95% interval in brackets. ↓ means that lower is "
        "better, ↑ that higher is, and ≈ that it should be near the real value.",
        "Real": "What real walks score. In a comparison of two sets, they are real training walks in the place of the "
        f"generated ones. Otherwise they are the held-out walks, which are those of the {reference.split} split.",
        "Template": "A generator with no network, fitted on the same training walks: each class's mean stride, with "
        "random variation. It has the main figures only.",
        "Reconstructed": "What the held-out walks score once the model has encoded and decoded them.",
        "The two judges": "Classifiers that name a walk's class from its middle "
        f"{reference.window / reference.data.fps:.1f} s. They learned from real training walks alone. The judge sees "
        "posture and movement. The dynamics judge sees movement only.",
        "F1": "The harmonic mean of a classifier's precision and recall, averaged over classes. 1 is no mistake.",
    }
    absent = {
        "Template": not any(figure.template for figure in figures.values()),
        "Reconstructed": all(figure.reconstructed is None for figure in figures.values()),
    }
    return {term: meaning for term, meaning in terms.items() if not absent.get(term)}


def _explained(name: str, figure: Metric, reference: Reference) -> Markup:
    """A figure's title, over its meaning, its chance level or ideal, and the few values that it is made of."""
    counts = np.unique(reference.held_out_labels, return_counts=True)[1]
    asked = np.sum(figure.confusion, axis=1) if figure.confusion else counts
    entry, parts = glossary.entry(name), figure.parts or {}
    level = entry.level.format(commonest=asked.max() / asked.sum(), even=1 / len(counts))
    made_of = ", ".join(f"{part} {own.texts()[0]}" for part, own in parts.items()) * (len(parts) <= _MOST_PARTS)
    words = ". ".join(filter(None, [entry.meaning, level, made_of and f"Made of: {made_of}"]))
    unit = "" if figure.unit in PLAIN_UNITS else f" ({figure.unit})"
    return Markup("{}{}<small>{}.</small>").format(glossary.heading(name), unit, words)


def _section(title: str, shown: Metrics, reference: Reference) -> Table:
    columns: dict[str, Sequence[Cell]] = {
        "Figure": [_explained(name, figure, reference) for name, figure in shown.items()],
        "Model": list(shown.values()),
        "Real": [figure.floor for figure in shown.values()],
        "Template": [figure.template for figure in shown.values()],
        "Reconstructed": [
            None if figure.reconstructed is None else Metric(value=figure.reconstructed) for figure in shown.values()
        ],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)))


def _add_parts(document: Document, figures: Metrics, reference: Reference) -> None:
    unseen, training = figures["clinical_gap"], figures["clinical_gap_training"]
    classes = training.classes or {}
    rows: list[list[Cell]] = []
    for name in _shown(reference, GAIT_FEATURES):
        first, second, *by_class = ((gap.parts or {})[name] for gap in (unseen, training, *classes.values()))
        rows.append([name.replace("_", " "), first, first.floor, second, second.floor, *by_class])
    table = Table("", ["Feature", "Unseen people", "Real", "Training", "Real", *classes], rows)
    text = (
        "In standard deviations of the training walks: against unseen people, against the training walks, and against "
        "those of each class. “Real” is what real walks score in the column before it."
    )
    document.add("Clinical gap by feature", text, table.html())
    for prefix, title, text in (
        ("mix", "Rhythm of mixes", "Class means of the mixes and of their real pathology donors."),
        ("healthy_donor", "Rhythm with a healthy donor", "Means by former class, beside real healthy walks."),
        ("alpha0", "Rhythm at alpha 0", "Means by former class, beside real healthy walks."),
    ):
        gaps = {name: figures[key].classes or {} for name in RHYTHM if (key := f"{prefix}_{name}_gap") in figures}
        rows = [
            [label if side == "mixes" else None, side, *((own[label].parts or {})[side] for own in gaps.values())]
            for label in gaps.get("cadence", ())
            for side in ("mixes", "real")
        ]
        if rows:
            document.add(title, text, Table("", ["Class", "Walks", *map(_title, gaps)], rows).html())


def _add_classes(document: Document, figures: Metrics, reference: Reference) -> None:
    split = {name: classes for name in _BY_CLASS if (classes := figures[name].classes)}
    rows: list[list[Cell]] = []
    for label in split["ave"]:
        own = [classes.get(label) for classes in split.values()]
        rows += [[label, "generated", *own], [None, "real", *(figure and figure.floor for figure in own)]]
    shown = {
        "The judge on real walks": figures["adherence"].floor,
        "The judge on generated walks": figures["adherence"],
        "The dynamics judge on generated walks": figures["adherence_dynamics"],
        "The judge on mixes, healthy motion": figures.get("mix_adherence_healthy"),
        "The judge on mixes, impaired motion": figures.get("mix_adherence_impaired"),
        "A probe on the motion latent": figures.get("motion_probe"),
    }
    matrices = {title: figure.confusion for title, figure in shown.items() if figure and figure.confusion}
    document.add(
        "By class",
        "In a confusion matrix, each row is a true or requested class, in percent.",
        Table("By class", ["Class", "Walks", *map(glossary.heading, split)], rows).html(),
        *([document.plot("confusion", plots.confusions(matrices, reference.labels.names))] if matrices else []),
    )


def _title(feature: str) -> str:
    return f"{feature.replace('_', ' ')} ({UNITS[feature].replace('L', 'leg lengths')})"


def _shown(reference: Reference, features: Sequence[str] = _PLOTTED) -> list[str]:
    return [name for name in features if NEEDS.get(name) not in reference.unseen]


def _plotted(walks: Profile, features: Sequence[str]) -> np.ndarray:
    return np.column_stack([gait_column(walks, name) for name in features])


def _add_features(document: Document, reference: Reference, generated: Profile) -> None:
    groups = {
        "real, training": reference.training_profile,
        "real, held out": reference.held_out_profile,
        "generated": generated,
    }
    stepless = [
        f"{reference.labels.names[label]} ({name}) {count}"
        for name, walks in groups.items()
        for label, count in enumerate(np.bincount(walks.label[np.isnan(gait_column(walks, "speed"))]))
        if count
    ]
    text = "Boxes span the quartiles and lines the 5th to 95th percentile."
    if stepless:
        text += f" Walks with under two heel strikes have no step features: {'; '.join(stepless)}."
    shown = _shown(reference)
    sets = {name: (_plotted(walks, shown), walks.label) for name, walks in groups.items()}
    plot = plots.distributions(sets, [*map(_title, shown)], reference.labels.names)
    document.add("Gait features", text, document.plot("features", plot))


def add_latents(document: Document, latents: Mapping[str, np.ndarray], reference: Reference, umap: bool) -> None:
    method = "uniform manifold approximation (UMAP)" if umap else "stochastic neighbour embedding (t-SNE)"
    text = f"A dot is a held-out walk's latent, as its mean and spread over time. Like ones lie near, by {method}."
    if len(latents) > 1:
        text += " Classes should mingle in the motion map and part in the others. Equal latents are drawn as a cloud."
    maps = plots.latent_maps(latents, reference.held_out_labels, reference.labels.names, umap)
    document.add("Latent maps", text, document.plot("latents", maps))


def add_sweeps(document: Document, sweeps: Sequence[Sweep], reference: Reference) -> None:
    if not sweeps:
        return
    lines, shown = {}, _shown(reference)[:7]
    for sweep in sweeps:
        label = reference.labels.index(sweep.label)
        shares = [np.mean(mixes.judged == label) for mixes in sweep.mixes]
        lines[label] = np.column_stack(
            [shares, [[*map(defined_mean, _plotted(mixes, shown).T)] for mixes in sweep.mixes]]
        )
    titles = ["judged as the donor's class", *map(_title, shown)]
    panels = [Panel(sweep.label, [mixes.walks[0] for mixes in sweep.mixes]) for sweep in sweeps[:_MOST_PANELS]]
    document.add(
        "Alpha sweep",
        "The same walks, mixed with a growing amount of each class's pathology.",
        document.plot("alpha", plots.sweeps(ALPHAS, lines, titles, reference.labels.names)),
        player(panels, "alpha", [f"{alpha:g}" for alpha in ALPHAS], start=ALPHAS.index(1)),
    )


def add_examples(document: Document, reference: Reference, generated: Profile) -> None:
    sets = {"simulated" if reference.data.simulated else "real": reference.held_out_profile, "generated": generated}
    panels = []
    for label in np.intersect1d(reference.held_out_labels, generated.label)[:_MOST_PANELS]:
        for kind, profile in sets.items():
            own = profile[profile.label == label].walks
            chosen = [own[len(own) * at // _EXAMPLES] for at in range(_EXAMPLES)]
            panels.append(Panel(f"{reference.labels.names[label]}, {kind}", chosen))
    stops = [f"{number + 1} of {_EXAMPLES}" for number in range(_EXAMPLES)]
    document.add("Examples", "Taken at even intervals, not selected.", player(panels, "Example", stops))
