"""`augment`: whether synthetic walks help a classifier, beside the cheaper things that might help as much."""

import logging
from collections.abc import Sequence

from gaitgen_ext.core import limits
from gaitgen_ext.core.errors import GaitError
from gaitgen_ext.core.output import PathLike
from gaitgen_ext.data.dataset import Dataset, load_dataset
from gaitgen_ext.experiments.arms import ARMS
from gaitgen_ext.experiments.compare import describe
from gaitgen_ext.experiments.downstream import SCARCE_WALKS, Trial
from gaitgen_ext.experiments.experiment import Shard, choose
from gaitgen_ext.experiments.protocols import Protocols, Rows
from gaitgen_ext.metrics.classifiers import CLASSIFIERS
from gaitgen_ext.metrics.metric import across
from gaitgen_ext.metrics.reference import caveats
from gaitgen_ext.report import plots
from gaitgen_ext.report.document import Document
from gaitgen_ext.report.tables import Cell, Table, write_figures, write_tables
from gaitgen_ext.runs.run import Run
from gaitgen_ext.runs.store import load

MEAN = "Mean of the scarce classes"
_TEXTS = {
    "IDE": "In-domain evaluation: fitted on the target's other people.",
    "EV": "External validation: fitted on the source alone.",
    "TAA": "Target-aware adaptation: fitted on the source and the target's other people.",
    MEAN: "Here the brackets are intervals over the classes.",
}

log = logging.getLogger(__name__)


def augment(
    run: PathLike | Run,
    data: PathLike | Dataset,
    out: PathLike,
    *,
    classifiers: str | Sequence[str] | None = None,
    arms: str | Sequence[str] | None = None,
    scarce: str | Sequence[str] | None = None,
    target: PathLike | Dataset | None = None,
    split: str = "test",
    size: float = 1.5,
    repeats: int = 3,
    seed: int = 0,
    steps: int | None = None,
    minutes: float | None = None,
    shard: Shard | None = None,
    device: str | None = None,
) -> dict[str, Rows]:
    """Score each classifier with each arm on real held-out people. Returns figures by setting and "classifier/arm".

    `scarce` names classes to make scarce, or is "all" for every impaired one; the run's recipe is then retrained for
    `steps` or `minutes` per class. `target` is a second dataset for IDE, EV and TAA. `shard` is as in `compare`.
    """
    if scarce is not None and target is not None:
        raise GaitError("give either scarce classes or a target dataset")
    if scarce is None and (steps or minutes):
        raise GaitError("steps and minutes are for retraining with --scarce; otherwise the run is used as it is")
    if split == "train":
        raise GaitError("classifiers are fitted on the training split, so score them on val or test")
    if repeats < 1 or not size >= 1:
        raise GaitError("repeats and size must be at least 1")
    run, data = load(run, device), load_dataset(data)
    limits.check(size * len(data), limits.WALKS, "walks in the enlarged dataset")
    chosen = choose("classifier", classifiers, CLASSIFIERS)
    trial = Trial(chosen, _arms(arms, run), data.labels, repeats, size, seed)
    protocols = Protocols(run, data, out, split, trial, shard)
    lead = f"Macro F1 on the real {split} walks of {data.root.resolve().name}."
    warnings, simulated = caveats(data, split, run), data.simulated or run.simulated
    if scarce is not None:
        budget = {"steps": steps, "minutes": minutes}
        results = protocols.scarce(_scarce_classes(scarce, data), budget, device)
        lead += f" The scarce class has at most {SCARCE_WALKS} walks of one person, for the generator too."
        lead += f" It was retrained with {describe(budget)}." if steps or minutes else ""
    elif target is not None:
        target = load_dataset(target)
        results, simulated = protocols.cross(target), simulated or target.simulated
        lead = f"Macro F1 on all real walks of {target.root.resolve().name}; the source is {data.root.resolve().name}."
        warnings = list(dict.fromkeys([*caveats(data, None, run), *caveats(target, None)]))
    else:
        results = protocols.whole()
    if shard:
        log.info("This shard is done. Once all are, run the same command without --shard for the tables")
        return {}
    if scarce is not None and len(cut := list(results.values())[:-1]) > 1:
        results = {MEAN: {key: across([rows[key] for rows in cut]) for key in cut[0]}, **results}
    lead += (
        f" Arms that add walks fill each class to {size:g} times the largest."
        f" Brackets are 95% intervals over people and repeats (n = {repeats})."
    )
    _write(protocols, results, lead, warnings, simulated)
    return results


def _arms(wanted: str | Sequence[str] | None, run: Run) -> list[str]:
    """The arms in their usual order. "real" is always among them, as the control."""
    arms = choose("arm", wanted, ARMS)
    if "mix" in arms and not run.can_mix:
        if wanted is not None:
            raise GaitError(f"{run.name} has a single latent stream, so it has no mix arm")
        arms.remove("mix")
    return [arm for arm in ARMS if arm in ("real", *arms)]


def _scarce_classes(wanted: str | Sequence[str], data: Dataset) -> list[str]:
    labels = data.labels
    if wanted == "all":
        return [name for name in labels.names if name != labels.healthy]
    names = wanted.split(",") if isinstance(wanted, str) else wanted
    return list(dict.fromkeys(labels.names[labels.index(name)] for name in names))


def _write(protocols: Protocols, results: dict[str, Rows], lead: str, warnings: list[str], simulated: bool) -> None:
    folder, trial = protocols.experiment.root, protocols.trial
    document, tables = Document(folder, simulated), []
    for number, (title, rows) in enumerate(results.items(), start=1):
        arms = [arm for arm in trial.arms if f"{trial.classifiers[0]}/{arm}" in rows]
        cells: list[list[Cell]] = [
            [arm, *(rows[f"{name}/{arm}"]["macro_f1"] for name in trial.classifiers)] for arm in arms
        ]
        tables.append(Table(title, ["Arm", *trial.classifiers], cells))
        parts = [tables[-1].html()]
        if title != MEAN:
            parts.append(document.folded("Gains, other scores and recall by class", _details(rows).html()))
            first = {key: figures for key, figures in rows.items() if key.startswith(f"{trial.classifiers[0]}/")}
            matrices = {key: figures["macro_f1"].confusion or [] for key, figures in first.items()}
            plot = document.plot(f"confusion-{number}", plots.confusions(matrices, trial.labels.names))
            parts.append(document.folded(f"Confusion matrices: {trial.classifiers[0]}", plot))
        document.add(title, _TEXTS.get(title, ""), *parts)
    write_tables(folder, tables, [lead, *warnings])
    flat = {(title, *key.split("/")): figures for title, rows in results.items() for key, figures in rows.items()}
    write_figures(folder / "table.csv", ["setting", "classifier", "arm"], flat, simulated)
    log.info(
        "Wrote %s, and the tables as .md, .csv and .tex", document.write("Does synthetic data help?", lead, warnings)
    )


def _details(rows: Rows) -> Table:
    scores = {"gain": "Gain over real", "weighted_f1": "Weighted F1", "precision": "Precision", "recall": "Recall"}
    classes = next(iter(rows.values()))["recall"].classes or {}
    header = ["Classifier/arm", *scores.values(), *(f"{name} (n = {recall.count})" for name, recall in classes.items())]
    cells: list[list[Cell]] = [
        [key, *map(figures.get, scores), *(figures["recall"].classes or {}).values()] for key, figures in rows.items()
    ]
    return Table("Details", header, cells)
