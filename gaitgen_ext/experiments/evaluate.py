"""`evaluate`: every metric of one run, as metrics.json and an offline report."""

import logging
from collections.abc import Sequence

import numpy as np

from gaitgen_ext.core.errors import require
from gaitgen_ext.core.output import PathLike, check_free, new_folder, write_json
from gaitgen_ext.data.dataset import Dataset
from gaitgen_ext.data.walk import Walk
from gaitgen_ext.metrics.generation import REPEATS, WALKS, sample_like, score_generation, small_sample
from gaitgen_ext.metrics.metric import Metric, Metrics, defined_mean, plain
from gaitgen_ext.metrics.reference import Reference, caveats, class_indices
from gaitgen_ext.metrics.tokenizer import encode_middles, latent_summaries, score_tokenizer
from gaitgen_ext.metrics.transfer import ALPHAS, alpha_sweeps
from gaitgen_ext.motion.gait import CLINICAL, UNITS, feature_table
from gaitgen_ext.report import glossary, plots
from gaitgen_ext.report.document import Document
from gaitgen_ext.report.tables import Cell, Table
from gaitgen_ext.report.viewer import Panel, player
from gaitgen_ext.runs.run import Run
from gaitgen_ext.runs.store import load

_FEATURES = (*CLINICAL, "cadence", "step_width", "step_length_asymmetry")
_TITLES = [f"{name.replace('_', ' ')} ({UNITS[name]})" for name in _FEATURES]
_EXAMPLES, _MOST_PANELS = 3, 8
_INTRODUCTIONS = {
    "Generated walks": "Brackets are 95% intervals. For a gap, “Real” is training walks against the held-out ones: "
    "people differ, so no model should be expected to reach 0. Otherwise it is the held-out walks' own value.",
    "New and smooth": "A model that replays its training walks reaches every floor above, so check that it does not.",
    "Mix-and-Match": "Each mix takes its motion from one held-out walk and its pathology from one of another class. "
    "Transfer and timing count only together: a copy of either donor is perfect in one of them.",
}

log = logging.getLogger(__name__)


def evaluate(
    run: PathLike | Run,
    data: PathLike | Dataset,
    out: PathLike,
    split: str = "test",
    *,
    repeats: int = REPEATS,
    walks: int = WALKS,
    seed: int = 0,
    umap: bool = False,
    device: str | None = None,
) -> Metrics:
    """Score a run on the real walks of `split`, and write metrics.json, report.html and plots/ to `out`."""
    check_free(out)
    run = load(run, device)
    reference = Reference(data, split)
    reference.check(run)
    if umap:
        require("umap", "umap", "Without it, the latent maps use t-SNE")
    log.info("Scoring %s on %d %s walks", run.name, len(reference.held_out), split)
    figures = score_generation(run, reference, repeats, walks, seed) | score_tokenizer(run, reference)
    notes = caveats(reference.data, split, run)
    with new_folder(out) as folder:
        write_json(folder / "metrics.json", plain(figures))
        document = Document(folder, reference.data.simulated or run.simulated)
        generated = sample_like(run, reference, walks, seed)
        _add_tables(document, figures)
        _add_classes(document, figures, reference)
        _add_features(document, reference, generated)
        _add_latents(document, run, reference, umap)
        if run.can_mix:
            _add_sweep(document, run, reference)
        _add_examples(document, reference, generated)
        people = len({walk.participant for walk in reference.held_out} - {None}) or "unnamed"
        lead = (
            f"{len(reference.held_out):,} real {split} walks of {reference.data.root.resolve().name} "
            f"({people} {'person' if people == 1 else 'people'}, {reference.data.fps:g} fps) against "
            f"{repeats} sets of {len(generated):,} generated walks with the same labels and lengths, seed {seed}."
        )
        document.write(f"Evaluation of {run.name}", lead, [*notes, *filter(None, [small_sample(reference, walks)])])
    for note in notes:
        log.warning(note)
    return figures


def _add_tables(document: Document, figures: Metrics) -> None:
    for title, entries in glossary.SECTIONS.items():
        shown = {name: figures[name] for name in entries if name in figures}
        if not shown:
            continue
        columns: dict[str, Sequence[Cell]] = {
            "Metric": [*map(glossary.heading, shown)],
            "Model": list(shown.values()),
            "Real": [figure.floor for figure in shown.values()],
            "Reconstructed": [
                None if figure.reconstructed is None else Metric(value=figure.reconstructed)
                for figure in shown.values()
            ],
            "Unit": [figure.unit for figure in shown.values()],
            "Meaning": [entries[name].meaning for name in shown],
        }
        columns = {name: cells for name, cells in columns.items() if any(cells)}
        table = Table(title, list(columns), list(zip(*columns.values(), strict=True)))
        document.add(title, _INTRODUCTIONS.get(title, ""), table.html())


def _add_classes(document: Document, figures: Metrics, reference: Reference) -> None:
    split = {name: classes for name in glossary.in_order(set(figures)) if (classes := figures[name].classes)}
    header = ["Class", "Walks", *map(glossary.heading, split)]
    rows: list[list[Cell]] = []
    for label in split["ave"]:
        own = [classes[label] for classes in split.values()]
        rows += [[label, "generated", *own], [None, "real", *(figure.floor for figure in own)]]
    shown = {
        "The judge on real walks": figures["adherence"].floor,
        "The judge on generated walks": figures["adherence"],
        "The judge on mixes, healthy motion": figures.get("mix_adherence_healthy"),
        "The judge on mixes, impaired motion": figures.get("mix_adherence_impaired"),
        "A probe on the motion latent": figures.get("motion_probe"),
        "A probe on the blind pathology latent": figures.get("pathology_f1_blind"),
    }
    matrices = {title: figure.confusion for title, figure in shown.items() if figure and figure.confusion}
    document.add(
        "By class",
        f"The judge is a random forest that learned from real training walks alone, and sees {reference.window} frames "
        "of each walk. In the matrices, each row is a true or requested class, in percent.",
        Table("By class", header, rows).html(),
        document.plot("confusion", plots.confusions(matrices, reference.labels.names)),
    )


def _measure(walks: Sequence[Walk]) -> np.ndarray:
    return feature_table(((walk.joints, walk.fps) for walk in walks), _FEATURES)


def _add_features(document: Document, reference: Reference, generated: Sequence[Walk]) -> None:
    groups = {"real, training": reference.training, "real, held out": reference.held_out, "generated": generated}
    sets = {name: (_measure(walks), class_indices(walks, reference.labels)) for name, walks in groups.items()}
    stepless = [
        f"{reference.labels.names[label]} ({name}) {count}"
        for name, (values, labels) in sets.items()
        for label, count in enumerate(np.bincount(labels[np.isnan(values[:, _FEATURES.index("speed")])]))
        if count
    ]
    text = "Boxes span the quartiles and lines the 5th to 95th percentile. L is one leg length."
    if stepless:
        text += f" Walks with under two heel strikes have no step features: {'; '.join(stepless)}."
    document.add(
        "Gait features", text, document.plot("features", plots.distributions(sets, _TITLES, reference.labels.names))
    )


def _add_latents(document: Document, run: Run, reference: Reference, umap: bool) -> None:
    latents = latent_summaries(encode_middles(run, reference.held_out, reference.window))
    text = f"{'UMAP' if umap else 't-SNE'} of each held-out walk's latent, as its mean and spread over time."
    if run.can_mix:
        blind = encode_middles(run, reference.held_out, reference.window, blind=True)
        latents["pathology, blind"] = latent_summaries(blind)["pathology"]
        text += (
            " Classes should mingle in the motion map and part in the others. Equal latents are drawn as a small cloud."
        )
    maps = plots.latent_maps(latents, reference.held_out_labels, reference.labels.names, umap)
    document.add("Latent maps", text, document.plot("latents", maps))


def _add_sweep(document: Document, run: Run, reference: Reference) -> None:
    lines, panels = {}, []
    for sweep in alpha_sweeps(run, reference):
        label = reference.labels.index(sweep.label)
        shares = [np.mean(judged == label) for judged in sweep.judged]
        means = [[*map(defined_mean, _measure(walks).T[:7])] for walks in sweep.walks]
        lines[label] = np.column_stack([shares, means])
        panels.append(Panel(sweep.label, [walks[0] for walks in sweep.walks]))
    if panels:
        titles = ["judged as the donor's class", *_TITLES[:7]]
        document.add(
            "Alpha sweep",
            "The same walks, mixed with a growing amount of each class's pathology.",
            document.plot("alpha", plots.sweeps(ALPHAS, lines, titles, reference.labels.names)),
            player(panels[:_MOST_PANELS], "alpha", [f"{alpha:g}" for alpha in ALPHAS], start=ALPHAS.index(1)),
        )


def _add_examples(document: Document, reference: Reference, generated: Sequence[Walk]) -> None:
    names = [reference.labels.names[label] for label in np.unique(reference.held_out_labels)]
    panels = []
    for name in names[:_MOST_PANELS]:
        for kind, walks in (("real", reference.held_out), ("generated", generated)):
            kind = "simulated" if kind == "real" and reference.data.simulated else kind
            own = [walk for walk in walks if reference.labels.index(walk.label) == reference.labels.index(name)]
            panels.append(Panel(f"{name}, {kind}", [own[len(own) * at // _EXAMPLES] for at in range(_EXAMPLES)]))
    stops = [f"{number + 1} of {_EXAMPLES}" for number in range(_EXAMPLES)]
    document.add("Examples", "Taken at even intervals, not selected.", player(panels, "Example", stops))
