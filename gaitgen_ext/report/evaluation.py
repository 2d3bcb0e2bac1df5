"""The report of `evaluate` and `score`."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from gaitgen_ext.metrics.metric import Metric, Metrics, defined_mean
from gaitgen_ext.metrics.profile import GAIT_FEATURES, Profile, gait_column
from gaitgen_ext.metrics.reference import Reference
from gaitgen_ext.metrics.transfer import ALPHAS, RHYTHM, Sweep
from gaitgen_ext.motion.gait import CLINICAL, UNITS
from gaitgen_ext.motion.unseen import NEEDS
from gaitgen_ext.report import cycles, glossary, plots
from gaitgen_ext.report.document import Document
from gaitgen_ext.report.tables import Cell, Table
from gaitgen_ext.report.viewer import Panel, player

_PLOTTED = (*CLINICAL, "cadence", "step_time_asymmetry", "step_length_asymmetry")
_BY_CLASS = ("clinical_gap", "clinical_gap_training", "adherence", "adherence_dynamics", "ave", "aamd", "asmd")
_EXAMPLES, _MOST_PANELS = 3, 8
_INTRODUCTIONS = {
    "As a clinician sees them": "Brackets are 95% intervals. Against unseen people, “Real” is what the training "
    "walks score: people differ, so no model reaches 0. Against the training walks, it is what fresh walks of the "
    "training people would score.",
    "Generated walks": "For a gap, “Real” is training walks against the held-out ones. Otherwise it is the held-out "
    "walks' own value.",
    "New and smooth": "A model that replays its training walks reaches every floor above, so check that it does not.",
    "Mix-and-Match": "Each mix takes its motion from one held-out walk and its pathology from one of another class. "
    "A copy of the pathology donor has a perfect class and rhythm, so see too whether the person is kept.",
}

log = logging.getLogger(__name__)


def log_headlines(figures: Metrics, notes: Sequence[str]) -> None:
    for name in filter(figures.__contains__, glossary.HEADLINES):
        log.info("  %-36s%r", glossary.entry(name).title, figures[name])
    for note in notes:
        log.warning(note)


def scored_on(reference: Reference) -> str:
    people = len({walk.participant for walk in reference.held_out} - {None}) or "unnamed"
    return (
        f"{len(reference.held_out):,} real {reference.split} walks of {reference.data.root.resolve().name} "
        f"({people} {'person' if people == 1 else 'people'}, {reference.data.fps:g} fps)"
    )


def add_figures(document: Document, figures: Metrics, reference: Reference, generated: Profile) -> None:
    """The sections that any set of walks has, but for its examples."""
    for title, entries in glossary.SECTIONS.items():
        if shown := {name: figures[name] for name in entries if name in figures}:
            document.add(title, _INTRODUCTIONS.get(title, ""), _section(title, shown).html())
    _add_parts(document, figures, reference)
    _add_classes(document, figures, reference)
    _add_features(document, reference, generated)
    cycles.add_cycles(document, reference.held_out, generated.walks, reference.labels, reference.data.simulated)


def _section(title: str, shown: Metrics) -> Table:
    columns: dict[str, Sequence[Cell]] = {
        "Metric": [*map(glossary.heading, shown)],
        "Model": list(shown.values()),
        "Real": [figure.floor for figure in shown.values()],
        "Reconstructed": [
            None if figure.reconstructed is None else Metric(value=figure.reconstructed) for figure in shown.values()
        ],
        "Unit": [figure.unit for figure in shown.values()],
        "Meaning": [glossary.entry(name).meaning for name in shown],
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
    text = "In units of each feature's spread over the training walks. The classes' columns are against those walks."
    document.add("Clinical gap by feature", text, table.html())
    if "mix_cadence_gap" in figures:
        rows = []
        for label in figures["mix_cadence_gap"].classes or {}:
            means = [(figures[f"mix_{name}_gap"].classes or {})[label].parts or {} for name in RHYTHM]
            rows += [
                [label, "mixes", *(own["mixes"] for own in means)],
                [None, "donors", *(own["real"] for own in means)],
            ]
        table = Table("", ["Class", "Walks", *map(_title, RHYTHM)], rows)
        document.add("Rhythm of mixes", "Class means of the mixes and of their pathology donors.", table.html())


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
        f"Both judges learned from real training walks alone, and see {reference.window} frames of each walk. "
        "In a confusion matrix, each row is a true or requested class, in percent.",
        Table("By class", ["Class", "Walks", *map(glossary.heading, split)], rows).html(),
        *([document.plot("confusion", plots.confusions(matrices, reference.labels.names))] if matrices else []),
    )


def _title(feature: str) -> str:
    return f"{feature.replace('_', ' ')} ({UNITS[feature]})"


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
    text = "Boxes span the quartiles and lines the 5th to 95th percentile. L is one leg length."
    if stepless:
        text += f" Walks with under two heel strikes have no step features: {'; '.join(stepless)}."
    shown = _shown(reference)
    sets = {name: (_plotted(walks, shown), walks.label) for name, walks in groups.items()}
    plot = plots.distributions(sets, [*map(_title, shown)], reference.labels.names)
    document.add("Gait features", text, document.plot("features", plot))


def add_latents(document: Document, latents: Mapping[str, np.ndarray], reference: Reference, umap: bool) -> None:
    text = f"{'UMAP' if umap else 't-SNE'} of each held-out walk's latent, as its mean and spread over time."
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
